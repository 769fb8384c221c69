"""The way to a server: directly or by proxy, and which certificates to trust."""

import base64
import ipaddress
import os
from functools import cache
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

from modelseam.errors import ConfigError

if TYPE_CHECKING:
    from ssl import SSLContext

_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")


class Route(NamedTuple):
    secure: bool
    host: str
    port: int
    proxy: SplitResult | None
    trust: "SSLContext | None"

    def __repr__(self) -> str:
        return "Route(…)"  # the host may come from the environment, and the proxy may hold a password

    @property
    def is_forwarded(self) -> bool:
        """A plain request goes to the proxy itself; TLS goes through a tunnel."""
        return self.proxy is not None and not self.secure

    def proxy_headers(self) -> dict[str, str]:
        return {"proxy-authorization": basic_auth(self.proxy)} if self.proxy and self.proxy.username else {}


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".") == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def basic_auth(url: SplitResult) -> str:
    return "Basic " + base64.b64encode(unquote(f"{url.username}:{url.password or ''}").encode()).decode()


def route_to(url: SplitResult) -> Route:
    host = url.hostname or ""
    proxy = None if is_loopback(host) else _proxy_for(url)
    needs_trust = url.scheme == "https" or (proxy and proxy.scheme == "https")
    trust = _trust(*(os.environ.get(name) for name in _CA_VARIABLES)) if needs_trust else None
    ascii_host = host if host.isascii() else host.encode("idna").decode()
    return Route(secure=url.scheme == "https", host=ascii_host, port=port_of(url), proxy=proxy, trust=trust)


def port_of(url: SplitResult) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def _proxy_for(url: SplitResult) -> SplitResult | None:
    from requests.utils import get_environ_proxies, select_proxy  # `check` never leaves loopback, and skips this

    address = select_proxy(url.geturl(), get_environ_proxies(url.geturl()))
    if not address:
        return None
    try:
        proxy = urlsplit(address if "://" in address else f"http://{address}")
        if proxy.scheme in ("http", "https") and proxy.hostname and port_of(proxy):
            return proxy
    except ValueError:
        pass
    raise ConfigError("the proxy in the environment must be an http:// or https:// URL; mend it, or set NO_PROXY")


@cache
def _trust(*paths: str | None) -> "SSLContext":
    """The usual authorities, and any that the environment names."""
    import ssl  # `check` needs no TLS, and skips this

    import certifi

    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    for name, path in zip(_CA_VARIABLES, paths, strict=True):
        try:
            if path and (os.path.isdir(path) or name == "SSL_CERT_DIR"):
                context.load_verify_locations(capath=path)
            elif path:
                context.load_verify_locations(cafile=path)
        except OSError as error:
            raise ConfigError(f"{name} does not name readable PEM certificates: {error.strerror}") from None
    return context
