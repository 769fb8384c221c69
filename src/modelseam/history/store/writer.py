"""Commits entries in batches, keeps them while the store is down, and purges on time.

A caller that may block commits the queue itself. For asyncio, one background thread does.
"""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from modelseam.history.store import retention
from modelseam.history.store.database import Database
from modelseam.history.store.engines import Engine, StoreError
from modelseam.history.store.entries import Entry, write_entries

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Future

T = TypeVar("T")

MOST_WAITING = 10_000
_BATCH_ROWS = 200
_SLOW_FAILURE_SECONDS = 1.0
_RETRY_SECONDS = 2.0
_SHORTEST_PURGE_GAP, _LONGEST_PURGE_GAP = 1.0, 60.0
_PURGES_FOR_A_FULL_STORE = 16  # however fast replies come, the limit on size is passed by little

_log = logging.getLogger("modelseam")


class _Queued:
    """An entry whose caller waits for its id."""

    def __init__(self, entry: Entry, future: "Future[int | None] | None" = None) -> None:
        self.entry, self.future = entry, future
        self.row_id: int | None = None
        self.settled = False


class Writer:
    """Belongs to the process that made it. Nothing here raises for a store that fails."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.failure: str | None = None
        self._queue: deque[_Queued] = deque()
        self._lookups: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._waiting: deque[Entry] = deque()  # for the store to return; their callers have gone on without an id
        self._dropped = 0
        self._rests_until = self._failed_at = 0.0
        self._purged_at, self._purge_gap, self._bytes_since_purge = -math.inf, _LONGEST_PURGE_GAP, 0
        self._thread: threading.Thread | None = None
        self._thread_lock = threading.RLock()
        self._wake = threading.Event()

    @property
    def is_resting(self) -> bool:
        """Whether callers should leave the store alone, because it would only keep them waiting."""
        return time.monotonic() < self._rests_until

    def add(self, entry: Entry) -> int | None:
        if self.is_resting:
            self._keep_waiting(entry)
            return None
        queued = _Queued(entry)
        self._queue.append(queued)
        with self.database.lock:
            while self._queue and not queued.settled:  # the thread before us may have committed it with its own
                self._commit_batch()
        self._start_thread()
        return queued.row_id

    def add_in_background(self, entry: Entry, future: "Future[int | None]") -> None:
        if self.is_resting:
            self._keep_waiting(entry)
            future.set_result(None)
        else:
            self._queue.append(_Queued(entry, future))
            self._hand_over()

    def look_up_in_background(self, lookup: Callable[[], T | None], future: "Future[T | None]") -> None:
        if self.is_resting:
            future.set_result(None)
        else:
            self._lookups.append((lookup, future))
            self._hand_over()

    def attempt(self, work: Callable[[Engine], T]) -> T | None:
        """Runs `work`, or logs why the store failed and returns None."""
        started = time.monotonic()
        try:
            result = self.database.run(work)
        except StoreError as error:
            self._failed_at = time.monotonic()
            took = self._failed_at - started
            # After a slow failure only the background thread tries again, so that no other call is held up.
            self._rests_until = math.inf if took > _SLOW_FAILURE_SECONDS else self._failed_at + 10 * took
            if str(error) != self.failure:
                _log.warning("modelseam: %s", error)
            self.failure = str(error)
            self._start_thread()
            return None
        self._rests_until = 0.0
        if not self._waiting:
            self.failure = None
        return result

    def close(self) -> None:
        """Commits what is left, purges, and frees the thread and the connection."""
        with self.database.lock:
            self._serve_callers()
            self._commit_waiting()
            if self._waiting:
                _log.warning("modelseam: the store is still down, so rows are not saved: %d", len(self._waiting))
            if self.database.is_open and self.database.exists:
                with suppress(StoreError):  # whoever may only read the store cannot purge it
                    self.database.run(retention.purge)
            self.database.close()
            self._rests_until = 0.0
            with self._thread_lock:
                self._thread = None
                self._wake.set()
                self._wake = threading.Event()
            self._serve_callers()  # any that came while the thread was being stopped

    def _commit_batch(self) -> None:
        if not self.is_resting:
            self._commit_waiting()
        batch = _take(self._queue, _BATCH_ROWS)
        row_ids = None
        try:
            if not self.is_resting:
                row_ids = self._commit([queued.entry for queued in batch])
        finally:  # even on Ctrl-C, since other callers are waiting for this batch
            for index, queued in enumerate(batch):
                queued.settled = True
                if row_ids:
                    queued.row_id = row_ids[index]
                else:
                    self._keep_waiting(queued.entry)
            _resolve((queued.future, queued.row_id) for queued in batch if queued.future)

    def _commit_waiting(self) -> None:
        while batch := _take(self._waiting, _BATCH_ROWS):
            if not self._commit(batch):
                self._waiting.extendleft(reversed(batch))
                return
        if self._dropped:
            _log.warning("modelseam: the store is back, but %d rows could not wait for it and are lost", self._dropped)
            self._dropped = 0

    def _commit(self, entries: list[Entry]) -> list[int] | None:
        written = self.attempt(partial(write_entries, entries=entries))
        if written is None:
            return None
        self._bytes_since_purge += written.kept_bytes
        lifetimes = [kept.keep_for for entry in entries for kept in (entry.reply, entry.answer) if kept]
        self._purge_gap = max(_SHORTEST_PURGE_GAP, min([self._purge_gap, *lifetimes]))
        if self._bytes_since_purge > retention.MOST_KEPT_BYTES / _PURGES_FOR_A_FULL_STORE:
            self._purge()
        return list(written.row_ids)

    def _keep_waiting(self, entry: Entry) -> None:
        if len(self._waiting) < MOST_WAITING:
            self._waiting.append(Entry(entry.row))  # without its reply, which could be large
        else:
            self._dropped += 1

    def _purge(self) -> None:
        self._purged_at, self._bytes_since_purge = time.monotonic(), 0
        if self.database.exists:
            self.attempt(retention.purge)

    def _serve_callers(self) -> None:
        while self._queue or self._lookups:
            if self._queue:
                self._commit_batch()
            _resolve([(future, lookup()) for lookup, future in _take(self._lookups, _BATCH_ROWS)])

    def _hand_over(self) -> None:
        if self._start_thread():
            self._wake.set()
        else:
            with self.database.lock:
                self._serve_callers()

    def _start_thread(self) -> bool:
        """False if no thread can be had, as under a cap on memory or while the interpreter exits."""
        with self._thread_lock:
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, name="modelseam-store", daemon=True)
                try:
                    self._thread.start()
                except RuntimeError:
                    self._thread, self._rests_until = None, min(self._rests_until, time.monotonic() + 60)
            return self._thread is not None

    def _work(self) -> None:
        wake = self._wake
        while True:
            wake.clear()
            with self.database.lock:
                if self._thread is not threading.current_thread():
                    return
                self._serve_callers()
                if self.failure and time.monotonic() >= self._failed_at + _RETRY_SECONDS:
                    self._try_again()
                elif not self.failure and time.monotonic() >= self._purged_at + self._purge_gap:
                    self._purge()
            wake.wait(_SHORTEST_PURGE_GAP)

    def _try_again(self) -> None:
        if self._waiting:
            self._commit_waiting()
        else:
            self.attempt(retention.purge)


def _take(queue: deque[T], most: int) -> list[T]:
    return [queue.popleft() for _ in range(min(most, len(queue)))]


def _resolve(results: "Iterable[tuple[Future[Any], Any]]") -> None:
    """Hands results to futures, waking each event loop once."""
    by_loop: dict[AbstractEventLoop, list[tuple[Future[Any], Any]]] = {}
    for future, result in results:
        by_loop.setdefault(future.get_loop(), []).append((future, result))
    for loop, its_results in by_loop.items():
        with suppress(RuntimeError):  # the loop has closed, so nobody is waiting
            loop.call_soon_threadsafe(_set_results, its_results)


def _set_results(results: "list[tuple[Future[Any], Any]]") -> None:
    for future, result in results:
        if not future.cancelled():
            future.set_result(result)
