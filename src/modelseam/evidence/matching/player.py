"""The one place where a request finds its saved answer.

It tries, in this order: a recorded request that is the very same; one that differs only in what does not count; a
declared case with the same messages; and a declared prompt's template, with other values.
"""

import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, Protocol

from modelseam.apis.wire import Wire
from modelseam.errors import ConfigError
from modelseam.evidence.collection import Evidence
from modelseam.evidence.explaining.declared import declared_findings
from modelseam.evidence.matching.fitting import Cases, Hint
from modelseam.evidence.model import Exchange, Fit, Pinned
from modelseam.evidence.requests import Request
from modelseam.findings import Finding
from modelseam.messages import ModelRequest
from modelseam.signals import Signal


class Asked(Protocol):
    """What a program sent, in the two forms that evidence is compared in."""

    wire: Wire
    hint: Hint

    @property
    def requests(self) -> Sequence[Request]:
        """As it came, for each address that it may stand for."""

    @property
    def decoded(self) -> ModelRequest | None:
        """In no API's spelling, if it can be read."""


class Played(NamedTuple):
    exchange: Exchange | None  # None for a declared case that has no reply at this step
    pinned: Pinned | None = None  # the declared case, if it is one
    request: Request | None = None  # what was sent, if it is not
    findings: tuple[Finding, ...] = ()  # how that differs from the case, in all but its messages


class _Queue(NamedTuple):
    """The exchanges that answer one request, in the order in which they were recorded."""

    waiting: deque[Exchange]
    all: list[Exchange]


_Index = dict[tuple[str, bytes], _Queue]


class Player:
    """One run through the evidence, which starts at the first reply to each repeated request."""

    def __init__(self, evidence: Evidence, exchanges: Iterable[Exchange], pinned: Iterable[Pinned]) -> None:
        self._contract, self._masks = evidence.contract, evidence.masks
        self.cases = Cases(pinned)
        self.played: set[Exchange] = set()
        self._exchanges = [exchange for exchange in exchanges if exchange.reply]
        self._exact: _Index = {}
        for exchange in self._exchanges:
            _add(self._exact, exchange.request.digest(), exchange)
        self._turn = threading.Lock()

    def play(self, asked: Asked, *, is_recording: bool = False) -> Played | None:
        """While recording, only an exact match will do, and each repeat needs a reply of its own."""
        for request in asked.requests if self._exchanges else ():
            with self._turn:
                if exchange := self._next_for(request, repeat_last=not is_recording):
                    return Played(exchange, request=request)
        if not self.cases or asked.decoded is None:
            return None
        may_fit = not is_recording and not self._has_recorded_messages(asked)
        match = self.cases.find(asked.decoded, asked.wire, asked.hint, may_fit=may_fit, are_alone=not self._exchanges)
        if match is None:
            return None
        exchanges = match.pinned.golden.exchanges if match.pinned.golden else []
        exchange = exchanges[match.step] if match.step < len(exchanges) else None
        findings = tuple(self._compared(asked, asked.decoded, match.pinned))
        if is_recording and (findings or exchange is None):
            return None
        return Played(exchange, match.pinned, findings=findings)

    def fit_of(self, asked: Asked) -> Fit | None:
        """For a request that is about to be recorded. One with other tools or another schema is another prompt."""
        request = asked.decoded if self.cases else None
        match = request and self.cases.find(request, asked.wire, asked.hint, may_fit=True, are_alone=False)
        if not request or not match:
            return None
        if any(finding.signal is Signal.MOCK_DIFFERS for finding in self._compared(asked, request, match.pinned)):
            return None
        call = match.pinned.call
        return Fit(call.prompt.name, call.case_name, call.prompt.sha)

    def _compared(self, asked: Asked, request: ModelRequest, pinned: Pinned) -> Iterator[Finding]:
        """What a request with a case's messages has that the case does not."""
        call, golden = pinned
        if golden is None or asked.hint.case:  # only our own commands name a case, and they send just that
            return
        for fallback in self._contract.with_fallbacks(call.endpoint.name)[1:]:
            if fallback.name == asked.hint.endpoint or call.request.model != request.model == fallback.model:
                with suppress(ConfigError):
                    call = pinned.call.sent_to(fallback)
        is_the_library = asked.hint.prompt is not None
        yield from declared_findings(request, asked.wire.name, call, golden, self._masks, is_the_library=is_the_library)

    def add_played(self, exchange: Exchange) -> None:
        """For one that has only just been recorded."""
        with self._turn:
            self.played.add(exchange)
            _add(self._exact, exchange.request.digest(), exchange)
            _add(self._masked, self._masks.digest(exchange.request), exchange)
            self._exchanges.append(exchange)

    def put_back(self, played: Played) -> None:
        """For a reply that never reached the program, whose next try should get it."""
        if played.exchange and played.request:
            with self._turn:
                self.played.discard(played.exchange)
                self._queue_for(played.request)[0].waiting.appendleft(played.exchange)

    def _next_for(self, request: Request, *, repeat_last: bool) -> Exchange | None:
        queue, is_exact = self._queue_for(request)
        while queue.waiting and queue.waiting[0] in self.played:
            queue.waiting.popleft()

        def answers(exchange: Exchange) -> bool:
            return is_exact or self._masks.agree(exchange.request, request)

        for exchange in queue.waiting:
            if exchange not in self.played and answers(exchange):
                self.played.add(exchange)
                return exchange
        return next(filter(answers, reversed(queue.all)), None) if repeat_last else None

    def _queue_for(self, request: Request) -> tuple[_Queue, bool]:
        """And whether the match is exact."""
        if queue := self._exact.get((request.endpoint, request.digest())):
            return queue, True
        return self._masked.get((request.endpoint, self._masks.digest(request)), _Queue(deque(), [])), False

    @cached_property
    def _masked(self) -> _Index:
        index: _Index = {}
        for exchange in self._exchanges:
            _add(index, self._masks.digest(exchange.request), exchange)
        return index

    def _has_recorded_messages(self, asked: Asked) -> bool:
        """Then it is an edit of that recorded request, which a template must not hide."""
        return bool(self._exchanges) and any(request.thread.dialogue in self._dialogues for request in asked.requests)

    @cached_property
    def _dialogues(self) -> set[int]:
        return {exchange.request.thread.dialogue for exchange in self._exchanges} - {0}


def _add(index: _Index, digest: bytes, exchange: Exchange) -> None:
    queue = index.setdefault((exchange.request.endpoint, digest), _Queue(deque(), []))
    queue.waiting.append(exchange)
    queue.all.append(exchange)
