"""What does not count when two requests are compared, and a digest of all that does."""

import hashlib
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from modelseam.evidence.recordings.model import NO_MESSAGES, Request, Thread, canonical, recorded_api, replaced
from modelseam.evidence.recordings.packing import MEDIA
from modelseam.jsondata import dig

_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_DATE = r"\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])"
_MINUTE = r"(?:[01]\d|2[0-3]):[0-5]\d"
_SECONDS = r":[0-6]\d(?:[.,]\d{1,9})?"
_ZONE = rf"(?:Z|[+-]{_MINUTE}|[+-]\d{{4}})?"
# A time with neither a date nor seconds, such as 09:00, is more often a part of the prompt than a reading of the clock.
_MOMENT = rf"(?<!\d)(?:{_DATE}(?:[T ]{_MINUTE}(?:{_SECONDS})?{_ZONE})?|(?<!\d:){_MINUTE}{_SECONDS}{_ZONE})(?!\d)"
_MAY_HOLD_ONE = re.compile(r"-[0-9a-fA-F]{4}-|-\d\d-\d|:\d\d:\d")  # far quicker to rule out than the whole patterns
# Noncharacters, which no prompt holds.
_FOR_UUID, _FOR_MOMENT, _FOR_MASK, _FOR_CALL = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3"
# The date in a model's name picks the model. An object under such a key is something else, such as a tool's parameter.
_EXACT_KEYS = {"model", "models", MEDIA}

CallIds = dict[str, int]  # each id that a conversation has used so far, and its place in the order


class Masks:
    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self._own = [re.compile(pattern) for pattern in patterns]
        self._threads: dict[bytes, tuple[bytes, CallIds]] = {NO_MESSAGES.digest: (b"", {})}
        self.text = lru_cache(maxsize=4096)(self._masked)

    def _masked(self, text: str) -> str:
        for pattern in self._own:
            text = pattern.sub(lambda found: _FOR_MASK if found[0] else "", text)
        if _MAY_HOLD_ONE.search(text):
            text = re.sub(_MOMENT, _FOR_MOMENT, re.sub(_UUID, _FOR_UUID, text))
        return text

    def brought_up_to_date(self, old: str, new: str) -> str:
        """The old text with the new one's dates, ids and other masked parts, so that a diff shows only what counts."""
        lines = {self.text(line): line for line in new.split("\n")}
        old = "\n".join(lines.get(self.text(line), line) for line in old.split("\n"))
        for pattern in (*self._own, re.compile(_UUID), re.compile(_MOMENT)):
            olds, news = list(pattern.finditer(old)), list(pattern.finditer(new))
            if len(olds) == len(news):
                edges = [0, *(edge for found in olds for edge in found.span()), len(old)]
                between = [old[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
                old = between[0] + "".join(found[0] + rest for found, rest in zip(news, between[1:], strict=True))
        return old

    def value(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            return self.text(value)
        if kind is dict:
            return {
                key: item if key in _EXACT_KEYS and type(item) is not dict else self.value(item)
                for key, item in value.items()
            }
        if kind is list:
            return [self.value(item) for item in value]
        return int(value) if kind is float and value.is_integer() else value

    def digest(self, request: Request) -> bytes:
        """The same for requests that differ only in what does not count."""
        rest = canonical([request.api, request.method, request.path, request.headers, self.value(request.settings)])
        return hashlib.sha256(self._thread_digest(request.api, request.thread) + rest.encode()).digest()

    def _thread_digest(self, api: str, thread: Thread) -> bytes:
        unseen = []
        while thread.digest not in self._threads and thread.before:
            unseen.append(thread)
            thread = thread.before
        digest, ids = self._threads[thread.digest]
        for each in reversed(unseen):
            message, ids = with_numbered_calls(api, each.message, ids)
            digest = hashlib.sha256(digest + canonical(self.value(message)).encode()).digest()
            self._threads[each.digest] = digest, ids
        return digest

    def kind(self, request: Request) -> str:
        """The same for the requests that belong in one recording."""
        parts: list[Any] = [request.endpoint, request.api, request.model]
        if request.is_model_call:
            parts += self.value([request.system_text(), request.tools(), request.schemas()])
        else:
            parts += [request.method, request.path.partition("?")[0]]
        return canonical(parts)


def with_numbered_calls(api: str, message: Any, ids: CallIds) -> tuple[Any, CallIds]:
    """The message with a number for each tool-call id. So the spelling is lost, but not which result is whose."""
    for path in recorded_api(api).call_ids(message):
        spelling = dig(message, *path)
        if spelling not in ids:
            ids = ids | {spelling: len(ids)}
        message = replaced(message, path, f"{_FOR_CALL}{ids[spelling]}")
    return message, ids
