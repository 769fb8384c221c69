"""Deadlines, size caps, proxies, certificates and connections. Each test runs on both transports."""

import asyncio
import gzip
import select
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
import trustme
from support import KEY, Say, as_bytes, chat, chat_body, error, wait_until

from modelseam.calling.transport import async_http, async_pool, exchange, pool
from modelseam.calling.transport.http import Transport
from modelseam.calling.transport.routes import route_to
from modelseam.calling.transport.targets import Target
from modelseam.contract.model import Limits
from modelseam.redaction import Redactor

HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n"


@pytest.fixture(params=["blocking", "asyncio"], autouse=True)
def transport_kind(request, monkeypatch):
    """For `asyncio`, whatever would use the blocking transport goes through one event loop."""
    # These tests count requests, so the probe's look at the model's record is left out.
    monkeypatch.setattr("modelseam.probing.probe.retirement_findings", lambda *args: ())
    if request.param == "blocking":
        yield request.param
        return
    runner = asyncio.Runner()
    loop = runner.get_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def post(self, target, body, limits, *, headers, on_bytes=None, **ignored):
        call = async_http.post(target, body, limits, headers=headers, on_bytes=on_bytes)
        return asyncio.run_coroutine_threadsafe(call, loop).result()

    monkeypatch.setattr(Transport, "post", post)
    yield request.param
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    runner.close()


@pytest.fixture
def post():
    transport = Transport()

    def send(url, body=b"{}", *, is_mock=False, timeout=20, **options):
        parts = urlsplit(url)
        target = Target(route=route_to(parts), path=parts.path or "/", headers={}, redactor=Redactor(), is_mock=is_mock)
        return transport.post(target, body, Limits(timeout=timeout), headers={}, **options)

    yield send
    transport.close()


@pytest.fixture
def connections(server, monkeypatch):
    """The server's open connections."""
    found, handle = set(), server.finish_request

    def counted(request, address):
        found.add(address)
        try:
            handle(request, address)
        finally:
            found.discard(address)

    monkeypatch.setattr(server, "finish_request", counted)
    return found


def at_once(count, call):
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(lambda _: call(), range(count)))


def hang_up(handler):
    pass


def stay_silent(handler):
    """Reads nothing, so that it does not notice the client's shutdown and hang up."""
    time.sleep(3600)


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
        stay_silent,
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
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **options: released.wait() and [])
    repo.contract(main={"url": "http://localhost:9"}, limits={"timeout": "100ms"})
    assert repo.run("probe").signals == ["transport.timeout"]
    released.set()


def test_a_closed_port_is_unreachable(repo):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        port = closed.getsockname()[1]
    ran = repo.contract(main={"url": f"http://localhost:{port}"}).run("probe")
    assert (ran.status, ran.signals) == (3, ["transport.unreachable"])
    assert str(port) not in ran.report["results"][0]["findings"][0]["message"]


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
    ("first", "is_retried"),
    [
        (error(429, headers={"retry-after": "0.01"}), True),
        (error(503, headers={"retry-after": "0"}), True),
        (error(429, headers={"retry-after": "11"}), False),
        (error(429, headers={"retry-after": "0", "x-should-retry": "false"}), False),
        (error(429, headers={"retry-after": "0"}, code="insufficient_quota"), False),
        (error(500), False),
    ],
)
def test_a_retry_within_a_sample_needs_a_short_named_wait(repo, server, first, is_retried):
    server.will(first, chat())
    ran = repo.contract().run("probe")
    assert max(result["attempt"] for result in ran.report["results"]) == (2 if is_retried else 1)


def test_a_sample_has_only_one_retry(repo, server):
    server.will(error(429, headers={"retry-after": "0"}))
    report = repo.contract().run("probe").report
    assert max(result["attempt"] for result in report["results"]) == 2
    assert report["spent"]["calls"] == len(server.requests)


@pytest.mark.parametrize("opening", [b"", HEAD, HEAD + b"content-length: 9\r\n\r\n{"])
def test_the_deadline_holds_where_a_shutdown_wakes_no_read(post, server, monkeypatch, opening):
    monkeypatch.setattr(socket.socket, "shutdown", lambda *args: None)
    server.will(lambda handler: (handler.wfile.write(opening), stay_silent(handler)))
    assert post(server.url, timeout=0.2).broken.signal == "transport.timeout"


def test_an_upload_that_nobody_reads_meets_the_deadline(post, monkeypatch):
    monkeypatch.setattr(socket.socket, "shutdown", lambda *args: None)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        reply = post(f"http://127.0.0.1:{mute.getsockname()[1]}", b" " * 2**25, timeout=0.2)
    assert reply.broken.signal == "transport.timeout"


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (HEAD + b"x-a: 1\r\nX-A: \xe9\r\n\r\n{}", (200, "1, \xe9", b"{}", None)),
        (HEAD + b"x-a: " + b"a" * 20_000 + b"\r\ncontent-length: 2\r\n\r\n{}", (200, "a" * 20_000, b"{}", None)),
        (b"HTTP/1.0 503\nx-a: 1\n\nno", (503, "1", b"no", None)),
        (HEAD + b"content-encoding: gzip\r\n\r\n" + gzip.compress(b"{}"), (200, None, b"{}", None)),
        (HEAD + b"content-length: 9\r\n\r\n{}", (200, None, b"{}", "transport.incomplete")),
        (HEAD + b"transfer-encoding: chunked\r\n\r\n2\r\n{}\r\n", (200, None, b"{}", "transport.incomplete")),
        (
            HEAD + b"content-encoding: gzip\r\ncontent-length: 99\r\n\r\n" + gzip.compress(b"{}"),
            (200, None, b"{}", "transport.incomplete"),
        ),
        (b"SSH-2.0-OpenSSH\r\n\r\n", (0, None, b"", "transport.incomplete")),
        (b"", (0, None, b"", "transport.incomplete")),
    ],
    ids=[
        "repeated-header",
        "long-header",
        "old-server",
        "gzip",
        "cut",
        "cut-chunks",
        "cut-gzip",
        "not-http",
        "nothing",
    ],
)
def test_what_is_measured(post, server, sent, expected):
    server.will(lambda handler: handler.wfile.write(sent))
    reply = post(server.url)
    assert (reply.status, reply.headers.get("x-a"), reply.body, reply.broken and reply.broken.signal) == expected
    assert len(server.requests) == 1


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
def test_a_refusal_that_comes_before_the_upload_ends_is_read(post, serve, authority, monkeypatch, tls, transport_kind):
    server = serve(authority[0] if tls else None)
    monkeypatch.setenv("SSL_CERT_FILE", authority[1])

    def refuse(handler):
        handler.send_error(413)
        # asyncio reads no more once a write has failed, so for it the server lingers, as nginx does.
        if transport_kind == "asyncio":
            stay_silent(handler)

    monkeypatch.setattr(server.RequestHandlerClass, "do_POST", refuse)
    assert post(server.url, b" " * 2**24).status == 413


def test_tls_is_tunnelled_through_a_proxy_that_itself_speaks_tls(post, serve, authority, monkeypatch):
    proxy, server = serve(authority[0]), serve(authority[0])

    def connect(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with socket.create_connection(server.server_address) as onward:
            other_side = {handler.connection: onward, onward: handler.connection}
            while data := (ready := select.select(list(other_side), [], [])[0][0]).recv(65536):
                other_side[ready].sendall(data)

    monkeypatch.setattr(proxy.RequestHandlerClass, "do_CONNECT", connect, raising=False)
    monkeypatch.setenv("SSL_CERT_FILE", authority[1])
    monkeypatch.setenv("https_proxy", proxy.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    server.will(Say(delay=0.15))
    assert [post("https://model.test/v1").status for _ in range(2)] == [200, 200]


@pytest.mark.parametrize("encoding", ["gzip", "identity"])
def test_a_connection_is_used_again(post, server, encoding):
    ports, body = set(), gzip.compress(b"{}") if encoding == "gzip" else b"{}"
    server.will(lambda handler: ports.add(handler.client_address) or Say(body, headers={"content-encoding": encoding}))
    assert ([post(server.url).body for _ in range(3)], len(ports)) == ([b"{}"] * 3, 1)


def test_no_cookie_is_sent_back(post, server):
    server.will(Say(headers={"set-cookie": "tenant=a"}))
    for _ in range(2):
        post(server.url.replace("127.0.0.1", "localhost"))
    assert "cookie" not in server.requests[1].headers


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
def test_a_close_that_crosses_the_request_is_not_the_endpoints_fault(post, serve, authority, monkeypatch, tls):
    server = serve(authority[0] if tls else None)
    monkeypatch.setenv("SSL_CERT_FILE", authority[1])
    server.will(chat(), hang_up, chat())
    assert [post(server.url).status for _ in range(2)] == [200, 200]


def test_a_server_that_always_hangs_up_is_asked_twice_however_many_connections_are_idle(post, server):
    server.will(Say(delay=0.2))
    at_once(5, lambda: post(server.url))
    server.will(hang_up)
    assert post(server.url).broken.signal == "transport.incomplete"
    assert len(server.requests) == 5 + 2


@pytest.mark.parametrize("why", ["it began to answer", "it worked on it", "it is the mock"])
def test_a_request_that_the_server_took_is_not_sent_again(post, server, monkeypatch, why):
    if why == "it worked on it":
        monkeypatch.setattr(exchange, "_CROSSING_SECONDS", 0)
    server.will(chat(), lambda handler: handler.wfile.write(b"oops\r\n" if why == "it began to answer" else b""))
    replies = [post(server.url, is_mock=why == "it is the mock") for _ in range(2)]
    assert (replies[1].broken.signal, len(server.requests)) == ("transport.incomplete", 2)


@pytest.fixture
def limit_connections(monkeypatch):
    return lambda count: monkeypatch.setattr(exchange, "_MOST_CONNECTIONS", count)


def test_calls_wait_for_a_connection_and_the_wait_is_not_latency(post, server, connections, limit_connections):
    limit_connections(2)
    server.will(Say(delay=0.05))
    started = time.perf_counter()
    replies = at_once(12, lambda: post(server.url))
    assert {reply.status for reply in replies} == {200}
    assert server.most_in_flight == len(connections) == 2
    assert sum(reply.latency_ms for reply in replies) <= 2 * (time.perf_counter() - started) * 1000


def test_the_wait_for_a_connection_ends_at_the_deadline_and_is_named(post, server, serve, limit_connections):
    limit_connections(1)
    released = threading.Event()
    server.will(lambda handler: released.wait() and chat())
    with ThreadPoolExecutor() as threads:
        first = threads.submit(post, server.url)
        wait_until(lambda: server.requests)
        waited, elsewhere = post(server.url, timeout=0.1), post(serve().url)
        released.set()
    assert "never sent" in waited.broken.message
    assert [first.result().status, elsewhere.status, post(server.url).status] == [200, 200, 200]


def test_a_call_waits_when_the_process_has_no_descriptor_free(post, server, monkeypatch):
    refusals, create = [OSError(24, "Too many open files") for _ in range(3)], socket.socket.__init__

    def scarce(self, *args, fileno=None, **options):
        if refusals and fileno is None:
            raise refusals.pop()
        create(self, *args, fileno=fileno, **options)

    monkeypatch.setattr(socket.socket, "__init__", scarce)
    assert (post(server.url).status, refusals) == (200, [])


def test_a_call_goes_on_when_no_further_thread_can_be_started(post, server, serve, monkeypatch):
    post(serve().url)  # starts the one watchdog
    start = threading.Thread.start

    def refuse_ours(thread):
        if thread.name.startswith("modelseam"):
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", refuse_ours)
    assert post(server.url).status == 200


def test_idle_connections_close_with_no_further_call(post, server, connections, monkeypatch):
    for module in (pool, async_pool):
        monkeypatch.setattr(module, "IDLE_SECONDS", 0.1)
    assert post(server.url).status == 200
    wait_until(lambda: not connections)


def test_steady_traffic_does_not_keep_a_bursts_connections_open(post, server, connections, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.3)
    monkeypatch.setattr(async_pool, "_SURPLUS_SECONDS", 0.03)
    server.will(Say(delay=0.2))
    at_once(20, lambda: post(server.url))
    server.will(Say(delay=0.01))
    wait_until(lambda: post(server.url).status == 200 and len(connections) < 6)


def test_what_a_listener_raises_is_not_blamed_on_the_endpoint(post, server):
    def listener(size):
        raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        post(server.url, on_bytes=listener)


@pytest.mark.parametrize("transport_kind", ["blocking"], indirect=True)  # only the recorder needs this
def test_any_method_is_sent_and_the_reply_is_handed_on_as_it_arrives(post, server, monkeypatch, transport_kind):
    heard = []

    def stream(handler):
        handler.wfile.write(HEAD + f"x-path: {handler.path}\r\n\r\none".encode())
        wait_until(lambda: b"one" in heard)
        handler.wfile.write(b"two")
        handler.close_connection = True

    monkeypatch.setattr(server.RequestHandlerClass, "do_GET", stream, raising=False)
    listeners = {"on_head": lambda status, headers: heard.append(headers["x-path"]), "on_chunk": heard.append}
    reply = post(f"{server.url}/v1/models", None, method="GET", **listeners)
    assert (heard, reply.body) == (["/v1/models", b"one", b"two"], b"onetwo")
