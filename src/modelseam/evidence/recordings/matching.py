"""Finds the recorded exchange that answers a request, and keeps count of those that were played."""

from collections import deque
from collections.abc import Iterable

from modelseam.evidence.recordings.masking import Masks
from modelseam.evidence.recordings.model import Exchange, Request


class _Queue:
    """The exchanges that answer one request, in the order in which they were recorded."""

    __slots__ = ("last", "waiting")

    def __init__(self, first: Exchange) -> None:
        self.waiting, self.last = deque([first]), first


_Index = dict[tuple[str, bytes], _Queue]


class Player:
    def __init__(self, exchanges: Iterable[Exchange], masks: Masks) -> None:
        self.played: set[Exchange] = set()
        self._exchanges, self._masks = list(exchanges), masks
        self._exact: _Index = {}
        self._masked: _Index | None = None  # made at the first request that has no exact match
        for exchange in self._exchanges:
            _add(self._exact, exchange.digest, exchange)

    def play(self, request: Request, *, exactly: bool = False, repeat_last: bool = True) -> Exchange | None:
        """The next reply to this request. Once all are played, the last again, or None without `repeat_last`."""
        queue = self._exact.get((request.endpoint, request.digest()))
        if queue is None and not exactly:
            queue = self._masked_index().get((request.endpoint, self._masks.digest(request)))
        if queue is None:
            return None
        while queue.waiting:
            if (exchange := queue.waiting.popleft()) not in self.played:
                self.played.add(exchange)
                return exchange
        return queue.last if repeat_last else None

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
        queue.last = exchange
    else:
        index[key] = _Queue(exchange)
