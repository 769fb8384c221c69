"""The contract's `endpoints`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from modelseam.apis import API_NAMES, wire_for
from modelseam.apis.custom.wire import DEFAULT_REPLY, DEFAULT_REQUEST, PLACEHOLDER, PLACEHOLDER_NAMES
from modelseam.contract.model import Endpoint
from modelseam.contract.stubs import STUB
from modelseam.errors import suggest
from modelseam.files.document import Document
from modelseam.jsondata import KeyPath, show

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^{}]*))?\}")
SECRET_NAME = re.compile(r"^(key|code|sig)$|authorization|api[-_]?key|[-_]token$|^token$|secret|password", re.I)
_LOOKS_LIKE_A_KEY = re.compile(r"(?=.*[a-z])(?=.*\d).*[A-Za-z0-9]{24}")
_SET_ELSEWHERE = {"model": "model", "stream": "stream", "messages": "file", "input": "file", "contents": "file"}
_USE_A_VARIABLE = "never write a key in the contract; use `key_env`, or ${NAME}"


def read_endpoints(document: Document, spoiled: set[KeyPath]) -> dict[str, Endpoint]:
    written = document.data.get("endpoints", {})
    names = [*written, *(str(path[1]) for path in spoiled if len(path) == 2 and path[0] == "endpoints")]
    endpoints = {}
    for name in names:
        # A spoiled endpoint stays known by name, so that its prompts raise no further alarm.
        fields = {"api": "openai-chat", "url": ""} | written.get(name, {})
        if fields["api"] not in API_NAMES:
            advice = suggest(fields["api"], API_NAMES)
            document.note(("endpoints", name, "api"), f"endpoints.{name}.api cannot be {show(fields['api'])}; {advice}")
            fields["api"] = "openai-chat"
        elif not {("endpoints", name), ("endpoints", name, "api")} & spoiled:
            for key, message in _mistakes(name, fields, names):
                if ("endpoints", name, *key) not in spoiled:
                    document.note(("endpoints", name, *key), message)
        expected = fields.get("expect_model", ())
        fields["expect_model"] = (expected,) if isinstance(expected, str) else tuple(expected)
        fields["concurrency"] = int(fields.get("concurrency", 1))
        if fields["api"] == "ollama":  # it accepts a request with no input, so every probe would warn
            fields.setdefault("error_format", "skip")
        if fields["api"] == "custom":
            fields |= {
                "request": fields.get("request", DEFAULT_REQUEST),
                "reply": DEFAULT_REPLY | fields.get("reply", {}),
            }
        endpoints[name] = Endpoint(name, **fields)
    return endpoints


def note_missing_models(
    document: Document, spoiled: set[KeyPath], used: Iterable[Endpoint], *, refuse_stubs: bool
) -> None:
    """Only an endpoint that declared prompts go to needs a model, since a program's own requests name theirs."""
    for endpoint in used:
        at = ("endpoints", endpoint.name)
        is_spoiled = not spoiled.isdisjoint([at, (*at, "api"), (*at, "model")])
        if endpoint.model is None and endpoint.api != "custom" and not is_spoiled:
            document.note(at, f'endpoint "{endpoint.name}" has no "model"; add the name of the model to call')
        elif endpoint.model == STUB and refuse_stubs:
            document.note((*at, "model"), f'the model of "{endpoint.name}" is still {STUB}; name the model to call')


def url_mistake(url: str, api: str) -> str | None:
    """Never quotes the URL, which may come from the environment."""
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        (parts.hostname or "").encode("idna")
    except ValueError:
        sound = False
    if not sound or re.search(r"[\s\x00-\x1f]", url):
        return "must be a whole URL, such as https://example.com/v1"
    if doubled := wire_for(api).doubled_path(parts.path):
        return f"ends in {doubled}, which modelseam adds itself, so the path would be doubled; remove that part"
    if re.search(r"/(v\d\w*)/\1(/|$)", parts.path):
        return "has its version doubled, as in /v1/v1; remove one"
    return None


def params_mistakes(params: Mapping[str, Any], api: str) -> Iterator[tuple[str, str]]:
    for key in params.keys() & _SET_ELSEWHERE.keys() if api != "custom" else ():
        yield key, f'"{key}" cannot be set in params; it comes from `{_SET_ELSEWHERE[key]}`'


def _mistakes(name: str, fields: Mapping[str, Any], names: list[str]) -> Iterator[tuple[KeyPath, str]]:
    api, url = fields["api"], fields["url"]
    if "${" in VARIABLE.sub("", url):
        yield ("url",), "a variable is written ${NAME} or ${NAME:-default}"
    elif not VARIABLE.search(url) and (problem := url_mistake(url, api)):
        yield ("url",), f"the url {problem}"
    elif _holds_a_key(VARIABLE.sub("", url)):
        yield ("url",), f"the url holds a credential; {_USE_A_VARIABLE}"
    if _LOOKS_LIKE_A_KEY.match(fields.get("key_env", "")):
        yield ("key_env",), "key_env must be the name of an environment variable, but this looks like the key itself"
    for header, value in fields.get("headers", {}).items():
        if SECRET_NAME.search(header) and not VARIABLE.search(value):
            yield ("headers", header), f"the header {header} holds a credential; {_USE_A_VARIABLE}"
    if "${" in fields.get("model", ""):
        yield ("model",), "variables work only in `url` and `headers`: the model is pinned, so write it out"
    if (fallback := fields.get("fallback")) == name:
        yield ("fallback",), "an endpoint cannot be its own fallback"
    elif fallback and fallback not in names:
        yield ("fallback",), f'there is no endpoint "{fallback}"; {suggest(fallback, names)}'
    yield from ((("params", key), message) for key, message in params_mistakes(fields.get("params", {}), api))
    if api == "custom":
        yield from _custom_mistakes(fields)
        return
    yield from (((key,), f'"{key}" is only for `api: custom`') for key in fields.keys() & {"request", "reply"})


def _holds_a_key(url: str) -> bool:
    query = parse_qsl(url.partition("?")[2])
    return bool(re.match(r"\w+://[^/?:@]*:[^/?@]+@", url)) or any(SECRET_NAME.search(name) for name, _ in query)


def _custom_mistakes(fields: Mapping[str, Any]) -> Iterator[tuple[KeyPath, str]]:
    if fields.get("stream"):
        yield ("stream",), "a custom endpoint cannot stream; remove `stream`"
    used = set(PLACEHOLDER.findall(show(fields.get("request", DEFAULT_REQUEST))))
    for unknown in sorted(used.difference(PLACEHOLDER_NAMES)):
        yield ("request",), f'unknown placeholder "{unknown}" in the request; {suggest(unknown, PLACEHOLDER_NAMES)}'
    if used <= {"model"}:
        yield ("request",), 'the request never sends the prompt; put "{{ prompt }}" or "{{ messages }}" in it'
