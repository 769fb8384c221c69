"""What a program sent, read into the forms that the player and the recorder need. Each is made only when asked for."""

import json
import re
from collections import deque
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from modelseam.apis import api_at, mock_for, wire_for
from modelseam.apis.mock import MockApi
from modelseam.apis.recorded import Json
from modelseam.apis.wire import Wire
from modelseam.calling.transport.targets import DUMMY_KEY, PROMPT_HEADER
from modelseam.contract.calls import MALFORMED
from modelseam.contract.model import Contract, Endpoint
from modelseam.evidence.calls import api_of
from modelseam.evidence.collection import Evidence
from modelseam.evidence.matching.fitting import Hint
from modelseam.evidence.model import Fit
from modelseam.evidence.requests import NO_MESSAGES, RAW_BODY, Request, Thread, recorded_api
from modelseam.evidence.storage.packing import MEDIA, Media, media_name, pack
from modelseam.intercept.addresses import Located
from modelseam.messages import ModelRequest
from modelseam.server.server import Incoming

_KEY_IN_QUERY = r"(?i)(key|api[-_]?key|access_token|token|subscription-key)=.*"
_VERSION = re.compile(r"^(/openai|/api)?/v\d\w*(?=/)")
_CONVERSATIONS_REMEMBERED = 16


class Reader:
    """Makes requests of what one program sends. Each turn repeats the last, and only its new messages are read."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.addresses = dict.fromkeys(
            (exchange.request.endpoint, exchange.request.path) for exchange in evidence.exchanges
        )
        self._recent: deque[tuple[list[Any], Thread, Media]] = deque(maxlen=_CONVERSATIONS_REMEMBERED)

    def thread_of(self, messages: list[Any], media: Media) -> Thread:
        known: tuple[list[Any], Thread, Media] = [], NO_MESSAGES, {}
        for recent in list(self._recent):
            if len(known[0]) < len(recent[0]) < len(messages) and messages[: len(recent[0])] == recent[0]:
                known = recent
        with suppress(ValueError):
            self._recent.remove(known)
        media.update(known[2])
        thread = known[1].plus(pack(message, media, depth=2) for message in messages[len(known[0]) :])
        self._recent.append((messages, thread, media))
        return thread


class Sent:
    def __init__(self, incoming: Incoming, located: Located, reader: Reader) -> None:
        self.incoming, self.endpoint, self._below, self._reader = incoming, located.endpoint, located.path, reader
        self.path = incoming.path.partition("?")[0]
        self.wire, self.api = _api_for(self.path, self.endpoint, reader.evidence.contract)
        prompt, _, case = incoming.headers.get(PROMPT_HEADER, "").partition(" ")
        self.hint = Hint(unquote(prompt) or None, unquote(case) or None, self.endpoint.name if self.endpoint else None)
        self.media: Media = {}
        self.fits: Fit | None = None  # the mock sets it before it has the request recorded

    @cached_property
    def body(self) -> Json | None:
        """None if it is no JSON object."""
        with suppress(ValueError, RecursionError):
            body = json.loads(self.incoming.body) if self.incoming.body else {}
            return body if type(body) is dict else None
        return None

    @cached_property
    def decoded(self) -> ModelRequest | None:
        return self.decode(self.body)

    def decode(self, body: Json | None) -> ModelRequest | None:
        with suppress(*MALFORMED):
            if body is not None and self.incoming.method == "POST" and self.path != "/moved":
                return self.wire.read_request(body, self.path)
        return None

    @cached_property
    def requests(self) -> list[Request]:
        """Without their secrets."""
        return list(map(self._reader.evidence.scrubber.request, self.with_secrets))

    @cached_property
    def with_secrets(self) -> list[Request]:
        """The request as its address gives it, and then as each recorded address that it may stand for.

        A caller may be given the mock's bare URL, and an endpoint's own URL may be unknown where nothing is recorded.
        """
        endpoint, bare = self.endpoint, _VERSION.sub("", self._below)
        addresses = [(endpoint.name, self._below)] if endpoint else []
        for name, path in self._reader.addresses if endpoint or not self.incoming.origin else ():
            if _VERSION.sub("", path) == bare and (endpoint is None or name == endpoint.name):
                addresses.append((name, path))
        return [self._request_to(name, _without_keys(path)) for name, path in dict.fromkeys(addresses)]

    def _request_to(self, endpoint: str, path: str) -> Request:
        incoming, evidence = self.incoming, self._reader.evidence
        api = api_of(evidence.contract.endpoints[endpoint], incoming.method, path)
        headers = {name: incoming.headers[name] for name in recorded_api(api).headers if name in incoming.headers}
        request = Request(endpoint, api, incoming.method, path, headers, {}, NO_MESSAGES)
        if self.body is None:
            data = evidence.scrubber.data(_without_boundary(incoming))
            self.media[media_name(data)] = data
            return request._replace(settings={RAW_BODY: {MEDIA: media_name(data)}})
        settings, key = dict(self.body), recorded_api(api).messages_key
        messages = settings.pop(key) if type(settings.get(key)) is list and settings[key] else []
        return request._replace(
            settings=pack(settings, self.media), thread=self._reader.thread_of(messages, self.media)
        )


def _api_for(path: str, endpoint: Endpoint | None, contract: Contract) -> tuple[Wire, MockApi]:
    """A path of no known API is taken to be a custom endpoint's."""
    if endpoint is None or not (endpoint.api == "custom" or endpoint.wire.serves(path)):
        if api := api_at(path):
            return wire_for(api), mock_for(api)
        endpoint = next((other for other in contract.endpoints.values() if other.api == "custom"), None)
    if endpoint is None:
        return wire_for("custom"), mock_for("custom")
    return endpoint.wire, mock_for(endpoint.api).configured(endpoint.reply)


def _without_keys(path: str) -> str:
    """Some SDKs put the key in the query. The endpoint's own goes in a header."""
    path, _, query = path.partition("?")
    kept = [
        pair for pair in query.split("&") if pair and DUMMY_KEY not in pair and not re.fullmatch(_KEY_IN_QUERY, pair)
    ]
    return f"{path}?{'&'.join(kept)}" if kept else path


def _without_boundary(incoming: Incoming) -> bytes:
    """The parts of a form are set apart by a new random word each time."""
    boundary = re.search(r'boundary="?([^";]+)', incoming.headers.get("content-type", ""))
    return incoming.body.replace(boundary[1].encode("latin-1"), b"boundary") if boundary else incoming.body
