"""Passes on a program's traffic to hosts that are not the contract's, the way that it would have gone without us."""

import ipaddress
import re
import socket
import ssl
import threading
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

import certifi
import h11

from modelseam.calling.transport.routes import basic_auth, is_loopback
from modelseam.intercept.origins import Origin
from modelseam.server.reading import READ_BYTES, RequestReader

_CONNECT_SECONDS = 30
_END_OF_HEAD = b"\r\n\r\n"
_KEEP_ALIVE_HEADERS = re.compile(rb"\r\n(?:connection|keep-alive|proxy-connection):[^\r]*", re.IGNORECASE)


def no_proxy_entries(environ: Mapping[str, str]) -> list[str]:
    return _setting(environ, "no_proxy").replace(",", " ").split()


def _bypasses(entry: str, origin: Origin) -> bool:
    """Says whether an entry of NO_PROXY covers an origin. It may be `*`, a domain, `host:port` or an IP network."""
    with suppress(ValueError):
        return ipaddress.ip_address(origin.host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    domain = entry.lower().lstrip("*.")
    return entry == "*" or any(f".{name}".endswith(f".{domain}") for name in (origin.host, origin.authority))


class Forwarder:
    """Goes through the user's own proxy, if `environ` names one, and never looks inside TLS."""

    def __init__(self, environ: Mapping[str, str], unreachable: dict[str, str]) -> None:
        """Each host that cannot be reached is put in `unreachable`, with the reason."""
        self._unreachable = unreachable
        self._no_proxy = no_proxy_entries(environ)
        self._proxy_urls = {}
        for scheme in ("http", "https"):
            if address := _setting(environ, f"{scheme}_proxy") or _setting(environ, "all_proxy"):
                self._proxy_urls[scheme] = address if "://" in address else f"http://{address}"
        self.users_proxies = {proxy for url in self._proxy_urls.values() if (proxy := Origin.of(url))}

    def can_forward(self, scheme: str) -> bool:
        """False if the user's proxy is of a kind that we do not speak, such as SOCKS."""
        return scheme not in self._proxy_urls or Origin.of(self._proxy_urls[scheme]) is not None

    def tunnel(self, destination: Origin, client: RequestReader) -> None:
        """Serves a CONNECT request."""
        try:
            upstream, proxy_url = self._connect(destination)
        except OSError as error:
            reason = f"modelseam could not reach {destination.authority}: {error.strerror or error}"
            client.connection.sendall(f"HTTP/1.1 502 {reason}\r\ncontent-length: 0\r\n\r\n".encode())
            return
        with upstream:
            if proxy_url:  # its answer goes to the client as it is
                request = f"CONNECT {destination.authority} HTTP/1.1\r\nhost: {destination.authority}\r\n"
                upstream.sendall(request.encode() + _credentials(proxy_url) + b"\r\n")
            else:
                client.connection.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            upstream.sendall(client.unread())
            _relay(client.connection, upstream, closes_after_reply=False)

    def forward(self, destination: Origin, path: str, head: h11.Request, client: RequestReader) -> None:
        """Serves one request that names a whole URL. If the host cannot be reached, the client is hung up on."""
        upstream, proxy_url = self._connect(destination)
        if destination.scheme == "https" and not proxy_url:
            upstream = _secured(upstream, destination.host)
        with upstream:
            target = head.target if proxy_url else path.encode()
            lines = [b"%b %b HTTP/%b" % (head.method, target, head.http_version)]
            lines += [b"%b: %b" % header for header in head.headers.raw_items()]
            request = b"\r\n".join(lines)
            # The client's next request may be for another host, so this connection carries only one.
            is_upgrade = any(name == b"upgrade" for name, _ in head.headers)
            if not is_upgrade:
                request = _asking_to_close(request)
            upstream.sendall(request + b"\r\n" + _credentials(proxy_url) + b"\r\n" + client.unread())
            _relay(client.connection, upstream, closes_after_reply=True)

    def _connect(self, destination: Origin) -> tuple[socket.socket, str | None]:
        """Returns a connection, and the URL of the user's proxy if it leads there."""
        is_direct = is_loopback(destination.host) or any(_bypasses(entry, destination) for entry in self._no_proxy)
        proxy_url = None if is_direct else self._proxy_urls.get(destination.scheme)
        proxy = Origin.of(proxy_url or "")
        next_hop = proxy or destination
        try:
            connection = socket.create_connection((next_hop.host, next_hop.port), _CONNECT_SECONDS)
        except OSError as error:
            self._unreachable[destination.host] = f"{error.strerror or error}{', at your proxy' if proxy else ''}"
            raise
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if proxy and proxy.scheme == "https":
            connection = _secured(connection, proxy.host)
        connection.settimeout(None)
        return connection, proxy_url if proxy else None


def _setting(environ: Mapping[str, str], name: str) -> str:
    return environ.get(name) or environ.get(name.upper(), "")


def _credentials(proxy_url: str | None) -> bytes:
    parts = urlsplit(proxy_url or "")
    return f"proxy-authorization: {basic_auth(parts)}\r\n".encode() if parts.username else b""


def _secured(connection: socket.socket, host: str) -> ssl.SSLSocket:
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context.wrap_socket(connection, server_hostname=host)


def _asking_to_close(head: bytes) -> bytes:
    return _KEEP_ALIVE_HEADERS.sub(b"", head) + b"\r\nconnection: close"


def _relay(client: socket.socket, upstream: socket.socket, *, closes_after_reply: bool) -> None:
    """Copies bytes both ways until the far side has finished."""
    sender = threading.Thread(target=_send_on, args=[client, upstream], name="modelseam-proxy", daemon=True)
    sender.start()
    try:
        if closes_after_reply:
            _pass_reply_head(upstream, client)
        while data := upstream.recv(READ_BYTES):
            client.sendall(data)
    finally:
        for side in (client, upstream):  # which also ends the sender
            with suppress(OSError):
                socket.socket.shutdown(side, socket.SHUT_RDWR)
        sender.join()


def _send_on(client: socket.socket, upstream: socket.socket) -> None:
    with suppress(OSError):
        while data := client.recv(READ_BYTES):
            upstream.sendall(data)
    with suppress(OSError):
        socket.socket.shutdown(upstream, socket.SHUT_WR)


def _pass_reply_head(upstream: socket.socket, client: socket.socket) -> None:
    """Tells the client not to use the connection again, which not every server does when it is asked to close."""
    received = b""
    while True:
        head, found, rest = received.partition(_END_OF_HEAD)
        if found and re.match(rb"HTTP/1\.1 10[023]", head):  # the real reply is still to come
            client.sendall(head + found)
            received = rest
        elif found and not head.startswith(b"HTTP/1.1 101"):
            client.sendall(_asking_to_close(head) + found + rest)
            return
        elif found or len(received) > READ_BYTES or not (data := upstream.recv(READ_BYTES)):
            client.sendall(received)
            return
        else:
            received += data
