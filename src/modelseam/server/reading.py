"""Reads HTTP requests from a connection, within the limit on their size."""

import socket
import zlib

import h11

from modelseam.bounds import MIB, MOCK_REQUEST_BYTES

READ_BYTES = 64 * 1024
_HEAD_BYTES = 256 * 1024
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class Unreadable(Exception):
    """A request that cannot be answered. `status` is the HTTP status to refuse it with."""

    def __init__(self, reason: str, status: int = 400) -> None:
        super().__init__(reason)
        self.status = status


class HostRefused(Unreadable):
    """A request for a host that the program may not reach."""

    def __init__(self, host: str) -> None:
        super().__init__(f"modelseam's contract does not name {host} (mock.escaped)", 403)


class RequestReader:
    """The requests of one connection. The head comes first, so that a proxy can pass the rest on unread."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection  # replaced when the client starts TLS
        self.is_at_start = True  # nothing is read yet, of the connection or of a tunnel inside it
        self.keeps_alive = True
        self._parser = h11.Connection(h11.SERVER, _HEAD_BYTES)

    def close(self) -> None:
        self.connection.close()

    def read_head(self) -> h11.Request | None:
        """Returns None if the client has hung up."""
        self.is_at_start = False
        # h11 never sees our replies, so a parser cannot go on to a second request. Each gets its own.
        unread = self.unread()
        self._parser = h11.Connection(h11.SERVER, _HEAD_BYTES)
        if unread:
            self._parser.receive_data(unread)
        event = self._next_event()
        return event if isinstance(event, h11.Request) else None

    def read_rest(self, head: h11.Request) -> tuple[dict[str, str], bytes]:
        """Returns the request's headers, and its body, decompressed."""
        headers: dict[str, str] = {}
        for raw_name, raw_value in head.headers:
            name, value = raw_name.decode(), raw_value.decode("latin-1")
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        _check_size(int(headers.get("content-length", 0)))
        if self._parser.they_are_waiting_for_100_continue:
            self.connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        pieces, size = [], 0
        while isinstance(event := self._next_event(), h11.Data):
            size += len(event.data)
            _check_size(size)
            pieces.append(event.data)
        self.keeps_alive = self._parser.their_state is not h11.MUST_CLOSE
        body = b"".join(pieces)
        encoding = headers.pop("content-encoding", "identity").lower()
        if encoding != "identity":
            body = _decompressed(body, encoding)
            headers["content-length"] = str(len(body))
        return headers, body

    def unread(self) -> bytes:
        """Returns the bytes that have arrived but are not parsed yet."""
        return self._parser.trailing_data[0]

    def _next_event(self) -> object:
        try:
            while (event := self._parser.next_event()) is h11.NEED_DATA:
                data = self.connection.recv(READ_BYTES)
                if not data:
                    raise ConnectionAbortedError  # a client that was killed in mid-request is not at fault
                self._parser.receive_data(data)
        except h11.RemoteProtocolError as error:
            # h11's own message would quote the line, which may hold a key.
            raise Unreadable("it is not well-formed HTTP/1.1", error.error_status_hint) from None
        return event


def _check_size(size: int) -> None:
    if size > MOCK_REQUEST_BYTES:
        raise Unreadable(f"its body is past the limit of {MOCK_REQUEST_BYTES // MIB} MiB", 413)


def _decompressed(body: bytes, encoding: str) -> bytes:
    if encoding not in ("gzip", "x-gzip", "deflate"):
        raise Unreadable(f"its body is compressed with {encoding[:20]!r}; only gzip and deflate can be read", 415)
    decompressor = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        plain = decompressor.decompress(body, MOCK_REQUEST_BYTES + 1)
    except zlib.error:
        raise Unreadable(f"its body is not valid {encoding}") from None
    _check_size(len(plain))
    if not decompressor.eof or decompressor.unused_data:
        raise Unreadable(f"its body is not one whole {encoding} stream")
    return plain
