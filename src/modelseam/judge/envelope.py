"""Reads the JSON that a provider wraps around an answer. The answer itself is held to stricter rules."""

import json
import re
from typing import Any

from modelseam.apis.fields import Conflict
from modelseam.bounds import EVIDENCE_CHARS
from modelseam.findings import Reply
from modelseam.jsondata import parse_json, show

BOM = b"\xef\xbb\xbf"
_HTML = re.compile(
    rb"\s*+(<\?xml[^>]*+>\s*+)?<(!--|!doctype\s+html|(html|head|body|title|h\d|div|p|pre|script|meta)\b)", re.I
)
_TITLE = re.compile(r"<(?:title|h1)[^<>]{0,200}>([^<]+)<", re.I)
_DEEPEST = 200  # as for the strict parser


def parse_envelope(data: bytes) -> Any:
    """Raises ValueError if this is not JSON."""
    try:
        return parse_json(data)
    except ValueError as strict_error:
        # Servers do send -Infinity in log probabilities, a repeated key, and half an emoji in a delta.
        try:
            value = json.loads(data.decode(), object_pairs_hook=_mark_conflicts)
        except (ValueError, RecursionError):
            raise strict_error from None
        if _is_too_deep(value):
            raise
        return value


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_DEEPEST):
        containers = [each.values() if isinstance(each, dict) else each for each in level if type(each) in (dict, list)]
        level = [item for container in containers for item in container]
        if not level:
            return False
    return True


def _mark_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for key, value in pairs:
        merged[key] = Conflict(key) if merged.setdefault(key, value) != value else value
    return merged


def media_type(reply: Reply) -> str:
    return reply.headers.get("content-type", "").partition(";")[0].strip().lower()


def is_json_type(reply: Reply) -> bool:
    return media_type(reply).endswith(("/json", "+json"))


def is_html(reply: Reply) -> bool:
    """For a body that is known not to be JSON."""
    start = reply.body[:4096].removeprefix(BOM).lstrip()
    return bool(_HTML.match(start)) or (start.startswith(b"<") and "html" in media_type(reply))


def excerpt(data: bytes) -> str:
    return show(data[:EVIDENCE_CHARS].decode(errors="replace").strip())


def describe_page(reply: Reply) -> str:
    title = _TITLE.search(reply.body[:EVIDENCE_CHARS].decode(errors="replace"))
    return f"an HTML page titled {show(title[1].strip())}" if title else f"an HTML page: {excerpt(reply.body)}"
