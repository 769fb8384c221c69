"""Walks a JSON Schema, telling subschemas from data that only looks like one."""

from collections.abc import Iterable, Iterator
from typing import Any

from modelseam.jsondata import KeyPath, dig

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


def opened(schemas: Iterable[Any], document: Any) -> list[dict[str, Any]]:
    """These schemas, and all that they refer to or combine. They come from a program, so they may be anything."""
    found: dict[int, dict[str, Any]] = {}
    pending = list(schemas)
    for schema in pending:
        if not isinstance(schema, dict) or id(schema) in found:
            continue
        found[id(schema)] = schema
        if str(schema.get("$ref")).startswith("#"):
            steps = [step.replace("~1", "/").replace("~0", "~") for step in schema["$ref"].split("/")[1:]]
            pending.append(dig(document, *steps))
        for keyword in ("anyOf", "oneOf", "allOf", "any_of"):
            pending += schema[keyword] if isinstance(schema.get(keyword), list) else []
    return list(found.values())
