"""Puts a breach of a schema into words."""

from modelseam.jsondata import show
from modelseam.schemas.explainer import Breach, as_list

_RULE_CHARS = 200
_BROKEN_RULES = {
    "const": "is not {}",
    "enum": "is not one of {}",
    "minimum": "is less than the minimum of {}",
    "maximum": "is greater than the maximum of {}",
    "exclusiveMinimum": "is not greater than {}",
    "exclusiveMaximum": "is not less than {}",
    "multipleOf": "is not a multiple of {}",
    "minLength": "is shorter than the minimum length of {}",
    "maxLength": "is longer than the maximum length of {}",
    "pattern": "does not match {}",
    "format": "is not a {}",
    "minItems": "has fewer items than the minimum of {}",
    "maxItems": "has more items than the maximum of {}",
    "uniqueItems": "has items that are not unique",
    "items": "has more items than the schema describes",
    "additionalItems": "has more items than the schema describes",
    "unevaluatedItems": "has items that the schema does not allow",
    "contains": "has no item that fits {}",
    "minContains": "has fewer than {} items that fit `contains`",
    "maxContains": "has more than {} items that fit `contains`",
    "minProperties": "has fewer keys than the minimum of {}",
    "maxProperties": "has more keys than the maximum of {}",
    "unevaluatedProperties": "has keys that the schema does not allow",
    "dependentRequired": "lacks a key that another key calls for, by {}",
    "dependencies": "lacks a key that another key calls for, by {}",
    "not": "must not fit {}",
    "anyOf": "fits none of the schema's alternatives",
    "oneOf": "fits more than one of the schema's alternatives",
}


def broken_rule(breach: Breach) -> str:
    """What is wrong with the value, as the rest of a sentence that starts with it. The value itself is not shown."""
    if breach.keyword == "type":
        return "is not of type " + " or ".join(map(show, as_list(breach.rule)))
    if breach.schema is False:
        return "is not allowed here"
    if breach.keyword not in _BROKEN_RULES:
        return "does not fit the schema"
    return _BROKEN_RULES[breach.keyword].format(show(breach.rule)[:_RULE_CHARS])
