"""What does not count when two requests are compared, and a digest of all that does."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from modelseam.evidence.requests import NO_MESSAGES, Request, canonical, recorded_api
from modelseam.evidence.storage.packing import MEDIA
from modelseam.jsondata import dig, replaced
from modelseam.secrets import MARKER, URL_PASSWORD
from modelseam.sources.dates import MAY_CHANGE, MOMENT, UUID, Changing, changing_in

# Noncharacters, which no prompt holds.
_FOR_UUID, _FOR_MOMENT, _FOR_MASK, _FOR_CALL = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3"
# The date in a model's name picks the model. An object under such a key is something else, such as a tool's parameter.
_EXACT_KEYS = {"model", "models", MEDIA}

CallIds = dict[str, int]  # each id that a conversation has used so far, and its place in the order


class _Masked(NamedTuple):
    """What is kept of the beginning of a conversation."""

    digest: bytes
    call_ids: CallIds
    changing: tuple[Changing, ...]


class Masks:
    def __init__(self, patterns: Iterable[str], is_an_edit: Callable[[Changing, Changing], bool]) -> None:
        """`is_an_edit` is given a recorded date, time or UUID, and the other one that was sent in its place."""
        self._own, self._is_an_edit = [re.compile(pattern) for pattern in patterns], is_an_edit
        self._threads = {NO_MESSAGES.digest: _Masked(b"", {}, ())}
        self._read = lru_cache(maxsize=4096)(self._masked)
        self._masked_json = lru_cache(maxsize=64)(lambda text: canonical(self.value(json.loads(text))))

    def text(self, text: str) -> str:
        return self._read(text)[0]

    def _masked(self, text: str) -> tuple[str, list[Changing]]:
        for pattern in self._own:
            text = pattern.sub(lambda found: _FOR_MASK if found[0] else "", text)
        if "@" in text:  # a password that is only a placeholder is kept, and must match one that was removed
            text = re.sub(URL_PASSWORD, lambda found: f"{found[0][: found.start(1) - found.start()]}{MARKER}@", text)
        if not MAY_CHANGE.search(text):
            return text, []
        return re.sub(MOMENT, _FOR_MOMENT, re.sub(UUID, _FOR_UUID, text)), changing_in(text)

    def agree(self, recorded: Request, sent: Request) -> bool:
        """For two requests with one digest: whether each date, time or UUID in which they differ may change freely."""
        old, new = ([*self._changing(side.settings), *self._thread(side).changing] for side in (recorded, sent))
        return self._may_differ(old, new)

    def same(self, recorded: Any, sent: Any) -> bool:
        """Whether two values differ in nothing that counts."""
        if canonical(self.value(recorded)) != canonical(self.value(sent)):
            return False
        return self._may_differ(self._changing(recorded), self._changing(sent))

    def _may_differ(self, recorded: list[Changing], sent: list[Changing]) -> bool:
        return not any(
            old.value != new.value and self._is_an_edit(old, new) for old, new in zip(recorded, sent, strict=False)
        )

    def _changing(self, value: Any) -> list[Changing]:
        """In an order that does not depend on that of the keys."""
        if type(value) is str:
            return self._read(value)[1]
        if type(value) is dict:
            value = [value[key] for key in sorted(value)]
        return [found for item in value for found in self._changing(item)] if type(value) is list else []

    def brought_up_to_date(self, old: str, new: str) -> str:
        """The old text with the new one's dates, ids and other masked parts, so that a diff shows only what counts."""
        twins = {self.text(line): line for line in new.split("\n")}
        lines = [(line, twins.get(self.text(line), line)) for line in old.split("\n")]
        old = "\n".join(twin if self.same(line, twin) else line for line, twin in lines)
        for pattern in (*self._own, re.compile(f"{UUID}|{MOMENT}")):
            olds, news = ([Changing(text, *found.span()) for found in pattern.finditer(text)] for text in (old, new))
            if len(olds) != len(news):
                continue
            pieces, place = [], 0
            for was, now in zip(olds, news, strict=True):
                if was.value != now.value and (pattern in self._own or not self._is_an_edit(was, now)):
                    pieces += [old[place : was.start], now.value]
                    place = was.end
            old = "".join([*pieces, old[place:]])
        return old

    def value(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            return self._read(value)[0]
        if kind is dict:
            return {
                key: item if key in _EXACT_KEYS and type(item) is not dict else self.value(item)
                for key, item in value.items()
            }
        if kind is list:
            return [self.value(item) for item in value]
        return int(value) if kind is float and value.is_integer() else value

    def digest(self, request: Request) -> bytes:
        """The same for requests that differ only in masked text. `agree` has the last word on dates and ids."""
        rest = canonical([request.api, request.method, request.path, request.headers, self.value(request.settings)])
        return hashlib.sha256(self._thread(request).digest + rest.encode()).digest()

    def _thread(self, request: Request) -> _Masked:
        known, unseen = request.thread.since(self._threads)
        masked = self._threads[known.digest]
        for thread in unseen:
            message, ids = with_numbered_calls(request.api, thread.message, masked.call_ids)
            digest = hashlib.sha256(masked.digest + canonical(self.value(message)).encode()).digest()
            masked = self._threads[thread.digest] = _Masked(
                digest, ids, masked.changing + tuple(self._changing(message))
            )
        return masked

    def kind(self, request: Request) -> str:
        """The same for the requests that belong in one recording."""
        parts: list[Any] = [request.endpoint, request.api, request.model]
        if request.is_model_call:
            parts.append(self._masked_json(canonical([request.system_text(), request.tools(), request.schemas()])))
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
