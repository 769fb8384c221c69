"""Which endpoint a program meant: by the variable that it read, or by the URL that it called."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

from modelseam.calling.transport.routes import is_loopback
from modelseam.contract.endpoints import VARIABLE
from modelseam.contract.model import Contract, Endpoint
from modelseam.intercept.origins import Origin
from modelseam.intercept.providers import Provider
from modelseam.server.server import Incoming

_NAMED_ENDPOINT = re.compile(r"/endpoints/([^/]*)(.*)")


class Located(NamedTuple):
    endpoint: Endpoint | None
    path: str  # what follows the endpoint's `url`, with the query; the whole path if there is no endpoint


class _Address(NamedTuple):
    endpoint: Endpoint
    origins: set[Origin]  # empty while the host is in a variable that is not set
    path: str
    variable: str | None  # the one that starts the `url`
    after_variable: str


class Addresses:
    """The endpoints' URLs, as far as `environ` lets us know them."""

    def __init__(self, contract: Contract, environ: Mapping[str, str]) -> None:
        self._environ = dict(environ)
        self._addresses = {name: _address(endpoint, environ) for name, endpoint in contract.endpoints.items()}
        self.origins = {origin for address in self._addresses.values() for origin in address.origins}

    def locate(self, request: Incoming) -> Located:
        """Returns the endpoint that a request is for, and the rest of its path."""
        path, mark, query = request.path.partition("?")
        named = _NAMED_ENDPOINT.fullmatch(path)
        if request.origin:
            origin = Origin.of(request.origin)
            located = _deepest(
                path, [(address, address.path) for address in self._addresses.values() if origin in address.origins]
            )
        elif named and unquote(named[1]) in self._addresses:
            located = self._below_named(self._addresses[unquote(named[1])], named[2])
        else:
            located = None
        return Located(located.endpoint, located.path + mark + query) if located else Located(None, request.path)

    def endpoint_of(self, provider: Provider, variable: str | None = None) -> Endpoint | None:
        """Returns the endpoint that a provider's SDKs stand for, when they read their base URL from `variable`."""
        addresses = list(self._addresses.values())
        value = self._environ.get(variable or "", "")
        set_by_user = Origin.of(value if "://" in value else f"http://{value}")
        default = Origin.of(provider.url or "")
        spoken = [address for address in addresses if address.endpoint.api != "custom"]
        likeliest_first = [
            *(address for address in addresses if variable and address.variable == variable),
            *(
                address
                for address in spoken
                if set_by_user in address.origins and value.rstrip("/").endswith(address.path)
            ),
            *(address for address in spoken if address.variable in provider.url_variables),
            *(address for address in spoken if default in address.origins and address.endpoint.api == provider.api),
            *(address for address in spoken if set_by_user in address.origins or default in address.origins),
            *(
                address
                for address in spoken
                if any(origin.host.endswith(provider.host_suffixes) for origin in address.origins)
            ),
            *(address for address in spoken if address.endpoint.key_env in provider.key_variables),
            *(address for api in provider.also_for for address in spoken if address.endpoint.api == api),
        ]
        return likeliest_first[0].endpoint if likeliest_first else None

    def has_loopback_endpoint(self) -> bool:
        return any(is_loopback(origin.host) for origin in self.origins)

    def _below_named(self, named: _Address, path: str) -> Located:
        """A program takes `/endpoints/NAME` for a base URL, and may add a part that the endpoint's `url` has too."""
        others = self._addresses.values()
        if named.after_variable:  # `${HOST}/v1`: the variable does not hold the `/v1`, so the program adds it
            sharing = [
                (address, address.after_variable) for address in (named, *others) if address.variable == named.variable
            ]
            if located := _deepest(path, sharing):
                return located
        if named.path and path.split("/")[:2] == named.path.split("/")[:2]:  # a whole path, as Azure's SDKs send
            neighbours = [(address, address.path) for address in (named, *others) if address.origins == named.origins]
            if located := _deepest(path, neighbours):
                return located
        return Located(named.endpoint, _as_the_api_spells_it(named, path))


def _address(endpoint: Endpoint, environ: Mapping[str, str]) -> _Address:
    def value_of(found: re.Match[str]) -> str:
        return environ.get(found[1]) or found[2] or "\0"

    def path_of(url: str) -> str:
        return re.sub(r"^\w+://[^/]*|^\0", "", url.partition("?")[0]).rstrip("/")

    url = VARIABLE.sub(value_of, endpoint.url)
    host_is_known = "\0" not in "/".join(url.split("/")[:3])
    origin = Origin.of(url) if host_is_known else None
    leading = VARIABLE.match(endpoint.url)
    return _Address(
        endpoint=endpoint,
        origins=origin.spellings() if origin else set(),
        path=path_of(url),
        variable=leading[1] if leading else None,
        after_variable=path_of(VARIABLE.sub(value_of, endpoint.url[leading.end() :])) if leading else "",
    )


def _deepest(path: str, bases: list[tuple[_Address, str]]) -> Located | None:
    """Of the endpoints whose base path starts `path`, returns the first with the longest base."""
    above = [(address, base) for address, base in bases if f"{path}/".startswith(f"{base}/")]
    if not above:
        return None
    address, base = max(above, key=lambda pair: len(pair[1]))
    return Located(address.endpoint, path.removeprefix(base))


def _as_the_api_spells_it(address: _Address, path: str) -> str:
    """SDKs disagree on whether a base URL holds the version, so it may come twice, or not at all."""
    if address.endpoint.api == "anthropic" and path.startswith("/messages"):
        return f"/v1{path}"
    if address.endpoint.api == "ollama" and path.startswith("/v1/api/"):
        return path.removeprefix("/v1")
    version = re.match(r"(/openai)?/v\d\w*(?=/)", path)
    if version and address.path.endswith(version[0]):
        return path.removeprefix(version[0])
    return path
