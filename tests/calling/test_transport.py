"""Deadlines, size caps, proxies and certificates."""

import gzip
import socket
import ssl
import threading
import time

import pytest
import trustme
from support import KEY, Say, as_bytes, chat, chat_body, error

HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n"


def forever(opening, piece):
    """Without the deadline, a test that uses this never ends."""

    def write(handler):
        handler.wfile.write(opening)
        while True:
            handler.wfile.write(piece)
            time.sleep(0.02)

    return write


@pytest.fixture
def authority(tmp_path, monkeypatch):
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1", "model.test").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return context, str(tmp_path / "ca.pem")


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
@pytest.mark.parametrize(
    "behaviour",
    [
        lambda handler: handler.rfile.read(1),
        forever(HEAD + b"x-drip: ", b"a"),
        forever(HEAD + b"content-length: 9999999\r\n\r\n", b" "),
        forever(HEAD + b"transfer-encoding: chunked\r\n\r\n", b"1\r\n \r\n"),
        forever(HEAD + b"\r\n" + as_bytes(chat_body()), b" "),
        forever(b"", b"HTTP/1.1 100 Continue\r\n\r\n"),
    ],
    ids=["silent", "headers", "sized", "chunked", "until-close", "continues"],
)
def test_everything_ends_at_the_deadline(repo, serve, authority, monkeypatch, behaviour, tls):
    server = serve(authority[0] if tls else None)
    monkeypatch.setenv("SSL_CERT_FILE", authority[1])
    server.will(behaviour)
    ran = repo.contract(main={"url": server.url}, limits={"timeout": "200ms"}).run("probe")
    assert (ran.status, ran.signals) == (3, ["transport.timeout"])


def test_a_handshake_that_never_ends_meets_the_deadline(repo):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        repo.contract(main={"url": f"https://127.0.0.1:{mute.getsockname()[1]}"}, limits={"timeout": "200ms"})
        assert repo.run("probe").signals == ["transport.timeout"]


def test_a_name_lookup_that_never_ends_meets_the_deadline(repo, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args: released.wait() and [])
    assert repo.contract(limits={"timeout": "100ms"}).run("probe").signals == ["transport.timeout"]
    released.set()


def test_a_closed_port_is_unreachable(repo):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        ran = repo.contract(main={"url": f"http://127.0.0.1:{deaf.getsockname()[1]}"}).run("probe")
    assert (ran.status, ran.signals) == (3, ["transport.unreachable"])


@pytest.mark.parametrize(
    ("status", "signal"), [(200, "transport.too_large"), (500, "transport.too_large"), (307, "transport.redirect")]
)
def test_a_compression_bomb_is_not_inflated(repo, server, status, signal):
    server.will(Say(gzip.compress(b" " * 2**20) * 4000, status, {"content-encoding": "gzip"}))
    assert repo.contract().run("probe").signals == [signal]


def test_bytes_that_do_not_decompress(repo, server):
    server.will(Say(chat_body(), headers={"content-encoding": "gzip"}))
    assert repo.contract().run("probe").signals == ["body.not_json"]


def test_a_redirect_is_not_followed(repo, server, serve):
    elsewhere = serve()
    server.will(Say("", 307, {"location": f"{elsewhere.url}/chat/completions"}))
    assert repo.contract().run("probe").signals == ["transport.redirect"]
    assert elsewhere.requests == []


def test_a_connection_that_the_server_closed_is_not_reused(repo, server):
    server.will(Say(headers={"connection": "close"}))
    assert repo.contract().policy(probe={"samples": 5}).run("probe").status == 0


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_a_private_authority_is_trusted_only_when_named(repo, serve, authority, monkeypatch, variable):
    repo.contract(main={"url": serve(authority[0]).url})
    refused = repo.run("probe")
    assert refused.signals == ["transport.unreachable"]
    assert "SSL_CERT_FILE" in refused.out
    monkeypatch.setenv(variable, authority[1])
    assert repo.run("probe").status == 0


@pytest.fixture
def proxy(serve, monkeypatch):
    proxy = serve()
    for name in ("no_proxy", "NO_PROXY", "all_proxy", "ALL_PROXY"):
        monkeypatch.delenv(name, raising=False)
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, proxy.url.replace("//", "//user:p%40ss@"))
    return proxy


def test_a_plain_request_goes_through_the_proxy(repo, proxy):
    assert repo.contract(main={"url": "http://model.test/v1"}).run("probe").status == 0
    assert proxy.requests[0].path == "http://model.test/v1/chat/completions"
    assert proxy.requests[0].headers["proxy-authorization"] == "Basic dXNlcjpwQHNz"


def test_tls_is_tunnelled_through_the_proxy(repo, proxy, authority, monkeypatch):
    tunnels = []

    def connect(handler):
        tunnels.append((handler.path, "authorization" in handler.headers))
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with authority[0].wrap_socket(handler.connection.dup(), server_side=True) as inner:
            type(handler)(inner, handler.client_address, proxy)

    monkeypatch.setattr(proxy.RequestHandlerClass, "do_CONNECT", connect, raising=False)
    monkeypatch.setenv("SSL_CERT_FILE", authority[1])
    assert repo.contract(main={"url": "https://model.test/v1"}).run("probe").status == 0
    assert tunnels == [("model.test:443", False)]
    assert "proxy-authorization" not in proxy.requests[0].headers


def test_loopback_skips_the_proxy_and_netrc_never_replaces_the_key(repo, server, proxy, monkeypatch):
    monkeypatch.setenv("NETRC", str(repo.write("netrc", "default login me password secret\n")))
    assert repo.contract().run("probe").status == 0
    assert proxy.requests == []
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("first", "calls", "status"),
    [
        (error(429, headers={"retry-after": "0.01"}), 2, 0),
        (error(503, headers={"retry-after": "0"}), 2, 0),
        (error(429, headers={"retry-after": "11"}), 1, 3),
        (error(429, headers={"retry-after": "0", "x-should-retry": "false"}), 1, 3),
        (error(429, headers={"retry-after": "0"}, code="insufficient_quota"), 1, 3),
        (error(500), 1, 3),
    ],
)
def test_a_retry_needs_a_short_named_wait(repo, server, first, calls, status):
    server.will(first, chat())
    ran = repo.contract().run("probe")
    assert (ran.status, len(server.requests), ran.report["results"][0]["attempt"]) == (status, calls, calls)


def test_there_is_only_one_retry(repo, server):
    server.will(error(429, headers={"retry-after": "0"}))
    assert repo.contract().run("probe").report["spent"]["calls"] == len(server.requests) == 2
