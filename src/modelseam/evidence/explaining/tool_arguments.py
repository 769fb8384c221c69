"""Compares the arguments of a tool as a program sent it with those of the pinned tool.

Frameworks spell a schema in their own ways, and some drop what is nested. So beyond names and types, only what both
schemas say is compared.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from modelseam.errors import some_of
from modelseam.jsondata import KeyPath, dig, show, show_path

_DEEPEST = 6  # a schema may refer to itself
_MOST_PLACES = 2000


class _Rules(NamedTuple):
    """What a schema says of one place, with its references and alternatives gathered."""

    types: set[str]
    values: set[str]
    required: set[str]
    properties: dict[str, Any]
    items: Any
    description: str


def argument_difference(sent: Any, pinned: Any) -> str | None:
    pending: list[tuple[KeyPath, Any, Any]] = [((), sent, pinned)]
    for path, sent_part, pinned_part in pending:
        is_sent, is_pinned = _rules(sent_part, sent), _rules(pinned_part, pinned)
        if difference := next(_differences(is_sent, is_pinned, is_top=not path), None):
            return f"{show_path(path)} {difference}"
        if len(path) >= _DEEPEST or len(pending) > _MOST_PLACES:
            continue
        for name, rules in is_pinned.properties.items():
            if name in is_sent.properties:
                pending.append(((*path, name), is_sent.properties[name], rules))
        if is_sent.items and is_pinned.items:
            pending.append(((*path, 0), is_sent.items, is_pinned.items))
    return None


def _differences(sent: _Rules, pinned: _Rules, *, is_top: bool) -> Iterator[str]:
    if is_top or (sent.properties and pinned.properties):
        if added := sorted(sent.properties.keys() - pinned.properties.keys()):
            yield f"also has {some_of(added)}"
        if lacking := sorted(pinned.properties.keys() - sent.properties.keys()):
            yield f"lacks {some_of(lacking)}"
        # Strict modes require every field, so only a requirement that is gone counts.
        if optional := sorted(pinned.required - sent.required):
            yield f"does not require {some_of(optional)}"
    if sent.types and pinned.types and sent.types != pinned.types:
        yield f"is {'/'.join(sorted(sent.types))}, and the contract has {'/'.join(sorted(pinned.types))}"
    if sent.values and pinned.values and sent.values != pinned.values:
        yield f"differs in the values {some_of(sorted(sent.values ^ pinned.values))}"
    # Some SDKs add to a description the rules that their API does not take.
    if not is_top and sent.description and not sent.description.startswith(pinned.description):
        yield f"has another description: {show(sent.description)}"


def _rules(schema: Any, document: Any) -> _Rules:
    types: set[str] = set()
    values: set[str] = set()
    required: list[Any] = []
    properties: dict[str, Any] = {}
    items, description = None, ""
    for option in _options(schema, document):
        kinds = option.get("type")
        types |= {str(kind).lower() for kind in (kinds if isinstance(kinds, list) else [kinds]) if kind}
        listed = [option["const"]] if "const" in option else _as_list(option.get("enum"))
        values |= {show(value) for value in listed if value is not None}
        required += _as_list(option.get("required"))
        if isinstance(option.get("properties"), dict):
            properties = option["properties"] | properties
        items = items or option.get("items")
    if isinstance(own_words := dig(schema, "description"), str):
        description = " ".join(own_words.split())
    return _Rules(types - {"null"}, values, set(map(str, required)), properties, items, description)


def _options(schema: Any, document: Any) -> list[dict[str, Any]]:
    """The schema, and all that it refers to or combines."""
    found: dict[int, dict[str, Any]] = {}
    pending = [schema]
    for option in pending:
        if not isinstance(option, dict) or id(option) in found:
            continue
        found[id(option)] = option
        if isinstance(reference := option.get("$ref"), str) and reference.startswith("#"):
            pending.append(dig(document, *reference.split("/")[1:]))
        for keyword in ("anyOf", "oneOf", "allOf", "any_of"):
            pending += _as_list(option.get(keyword))
    return list(found.values())


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
