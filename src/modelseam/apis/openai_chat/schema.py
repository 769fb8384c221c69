"""Which schemas OpenAI's strict mode takes. It refuses the whole request over one keyword that it does not know."""

import re
from typing import Any

from modelseam.jsondata import dig
from modelseam.schemas.subschemas import describes_object, subschemas

_ANYWHERE = frozenset({"type", "enum", "const", "anyOf", "title", "description", "default", "examples"})
_AT_THE_ROOT = frozenset({"$schema", "$id", "$defs", "definitions"})
_NUMBERS = frozenset({"multipleOf", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"})
_BY_TYPE = {
    "object": frozenset({"properties", "required", "additionalProperties"}),
    "array": frozenset({"items", "minItems", "maxItems"}),
    "string": frozenset({"pattern", "format", "minLength", "maxLength"}),
    "number": _NUMBERS,
    "integer": _NUMBERS,
}
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_LOCAL_REFERENCE = re.compile(r"#(/(\$defs|definitions)/[^/]+)?")
_LOOKAROUND_OR_BACKREFERENCE = re.compile(r"\(\?<?[=!]|\\[1-9]")
_MOST_PROPERTIES, _MOST_LEVELS, _MOST_CHOICES, _MOST_CHARS = 5000, 10, 1000, 120_000


def allows_strict(schema: Any) -> bool:
    """Whether the schema can go out, as it is, with `strict: true`. The judge holds a reply to it either way."""
    if dig(schema, "type") != "object" or "anyOf" in schema:
        return False
    properties: list[str] = []
    choices: list[Any] = []
    for path, subschema in subschemas(schema):
        keywords = subschema.keys() - _AT_THE_ROOT if not path else set(subschema)
        if not _is_allowed(subschema, keywords) or path.count("properties") > _MOST_LEVELS:
            return False
        properties += subschema.get("properties", ())
        choices += subschema.get("enum", ())
    chars = sum(len(str(each)) for each in properties + choices)
    return len(properties) <= _MOST_PROPERTIES and len(choices) <= _MOST_CHOICES and chars <= _MOST_CHARS


def _is_allowed(subschema: dict[str, Any], keywords: set[str]) -> bool:
    if "$ref" in subschema:
        return keywords == {"$ref"} and bool(_LOCAL_REFERENCE.fullmatch(subschema["$ref"]))
    if "type" not in subschema and "anyOf" not in subschema:
        return False
    types = subschema.get("type", [])
    types = [types] if isinstance(types, str) else types
    if keywords - _ANYWHERE.union(*(_BY_TYPE.get(name, ()) for name in types)):
        return False
    children = [*subschema.get("properties", {}).values(), *subschema.get("anyOf", ())]
    if "array" in types:
        children.append(subschema.get("items"))
    if not all(isinstance(child, dict) for child in children):
        return False
    if describes_object(subschema) and not _is_closed(subschema):
        return False
    if "format" in subschema and subschema["format"] not in _FORMATS:
        return False
    return not _LOOKAROUND_OR_BACKREFERENCE.search(subschema.get("pattern", ""))


def _is_closed(subschema: dict[str, Any]) -> bool:
    """Whether an object requires all of its properties, and allows no others."""
    if subschema.get("additionalProperties") is not False or "properties" not in subschema:
        return False
    return set(subschema.get("required", ())) == set(subschema["properties"])
