"""HTTP on loopback. It writes the bytes itself, since many faults are bytes that a proper server would not write."""

import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from http.client import responses
from typing import BinaryIO, NamedTuple

from modelseam.bounds import MOCK_REQUEST_BYTES
from modelseam.errors import ConfigError

_LONGEST_LINE, _MOST_HEADERS = 65536, 200


class Incoming(NamedTuple):
    method: str
    path: str
    headers: Mapping[str, str]  # names in lower case
    body: bytes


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


class Server:
    def __init__(self, respond: Callable[[Incoming], Outgoing], port: int = 0) -> None:
        try:
            self._listener = socket.create_server(("127.0.0.1", port), backlog=1024)
        except OSError as error:
            raise ConfigError(f"the mock cannot listen on port {port}: {error.strerror}; choose another") from None
        self._address = self._listener.getsockname()
        self.url = f"http://127.0.0.1:{self._address[1]}"
        self._respond = respond
        self._connections: set[socket.socket] = set()
        self._closed = False
        self._acceptor = threading.Thread(target=self._accept, name="modelseam-mock", daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        self._closed = True
        # A last caller wakes `accept` on every system; closing the listener does not.
        with suppress(OSError), socket.socket() as caller:
            caller.connect(self._address)
            self._acceptor.join()
        self._listener.close()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        while not self._closed:
            try:
                connection, _ = self._listener.accept()
            except OSError:  # out of file descriptors, for now
                time.sleep(0.01)
                continue
            self._connections.add(connection)
            threading.Thread(target=self._serve, args=[connection], name="modelseam-mock", daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with suppress(OSError), connection, connection.makefile("rb") as stream:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while line := stream.readline(_LONGEST_LINE):
                try:
                    request = _read_request(line, stream, connection)
                except ValueError as error:
                    _write(Outgoing(400, "text/plain", [f"the mock cannot read this: {error}".encode()]), connection)
                    break
                last = request.headers.get("connection", "").lower() == "close" or line.endswith(b"/1.0\r\n")
                if not _write(self._respond(request), connection) or last:
                    break
        self._connections.discard(connection)


def _read_request(line: bytes, stream: BinaryIO, connection: socket.socket) -> Incoming:
    method, path, _ = line.decode("latin-1").split(" ")
    headers = {}
    for _ in range(_MOST_HEADERS):
        name, colon, value = stream.readline(_LONGEST_LINE).decode("latin-1").partition(":")
        if not colon:
            break
        headers[name.lower()] = value.strip()
    if headers.get("expect") == "100-continue":
        connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
    if "chunked" not in headers.get("transfer-encoding", ""):
        return Incoming(method, path, headers, _read_some(stream, int(headers.get("content-length", 0)), 0))
    body = bytearray()
    while size := int(stream.readline(_LONGEST_LINE).partition(b";")[0], 16):
        body += _read_some(stream, size, len(body))
        stream.readline(_LONGEST_LINE)
    stream.readline(_LONGEST_LINE)
    return Incoming(method, path, headers, bytes(body))


def _read_some(stream: BinaryIO, size: int, already: int) -> bytes:
    if not 0 <= size <= MOCK_REQUEST_BYTES - already:
        raise ValueError(f"the body is past the limit of {MOCK_REQUEST_BYTES:,} bytes")
    return stream.read(size)


def _write(reply: Outgoing, connection: socket.socket) -> bool:
    """Says whether the connection can take another request."""
    if reply.stall is not None:
        gave_up = True
        connection.settimeout(reply.stall)
        try:
            connection.recv(1)
        except OSError as error:
            gave_up = not isinstance(error, TimeoutError)
        if reply.on_stall_end:
            reply.on_stall_end(gave_up)
        return False
    if reply.delay:
        time.sleep(reply.delay)
    if reply.streamed:
        length = "transfer-encoding: chunked"
        body = b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in reply.pieces if piece)
        body += b"" if reply.cut else b"0\r\n\r\n"
    else:
        body = b"".join(reply.pieces)
        length = f"content-length: {len(body) + reply.cut}"
    extra = "".join(f"{name}: {value}\r\n" for name, value in reply.headers.items())
    status = f"HTTP/1.1 {reply.status} {responses.get(reply.status, 'Error')}"
    connection.sendall(f"{status}\r\ncontent-type: {reply.content_type}\r\n{length}\r\n{extra}\r\n".encode() + body)
    return not reply.cut
