"""Turns the OpenAPI spelling of a schema, which Gemini takes, into JSON Schema."""

import copy
import re
from contextlib import suppress
from typing import Any

from modelseam.jsondata import parse_strict
from modelseam.schemas.subschemas import subschemas

# Protobuf's JSON writes a 64-bit integer as a string.
_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
# Protobuf takes each field in snake case too, and Google's Python SDK sends some that way.
_OTHER_SPELLINGS = {
    re.sub("[A-Z]", r"_\g<0>", keyword).lower(): keyword for keyword in (*_COUNTS, "anyOf", "additionalProperties")
} | {"defs": "$defs", "ref": "$ref"}


def as_json_schema(schema: Any) -> Any:
    """A schema that is JSON Schema already comes back equal."""
    schema = copy.deepcopy(schema)
    # The walk enters each subschema after it is rewritten, and so follows the new spellings.
    for _, subschema in subschemas(schema):
        _respell_keywords(subschema)
        _respell_types(subschema)
        if subschema.get("nullable") is True:
            _allow_null(subschema)
    return schema


def _respell_keywords(subschema: dict[str, Any]) -> None:
    if isinstance(subschema.get("ref"), str):
        subschema["ref"] = subschema["ref"].replace("#/defs/", "#/$defs/")
    for spelling, keyword in _OTHER_SPELLINGS.items():
        if spelling in subschema:
            subschema.setdefault(keyword, subschema.pop(spelling))
    for keyword in _COUNTS:
        if isinstance(count := subschema.get(keyword), str) and re.fullmatch("[0-9]{1,19}", count):
            subschema[keyword] = int(count)


def _respell_types(subschema: dict[str, Any]) -> None:
    name = subschema.get("type")
    if name == "TYPE_UNSPECIFIED":
        del subschema["type"]
    elif isinstance(name, str):
        subschema["type"] = name.lower()
    # Gemini's `enum` holds only strings, whatever the type.
    if name in ("INTEGER", "NUMBER", "BOOLEAN") and isinstance(subschema.get("enum"), list):
        with suppress(ValueError):
            subschema["enum"] = [parse_strict(each) if isinstance(each, str) else each for each in subschema["enum"]]


def _allow_null(subschema: dict[str, Any]) -> None:
    del subschema["nullable"]
    if not {"$ref", "allOf", "oneOf", "const"}.isdisjoint(subschema):
        rules = {keyword: subschema.pop(keyword) for keyword in list(subschema) if keyword != "$defs"}
        subschema["anyOf"] = [rules]
    if isinstance(subschema.get("type"), str):
        subschema["type"] = [subschema["type"]]
    for keyword, null in (("type", "null"), ("enum", None), ("anyOf", {"type": "null"})):
        if isinstance(subschema.get(keyword), list) and null not in subschema[keyword]:
            subschema[keyword] = [*subschema[keyword], null]
