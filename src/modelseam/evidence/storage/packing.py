"""Swaps what does not belong in a YAML file for small markers, and back.

    {$media: HASH.png}    base64, whose bytes lie in recordings/media/; `prefix` is the start of a data URL
    {$json: '"\\ud83d"'}  a value that YAML cannot hold, such as half an emoji

A key of the user's own that looks like a marker gets one more `$`.
"""

import base64
import binascii
import hashlib
import json
import math
import re
from collections.abc import Callable
from typing import Any

from modelseam.bounds import YAML_DEPTH

MEDIA, JSON = "$media", "$json"
MEDIA_NAME = re.compile(r"[0-9a-f]{32}\.[a-z0-9]{1,5}")

_MARKER = re.compile(r"\$+(media|json|echo|request)")  # a request's digest covers the spelling, so the list is fixed
_SURROGATE = re.compile("[\ud800-\udfff]")
_DATA_URL = re.compile(r"data:[\w.+/;=-]{1,100};base64,", re.ASCII)
_BASE64 = re.compile(r"[\w+/-]{64}", re.ASCII)
_SIGNATURES = {
    b"\x89PNG": "png",
    b"\xff\xd8\xff": "jpg",
    b"GIF8": "gif",
    b"%PDF": "pdf",
    b"ID3": "mp3",
    b"OggS": "ogg",
    b"fLaC": "flac",
    b"PK\x03\x04": "zip",
}
_RIFF_KINDS = {b"WEBP": "webp", b"WAVE": "wav"}
_UNKNOWN = "bin"
_SHORTEST_MEDIA = 64
_SHORTEST_UNKNOWN_MEDIA = 16 * 1024  # shorter base64 of no known kind is most often a signature
_DEEPEST, _LONGEST_KEY, _LARGEST_NUMBER = YAML_DEPTH - 20, 128, 10**300

Media = dict[str, bytes]  # by file name


def media_name(data: bytes, ending: str | None = None) -> str:
    return f"{hashlib.sha256(data).hexdigest()[:32]}.{ending or _ending(data)}"


def _ending(data: bytes) -> str:
    if data.startswith(b"RIFF"):
        return _RIFF_KINDS.get(data[8:12], _UNKNOWN)
    return next((ending for start, ending in _SIGNATURES.items() if data.startswith(start)), _UNKNOWN)


def pack(value: Any, media: Media | None = None, depth: int = 0) -> Any:
    """A copy with markers. The media that it refers to are added to `media`; with none, they stay in it."""
    kind = type(value)
    if kind is str:
        if not value.isascii():
            return _as_json(value) if _SURROGATE.search(value) else value
        if media is None or len(value) < _SHORTEST_MEDIA:
            return value
        return _as_media(value, media) or value
    if kind is dict:
        keys = "".join(value)
        if depth > _DEEPEST or not keys.isprintable() or _has_a_long_key(value, keys):
            return _as_json(value)
        if "$" in keys:
            value = {_escaped(key): item for key, item in value.items()}
        return {key: pack(item, media, depth + 1) for key, item in value.items()}
    if kind is list:
        return _as_json(value) if depth > _DEEPEST else [pack(item, media, depth + 1) for item in value]
    if (kind is float and not math.isfinite(value)) or (kind is int and abs(value) > _LARGEST_NUMBER):
        return _as_json(value)
    return value


def _has_a_long_key(value: dict[str, Any], joined: str) -> bool:
    return len(joined) > _LONGEST_KEY and max(map(len, value)) > _LONGEST_KEY


def _escaped(key: str) -> str:
    return f"${key}" if key.startswith("$") and _MARKER.fullmatch(key) else key


def _as_json(value: Any) -> dict[str, str]:
    return {JSON: json.dumps(value)}


def _as_media(text: str, media: Media) -> dict[str, Any] | None:
    prefix = found[0] if (found := _DATA_URL.match(text)) else ""
    if not prefix and not _BASE64.match(text):
        return None
    encoded = text[len(prefix) :]
    marker: dict[str, Any] = {"prefix": prefix} if prefix else {}
    if "-" in encoded or "_" in encoded:
        marker["url_safe"] = True
    try:
        data = base64.b64decode(encoded, b"-_" if "url_safe" in marker else None, validate=True)
    except binascii.Error:
        return None
    if not prefix and _ending(data) == _UNKNOWN and len(text) < _SHORTEST_UNKNOWN_MEDIA:
        return None
    if _as_base64(data, marker) != text:  # it must come back exactly as it was
        return None
    name = media_name(data)
    media[name] = data
    return {MEDIA: name, **marker}


def _as_base64(data: bytes, marker: dict[str, Any]) -> str:
    return str(marker.get("prefix", "")) + base64.b64encode(data, b"-_" if marker.get("url_safe") else None).decode()


def unpack(value: Any, read_media: Callable[[str], bytes] = lambda name: b"") -> Any:
    """The value as it was before `pack`. Raises ValueError for a marker that `pack` did not write."""
    if type(value) is list:
        return [unpack(item, read_media) for item in value]
    if type(value) is not dict:
        return value
    if MEDIA in value:
        return _as_base64(read_media(str(value[MEDIA])), value)
    if JSON in value:
        return json.loads(str(value[JSON]))
    return {
        key[1:] if key.startswith("$$") and _MARKER.fullmatch(key) else key: unpack(item, read_media)
        for key, item in value.items()
    }


def media_in(value: Any) -> list[Any]:
    """The names of the files that a packed value refers to."""
    if type(value) is dict and MEDIA in value:
        return [value[MEDIA]]
    items = value.values() if type(value) is dict else value if type(value) is list else ()
    return [name for item in items for name in media_in(item)]
