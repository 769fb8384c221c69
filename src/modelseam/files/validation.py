"""Holds our own files to their schemas in schemas/, and words each mistake for a person."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

import jsonschema_rs

from modelseam.errors import closest, suggest
from modelseam.files.bundled import bundled_text
from modelseam.files.document import Document
from modelseam.jsondata import KeyPath, dig, show, show_path, type_name

_TYPE_WORDS = {
    "object": "a mapping",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "null": "empty",
}
_KEY_ADVICE = "never write a key here: put it in an environment variable, and name that in `key_env`"
_MOST_MISTAKES = 500


@cache
def _schema(kind: str) -> tuple[dict[str, Any], Any]:
    schema = json.loads(bundled_text(f"schemas/{kind}.schema.json"))
    return schema, jsonschema_rs.validator_for(schema, offline=True)


def validate(document: Document, kind: str) -> set[KeyPath]:
    """Notes each mistake and removes the value at fault, so that the rest can still be checked.

    Returns the paths whose values are lost, about which nothing more should be said.
    """
    schema, validator = _schema(kind)
    if validator.is_valid(document.data):
        return set()
    version = dig(document.data, "version")
    if type(version) is int and version > 1:
        document.note(("version",), f"this is version {version} of the {kind} format; upgrade modelseam to read it")
        document.raise_any()
    if not isinstance(document.data, dict):
        found = "is empty" if document.data is None else f"holds {type_name(document.data)}"
        document.note((), f"the file {found}; a {kind} is a mapping that starts with `version: 1`")
        document.raise_any()

    spoiled: set[KeyPath] = set()
    for error in validator.iter_errors(document.data):
        for path, message, meant in _explain(error, schema, document.data):
            document.note(path, message)
            spoiled |= {path, meant or path}
        if len(document.mistakes) >= _MOST_MISTAKES:
            document.raise_any()
    for path in spoiled:
        while path and not isinstance(dig(document.data, *path[:-1]), dict):
            path = path[:-1]  # a list with one bad item goes whole
        if path:
            dig(document.data, *path[:-1]).pop(path[-1], None)
    return spoiled


def _explain(
    error: jsonschema_rs.ValidationError, schema: Any, data: Any
) -> Iterator[tuple[KeyPath, str, KeyPath | None]]:
    """(where, message, the key that was probably meant)."""
    path, keyword = tuple(error.instance_path), error.kind.name
    value, where = dig(data, *path), show_path(path, "") or "the file"
    rules = dig(schema, *error.schema_path[:-1])
    if keyword == "additionalProperties":
        for key in error.kind.value:
            is_secret = key.lower().replace("-", "_") in ("key", "api_key", "apikey", "token", "secret")
            advice = _KEY_ADVICE if is_secret else suggest(key, rules["properties"])
            meant = closest(key, rules["properties"].keys() - value.keys())
            yield (*path, key), f'unknown key "{key}" in {where}; {advice}', (*path, meant) if meant else None
    elif keyword == "required":
        key, unknown = error.kind.value, value.keys() - rules["properties"].keys()
        if key not in {closest(other, rules["properties"]) for other in unknown}:
            about = rules["properties"][key].get("description", "")
            yield (*path, key), f'{where} has no "{key}"; add it. {about}'.rstrip(), None
    elif keyword == "propertyNames":
        name = error.kind.value.instance
        yield (*path, name), f"the name {show(name)} in {where} must be {rules['title']}", None
    elif keyword == "enum":
        yield path, f"{where} cannot be {show(value)}; {suggest(str(value), rules['enum'])}", None
    elif "title" in rules:
        # The value is not shown: it may be a key pasted in the wrong place.
        yield path, f"{where} must be {rules['title']}", None
    elif keyword == "type":
        types = [rules["type"]] if isinstance(rules["type"], str) else rules["type"]
        found = "empty" if value is None else type_name(value).replace("an object", "a mapping")
        advice = "; put it in quotes" if types == ["string"] and isinstance(value, int | float) else ""
        yield path, f"{where} must be {' or '.join(_TYPE_WORDS[name] for name in types)}, but is {found}{advice}", None
    else:
        yield path, f"{where}: {error.message[:200]}", None
