"""Walks a JSON Schema, telling subschemas from data that only looks like one."""

from collections.abc import Iterator
from typing import Any

from modelseam.jsondata import KeyPath

HOLD_SCHEMAS_BY_NAME = frozenset(
    {"properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"}
)
HOLD_SCHEMAS = frozenset(
    {"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "additionalProperties"}
    | {"unevaluatedProperties", "propertyNames", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
)


def subschemas(schema: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    """Yields the schema and every object subschema in it, parents first, each with its path. It follows no `$ref`."""
    if not isinstance(schema, dict):
        return
    yield path, schema
    for keyword, value in schema.items():
        if keyword in HOLD_SCHEMAS_BY_NAME and isinstance(value, dict):
            for name, child in value.items():
                yield from subschemas(child, (*path, keyword, name))
        elif keyword in HOLD_SCHEMAS and isinstance(value, list):
            for index, child in enumerate(value):
                yield from subschemas(child, (*path, keyword, index))
        elif keyword in HOLD_SCHEMAS:
            yield from subschemas(value, (*path, keyword))


def describes_object(schema: dict[str, Any]) -> bool:
    types = schema.get("type")
    return "properties" in schema or types == "object" or (isinstance(types, list) and "object" in types)
