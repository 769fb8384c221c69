"""Keeps keys and values from the environment out of everything that we write."""

import base64
import json
import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any
from urllib.parse import quote

MASK = "[redacted]"
# A shorter value is no secret, and masking it would eat ordinary words.
_SHORTEST = 4
_LONG_ENOUGH_TO_MATCH_INSIDE_WORDS = 8
_STRING_FIELD = r'"(\w++)": ?"([^"\\\n]*+(?:\\.[^"\\\n]*+)*+)"'


def _spellings(secret: str) -> set[str]:
    """The secret as servers echo it: plain, in JSON, in a URL, in HTML and in base64."""
    in_json = json.dumps(secret)[1:-1]
    in_html = secret.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")
    in_base64 = base64.b64encode(secret.encode(errors="replace")).decode().rstrip("=")
    return {secret, in_json, in_json.replace("/", "\\/"), quote(secret, safe="", errors="replace"), in_html, in_base64}


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.secrets = frozenset(secret for secret in secrets if len(secret) >= _SHORTEST)

    @cached_property
    def _forms(self) -> list[str]:
        return sorted({form for secret in self.secrets for form in _spellings(secret)}, key=len, reverse=True)

    def text(self, text: str) -> str:
        for form in self._forms:
            if form not in text:
                continue
            if len(form) >= _LONG_ENOUGH_TO_MATCH_INSIDE_WORDS:
                text = text.replace(form, MASK)
            else:
                text = re.sub(rf"(?:(?<!\w)|(?<=\\[nrt])){re.escape(form)}(?!\w)", MASK, text)
        return text

    def data(self, data: bytes) -> bytes:
        # Latin-1 gives each byte a character, so a secret is found whatever lies around it.
        return self.text(data.decode("latin-1")).encode("latin-1") if self.secrets else data

    def finds_pieces(self, events: str) -> bool:
        """Whether a secret appears once the strings of each JSON key are joined, as a stream's deltas are."""
        joined: dict[str, list[str]] = {}
        for key, piece in re.findall(_STRING_FIELD, events) if self.secrets else ():
            joined.setdefault(key, []).append(piece)
        return any(self.text(whole) != whole for whole in map("".join, joined.values()))

    def value(self, value: Any) -> Any:
        if not self.secrets:
            return value
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def line(self, text: str, longest: int) -> str:
        """Someone else's text as one short line that any file or database can hold."""
        text = self.text(text)
        line = " ".join(text[:longest].replace("\0", " ").split()) + "…" * (len(text) > longest)
        return line.encode(errors="replace").decode()
