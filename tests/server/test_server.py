"""The loopback server: what it reads, what it refuses, and replies that are sent as they are made."""

import gzip
import http.client
import socket
import threading
import zlib
from contextlib import closing

import pytest

from modelseam.bounds import MOCK_REQUEST_BYTES
from modelseam.server.server import Outgoing, Server, refusing_url


@pytest.fixture
def echo():
    with closing(Server(lambda request: Outgoing(pieces=[b"<", request.body, b">"]))) as server:
        yield server


def exchange(server, *writes):
    with socket.create_connection(("127.0.0.1", server.port), timeout=20) as client:
        for data in writes:
            client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        return client.makefile("rb").read()


def post(body, *headers):
    return b"\r\n".join([b"POST / HTTP/1.1", b"host: a", b"content-length: %d" % len(body), *headers, b"", body])


def test_pipelined_and_chunked_requests_are_each_answered(echo):
    chunked = b"POST / HTTP/1.1\r\nhost: a\r\ntransfer-encoding: chunked\r\n\r\n1;x\r\nb\r\n1\r\nc\r\n0\r\nt: 1\r\n\r\n"
    replies = exchange(echo, post(b"a") + chunked + post(b"d"))
    assert [part.partition(b">")[0] for part in replies.split(b"<")[1:]] == [b"a", b"bc", b"d"]


@pytest.mark.parametrize(("encoding", "compress"), [(b"gzip", gzip.compress), (b"deflate", zlib.compress)])
def test_a_compressed_body_is_decompressed(echo, encoding, compress):
    assert exchange(echo, post(compress(b"hello"), b"content-encoding: " + encoding)).endswith(b"<hello>")


@pytest.mark.parametrize(
    ("request_bytes", "status", "reason"),
    [
        (b"POST / HTTP/1.1\r\nhost: a\r\ncontent-length: 99999999999\r\n\r\n", 413, "past the limit of 64 MiB"),
        (post(gzip.compress(bytes(MOCK_REQUEST_BYTES + 1), 1), b"content-encoding: gzip"), 413, "past the limit"),
        (post(gzip.compress(b"hello")[:-3], b"content-encoding: gzip"), 400, "not one whole gzip stream"),
        (post(b"hello", b"content-encoding: br"), 415, "only gzip and deflate"),
        (post(b"", b"authorization sk-secret"), 400, "not well-formed"),
    ],
    ids=["declared", "inflated", "cut", "brotli", "malformed"],
)
def test_a_request_that_cannot_be_read_is_refused_and_noted(echo, request_bytes, status, reason):
    reply = exchange(echo, request_bytes)
    assert reply.startswith(b"HTTP/1.1 %d" % status)
    assert reason in echo.refusals[0]
    assert b"sk-secret" not in reply


def test_a_client_that_dies_in_mid_request_is_not_answered_or_blamed(echo):
    assert exchange(echo, post(b"hello")[:-2]) == b""
    assert echo.refusals == []


def live_reply(producer):
    server = Server(lambda request: Outgoing(live=producer))
    client = http.client.HTTPConnection("127.0.0.1", server.port, timeout=20)
    client.request("GET", "/")
    return closing(server), closing(client), client.getresponse()


def test_a_live_piece_arrives_before_the_next_is_made_and_an_error_cuts_the_reply():
    first_was_read = threading.Event()

    def produce():
        yield b"one"
        first_was_read.wait(20)
        yield b""
        yield b"two"
        raise ConnectionError

    server, client, reply = live_reply(produce())
    with server, client:
        assert reply.read1() == b"one"
        first_was_read.set()
        with pytest.raises(http.client.IncompleteRead) as cut:
            reply.read()
    assert cut.value.partial == b"two"


def test_the_producer_learns_that_the_client_went_away():
    told = threading.Event()

    def produce():
        try:
            while True:
                yield b"more"
        finally:
            told.set()

    server, client, reply = live_reply(produce())
    with server:
        with client, reply:
            reply.read(4)
        assert told.wait(20)


def test_the_refusing_url_refuses_and_its_port_stays_taken():
    address = ("127.0.0.1", int(refusing_url().rpartition(":")[2]))
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address, timeout=20)
    with socket.socket() as other, pytest.raises(OSError, match=r"(?i)address"):
        other.bind(address)
