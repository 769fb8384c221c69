"""A true wall-clock deadline. Socket timeouts restart with every byte, so a watchdog shuts the socket down."""

import math
import os
import socket
import threading
import time
from contextlib import suppress
from typing import Any


class Watch:
    """One call's hold on its socket. Once `fired`, whatever was read is not to be trusted."""

    def __init__(self, deadline: float, cancel: "Cancel | None") -> None:
        self.deadline, self.cancel = deadline, cancel
        self.fired = False
        self._socket: Any = None
        self._waiting: threading.Event | None = None

    def __enter__(self) -> "Watch":
        _watchdog.add(self)
        return self

    def __exit__(self, *exception: object) -> None:
        with _watchdog.lock:
            _watchdog.watches.discard(self)

    def hold(self, sock: Any) -> None:
        """Names the socket to shut down at the deadline, or None once the call has let go of it."""
        with _watchdog.lock:
            self._socket = getattr(sock, "socket", sock)  # TLS inside TLS wraps the real one
            if self.fired:
                self.fire()

    def wait_for(self, done: threading.Event) -> None:
        """Waits for a step that has no socket yet, until it is done or the watch fires."""
        self._waiting = done
        if not self.fired:
            done.wait()

    def fire(self) -> None:
        self.fired = True
        if self._waiting:
            self._waiting.set()
        if self._socket:
            with suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # not the TLS override, which is not thread-safe


class Cancel:
    """Stops every call and wait that it was given to."""

    def __init__(self) -> None:
        self._event = threading.Event()

    @property
    def cancelled(self) -> bool:
        return self._event.is_set()

    def cancel(self) -> None:
        with _watchdog.lock:
            self._event.set()
            for watch in _watchdog.watches:
                if watch.cancel is self:
                    watch.fire()

    def sleep(self, seconds: float) -> None:
        self._event.wait(seconds)


class _Watchdog:
    """One thread for all calls, woken only by a deadline that is nearer than any other."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.watches: set[Watch] = set()
        self._changed = threading.Condition(self.lock)
        self._wakes_at = math.inf
        self._started = False

    def add(self, watch: Watch) -> None:
        with self.lock:
            if not self._started:
                threading.Thread(target=self._run, name="modelseam-deadlines", daemon=True).start()
                self._started = True
            self.watches.add(watch)
            watch.fired = bool(watch.cancel and watch.cancel.cancelled)
            if watch.deadline < self._wakes_at:
                self._wakes_at = watch.deadline
                self._changed.notify()

    def _run(self) -> None:
        with self.lock:
            while True:
                now = time.perf_counter()
                if now >= self._wakes_at:
                    for watch in self.watches:
                        if watch.deadline <= now:
                            watch.fire()
                    self._wakes_at = min((w.deadline for w in self.watches if not w.fired), default=math.inf)
                self._changed.wait(min(self._wakes_at - now, 3600))


_watchdog = _Watchdog()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Watchdog.__init__(_watchdog))  # a child inherits no threads
