"""Finds the recorded exchange that answers a request, and keeps count of those that were played."""

import threading
from collections import deque
from collections.abc import Iterable

from modelseam.evidence.matching.masking import Masks
from modelseam.evidence.requests import Exchange, Request


class _Queue:
    """The exchanges that answer one request, in the order in which they were recorded."""

    __slots__ = ("all", "waiting")

    def __init__(self, first: Exchange) -> None:
        self.waiting, self.all = deque([first]), [first]


_Index = dict[tuple[str, bytes], _Queue]


class Player:
    def __init__(self, exchanges: Iterable[Exchange], masks: Masks) -> None:
        self.played: set[Exchange] = set()
        self._exchanges, self._masks = list(exchanges), masks
        self._exact: _Index = {}
        self._masked: _Index | None = None  # made at the first request that has no exact match
        for exchange in self._exchanges:
            _add(self._exact, exchange.digest, exchange)
        self.addresses = dict.fromkeys((each.request.endpoint, each.request.path) for each in self._exchanges)
        self._turn = threading.Lock()

    def play(self, request: Request, *, repeat_last: bool = True) -> Exchange | None:
        """The next reply to this request. Once all are played, the last again, or None without `repeat_last`."""
        with self._turn:
            queue, is_exact = self._queue_for(request)
            if queue is None:
                return None
            while queue.waiting and queue.waiting[0] in self.played:
                queue.waiting.popleft()

            def answers(exchange: Exchange) -> bool:
                return is_exact or self._masks.agree(exchange.request, request)

            for exchange in queue.waiting:
                if exchange not in self.played and answers(exchange):
                    self.played.add(exchange)
                    return exchange
            return next(filter(answers, reversed(queue.all)), None) if repeat_last else None

    def add_played(self, exchange: Exchange) -> None:
        """For one that has only just been recorded."""
        with self._turn:
            self.played.add(exchange)
            _add(self._exact, exchange.digest, exchange)
            _add(self._masked_index(), self._masks.digest(exchange.request), exchange)
            self._exchanges.append(exchange)

    def put_back(self, exchange: Exchange, request: Request) -> None:
        """For a reply that never reached the program, whose next try should get it."""
        with self._turn:
            self.played.discard(exchange)
            queue, _ = self._queue_for(request)
            if queue:
                queue.waiting.appendleft(exchange)

    def _queue_for(self, request: Request) -> tuple[_Queue | None, bool]:
        """And whether the match is exact."""
        queue = self._exact.get((request.endpoint, request.digest()))
        if queue or not self._exchanges:
            return queue, True
        return self._masked_index().get((request.endpoint, self._masks.digest(request))), False

    def _masked_index(self) -> _Index:
        if self._masked is None:
            self._masked = {}
            for exchange in self._exchanges:
                _add(self._masked, self._masks.digest(exchange.request), exchange)
        return self._masked


def _add(index: _Index, digest: bytes, exchange: Exchange) -> None:
    key = exchange.request.endpoint, digest
    if queue := index.get(key):
        queue.waiting.append(exchange)
        queue.all.append(exchange)
    else:
        index[key] = _Queue(exchange)
