"""A program's request, as a value.

Its JSON is packed (see storage/packing.py): media are references to files, so requests are cheap to keep and compare.
"""

import hashlib
import json
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from modelseam.apis import load_part
from modelseam.apis.recorded import Json, Recorded, paths_in
from modelseam.jsondata import dig
from modelseam.messages import SYSTEM_ROLES

RAW_BODY = "$body"  # the one key of a request whose body is no JSON object, such as a form

canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


@cache
def recorded_api(name: str) -> Recorded:
    recorded: Recorded = load_part(name, "recorded")
    return recorded


class Thread:
    """The messages of a request: the last one, and a link to those before it.

    The turns of a conversation share their beginnings, so a long one takes memory and time in proportion to its length.
    """

    __slots__ = ("before", "dialogue", "digest", "length", "message", "system")

    def __init__(self, before: "Thread | None" = None, message: Any = None) -> None:
        self.before, self.message = before, message
        self.length, self.digest = 0, b""
        self.system = self  # its beginning, as far as that is system text
        self.dialogue = 0  # stands for the messages after those, which an edit to a prompt leaves as they are
        if before is not None:
            text = canonical(message)
            self.length, self.digest = before.length + 1, hashlib.sha256(before.digest + text.encode()).digest()
            if before.dialogue or dig(message, "role") not in SYSTEM_ROLES:
                self.system, self.dialogue = before.system, hash((before.dialogue, text))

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

    def shared_with(self, other: "Thread") -> int:
        """How many messages the two begin with alike."""
        one, other = self.first(other.length), other.first(self.length)
        while one.digest != other.digest and one.before and other.before:
            one, other = one.before, other.before
        return one.length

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

    def digest(self) -> bytes:
        """The same for requests that differ only in key order. It leaves out the endpoint, which may be renamed.

        The store knows a request's nights by it, so its form never changes.
        """
        settings = {
            key: hashlib.sha256(canonical(value).encode()).hexdigest()
            if isinstance(value, dict | list | str)
            else value
            for key, value in self.settings.items()
        }
        rest = canonical([self.api, self.method, self.path, self.headers, settings])
        return hashlib.sha256(self.thread.digest + rest.encode()).digest()

    def system_text(self) -> list[Any]:
        """Whatever holds it, in the API's own spelling."""
        keys = recorded_api(self.api).system_keys
        return [self.settings[key] for key in keys if self.settings.get(key)] + self.thread.system.messages()

    def tools(self) -> list[Any]:
        return [self.settings[key] for key in recorded_api(self.api).tool_keys if self.settings.get(key)]

    def schemas(self) -> list[Any]:
        paths = (
            path for pattern in recorded_api(self.api).schema_patterns for path in paths_in(self.settings, pattern)
        )
        return [schema for path in paths if (schema := dig(self.settings, *path))]


def request_from(endpoint: str, api: str, method: str, path: str, headers: Mapping[str, str], body: Json) -> Request:
    key = recorded_api(api).messages_key
    messages = body.get(key)
    if type(messages) is not list or not messages:
        return Request(endpoint, api, method, path, headers, body, NO_MESSAGES)
    settings = {name: value for name, value in body.items() if name != key}
    return Request(endpoint, api, method, path, headers, settings, NO_MESSAGES.plus(messages))


def distinct_messages(requests: Iterable[Request]) -> Iterator[Any]:
    """The beginning that conversations share comes once."""
    seen: set[bytes] = set()
    for request in requests:
        _, unseen = request.thread.since(seen)
        seen.update(thread.digest for thread in unseen)
        yield from (thread.message for thread in unseen)


def texts_of(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_of(item)
    else:
        yield str(value)


def texts_in_requests(requests: Sequence[Request]) -> set[str]:
    return set(texts_of([*(request.settings for request in requests), *distinct_messages(requests)]))
