"""One POST, under a deadline and a cap on its decompressed size. Nothing is retried and no redirect is followed."""

import os
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from http.client import HTTPException

from urllib3.connection import HTTPConnection
from urllib3.exceptions import DecodeError, HTTPError, ProxyError

from modelseam.calling.transport.deadline import Cancel, Watch
from modelseam.calling.transport.routes import Route
from modelseam.calling.transport.targets import Target
from modelseam.contract.model import Limits
from modelseam.durations import show_duration
from modelseam.findings import Finding, Reply
from modelseam.signals import Signal

_READ_BYTES = 256 * 1024
# Servers close idle connections after as little as 5 s. Reusing one just then would look like their fault.
_IDLE_SECONDS = 4.0
_NETWORK_ERRORS = (HTTPError, HTTPException, OSError)


class Transport:
    """Safe to share between threads: a connection belongs to one call at a time."""

    def __init__(self) -> None:
        self._idle: dict[tuple[Route, int], list[tuple[HTTPConnection, float]]] = {}

    def post(
        self,
        target: Target,
        body: bytes,
        limits: Limits,
        *,
        headers: Mapping[str, str],
        cancel: Cancel | None = None,
        on_bytes: Callable[[int], object] | None = None,
    ) -> Reply:
        # Keyed by process, since a forked child must not share its parent's sockets.
        idle = self._idle.setdefault((target.route, os.getpid()), [])
        exchange = _Exchange(limits, on_bytes)
        connection = None
        reusable = False
        try:
            with Watch(exchange.started + limits.timeout, cancel) as watch:
                try:
                    connection = _reused(idle) or _connected(target.route, limits.timeout, watch)
                    watch.hold(connection.sock)
                    exchange.run(connection, target.path, headers, body)
                except _NETWORK_ERRORS as error:
                    exchange.broken = _failure(error, exchange, connected=connection is not None)
            # A shut-down socket can look like a clean end, so the flag decides.
            if watch.fired:
                exchange.broken = _stopped(watch, exchange)
            reusable = exchange.finished and not exchange.broken
        finally:
            if connection and reusable:
                idle.append((connection, time.perf_counter()))
            elif connection:
                connection.close()
        return exchange.reply()

    def close(self) -> None:
        for idle in list(self._idle.values()):
            while idle:
                idle.pop()[0].close()


class _Exchange:
    def __init__(self, limits: Limits, on_bytes: Callable[[int], object] | None) -> None:
        self.limits, self._on_bytes = limits, on_bytes
        self.started = time.perf_counter()
        self.status, self.size, self.finished = 0, 0, False
        self.broken: Finding | None = None
        self._headers: dict[str, str] = {}
        self._chunks: list[bytes] = []
        self._arrivals: list[tuple[int, float]] = []

    def run(self, connection: HTTPConnection, path: str, headers: Mapping[str, str], body: bytes) -> None:
        connection.timeout = None  # the watchdog keeps the time
        # A server may refuse and hang up before the upload ends. Its answer can still be read.
        with suppress(BrokenPipeError, ConnectionResetError):
            connection.request("POST", path, body, headers, preload_content=False)
        response = connection.getresponse()
        try:
            self.status = response.status
            self._headers = {name.lower(): value for name, value in response.headers.itermerged()}
            if 300 <= self.status < 400:
                return
            while chunk := response.read1(_READ_BYTES, decode_content=True):
                self.size += len(chunk)
                if self.size > self.limits.body_bytes:
                    message = f"the body is past the limit of {self.limits.body_bytes:,} bytes"
                    self.broken = Finding(Signal.TOO_LARGE, message)
                    return
                self._chunks.append(chunk)
                self._arrived()
            self.finished = True
        finally:
            if not self.finished:
                response.close()

    def _arrived(self) -> None:
        milliseconds = self._elapsed_ms()
        if self._arrivals and milliseconds - self._arrivals[-1][1] < 1:
            self._arrivals[-1] = (self.size, self._arrivals[-1][1])
            return
        self._arrivals.append((self.size, milliseconds))
        if self._on_bytes:
            self._on_bytes(self.size)

    def _elapsed_ms(self) -> float:
        return round((time.perf_counter() - self.started) * 1000, 2)

    def reply(self) -> Reply:
        body, elapsed = b"".join(self._chunks), self._elapsed_ms()
        return Reply(self.status, self._headers, body, elapsed, self._arrivals, time.time(), self.broken)


def _reused(idle: list[tuple[HTTPConnection, float]]) -> HTTPConnection | None:
    with suppress(IndexError):
        while True:
            connection, since = idle.pop()
            if time.perf_counter() - since < _IDLE_SECONDS and connection.is_connected:
                return connection
            connection.close()
    return None


def _connected(route: Route, timeout: float, watch: Watch) -> HTTPConnection:
    """Connects in a thread that can be left behind, since nothing can interrupt a DNS look-up."""
    connection, done = route.new_connection(timeout + 1), threading.Event()
    errors: list[Exception] = []

    def connect() -> None:
        try:
            connection.connect()
        except Exception as error:
            errors.append(error)
        if errors or watch.fired:
            connection.close()
        done.set()

    if not watch.fired:
        threading.Thread(target=connect, name="modelseam-connect", daemon=True).start()
        watch.wait_for(done)
    if errors or watch.fired:
        raise OSError from (errors[0] if errors else None)
    return connection


def _stopped(watch: Watch, exchange: _Exchange) -> Finding:
    if watch.cancel and watch.cancel.cancelled:
        return Finding(Signal.INCOMPLETE, "the call was cancelled")
    progress = f"HTTP {exchange.status} and {exchange.size:,} bytes had come" if exchange.status else "nothing had come"
    return Finding(Signal.TIMEOUT, f"no whole reply within {show_duration(exchange.limits.timeout)}; {progress}")


def _failure(error: BaseException, exchange: _Exchange, *, connected: bool) -> Finding:
    if isinstance(error, DecodeError):
        return Finding(Signal.BODY_NOT_JSON, "the body does not decompress as its content-encoding says")
    if not connected:
        return Finding(Signal.UNREACHABLE, f"could not connect: {_reason(error)}")
    if exchange.status:
        return Finding(
            Signal.INCOMPLETE, f"the connection ended after HTTP {exchange.status} and {exchange.size:,} bytes"
        )
    return Finding(Signal.INCOMPLETE, f"the connection ended with no HTTP reply: {_reason(error)}")


def _reason(error: BaseException) -> str:
    """The innermost cause. The outer ones name the host, which may come from the environment."""
    while cause := error.__cause__ or (error.original_error if isinstance(error, ProxyError) else None):
        error = cause
    if isinstance(error, ssl.SSLCertVerificationError):
        problem = (getattr(error, "verify_message", "") or "it is for another host").partition(", certificate is")[0]
        return f"the TLS certificate was refused ({problem}); for a private authority, set SSL_CERT_FILE"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason or error.strerror})"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
