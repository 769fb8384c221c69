"""The blocking transport's connections to one server: bounded in number, and closed when idle."""

import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from urllib3.connection import HTTPConnection

from modelseam.calling.transport.deadline import Watch
from modelseam.calling.transport.exchange import IDLE_SECONDS, connection_limit


class _Idle(NamedTuple):
    connection: HTTPConnection
    expires_at: float


class Pool:
    def __init__(self) -> None:
        self._idle: deque[_Idle] = deque()  # the longest idle comes first
        self._start_afresh()
        _pools.add(self)

    def _start_afresh(self) -> None:
        self._lock = threading.RLock()  # the garbage collector may call `close` at any point
        self._free_turns = connection_limit()
        self._waiting: deque[threading.Event] = deque()
        self._sweeper: threading.Timer | None = None
        self.close()

    @contextmanager
    def turn(self, watch: Watch) -> Iterator[None]:
        """Waits, first come first served, until the call may use a connection or `watch` fires."""
        granted = None
        with self._lock:
            if self._free_turns:
                self._free_turns -= 1
            else:
                granted = threading.Event()
                self._waiting.append(granted)
        try:
            if granted:
                watch.wait_for(granted)
            yield
        finally:
            with self._lock:
                if granted and granted in self._waiting:
                    self._waiting.remove(granted)
                elif self._waiting:
                    self._waiting.popleft().set()
                else:
                    self._free_turns += 1

    def take(self) -> HTTPConnection | None:
        """Returns the connection that was used last, so that those left from a burst stay idle and expire."""
        with self._lock:
            while self._idle:
                idle = self._idle.pop()
                if time.monotonic() < idle.expires_at and idle.connection.is_connected:
                    return idle.connection
                idle.connection.close()
        return None

    def keep(self, connection: HTTPConnection) -> None:
        with self._lock:
            self._idle.append(_Idle(connection, time.monotonic() + IDLE_SECONDS))
            if self._sweeper is None:
                self._sweep_later()

    def _sweep_later(self) -> None:
        self._sweeper = threading.Timer(IDLE_SECONDS / 2, self._sweep)
        self._sweeper.name, self._sweeper.daemon = "modelseam-idle-connections", True
        try:
            self._sweeper.start()
        except RuntimeError:  # no thread can be had, as under a cap on memory; the next call tries again
            self._sweeper = None

    def _sweep(self) -> None:
        with self._lock:
            while self._idle and self._idle[0].expires_at <= time.monotonic():
                self._idle.popleft().connection.close()
            if self._sweeper is threading.current_thread():
                self._sweeper = None
                if self._idle:
                    self._sweep_later()

    def close(self) -> None:
        """Closes the idle connections. The pool can still be used."""
        with self._lock:
            if self._sweeper:
                self._sweeper.cancel()
                self._sweeper = None
            while self._idle:
                self._idle.pop().connection.close()


def _forget_parent() -> None:
    """A forked child has none of its parent's threads, and must not talk on its sockets."""
    for pool in _pools:
        pool._start_afresh()


_pools: weakref.WeakSet[Pool] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
