"""What the blocking and the asyncio transport share: measuring one reply, and naming how it failed."""

import errno
import os
import socket
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from modelseam.contract.model import Limits
from modelseam.durations import show_duration
from modelseam.findings import Finding, Reply
from modelseam.signals import Signal

CANCELLED = Finding(Signal.INCOMPLETE, "the call was cancelled")

# Many servers close an idle connection after 5 s, so we let go of it first.
IDLE_SECONDS = 4.0
DESCRIPTOR_WAIT_SECONDS = 0.05
# A server's close that crosses our request arrives within a round trip. After longer, it was working on the request.
_CROSSING_SECONDS = 1.0
_MOST_CONNECTIONS = 1000
_WAIT_WORTH_TELLING_SECONDS = 0.01


class Listeners(NamedTuple):
    """Told of a reply while it arrives. What a listener raises ends the call, and reaches the caller."""

    on_head: Callable[[int, Mapping[str, str]], object] | None = None  # the status, and headers named in lower case
    on_chunk: Callable[[bytes], object] | None = None  # each piece of the body, decompressed
    on_bytes: Callable[[int], object] | None = None  # the size so far, at most once a millisecond


def connection_limit() -> int:
    """How many connections to one server may be open at once.

    With a third of the process's descriptors each, an endpoint and its fallback leave a third to the program.
    """
    if sys.platform == "win32":
        return _MOST_CONNECTIONS
    import resource

    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if descriptors == resource.RLIM_INFINITY:
        return _MOST_CONNECTIONS
    return max(1, min(_MOST_CONNECTIONS, descriptors // 3))


class Exchange:
    """Collects one reply. The deadline runs from now, and the latency from when a connection is free."""

    def __init__(self, limits: Limits, listeners: Listeners) -> None:
        self.limits = limits
        self._listeners = listeners
        self._asked_at = self._started_at = time.perf_counter()
        self.deadline = self._asked_at + limits.timeout
        self.queued = True  # still waiting for a free connection
        self.connected = False
        self.reused = False  # the connection has carried an earlier request
        self.heard = False  # the server has sent something, if only a part of its headers
        self.finished = False
        self.status = 0
        self.size = 0
        self.broken: Finding | None = None
        self.listener_error: Exception | None = None
        self.headers: dict[str, str] = {}
        self._chunks: list[bytes] = []
        self._arrivals: list[tuple[int, float]] = []

    def start(self) -> None:
        self._started_at = time.perf_counter()
        self.queued = self.connected = self.reused = False

    def seconds_left(self) -> float:
        return self.deadline - time.perf_counter()

    def add_head(self, status: int, headers: Iterable[tuple[str, str]]) -> bool:
        """Returns whether the body is wanted. That of a redirect is not."""
        self.status, self.heard = status, True
        for name, value in headers:
            name = name.lower()
            self.headers[name] = f"{self.headers[name]}, {value}" if name in self.headers else value
        self._tell(self._listeners.on_head, status, self.headers)
        return not 300 <= status < 400

    def add_chunk(self, chunk: bytes) -> bool:
        """Returns whether more is wanted."""
        self.size += len(chunk)
        if self.size > self.limits.body_bytes:
            self.broken = Finding(Signal.TOO_LARGE, f"the body is past the limit of {self.limits.body_bytes:,} bytes")
            return False
        self._chunks.append(chunk)
        milliseconds = self._latency_ms()
        if self._arrivals and milliseconds - self._arrivals[-1][1] < 1:
            self._arrivals[-1] = (self.size, self._arrivals[-1][1])
        else:
            self._arrivals.append((self.size, milliseconds))
            self._tell(self._listeners.on_bytes, self.size)
        self._tell(self._listeners.on_chunk, chunk)
        return True

    def _tell(self, listener: Callable[..., object] | None, *news: Any) -> None:
        if listener:
            try:
                listener(*news)
            except Exception as error:
                self.listener_error = error  # so that its OSError is not taken for the endpoint's
                raise

    def met_closed_connection(self) -> bool:
        """After an error: whether the server had closed a kept-alive connection before our request reached it."""
        return self.reused and not self.heard and time.perf_counter() - self._started_at < _CROSSING_SECONDS

    def fail(self, error: BaseException) -> None:
        if not self.connected:
            self.broken = Finding(Signal.UNREACHABLE, f"could not connect: {_reason(error)}")
        elif self.status:
            message = f"the connection ended after HTTP {self.status} and {self.size:,} bytes"
            self.broken = Finding(Signal.INCOMPLETE, message)
        else:
            self.broken = Finding(Signal.INCOMPLETE, f"the connection ended with no HTTP reply: {_reason(error)}")

    def fail_to_decompress(self) -> None:
        self.broken = Finding(Signal.BODY_NOT_JSON, "the body does not decompress as its content-encoding says")

    def cancel(self) -> None:
        self.broken = CANCELLED

    def time_out(self) -> None:
        waited = self._started_at - self._asked_at
        if self.queued:
            progress = "it was never sent, since this process had no connection or file descriptor free"
        else:
            progress = f"HTTP {self.status} and {self.size:,} bytes had come" if self.status else "nothing had come"
            if waited > max(_WAIT_WORTH_TELLING_SECONDS, self.limits.timeout / 10):
                progress += f", and it had first waited {show_duration(round(waited, 2))} for a free connection"
        self.broken = Finding(Signal.TIMEOUT, f"no whole reply within {show_duration(self.limits.timeout)}; {progress}")

    def _latency_ms(self) -> float:
        return round((time.perf_counter() - self._started_at) * 1000, 2)

    def reply(self) -> Reply:
        return Reply(
            status=self.status,
            headers=self.headers,
            body=b"".join(self._chunks),
            latency_ms=0.0 if self.queued else self._latency_ms(),
            arrivals=self._arrivals,
            received_at=time.time(),
            broken=self.broken,
        )


def is_out_of_descriptors(error: BaseException) -> bool:
    return getattr(_innermost(error), "errno", None) in (errno.EMFILE, errno.ENFILE)


def _innermost(error: BaseException) -> BaseException:
    # urllib3's ProxyError keeps its cause in `original_error`.
    while cause := error.__cause__ or getattr(error, "original_error", None):
        error = cause
    return error


def _reason(error: BaseException) -> str:
    """Describes the innermost cause. The outer ones name the host, which may come from the environment."""
    import ssl  # a passing `check` skips this

    error = _innermost(error)
    if isinstance(error, ssl.SSLCertVerificationError):
        problem = (getattr(error, "verify_message", "") or "it is for another host").partition(", certificate is")[0]
        return f"the TLS certificate was refused ({problem}); for a private authority, set SSL_CERT_FILE"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason or error.strerror})"
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    if isinstance(error, OSError) and not isinstance(error, socket.gaierror) and "Connect call failed" in text:
        # asyncio puts the address where the reason should be.
        return os.strerror(error.errno) if error.errno else "none of the host's addresses answered"
    return text
