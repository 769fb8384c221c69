"""Holds our own files to their schemas in schemas/, and words each mistake for a person."""

import json
from functools import cache
from typing import Any, NamedTuple

import jsonschema_rs

from modelseam.errors import closest, suggest
from modelseam.files.bundled import bundled_text
from modelseam.files.document import Document
from modelseam.jsondata import KeyPath, dig, show, show_path, type_name
from modelseam.schemas.explainer import Breach, Explainer, as_list
from modelseam.schemas.wording import broken_rule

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
_SECRET_NAMES = ("key", "api_key", "apikey", "token", "secret")
_MOST_MISTAKES = 500
_EXPLAINING_SECONDS = 2.0  # of CPU, for one file


class _Wording(NamedTuple):
    message: str
    meant_key: str | None = None  # for an unknown key, the one that was probably meant


@cache
def _schema(kind: str) -> tuple[dict[str, Any], Any]:
    name, _, part = kind.partition("#")
    schema = json.loads(bundled_text(f"schemas/{name}.schema.json"))
    if part:
        schema = schema["$defs"][part] | {"$defs": schema["$defs"]}
    return schema, jsonschema_rs.validator_for(schema, validate_formats=True, offline=True)


@cache
def _explainer(kind: str) -> Explainer:
    schema, _ = _schema(kind)
    return Explainer(schema)


def is_valid(value: Any, kind: str) -> bool:
    """`kind` names a file in schemas/, or after `#` one of its definitions."""
    return bool(_schema(kind)[1].is_valid(value))


def validate(document: Document, kind: str) -> set[KeyPath]:
    """Notes each mistake and removes the value at fault, so that the rest can still be checked.

    Returns the paths whose values are lost, about which nothing more should be said.
    """
    if is_valid(document.data, kind):
        return set()
    schema, _ = _schema(kind)
    what, newest = kind.rpartition("#")[2], dig(schema, "properties", "version", "const")
    version = dig(document.data, "version")
    if type(version) is int and newest and version > newest:
        document.note(("version",), f"this is version {version} of the {what} format; upgrade modelseam to read it")
        document.raise_any()
    if not isinstance(document.data, dict):
        found = "is empty" if document.data is None else f"holds {type_name(document.data)}"
        start = f" that starts with `version: {newest}`" if newest else ""
        document.note((), f"the file {found}; a {what} is a mapping{start}")
        document.raise_any()

    spoiled: set[KeyPath] = set()
    explanation = _explainer(kind).explain(document.data, most=_MOST_MISTAKES, seconds=_EXPLAINING_SECONDS)
    for breach in explanation.breaches:
        spoiled.add(breach.path)
        if wording := _worded(breach):
            document.note(breach.path, wording.message)
            if wording.meant_key:
                spoiled.add((*breach.path[:-1], wording.meant_key))
    if not explanation.is_complete:
        document.raise_any()  # values that we have not looked at may be wrong too
    for path in spoiled:
        while path and not isinstance(dig(document.data, *path[:-1]), dict):
            path = path[:-1]  # a list with one bad item goes whole
        if path:
            dig(document.data, *path[:-1]).pop(path[-1], None)
    return spoiled


def _worded(breach: Breach) -> _Wording | None:
    """None for a missing key that is there but misspelt, since the misspelling is told."""
    rules = breach.schema if isinstance(breach.schema, dict) else {}
    if breach.keyword in ("additionalProperties", "required", "propertyNames"):
        return _about_key(breach, rules)
    where = show_path(breach.path, "") or "the file"
    if breach.keyword == "enum":
        choices = [str(choice) for choice in breach.rule]
        return _Wording(f"{where} cannot be {show(breach.value)}; {suggest(str(breach.value), choices)}")
    if "title" in rules:
        # The value is not shown: it may be a key pasted in the wrong place.
        return _Wording(f"{where} must be {rules['title']}")
    if breach.keyword == "type":
        types = as_list(breach.rule)
        wanted = " or ".join(_TYPE_WORDS[name] for name in types)
        found = "empty" if breach.value is None else type_name(breach.value).replace("an object", "a mapping")
        advice = "; put it in quotes" if types == ["string"] and isinstance(breach.value, int | float) else ""
        return _Wording(f"{where} must be {wanted}, but is {found}{advice}")
    return _Wording(f"{where} {broken_rule(breach)}")


def _about_key(breach: Breach, rules: dict[str, Any]) -> _Wording | None:
    key, where = str(breach.path[-1]), show_path(breach.path[:-1], "") or "the file"
    known = rules.get("properties", {})
    if breach.keyword == "propertyNames":
        title = dig(breach.rule, "title")
        return _Wording(f"the name {show(key)} in {where} " + (f"must be {title}" if title else "is not allowed"))
    if breach.keyword == "additionalProperties":
        advice = _KEY_ADVICE if key.lower().replace("-", "_") in _SECRET_NAMES else suggest(key, known)
        return _Wording(f'unknown key "{key}" in {where}; {advice}', closest(key, known.keys() - breach.value.keys()))
    is_closed = rules.get("additionalProperties") is False
    if is_closed and any(closest(other, known) == key for other in breach.value.keys() - known.keys()):
        return None
    about = dig(known, key, "description") or ""
    return _Wording(f'{where} has no "{key}"; add it. {about}'.rstrip())
