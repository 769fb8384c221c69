"""An HTTP server on loopback. h11 reads the requests.

We write the replies' bytes ourselves, since many faults are bytes that a proper server would not write.
"""

import socket
import threading
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing, suppress
from functools import cache
from http import HTTPStatus
from typing import NamedTuple, Protocol

import h11

from modelseam.errors import ConfigError
from modelseam.redaction import Redactor
from modelseam.server.reading import READ_BYTES, HostRefused, RequestReader, Unreadable

_LAST_CHUNK = b"0\r\n\r\n"
_REASONS = {status.value: status.phrase for status in HTTPStatus}
_DRAIN_SECONDS = 1.0


class Incoming(NamedTuple):
    method: str
    path: str  # with the query
    headers: Mapping[str, str]  # names in lower case
    body: bytes  # decompressed
    origin: str | None = None  # for an intercepted request, where it was meant to go: "https://api.groq.com"


class Outgoing(NamedTuple):
    status: int = 200
    content_type: str = "application/json"
    pieces: Sequence[bytes] = ()
    streamed: bool = False
    headers: Mapping[str, str] = {}
    delay: float = 0.0
    cut: bool = False  # hang up before the end
    stall: float | None = None  # say nothing for this long, then hang up
    on_stall_end: Callable[[bool], None] | None = None  # told whether the client gave up first
    # In place of `pieces`: each is sent as soon as it is produced. The generator is always started, and is closed
    # early if the client goes away. It raises ConnectionError to hang up.
    live: Generator[bytes, None, None] | None = None


class ProxiedRequest(NamedTuple):
    head: h11.Request
    origin: str | None
    path: str


class Proxy(Protocol):
    """Deals with the requests that a program addressed to another host than ours."""

    def next_request(self, reader: RequestReader) -> ProxiedRequest | None:
        """Returns the next request that the server should answer, or None when the connection is finished."""


class Server:
    """Answers each request with `respond`, on one thread for each connection."""

    def __init__(self, respond: Callable[[Incoming], Outgoing], port: int = 0) -> None:
        try:
            self._listener = socket.create_server(("127.0.0.1", port), backlog=1024)
        except OSError as error:
            raise ConfigError(f"the mock cannot listen on port {port}: {error.strerror}; choose another") from None
        self.port: int = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.proxy: Proxy | None = None
        self.refusals: list[str] = []  # why requests never reached `respond`, each reason once
        self.respond = respond
        self._readers: set[RequestReader] = set()
        self._closed = False
        self._acceptor = threading.Thread(target=self._accept, name="modelseam-mock", daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        self._closed = True
        # A last caller wakes `accept` on every system; closing the listener does not.
        with suppress(OSError), socket.socket() as caller:
            caller.connect(self._listener.getsockname())
            self._acceptor.join()
        self._listener.close()
        for reader in list(self._readers):
            with suppress(OSError):
                # The plain socket's method, since TLS's own is not safe while another thread reads.
                socket.socket.shutdown(reader.connection, socket.SHUT_RDWR)

    def _accept(self) -> None:
        while not self._closed:
            try:
                connection, _ = self._listener.accept()
            except OSError:  # out of file descriptors, for now
                time.sleep(0.01)
                continue
            reader = RequestReader(connection)
            self._readers.add(reader)
            threading.Thread(target=self._serve, args=[reader], name="modelseam-mock", daemon=True).start()

    def _serve(self, reader: RequestReader) -> None:
        with suppress(OSError), closing(reader):
            reader.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            try:
                while self._answer_next(reader):
                    pass
            except Unreadable as error:
                self._refuse(error, reader.connection)
        self._readers.discard(reader)

    def _answer_next(self, reader: RequestReader) -> bool:
        """Answers one request, and says whether the connection can take another."""
        request = self.proxy.next_request(reader) if self.proxy else _direct_request(reader)
        if request is None:
            return False
        headers, body = reader.read_rest(request.head)
        if headers.get("upgrade", "").lower() == "websocket":
            path = Redactor().line(request.path.partition("?")[0], 200)
            raise Unreadable(f"it opens a WebSocket at {path}, which modelseam can neither record nor replay")
        method = request.head.method.decode()
        reply = self.respond(Incoming(method, request.path, headers, body, request.origin))
        if method == "HEAD":
            reply = reply._replace(pieces=(), streamed=False)
        return _write(reply, reader.connection) and reader.keeps_alive

    def _refuse(self, error: Unreadable, connection: socket.socket) -> None:
        message = f"a request was refused: {error}"
        if message not in self.refusals and not isinstance(error, HostRefused):  # the proxy keeps those
            self.refusals.append(message)
        _write(Outgoing(error.status, "text/plain", [message.encode()], headers={"connection": "close"}), connection)
        # Closing on a client that is still sending would reset the connection before it has read why.
        deadline = time.monotonic() + _DRAIN_SECONDS
        connection.settimeout(_DRAIN_SECONDS)
        while time.monotonic() < deadline and connection.recv(READ_BYTES):
            pass


@cache
def refusing_url() -> str:
    """Returns a loopback URL that refuses every connection, for as long as this process lives.

    The port is one end of an open connection, so nobody else can take it. A port that is only bound would not do:
    macOS lets a caller wait there.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        caller = socket.create_connection(listener.getsockname(), source_address=("127.0.0.1", 0))
        callee, (_, port) = listener.accept()
    caller.detach()  # both ends stay open
    callee.detach()
    return f"http://127.0.0.1:{port}"


def _direct_request(reader: RequestReader) -> ProxiedRequest | None:
    head = reader.read_head()
    return ProxiedRequest(head, None, head.target.decode()) if head else None


def _write(reply: Outgoing, connection: socket.socket) -> bool:
    """Sends the reply, and says whether the connection can take another request."""
    if reply.stall is not None:
        _stall(reply, connection)
        return False
    if reply.delay:
        time.sleep(reply.delay)
    if reply.live is not None:
        with closing(reply.live):
            with suppress(OSError):  # the producer must start even so, or it could not clean up
                connection.sendall(_head(reply, "transfer-encoding: chunked"))
            for piece in reply.live:
                connection.sendall(_chunk(piece))
        connection.sendall(_LAST_CHUNK)
    elif reply.streamed:
        ending = b"" if reply.cut else _LAST_CHUNK
        connection.sendall(b"".join([_head(reply, "transfer-encoding: chunked"), *map(_chunk, reply.pieces), ending]))
    else:
        body = b"".join(reply.pieces)
        promised = len(body) + 1 if reply.cut else len(body)
        connection.sendall(_head(reply, f"content-length: {promised}") + body)
    return not reply.cut


def _stall(reply: Outgoing, connection: socket.socket) -> None:
    client_gave_up = True
    connection.settimeout(reply.stall)
    try:
        connection.recv(1)
    except OSError as error:
        client_gave_up = not isinstance(error, TimeoutError)
    if reply.on_stall_end:
        reply.on_stall_end(client_gave_up)


def _head(reply: Outgoing, framing: str) -> bytes:
    status = f"HTTP/1.1 {reply.status} {_REASONS.get(reply.status, 'Error')}"
    extra = "".join(f"{name}: {value}\r\n" for name, value in reply.headers.items())
    return f"{status}\r\ncontent-type: {reply.content_type}\r\n{framing}\r\n{extra}\r\n".encode()


def _chunk(piece: bytes) -> bytes:
    """An empty piece is left out, since an empty chunk would end the body."""
    return b"%x\r\n%b\r\n" % (len(piece), piece) if piece else b""
