"""Runs live calls: endpoints side by side, each at its own concurrency and pace, under one overall cap."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from modelseam.calling.attempts import Done
from modelseam.calling.transport.deadline import Cancel
from modelseam.contract.model import Endpoint
from modelseam.signals import Signal

T = TypeVar("T")

MOST_CALLS_AT_ONCE = 64


class EndpointQueue:
    """One endpoint's queue of jobs."""

    def __init__(self, endpoint: Endpoint, cancel: Cancel) -> None:
        self.endpoint, self._cancel = endpoint, cancel
        self.jobs: deque[Callable[[], None]] = deque()
        self.halted_by: Signal | None = None
        self._next_start = 0.0
        self._lock = threading.Lock()

    def wait_for_turn(self) -> None:
        if self.endpoint.requests_per_minute:
            with self._lock:
                start = max(self._next_start, time.monotonic())
                self._next_start = start + 60 / self.endpoint.requests_per_minute
            self._cancel.sleep(max(0.0, start - time.monotonic()))

    def learn_from(self, done: Done) -> None:
        """With no credit or no valid key, every further call would fail the same way."""
        for finding in done.findings:
            if finding.signal in (Signal.QUOTA, Signal.AUTH):
                self.halted_by = finding.signal

    @property
    def notes(self) -> list[str]:
        return [f'no more calls went to "{self.endpoint.name}" after {self.halted_by}'] if self.halted_by else []


def run_queues(queues: Sequence[EndpointQueue], cancel: Cancel) -> None:
    """On Ctrl-C it cancels the calls in flight and returns, so that what was done can be reported."""
    # Every endpoint gets its first seat before any gets a second.
    widths = [min(queue.endpoint.concurrency, len(queue.jobs)) for queue in queues]
    seats = deque(
        queue
        for seat in range(max(widths, default=0))
        for queue, width in zip(queues, widths, strict=True)
        if seat < width
    )
    errors: list[BaseException] = []
    workers = min(len(seats), MOST_CALLS_AT_ONCE)
    finished = [threading.Event() for _ in range(workers)]

    def work(ended: threading.Event) -> None:
        try:
            for queue in _drained(seats):
                for job in _drained(queue.jobs):
                    if not cancel.cancelled and not queue.halted_by:
                        job()
        except BaseException as error:
            errors.append(error)
            cancel.cancel()
        finally:
            ended.set()

    started = []
    try:
        for ended in finished:
            threading.Thread(target=work, args=[ended], name="modelseam-calls", daemon=True).start()
            started.append(ended)
        for ended in started:
            while not ended.wait(0.2):  # Windows cannot interrupt an endless wait
                pass
    except KeyboardInterrupt:
        cancel.cancel()
        for ended in started:
            ended.wait()
    if errors:
        raise errors[0]


def _drained(queue: deque[T]) -> Iterator[T]:
    with suppress(IndexError):
        while True:
            yield queue.popleft()
