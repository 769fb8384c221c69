"""A schema as Anthropic's structured output takes it."""

from typing import Any

from modelseam.jsondata import compact
from modelseam.schemas.subschemas import describes_object

_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid")
_DEFINITIONS = ("$defs", "definitions")
_NOT_FOR_THE_MODEL = ("$schema", "$id", "$comment")


def supported_schema(schema: Any) -> Any:
    """Keeps what the API allows, and closes every object, as it demands.

    Other rules go in the description, where the model can read them. The judge still holds the reply to them.
    """
    if not isinstance(schema, dict):
        return schema
    supported: dict[str, Any] = {}
    described: dict[str, Any] = {}
    for keyword, rule in schema.items():
        if keyword in _NOT_FOR_THE_MODEL:
            continue
        if not _is_supported(keyword, rule, schema):
            described[keyword] = rule
        elif keyword in ("properties", *_DEFINITIONS):
            supported[keyword] = {name: supported_schema(child) for name, child in rule.items()}
        elif keyword in ("anyOf", "oneOf", "allOf"):
            supported["allOf" if keyword == "allOf" else "anyOf"] = [supported_schema(child) for child in rule]
        else:
            supported[keyword] = supported_schema(rule) if keyword == "items" else rule
    if describes_object(supported):
        supported["additionalProperties"] = False
    if described:
        supported["description"] = f"{schema.get('description', '')} {compact(described)}".lstrip()
    return supported


def _is_supported(keyword: str, rule: Any, schema: dict[str, Any]) -> bool:
    if "$ref" in schema:
        return keyword in ("$ref", "description", *_DEFINITIONS)
    # Only words may stand beside a union. Where that would cost an object its properties, the union gives way.
    unions = [name for name in ("anyOf", "oneOf") if name in schema]
    if unions and "properties" not in schema:
        return keyword in (unions[0], "title", "description", *_DEFINITIONS)
    match keyword:
        case "type" | "title" | "description" | "properties" | "required" | "allOf" | "$defs" | "definitions":
            return True
        case "additionalProperties":
            return isinstance(rule, bool) and describes_object(schema)
        case "items":
            return isinstance(rule, dict) and "prefixItems" not in schema  # else it is not about every item
        case "minItems":
            return rule in (0, 1)
        case "format":
            return rule in _FORMATS
        case "enum":
            return not any(isinstance(choice, dict | list) for choice in rule)
        case "const":
            return not isinstance(rule, dict | list)
    return False
