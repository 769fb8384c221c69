"""Where an endpoint's requests go, and with which key. The only place that reads either from the environment."""

import os
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from modelseam.apis import load_part
from modelseam.apis.signing import Credentials, Signer
from modelseam.calling.transport.routes import Route, basic_auth, route_to
from modelseam.contract.calls import sha256_of_json
from modelseam.contract.endpoints import SECRET_NAME, VARIABLE, url_mistake
from modelseam.contract.model import Contract, Endpoint
from modelseam.errors import ConfigError, Mistake
from modelseam.redaction import Redactor
from modelseam.release import VERSION

MOCK_URL, DUMMY_KEY = "MODELSEAM_MOCK_URL", "modelseam-dummy-key"
PROMPT_HEADER = "x-modelseam-prompt"  # lets the mock tell apart two prompts that render alike
KeySource = str | Callable[[], str]

_HEADERS = {"content-type": "application/json", "accept-encoding": "gzip", "user-agent": f"modelseam/{VERSION}"}
_URL_SAFE = "/%:@!$&'()*+,;=?"
_SHORTEST_SETTING = 8  # a shorter value, such as `true`, is a word that answers hold too
_SECRET_URL_PART = 16  # a path segment or query value this long may be a token of its own


class Target(NamedTuple):
    route: Route
    path: str
    headers: dict[str, str]
    redactor: Redactor
    base_path: str = ""  # this and the next are those of the endpoint's own URL
    query: str = ""
    account: str = ""
    is_mock: bool = False
    credentials: Credentials | None = None  # for an endpoint that signs its requests in place of sending a key
    signer: Signer | None = None

    def below(self, path: str, headers: Mapping[str, str]) -> "Target":
        """For a program's own request: its path below the endpoint's URL, and the headers that shape its reply."""
        query = "" if self.query in path else self.query
        return self._replace(path=_with_query(self.base_path + path, query), headers=self.headers | dict(headers))

    def with_signer(self) -> "Target":
        """Takes up the credentials as they are now. Call it for each request, since they expire. It may block."""
        if self.credentials is None:
            return self
        signer = self.credentials.signer()
        redactor = Redactor([*self.redactor.secrets, *signer.secrets])
        return self._replace(signer=signer, redactor=redactor, account=with_own_key(self.account, signer.account))

    def signed(self, method: str, body: bytes) -> "Target":
        """The last step before sending, once the path and the headers are final. It changes only a signer's target."""
        if self.signer is None:
            return self
        return self._replace(headers=self.headers | self.signer.headers(method, self.path, self.headers, body))

    def __repr__(self) -> str:
        return "Target(…)"


def mock_url_for(mock_url: str, endpoint: Endpoint) -> str:
    return f"{mock_url.rstrip('/')}/endpoints/{quote(endpoint.name, safe='')}"


def mock_target(endpoint: Endpoint, mock_url: str) -> Target:
    """Carries nothing from the environment, and a dummy in place of the key."""
    if problem := url_mistake(mock_url, "custom"):
        raise ConfigError(f"{MOCK_URL} {problem}")
    target = _target(endpoint, mock_url_for(mock_url, endpoint), _key_headers(endpoint, DUMMY_KEY), Redactor())
    return target._replace(is_mock=True)


def live_target(contract: Contract, endpoint: Endpoint, *, key_is_given: bool = False) -> Target:
    mistakes: list[Mistake] = []

    def note(message: str, *key: str) -> None:
        mistakes.append(Mistake(message, *contract.locate(("endpoints", endpoint.name, *key))))

    def expanded(text: str, *key: str) -> str:
        def value_of(found: re.Match[str]) -> str:
            if value := os.environ.get(found[1]):
                if problem := _text_mistake(value):
                    note(f"the variable {found[1]} {problem}", *key)
                return value
            if found[2] is None:
                note(f"the variable {found[1]} is not set; set it, or give a default as ${{{found[1]}:-…}}", *key)
            return found[2] or ""

        return VARIABLE.sub(value_of, text)

    url = expanded(endpoint.url, "url")
    if not mistakes and (problem := url_mistake(url, endpoint.api)):
        note(f"the url, with its variables filled in, {problem}", "url")
    headers = {name.lower(): expanded(value, "headers", name) for name, value in endpoint.headers.items()}
    if endpoint.key_env and not key_is_given:
        key = os.environ.get(endpoint.key_env, "")
        if problem := _text_mistake(key) if key else "is not set; set it to the key (on GitHub, from a secret)":
            note(f'endpoint "{endpoint.name}" takes its key from {endpoint.key_env}, which {problem}', "key_env")
        headers = _key_headers(endpoint, key) | headers
    if mistakes:
        raise ConfigError(*mistakes)
    target = _target(endpoint, url, headers, environment_secrets(endpoint))._replace(account=account_of(endpoint))
    has_key = endpoint.key_env or key_is_given or "authorization" in target.headers
    if has_key or not endpoint.wire.signs_requests:
        return target
    try:
        credentials: Credentials = load_part(endpoint.api, "signing")(url)
        credentials.signer()  # fails now, before any call is paid for
    except ConfigError as error:
        note(f'endpoint "{endpoint.name}" has no key, so its requests are signed, but {error}')
        raise ConfigError(*mistakes) from None
    return target._replace(credentials=credentials)


def environment_secrets(endpoint: Endpoint) -> Redactor:
    """The key, and whatever else an endpoint takes from the environment, in the pieces that a server might echo."""
    secrets = [os.environ.get(endpoint.key_env or "", "")]
    for name, text in (("", endpoint.url), *endpoint.headers.items()):
        for value in (os.environ.get(found[1], "") for found in VARIABLE.finditer(text)):
            is_public = len(value) < _SHORTEST_SETTING or value in (endpoint.model or "")
            if SECRET_NAME.search(name) or not is_public:
                pieces = [piece for piece in re.split("[/?&=:@ ]", value) if len(piece) >= _SECRET_URL_PART]
                passwords = re.findall("://[^/:]*:([^/@]+)@", value)
                secrets += [value, *pieces, *passwords, *map(unquote, pieces + passwords)]
    return Redactor(secrets)


def key_from(source: KeySource, endpoint: Endpoint) -> str:
    """A callable is asked each time, so that short-lived tokens work."""
    try:
        key = source() if callable(source) else source
    except Exception as error:
        raise ConfigError(f'the key function of endpoint "{endpoint.name}" raised {type(error).__name__}') from error
    if problem := _text_mistake(key) if key and isinstance(key, str) else "is empty, or is not a string":
        raise ConfigError(f'the key given for endpoint "{endpoint.name}" {problem}')
    return key


def with_key(target: Target, endpoint: Endpoint, key: str) -> Target:
    redactor = Redactor([*target.redactor.secrets, key])
    headers = target.headers | _key_headers(endpoint, key)
    return target._replace(headers=headers, redactor=redactor, account=with_own_key(target.account, key))


def _text_mistake(value: str) -> str | None:
    if "\n" in value or "\r" in value:
        return "holds a newline, as a pasted value often does; set it again without one"
    if value != value.strip():
        return "starts or ends with white space; set it again without any"
    if not (value.isascii() and value.isprintable()):
        return "holds a character that is not plain ASCII, such as a curly quote; set it again without it"
    return None


def _key_headers(endpoint: Endpoint, key: str) -> dict[str, str]:
    header = (endpoint.key_header or "").lower()
    if not header:
        return endpoint.wire.key_headers(key)
    return {header: f"Bearer {key}" if header == "authorization" and " " not in key else key}


def filled_in(text: str) -> str:
    """A URL or a header with the values of its variables. One that is not set, and has no default, is left empty."""
    return VARIABLE.sub(lambda found: os.environ.get(found[1]) or found[2] or "", text)


def account_of(endpoint: Endpoint) -> str:
    """A hash of where an endpoint's requests go and whose key they carry, so that callers never share an answer."""
    texts = [endpoint.url, *endpoint.headers.values()]
    values = [VARIABLE.sub(lambda found: os.environ.get(found[1]) or found[0], text) for text in texts]
    return sha256_of_json([*values, os.environ.get(endpoint.key_env or "", "")])


def with_own_key(account: str, key: str) -> str:
    """The account of a caller who gives an endpoint its key in code."""
    return sha256_of_json([account, key])


def _target(endpoint: Endpoint, url: str, headers: dict[str, str], redactor: Redactor) -> Target:
    wire, parts = endpoint.wire, urlsplit(url)
    route = route_to(parts)
    own = {"accept": "*/*" if endpoint.stream else "application/json", **_HEADERS, **wire.headers}
    if parts.username:
        own["authorization"] = basic_auth(parts)
    origin = ""
    if route.is_forwarded:
        origin = f"http://{parts.netloc.rpartition('@')[2]}"
        own |= route.proxy_headers()
    base_path, query = quote(parts.path, safe=_URL_SAFE), quote(parts.query, safe=_URL_SAFE)
    path = origin + wire.path_for(base_path, endpoint.model, endpoint.stream)
    return Target(route, _with_query(path, query), own | headers, redactor, origin + base_path.rstrip("/"), query)


def _with_query(path: str, query: str) -> str:
    if not query:
        return path
    return f"{path}&{query}" if "?" in path else f"{path}?{query}"
