"""Catches the calls of a program that has an endpoint's URL written in its code.

The server's port doubles as the program's HTTP proxy. Requests for the contract's hosts are answered by the server,
and others are passed on or refused. Node and some Python clients ignore proxies, so a small script that each loads at
start does the same to their connections.
"""

import json
import os
import socket
import ssl
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import h11

from modelseam.intercept.addresses import Addresses
from modelseam.intercept.authority import authority_for, write_bundles
from modelseam.intercept.forwarding import Forwarder, no_proxy_entries
from modelseam.intercept.origins import Origin
from modelseam.intercept.other_hosts import OtherHosts
from modelseam.server.reading import HostRefused, RequestReader, Unreadable
from modelseam.server.server import ProxiedRequest, Server

HOST_VARIABLES = ("MODELSEAM_ADMITTED_HOSTS", "MODELSEAM_HOST_LOG")
_TLS_HANDSHAKE = b"\x16"


class Interceptor:
    def __init__(self, origins: set[Origin], port: int, others: OtherHosts, environ: Mapping[str, str]) -> None:
        self.origins = origins
        self.forwarder = Forwarder(environ, others.unreachable)
        secure_hosts = frozenset(origin.host for origin in origins if origin.scheme == "https")
        self.authority = authority_for(secure_hosts) if secure_hosts else None
        self._others = others
        self._own_origin = Origin("http", "127.0.0.1", port)
        self._authorities = {origin.authority for origin in (*origins, self._own_origin)}

    def next_request(self, reader: RequestReader) -> ProxiedRequest | None:
        while True:
            if reader.is_at_start:
                self._accept_tls(reader)
            head = reader.read_head()
            if head is None:
                return None
            if head.method != b"CONNECT":
                return self._plain_request(head, reader)
            destination = _origin_of(f"https://{head.target.decode()}")
            if destination.authority not in self._authorities:
                self._admit(destination)
                self.forwarder.tunnel(destination, reader)
                return None
            reader.connection.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            reader.is_at_start = True

    def _admit(self, destination: Origin) -> None:
        if not self._others.admit(destination.host):
            raise HostRefused(destination.host)

    def _accept_tls(self, reader: RequestReader) -> None:
        if self.authority is None or isinstance(reader.connection, ssl.SSLSocket):
            return
        if reader.connection.recv(1, socket.MSG_PEEK) != _TLS_HANDSHAKE:
            return
        tls = self.authority.server_context
        reader.connection = tls.wrap_socket(reader.connection, server_side=True, do_handshake_on_connect=False)
        try:
            reader.connection.do_handshake()
        except ssl.SSLError as error:
            if "ALERT" not in (error.reason or ""):  # the client only hung up
                raise
            raise Unreadable(
                "the client does not trust the certificate that stands in for the endpoint's; have it trust the "
                "file in SSL_CERT_FILE, or take its base URL from a variable"
            ) from None

    def _plain_request(self, head: h11.Request, reader: RequestReader) -> ProxiedRequest | None:
        target = head.target.decode()
        if target.startswith("/"):  # sent straight to our port, or inside a tunnel
            host = next((value.decode("latin-1") for name, value in head.headers if name == b"host"), "")
            if host == self._own_origin.authority:
                return ProxiedRequest(head, None, target)
            scheme = "https" if isinstance(reader.connection, ssl.SSLSocket) else "http"
            named = Origin.of(f"{scheme}://{host}")
            return ProxiedRequest(head, str(named) if named in self.origins else None, target)
        origin = _origin_of(target)
        _, _, path = target.partition("://")[2].partition("/")
        if origin == self._own_origin:
            return ProxiedRequest(head, None, f"/{path}")
        if origin in self.origins:
            return ProxiedRequest(head, str(origin), f"/{path}")
        self._admit(origin)
        self.forwarder.forward(origin, f"/{path}", head, reader)
        return None


@contextmanager
def intercepting(
    server: Server, addresses: Addresses, others: OtherHosts, environ: Mapping[str, str]
) -> Iterator[dict[str, str]]:
    """Has the server stand between a program and every host, and gives the variables that send the program there."""
    server.proxy = proxy = Interceptor(addresses.origins, server.port, others, environ)
    with tempfile.TemporaryDirectory(prefix="modelseam-", ignore_cleanup_errors=True) as folder:
        log = Path(folder, "hosts.log")
        log.touch()
        variables = _proxy_variables(server, addresses, proxy.forwarder, others, environ)
        variables |= _write_preloads(Path(folder), proxy.origins, server.port, environ)
        variables |= dict(zip(HOST_VARIABLES, (others.admitted, str(log)), strict=True))
        if proxy.authority:
            variables |= write_bundles(proxy.authority, Path(folder), environ)
        try:
            yield variables
        finally:
            for host in log.read_text("utf-8", "replace").split():
                others.admit(host)


def _origin_of(url: str) -> Origin:
    if origin := Origin.of(url):
        return origin
    raise Unreadable("it names no http or https address")


def _proxy_variables(
    server: Server, addresses: Addresses, forwarder: Forwarder, others: OtherHosts, environ: Mapping[str, str]
) -> dict[str, str]:
    """All comes through us, and we apply the user's NO_PROXY ourselves. Loopback comes only if an endpoint is there."""
    # A recorded program must get everywhere, so it keeps a proxy that we cannot speak to.
    schemes = [scheme for scheme in ("http", "https") if others.refuses or forwarder.can_forward(scheme)]
    direct = [] if len(schemes) == 2 else no_proxy_entries(environ)
    direct += [f"127.0.0.1:{server.port}"] if addresses.has_loopback_endpoint() else ["127.0.0.1", "localhost"]
    variables = {f"{scheme.upper()}_PROXY": server.url for scheme in schemes}
    variables["NO_PROXY"] = ",".join(dict.fromkeys(direct))
    variables |= {name.lower(): value for name, value in variables.items()}  # clients differ on which they read
    return variables | {"NODE_USE_ENV_PROXY": "1"}  # for a script that replaces NODE_OPTIONS


def _write_preloads(folder: Path, origins: set[Origin], port: int, environ: Mapping[str, str]) -> dict[str, str]:
    scripts = files("modelseam.intercept") / "preloads"
    # One is kept as text, so that nothing imports it from our own package.
    for name in ("redirect.cjs", "modelseam_sockets.py", "sitecustomize.py.txt"):
        (folder / name.removesuffix(".txt")).write_bytes((scripts / name).read_bytes())
    node_option = f"--require {json.dumps(str(folder / 'redirect.cjs'), ensure_ascii=False)}"
    return {
        "MODELSEAM_REDIRECT": " ".join([str(port), *sorted(f"{origin.host}:{origin.port}" for origin in origins)]),
        "NODE_OPTIONS": f"{environ.get('NODE_OPTIONS', '')} {node_option}".strip(),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(folder), environ.get("PYTHONPATH")])),
    }
