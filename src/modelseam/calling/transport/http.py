"""The blocking transport: one request, under a deadline and a cap on the reply's decompressed size.

No redirect is followed. A request is sent again only if it met a kept-alive connection that the server had closed.
"""

import http.client
import io
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection, ProxyConfig
from urllib3.exceptions import DecodeError, HTTPError
from urllib3.util import parse_url

from modelseam.calling.transport.deadline import Cancel, Watch
from modelseam.calling.transport.exchange import DESCRIPTOR_WAIT_SECONDS, Exchange, Listeners, is_out_of_descriptors
from modelseam.calling.transport.pool import Pool
from modelseam.calling.transport.routes import Route, port_of
from modelseam.calling.transport.targets import Target
from modelseam.contract.model import Limits
from modelseam.findings import Reply

_READ_BYTES = 256 * 1024
_WAKE_SECONDS = 0.1
_NETWORK_ERRORS = (HTTPError, http.client.HTTPException, OSError)


class _Request(NamedTuple):
    method: str
    target: Target
    headers: Mapping[str, str]
    body: bytes | None


class Transport:
    """Safe to share between threads, and across a fork: a connection belongs to one call at a time."""

    def __init__(self) -> None:
        self._pools: dict[Route, Pool] = {}

    def post(
        self,
        target: Target,
        body: bytes | None,
        limits: Limits,
        *,
        headers: Mapping[str, str],
        method: str = "POST",
        cancel: Cancel | None = None,
        on_head: Callable[[int, Mapping[str, str]], object] | None = None,
        on_chunk: Callable[[bytes], object] | None = None,
        on_bytes: Callable[[int], object] | None = None,
    ) -> Reply:
        """Sends a request to `target.path`. A failure of the network is in the reply's `broken`, and is not raised.

        `Listeners` describes the three callbacks.
        """
        pool = self._pools.get(target.route) or self._pools.setdefault(target.route, Pool())
        request = _Request(method, target, headers, body)
        exchange = Exchange(limits, Listeners(on_head, on_chunk, on_bytes))
        with Watch(exchange.deadline, cancel) as watch, pool.turn(watch):
            _send(request, exchange, pool, watch)
        # A socket that was shut down can look like a clean end, so the flag decides.
        if watch.fired and cancel and cancel.cancelled:
            exchange.cancel()
        elif watch.fired or (exchange.broken and exchange.seconds_left() <= 0):
            exchange.time_out()
        return exchange.reply()

    def close(self) -> None:
        for pool in list(self._pools.values()):
            pool.close()


def _send(request: _Request, exchange: Exchange, pool: Pool, watch: Watch) -> None:
    may_reuse = True
    while not watch.fired:
        exchange.start()
        connection = pool.take() if may_reuse else None
        exchange.reused = connection is not None
        try:
            connection = connection or _connect(request.target.route, exchange.seconds_left(), watch)
            exchange.connected = True
            watch.hold(connection.sock)
            _write_request(connection, request, exchange)
            _read_reply(connection, exchange, watch)
        except _NETWORK_ERRORS as error:
            if error is exchange.listener_error:
                raise
            if is_out_of_descriptors(error):
                exchange.queued = True
                time.sleep(DESCRIPTOR_WAIT_SECONDS)
                continue
            # The mock closes no idle connection: when it hangs up, that is the fault that was asked for.
            if exchange.met_closed_connection() and not request.target.is_mock:
                may_reuse = False
                continue
            if isinstance(error, DecodeError):
                exchange.fail_to_decompress()
            else:
                exchange.fail(error)
        finally:
            watch.hold(None)
            if connection and connection.sock and exchange.finished and not watch.fired:
                pool.keep(connection)
            elif connection:
                connection.close()
        return


def _connect(route: Route, timeout: float, watch: Watch) -> HTTPConnection:
    """Connects in a thread that can be left behind, since nothing can interrupt a DNS look-up."""
    connection, done = _new_connection(route, max(timeout, 0) + 1), threading.Event()
    errors: list[Exception] = []

    def connect() -> None:
        try:
            connection.connect()
        except Exception as error:
            errors.append(error)
        if errors or watch.fired:
            connection.close()
        done.set()

    try:
        threading.Thread(target=connect, name="modelseam-connect", daemon=True).start()
    except RuntimeError:  # no thread can be had, as under a cap on memory
        connect()
    watch.wait_for(done)
    if errors or watch.fired:
        raise OSError from (errors[0] if errors else None)
    return connection


def _new_connection(route: Route, timeout: float) -> HTTPConnection:
    proxy = route.proxy
    if proxy is None:
        host, port, secure = route.host, route.port, route.secure
    else:
        host, port, secure = proxy.hostname or "", port_of(proxy), proxy.scheme == "https"
    if proxy and route.secure:
        settings = ProxyConfig(
            route.trust, use_forwarding_for_https=False, assert_hostname=None, assert_fingerprint=None
        )
        tunnel = HTTPSConnection(
            host, port, timeout=timeout, ssl_context=route.trust, proxy=parse_url(proxy.geturl()), proxy_config=settings
        )
        tunnel.set_tunnel(route.host, route.port, route.proxy_headers(), proxy.scheme)
        return tunnel
    if secure:
        return HTTPSConnection(host, port, timeout=timeout, ssl_context=route.trust)
    return HTTPConnection(host, port, timeout=timeout)


def _write_request(connection: HTTPConnection, request: _Request, exchange: Exchange) -> None:
    connection.timeout = max(exchange.seconds_left(), 0) + _WAKE_SECONDS
    # A server may refuse and hang up before the upload ends. Its answer can still be read.
    with suppress(ConnectionError, ssl.SSLEOFError):
        connection.request(request.method, request.target.path, request.body, request.headers, preload_content=False)


def _read_reply(connection: HTTPConnection, exchange: Exchange, watch: Watch) -> None:
    connection.sock.settimeout(_WAKE_SECONDS)
    connection.response_class = partial(_watched_response, exchange, watch)  # type: ignore[assignment]
    try:
        # urllib3's own `getresponse` wraps every reply for decompression, which only some need.
        response = http.client.HTTPConnection.getresponse(connection)
    finally:
        del connection.response_class  # or an idle connection would keep the reply in memory
    try:
        if exchange.add_head(response.status, response.headers.raw_items()):
            chunks = _decompressed(response) if "content-encoding" in exchange.headers else _chunks(response)
            exchange.finished = all(map(exchange.add_chunk, chunks))
    finally:
        response.close()


def _chunks(response: http.client.HTTPResponse) -> Iterator[bytes]:
    while chunk := response.read1(_READ_BYTES):
        yield chunk
    if response.length:  # `read1` is silent about a body that is shorter than announced
        raise http.client.IncompleteRead(b"", response.length)


def _decompressed(response: http.client.HTTPResponse) -> Iterator[bytes]:
    decoder = urllib3.HTTPResponse(response, dict(response.getheaders()), response.status, preload_content=False)
    while chunk := decoder.read1(_READ_BYTES, decode_content=True):
        yield chunk


def _watched_response(exchange: Exchange, watch: Watch, sock: Any, method: str) -> http.client.HTTPResponse:
    return http.client.HTTPResponse(_WatchedReader(sock, exchange, watch), method=method)  # type: ignore[arg-type]


class _WatchedReader(io.RawIOBase):
    """Reads a socket in short waits, since on Windows the watchdog's shutdown may wake no blocked read."""

    def __init__(self, sock: Any, exchange: Exchange, watch: Watch) -> None:
        self._socket, self._exchange, self._watch = sock, exchange, watch
        # While this file is open, so is the socket. http.client closes its side early after `Connection: close`.
        self._file = sock.makefile("rb", buffering=0)

    def makefile(self, mode: str) -> io.BufferedReader:
        """All that http.client's response asks of a socket."""
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._watch.fired:
            try:
                count: int = self._socket.recv_into(buffer)
            except TimeoutError as error:
                if error.errno is not None:  # the network's own timeout, and not the end of a short wait
                    raise
            else:
                if count:
                    self._exchange.heard = True
                return count
        raise TimeoutError

    def close(self) -> None:
        self._file.close()
        super().close()
