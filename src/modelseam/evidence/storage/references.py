"""Lets an exchange's line of bookkeeping leave out what stands elsewhere, and puts that back.

    "@reply"          the value at that path, among what the exchange shows
    "@calls.0|json"   the same as JSON text; `|compact` has no spaces, and `|4:90` is a part of a text
    "@absent"         in a patch, a key that the shared reply has and this one lacks

A text that itself starts with `@` gets a second one.
"""

import json
import re
from collections.abc import Callable
from typing import Any

from modelseam.apis.recorded import Json
from modelseam.bounds import MOCK_REQUEST_BYTES
from modelseam.evidence.requests import canonical
from modelseam.jsondata import compact, dig

_ABSENT = "@absent"
_SAME: Any = object()
_SHORTEST_PART = 16
_VALUE_COST = 16  # in characters, so that the limit holds the number of values too
_SPELLINGS: dict[str, Callable[[Any], str]] = {
    "json": json.JSONEncoder(ensure_ascii=False).encode,
    "compact": compact,
}


class References:
    """The values that need not be written again."""

    def __init__(self) -> None:
        self._by_value: dict[str, str] = {}
        self._long_text = ""

    def offer(self, value: Any, path: str) -> None:
        if value and isinstance(value, str | dict | list):
            self._by_value.setdefault(canonical(value), f"@{path}")

    def offer_answer(self, shown: Json, prefix: str = "") -> None:
        self.offer(shown["reply"], f"{prefix}reply")
        if not prefix and type(shown["reply"]) is str:
            self._long_text = shown["reply"]
        for number, arguments in enumerate(shown["calls"]):
            self.offer(arguments, f"{prefix}calls.{number}")
            for name, spell in _SPELLINGS.items():
                self.offer(spell(arguments), f"{prefix}calls.{number}|{name}")

    def offer_parts(self, value: Any, path: str) -> None:
        """It, and all within it that is longer than a reference to it."""
        if len(canonical(value)) <= len(path):
            return
        self.offer(value, path)
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                if re.fullmatch(r"[A-Za-z_]+", key) if isinstance(key, str) else True:
                    self.offer_parts(item, f"{path}.{key}")

    def used_in(self, value: Any, lift: Callable[[str, Any], str | None] | None = None, key: str = "") -> Any:
        """The value with references. `lift` may take a part elsewhere, and gives the reference to it."""
        if not value or not isinstance(value, str | dict | list):
            return value
        reference = self._by_value.get(canonical(value)) or (lift and lift(key, value))
        if reference:
            return reference
        if isinstance(value, dict):
            return {name: self.used_in(item, lift, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.used_in(item, lift, key) for item in value]
        start = self._long_text.find(value) if len(value) >= _SHORTEST_PART else -1
        if start >= 0:
            return f"@reply|{start}:{start + len(value)}"
        return f"@{value}" if value.startswith("@") else value


def resolved(value: Any, shown: Json) -> Any:
    """The inverse of `used_in`. Raises ValueError where a few bytes would stand for more than any request holds."""
    room = MOCK_REQUEST_BYTES

    def resolve(item: Any) -> Any:
        nonlocal room
        room -= _VALUE_COST
        if room < 0:
            raise ValueError("it stands for too much")
        if type(item) is dict:
            return {key: resolve(inner) for key, inner in item.items()}
        if type(item) is list:
            return [resolve(inner) for inner in item]
        if type(item) is not str or not item.startswith("@"):
            return item
        found = item[1:] if item.startswith("@@") else _looked_up(item, shown)
        room -= len(found if type(found) is str else canonical(found))
        return found

    return resolve(value)


def _looked_up(reference: str, shown: Json) -> Any:
    path, _, form = reference[1:].partition("|")
    value = dig(shown, *(int(step) if step.isdecimal() else step for step in path.split(".")))
    if form in _SPELLINGS:
        return _SPELLINGS[form](value)
    start, _, end = form.partition(":")
    return str(value)[int(start) : int(end)] if form else value


def patch_for(shared: Json, value: Json) -> Json:
    """What `patched` needs, to make the value out of the shared one."""
    patch = _difference(shared, value)
    return {} if patch is _SAME else dict(patch)


def _difference(shared: Any, value: Any) -> Any:
    if type(shared) is not type(value):
        return value
    if type(value) is dict:
        changes = {key: _difference(shared[key], item) if key in shared else item for key, item in value.items()}
        changes = {key: change for key, change in changes.items() if change is not _SAME}
        return changes | {key: _ABSENT for key in shared if key not in value} or _SAME
    if type(value) is list and shared:
        items = list(map(_difference, _counterparts(shared, len(value)), value))
        if len(shared) == len(value) and all(item is _SAME for item in items):
            return _SAME
        return [
            item if item is not _SAME else {} if type(own) is dict else own
            for item, own in zip(items, value, strict=True)
        ]
    return _SAME if shared == value else value


def patched(shared: Any, patch: Any) -> Any:
    if type(shared) is dict and type(patch) is dict:
        changes = {key: patched(shared.get(key), change) for key, change in patch.items()}
        return {key: item for key, item in (shared | changes).items() if item != _ABSENT}
    if type(shared) is list and type(patch) is list and shared:
        return list(map(patched, _counterparts(shared, len(patch)), patch))
    return patch


def _counterparts(shared: list[Any], count: int) -> list[Any]:
    """An item of the shared list for each of another's. Streams of different lengths begin alike and end alike."""
    places = [place if place < count / 2 else place + len(shared) - count for place in range(count)]
    return [shared[max(0, min(place, len(shared) - 1))] for place in places]
