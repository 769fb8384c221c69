"""Explains a request that no recording answers: the diff, the line of the user's source, and any mask that helps."""

import threading
from typing import NamedTuple

from modelseam.bounds import MESSAGE_CHARS
from modelseam.evidence.collection import Recordings
from modelseam.evidence.explaining.differences import (
    ABSENT,
    Difference,
    Nearest,
    changed_span,
    diff_text,
)
from modelseam.evidence.explaining.likeness import may_be_an_edit
from modelseam.evidence.explaining.places import Sources
from modelseam.evidence.explaining.suggesting import Suggester, changed_in
from modelseam.evidence.requests import Exchange, Request, canonical
from modelseam.findings import Finding
from modelseam.secrets import MARKER
from modelseam.signals import Signal

_MOST_EXPLAINED = 100  # causes
_MOST_SEARCHES = 300  # requests, since each search reads many exchanges


class Miss(NamedTuple):
    finding: Finding
    nearest: Exchange | None = None  # only if the request may be an edit of it


class Misses:
    """One edit is told once, however many requests it changes."""

    def __init__(self, recordings: Recordings) -> None:
        self._nearest = Nearest(recordings.exchanges, recordings.masks)
        self._sources = Sources(recordings.source)
        self._suggester = Suggester(recordings.exchanges, recordings.source)
        self._by_cause: dict[str, Finding] = {}
        self._searches = 0
        self._turn = threading.Lock()

    def explain(self, request: Request) -> Miss:
        with self._turn:
            self._searches += 1
            if self._searches > _MOST_SEARCHES or len(self._by_cause) >= _MOST_EXPLAINED:
                return Miss(Finding(Signal.MOCK_UNMATCHED, "many more requests have no recording"))
            nearest = self._nearest.to(request)
            if nearest is None:
                message = f'{request.method} {request.path[:200]} on "{request.endpoint}" has no recording'
                return Miss(Finding(Signal.MOCK_UNMATCHED, message))
            exchange, differences = nearest
            cause = canonical([_essence(each) for each in differences])
            if cause not in self._by_cause:
                self._by_cause[cause] = self._finding(exchange, differences, request)
            if not may_be_an_edit(exchange.request, request):
                return Miss(self._by_cause[cause])
            return Miss(self._by_cause[cause], exchange)

    def _finding(self, exchange: Exchange, differences: list[Difference], sent: Request) -> Finding:
        message = f'what was sent (+) differs from the nearest recorded request (-), "{exchange.name}"'
        message += f" in {exchange.recording.path}"
        if not differences:
            message = f'a request is the same as "{exchange.name}" in {exchange.recording.path}, but did not match'
        if any(_secrets_in(each.old) > _secrets_in(each.new) for each in differences if each.new is not ABSENT):
            message += f". {MARKER} stands for a secret: set its variable to any value of 20 characters or more"
        elif mask := self._suggester.mask_for(differences, sent):
            quoted = mask.replace("'", "''")
            message += f". If that changes on every run, add to the contract: recordings: {{mask: ['{quoted}']}}"
        file, line = self._sources.place_of(differences) or (exchange.recording.path, 1)
        # Half an emoji is text to JSON, but to no file or terminal.
        diff = diff_text(differences).encode(errors="backslashreplace").decode()
        return Finding(Signal.MOCK_UNMATCHED, message[:MESSAGE_CHARS], file=file, line=line, diff=diff or None)


def _secrets_in(value: object) -> int:
    return value.count(MARKER) if isinstance(value, str) else 0


def _essence(difference: Difference) -> list[str]:
    """A difference without the text around it, or the place in a list."""
    keys = [step for step in difference.path if isinstance(step, str)]
    old, new = difference.old, difference.new
    if isinstance(old, str) and isinstance(new, str):
        if changed := changed_in(difference):
            return [*keys, next(changed.masks(), changed.pattern)]
        start, old_end, new_end = changed_span(old, new)
        old, new = old[start:old_end], new[start:new_end]
    return [*keys, repr(old), repr(new)]
