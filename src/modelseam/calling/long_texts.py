"""Writes a request that holds a long prompt.

`json` escapes text one character at a time, which would be a third of such a call's CPU.
"""

import os
from typing import Any

from modelseam.jsondata import compact
from modelseam.messages import ModelRequest, Text

_LONG_CHARS = 16_000
_STAND_IN = os.urandom(16).hex()
_COMMON_ESCAPES = ((b"\\", b"\\\\"), (b'"', b'\\"'), (b"\n", b"\\n"), (b"\t", b"\\t"), (b"\r", b"\\r"))


def has_long_text(request: ModelRequest) -> bool:
    parts = (part for message in request.messages for part in message.parts)
    return any(isinstance(part, Text) and len(part.text) >= _LONG_CHARS for part in parts)


def compact_bytes(body: Any) -> bytes:
    """The same bytes as `compact` gives in UTF-8, with each long text escaped by searching and replacing."""
    texts: list[str] = []

    def without_long_texts(value: Any) -> Any:
        if type(value) is dict:
            return {key: without_long_texts(item) for key, item in value.items()}
        if type(value) is list:
            return [without_long_texts(item) for item in value]
        if type(value) is str and len(value) >= _LONG_CHARS:
            texts.append(value)
            return _STAND_IN
        return value

    start, *rest = _utf8(compact(without_long_texts(body))).split(_STAND_IN.encode())
    pieces = [start]
    for text, following in zip(texts, rest, strict=True):
        pieces += [_escaped(text), following]
    return b"".join(pieces)


def _escaped(text: str) -> bytes:
    try:
        data = text.encode()
    except UnicodeEncodeError:
        return _utf8(compact(text))[1:-1]
    for character, escape in _COMMON_ESCAPES:
        data = data.replace(character, escape)
    if any(control in data for control in range(32)):
        return _utf8(compact(text))[1:-1]
    return data


def _utf8(document: str) -> bytes:
    return document.encode(errors="backslashreplace")  # half a surrogate pair becomes its JSON escape
