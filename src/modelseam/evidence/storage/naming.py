"""Names recordings and exchanges after what they say."""

import re
import unicodedata
from collections.abc import Container, Iterator
from typing import Any

from modelseam.evidence.matching.masking import Masks
from modelseam.evidence.requests import Request, recorded_api
from modelseam.jsondata import dig

_MOST_WORDS, _LONGEST = 5, 40
_TEXT_KEYS = ("text", "content", "parts", "prompt", "input", "inputText", "query")
_FILLER = {"a", "an", "the", "you", "your", "are", "is", "of", "to", "and", "that", "who", "please", "s", "re"}
_LOOSE_END = re.compile(r"(-(in|on|at|as|by|for|from|into|with|or))+$")  # left where a sentence was cut
# Windows cannot hold a file with one of these names, and `media` is our folder's.
_RESERVED = re.compile(r"con|prn|aux|nul|com\d|lpt\d|media")


def recording_name(request: Request, masks: Masks) -> str:
    if not request.is_model_call:
        steps = re.findall(r"[A-Za-z]{3,}", request.path.partition("?")[0])
        return _slug(" ".join(steps[-2:])) or "other-calls"
    sources = [
        masks.text(_first_text(request.system_text())),
        " ".join(_names(request.schemas())),
        " ".join(_names(request.tools())),
        masks.text(_question(request)),
        request.model or "",
    ]
    return next(filter(None, map(_slug, sources)), "prompt")


def exchange_name(request: Request, masks: Masks) -> str:
    return _slug(masks.text(_question(request))) or "call"


def unused_name(name: str, *taken: Container[str], start: int = 1) -> tuple[str, int]:
    """The name, with the lowest number from `start` on that makes it new; and that number."""
    number = start
    while True:
        numbered = name if number == 1 else f"{name}-{number}"
        if not any(numbered in each for each in taken):
            return numbered, number
        number += 1


def _question(request: Request) -> str:
    """The last thing that the user said in words, since a history or examples may come first."""
    is_system, thread = recorded_api(request.api).is_system, request.thread
    while thread.before:
        message, thread = thread.message, thread.before
        if not is_system(message) and dig(message, "role") in ("user", None) and (text := _first_text(message)):
            return text
    return _first_text(request.settings)


def _first_text(value: Any) -> str:
    if type(value) is str:
        return value[:400]
    if type(value) is dict and "tool_use_id" not in value:
        value = [value.get(key) for key in _TEXT_KEYS]
    return next(filter(None, map(_first_text, value)), "") if type(value) is list else ""


def _names(value: Any) -> Iterator[str]:
    """Those of tools or schemas, however deep the API nests them."""
    if type(value) is dict and type(name := value.get("name") or value.get("title")) is str:
        yield name
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _names(item)


def _slug(text: str) -> str:
    # The first sentence is most often what the prompt is for.
    sentence = re.split(r"(?<=\w{3})[.!?]\s", text.strip(), maxsplit=1)[0]
    letters = "".join(char for char in unicodedata.normalize("NFKD", sentence) if not unicodedata.combining(char))
    words = re.findall(r"[a-z0-9]+", letters.lower())
    telling = [word for word in words if word not in _FILLER] or words
    slug = "-".join(telling[:_MOST_WORDS])
    if len(slug) > _LONGEST:
        slug = slug[: _LONGEST + 1].rpartition("-")[0] or slug[:_LONGEST]
    slug = _LOOSE_END.sub("", slug)
    return f"{slug}-prompt" if _RESERVED.fullmatch(slug) else slug
