"""Catches the calls of a program that has an endpoint's URL written in its code.

The server's port doubles as the program's HTTP proxy. Requests for the contract's hosts are answered by the server,
and all others are passed on. Node and some Python clients ignore proxies, so a small script that each loads at start
connects them to the same port.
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

from modelseam.serving.addresses import Addresses
from modelseam.serving.authority import authority_for, write_bundles
from modelseam.serving.forwarding import Forwarder, bypasses, no_proxy_entries
from modelseam.serving.origins import Origin
from modelseam.serving.reading import RequestReader, Unreadable
from modelseam.serving.server import ProxiedRequest, Server

_TLS_HANDSHAKE = b"\x16"


class Interceptor:
    def __init__(self, origins: set[Origin], port: int, tls: ssl.SSLContext | None, forwarder: Forwarder) -> None:
        self.passed_on: set[Origin] = set()
        self._origins = origins
        self._own_origin = Origin("http", "127.0.0.1", port)
        self._authorities = {origin.authority for origin in (*origins, self._own_origin)}
        self._tls = tls
        self._forwarder = forwarder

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
                self.passed_on.add(destination)
                self._forwarder.tunnel(destination, reader)
                return None
            reader.connection.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            reader.is_at_start = True

    def _accept_tls(self, reader: RequestReader) -> None:
        if self._tls is None or isinstance(reader.connection, ssl.SSLSocket):
            return
        if reader.connection.recv(1, socket.MSG_PEEK) != _TLS_HANDSHAKE:
            return
        reader.connection = self._tls.wrap_socket(reader.connection, server_side=True, do_handshake_on_connect=False)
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
            return ProxiedRequest(head, str(named) if named in self._origins else None, target)
        origin = _origin_of(target)
        _, _, path = target.partition("://")[2].partition("/")
        if origin == self._own_origin:
            return ProxiedRequest(head, None, f"/{path}")
        if origin in self._origins:
            return ProxiedRequest(head, str(origin), f"/{path}")
        self.passed_on.add(origin)
        self._forwarder.forward(origin, f"/{path}", head, reader)
        return None


@contextmanager
def intercepting(server: Server, addresses: Addresses, environ: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Has the server intercept the endpoints' hosts, and gives the variables that send a program there."""
    origins = addresses.origins
    if not origins:
        yield {}
        return
    secure_hosts = frozenset(origin.host for origin in origins if origin.scheme == "https")
    authority = authority_for(secure_hosts) if secure_hosts else None
    forwarder = Forwarder(environ)
    server.proxy = Interceptor(origins, server.port, authority.server_context if authority else None, forwarder)
    with tempfile.TemporaryDirectory(prefix="modelseam-", ignore_cleanup_errors=True) as folder:
        variables = _proxy_variables(server, addresses, forwarder, environ)
        variables |= _write_preloads(Path(folder), origins, server.port, environ)
        if authority:
            variables |= write_bundles(authority, Path(folder), environ)
        yield variables


def _origin_of(url: str) -> Origin:
    if origin := Origin.of(url):
        return origin
    raise Unreadable("it names no http or https address")


def _proxy_variables(
    server: Server, addresses: Addresses, forwarder: Forwarder, environ: Mapping[str, str]
) -> dict[str, str]:
    """As little as possible comes through us: the schemes that endpoints use, and loopback only if one is there."""
    origins, users_entries = addresses.origins, no_proxy_entries(environ)
    schemes = {origin.scheme for origin in origins}
    direct = [entry for entry in users_entries if not any(bypasses(entry, origin) for origin in origins)]
    if direct != users_entries:  # an entry that hid an endpoint covers other hosts too, so we must apply it ourselves
        schemes |= forwarder.proxied_schemes
    if addresses.has_loopback_endpoint():
        schemes.add("http")
        direct.append(f"127.0.0.1:{server.port}")
    else:
        direct += ["127.0.0.1", "localhost"]
    variables = {f"{scheme.upper()}_PROXY": server.url for scheme in schemes if forwarder.can_forward(scheme)}
    variables["NO_PROXY"] = ",".join(dict.fromkeys(direct))
    variables |= {name.lower(): value for name, value in variables.items()}  # clients differ on which they read
    return variables | {"NODE_USE_ENV_PROXY": "1"}  # for a script that replaces NODE_OPTIONS


def _write_preloads(folder: Path, origins: set[Origin], port: int, environ: Mapping[str, str]) -> dict[str, str]:
    scripts = files("modelseam.serving") / "preloads"
    (folder / "redirect.cjs").write_bytes((scripts / "redirect.cjs").read_bytes())
    # Kept as text, so that nothing imports it from our own package.
    (folder / "sitecustomize.py").write_bytes((scripts / "sitecustomize.py.txt").read_bytes())
    node_option = f"--require {json.dumps(str(folder / 'redirect.cjs'), ensure_ascii=False)}"
    return {
        "MODELSEAM_REDIRECT": " ".join([str(port), *sorted(f"{origin.host}:{origin.port}" for origin in origins)]),
        "NODE_OPTIONS": f"{environ.get('NODE_OPTIONS', '')} {node_option}".strip(),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(folder), environ.get("PYTHONPATH")])),
    }
