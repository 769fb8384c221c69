"""A request, an exchange and a recording, as values.

Their JSON is packed (see packing.py): media are references to files, so requests are cheap to keep and compare.
"""

import hashlib
import json
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cache
from types import MappingProxyType
from typing import Any, NamedTuple

from modelseam.apis import load_part
from modelseam.apis.recorded import Json, Recorded, paths_in
from modelseam.contract.recordings import FOLDER
from modelseam.jsondata import KeyPath, dig

RAW_BODY = "$body"  # the one key of a request whose body is no JSON object, such as a form

canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


@cache
def recorded_api(name: str) -> Recorded:
    recorded: Recorded = load_part(name, "recorded")
    return recorded


def setting_digest(value: Any) -> Any:
    """Stands for one top-level value of a body."""
    return hashlib.sha256(canonical(value).encode()).hexdigest() if isinstance(value, dict | list | str) else value


def replaced(value: Any, path: KeyPath, new: Any) -> Any:
    """A copy of `value` with `new` at a path. It shares everything off that path."""
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


class Thread:
    """The messages of a request: the last one, and a link to those before it.

    The turns of a conversation share their beginnings, so a long one takes memory and time in proportion to its length.
    """

    __slots__ = ("before", "digest", "length", "message")

    def __init__(self, before: "Thread | None" = None, message: Any = None) -> None:
        self.before, self.message = before, message
        self.length: int = before.length + 1 if before else 0
        self.digest: bytes = hashlib.sha256(before.digest + canonical(message).encode()).digest() if before else b""

    def plus(self, messages: Iterable[Any]) -> "Thread":
        thread = self
        for message in messages:
            thread = Thread(thread, message)
        return thread

    def first(self, count: int) -> "Thread":
        thread = self
        while thread.length > count and thread.before:
            thread = thread.before
        return thread

    def since(self, known: Container[bytes]) -> tuple["Thread", list["Thread"]]:
        """Its longest beginning whose digest is known, and each longer one, the shortest first."""
        thread, newest_first = self, []
        while thread.digest not in known and thread.before:
            newest_first.append(thread)
            thread = thread.before
        return thread, newest_first[::-1]

    def messages(self, skip: int = 0) -> list[Any]:
        thread, newest_first = self, []
        while thread.length > skip and thread.before:
            newest_first.append(thread.message)
            thread = thread.before
        return newest_first[::-1]


NO_MESSAGES = Thread()


class Request(NamedTuple):
    endpoint: str
    api: str
    method: str
    path: str  # below the endpoint's URL, with its query
    headers: Mapping[str, str]  # only those that shape the reply
    settings: Json  # the body, less its messages
    thread: Thread

    @property
    def body(self) -> Json:
        if not self.thread.length:
            return self.settings
        return self.settings | {recorded_api(self.api).messages_key: self.thread.messages()}

    @property
    def model(self) -> str | None:
        return recorded_api(self.api).model(self.path, self.settings)

    @property
    def is_model_call(self) -> bool:
        return recorded_api(self.api).is_model_call(self.method, self.path, self.settings)

    def digest(self, known: Mapping[int, Any] = MappingProxyType({})) -> bytes:
        """The same for requests that differ only in key order. It leaves out the endpoint, which may be renamed.

        `known` has the `setting_digest` of some values, by their id, so that what many requests share is hashed once.
        """
        settings = {key: known.get(id(value)) or setting_digest(value) for key, value in self.settings.items()}
        rest = canonical([self.api, self.method, self.path, self.headers, settings])
        return hashlib.sha256(self.thread.digest + rest.encode()).digest()

    def system_messages(self) -> list[Any]:
        messages, is_system = self.thread.messages(), recorded_api(self.api).is_system
        return messages[: next((n for n, message in enumerate(messages) if not is_system(message)), len(messages))]

    def system_text(self) -> list[Any]:
        """Whatever holds it, in the API's own spelling."""
        keys = recorded_api(self.api).system_keys
        return [self.settings[key] for key in keys if self.settings.get(key)] + self.system_messages()

    def tools(self) -> list[Any]:
        return [self.settings[key] for key in recorded_api(self.api).tool_keys if self.settings.get(key)]

    def schemas(self) -> list[Any]:
        paths = (path for each in recorded_api(self.api).schema_patterns for path in paths_in(self.settings, each))
        return [schema for path in paths if (schema := dig(self.settings, *path))]


def request_from(endpoint: str, api: str, method: str, path: str, headers: Mapping[str, str], body: Json) -> Request:
    key = recorded_api(api).messages_key
    messages = body.get(key)
    if type(messages) is not list or not messages:
        return Request(endpoint, api, method, path, headers, body, NO_MESSAGES)
    settings = {name: value for name, value in body.items() if name != key}
    return Request(endpoint, api, method, path, headers, settings, NO_MESSAGES.plus(messages))


class Exchange:
    """A request and its reply. `reply` has the keys that replies.py gives it."""

    __slots__ = ("digest", "edited", "name", "recording", "reply", "request")

    def __init__(self, recording: "Recording", name: str, request: Request, reply: Json) -> None:
        self.recording, self.name, self.request, self.reply = recording, name, request, reply
        self.digest = request.digest(recording.shared_digests)
        self.edited = False  # its sha256 in the file is not that of its content

    @property
    def id(self) -> str:
        return f"{self.recording.name}/{self.name}"

    def sha256(self) -> str:
        return hashlib.sha256(self.digest + self.recording.echo_digest + canonical(self.reply).encode()).hexdigest()


class Recording:
    """One file: the exchanges of one kind of request."""

    def __init__(self, name: str, shared: Request, echo: Json) -> None:
        self.name = name
        self.share(shared, echo)
        self.allow: list[str] = []  # signals
        self.replaces: str | None = None  # the recording whose name this one takes once that is pruned
        self.exchanges: list[Exchange] = []
        self.is_packed = False  # whether any value is a marker that needs unpacking

    def share(self, shared: Request, echo: Json) -> None:
        self.shared = shared  # what each exchange sends, unless it says otherwise
        self.shared_digests = {id(value): setting_digest(value) for value in shared.settings.values()}
        self.echo = echo  # the settings that each reply repeats, as OpenAI's Responses do
        self.echo_digest = hashlib.sha256(canonical(echo).encode()).digest()

    @property
    def path(self) -> str:
        return path_of(self.name)


def path_of(name: str) -> str:
    return f"{FOLDER}/{name}.yml"


def by_recording(exchanges: Iterable[Exchange]) -> dict[Recording, list[Exchange]]:
    grouped: dict[Recording, list[Exchange]] = {}
    for exchange in exchanges:
        grouped.setdefault(exchange.recording, []).append(exchange)
    return grouped


def distinct_messages(requests: Iterable[Request]) -> Iterator[Any]:
    """The beginning that conversations share comes once."""
    seen: set[bytes] = set()
    for request in requests:
        _, unseen = request.thread.since(seen)
        seen.update(thread.digest for thread in unseen)
        yield from (thread.message for thread in unseen)
