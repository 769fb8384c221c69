"""A schema as Anthropic's structured output takes it."""

import copy
from typing import Any

from modelseam.jsondata import compact
from modelseam.schemas.subschemas import describes_object, subschemas

_UNSUPPORTED = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength")
_UNSUPPORTED_ON_COLLECTIONS = ("minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties")


def supported_schema(schema: Any) -> Any:
    """The API refuses open objects and most bounds, so bounds go in the description. The judge still holds them."""
    schema = copy.deepcopy(schema)
    for _, each in subschemas(schema):
        if describes_object(each):
            each["additionalProperties"] = False
        if "oneOf" in each:
            each.setdefault("anyOf", each.pop("oneOf"))
        if bounds := {key: each.pop(key) for key in _UNSUPPORTED + _UNSUPPORTED_ON_COLLECTIONS if key in each}:
            each["description"] = f"{each.get('description', '')} {compact(bounds)}".lstrip()
    return schema
