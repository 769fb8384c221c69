"""Small things that we do with JSON values everywhere."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

import jiter

from modelseam.bounds import EVIDENCE_CHARS

KeyPath = tuple[str | int, ...]  # the way to a value, from the top of its document

_TYPE_NAMES = {dict: "an object", list: "an array", str: "a string", bool: "a boolean", type(None): "null"}

compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


def parse_json(data: bytes) -> Any:
    """Raises ValueError for anything but JSON, and for NaN and duplicate keys."""
    return jiter.from_json(data, allow_inf_nan=False, catch_duplicate_keys=True, cache_mode="keys")


def parse_strict(text: str) -> Any:
    """As `parse_json`, and a number too large for a float is an error too."""
    value = parse_json(text.encode())
    pending = [value]
    while pending:
        item = pending.pop()
        if type(item) is dict:
            pending.extend(item.values())
        elif type(item) is list:
            pending.extend(item)
        elif type(item) is float and math.isinf(item):
            raise ValueError("a number is too large to be finite")
    return value


def dig(value: Any, *path: str | int) -> Any:
    """The value at a path, or None if anything on the way is absent or of another type."""
    for step in path:
        if type(value) is dict:
            value = value.get(step)
        elif type(value) is list and type(step) is int and step < len(value):
            value = value[step]
        else:
            return None
    return value


def replaced(value: Any, path: KeyPath, new: Any) -> Any:
    """A copy of `value` with `new` at a path. It shares everything off that path."""
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


def merge(base: Mapping[str, Any], extra: Mapping[str, Any], *, null_removes: bool = False) -> dict[str, Any]:
    merged = dict(base)
    for key, value in extra.items():
        if value is None and null_removes:
            merged.pop(key, None)
        elif isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = merge(merged[key], value, null_removes=null_removes)
        else:
            merged[key] = value
    return merged


def type_name(value: Any) -> str:
    return _TYPE_NAMES.get(type(value), "a number")


def show(value: Any) -> str:
    """A value as evidence. It goes last in its message, so that shortening the message cuts only this."""
    if not isinstance(value, str):
        return json.dumps(value, ensure_ascii=False, default=str)[:EVIDENCE_CHARS]
    # Text that is itself JSON reads better without a backslash before every quote.
    text = value[:EVIDENCE_CHARS].replace("\n", "\\n").replace("\r", "\\r").replace("\t", "\\t")
    return f"'{text}'" if '"' in text else f'"{text}"'


def show_path(path: Iterable[str | int], root: str = "$") -> str:
    return (root + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)).removeprefix(".")
