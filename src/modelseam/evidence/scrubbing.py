"""Takes the secrets out of requests and replies, before they are saved, shown or compared.

A secret is replaced by a marker that names nothing, so no recording can ask for one to be filled back in.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from modelseam.apis.recorded import Json
from modelseam.evidence.model import Answer
from modelseam.evidence.requests import NO_MESSAGES, Request, Thread, canonical
from modelseam.evidence.storage.packing import MEDIA
from modelseam.jsondata import KeyPath, dig, replaced
from modelseam.secrets import MARKER, Secrets, Span, without

_CREDENTIAL = re.compile(
    r"(?i).{0,40}(authorization|api[-_]?key(string)?|(access|auth|authorization|bearer|refresh|session|api)[-_]?token"
    r"|secret([-_]?access)?([-_]?key)?|password|connection[-_]?string)"
)
# Below these lie a conversation or a schema, where a field named `password` is a part of the prompt.
_CONTENT_KEYS = {"messages", "input", "contents", "message", "content", "output", "choices", "candidates", "delta"}
_CONTENT_KEYS |= {"item", "content_block", "properties", "schema", "input_schema", "inputSchema", "examples"}
# A model checks these when they come back to it.
_OPAQUE_KEYS = {"thoughtSignature", "thought_signature", "encrypted_content", "encrypted_index"}
_OPAQUE_KEYS |= {"redactedContent", MEDIA}
_LONGEST_TOKEN = 100
_MOST_REMEMBERED = 8  # values of one setting
_HOLDS_OPAQUE_DATA = ("redacted_thinking", "reasoning.encrypted", "base64")
# The pieces of one text lie under these keys, in one event after another.
_STREAMED_KEYS = {"content", "text", "delta", "arguments", "partial_json", "input", "response", "generation"}
_STREAMED_KEYS |= {"outputText", "thinking", "reasoning", "reasoning_content", "summary", "refusal"}
_INDEX_KEYS = ("index", "output_index")
# These spell a reply out again, token by token.
_TOKEN_LISTS = ("logprobs", "logprobsResult", "context")


class Scrubber:
    """A value that holds no secret comes back as the very same object."""

    def __init__(self, secrets: Secrets) -> None:
        self.secrets = secrets
        self.found: set[str] = set()  # the kinds of what it has removed, in words
        # Requests repeat most of each other, so what held no secret is not read again.
        self._clean_threads = {NO_MESSAGES.digest}
        self._clean_settings: dict[str, tuple[Any, ...]] = {}

    def request(self, request: Request) -> Request:
        settings = {key: self._setting(key, value) for key, value in request.settings.items()}
        headers = {name: self.text(value) for name, value in request.headers.items()}
        path, thread = self.text(request.path), self._thread(request.thread)
        return request._replace(path=path, headers=headers, settings=settings, thread=thread)

    def _setting(self, key: str, value: Any) -> Any:
        latest = self._clean_settings.get(key, ())
        if value in latest:
            return value
        [clean] = self.body({key: value}).values()
        if clean is value:
            self._clean_settings[key] = (value, *latest[:_MOST_REMEMBERED])
        return clean

    def _thread(self, thread: Thread) -> Thread:
        thread, unseen = thread.since(self._clean_threads)
        for old in unseen:
            message = self._content(old.message)
            if message is old.message and old.before is thread:
                self._clean_threads.add(old.digest)
                thread = old
            else:
                thread = Thread(thread, message)
        return thread

    def text(self, text: str) -> str:
        spans = self._spans(text)
        return without(text, spans) if spans else text

    def data(self, data: bytes) -> bytes:
        return self.text(data.decode("latin-1")).encode("latin-1")

    def body(self, body: Any) -> Any:
        """`body` is a request, a reply or an event. Its media must be packed."""
        return self._content(self._without_credentials(body, ""))

    def _content(self, value: Any) -> Any:
        return self._in_texts(value) if self.secrets.may_be_in(canonical(value)) else value

    def reply(self, stored: Json) -> Json:
        """`stored` has the keys that replies.py gives it."""
        clean = self.body(self._across_events(stored) if "stream" in stored else stored)
        return stored if clean is stored else dict(_without_token_lists(clean))

    def answer(self, answer: Answer) -> Answer:
        calls = tuple((name, self._in_texts(arguments)) for name, arguments in answer.calls)
        return answer._replace(text=self._in_texts(answer.text), calls=calls)

    def _spans(self, text: str) -> list[Span]:
        spans = self.secrets.spans(text)
        self.found.update(span.kind for span in spans)
        return spans

    def _without_credentials(self, value: Any, holder: str) -> Any:
        """Empties the fields that can hold nothing but a secret. `holder` is the key that `value` lies under."""
        if type(value) is list and value and type(value[0]) is dict:
            return _same_or(value, [self._without_credentials(item, holder) for item in value])
        if type(value) is not dict:
            return value
        changes = {}
        for key, item in value.items():
            if type(item) is str:
                if _is_a_credential(key, holder) and item != MARKER:
                    self.found.add(f"the field `{key[:60]}`")
                    changes[key] = MARKER
            elif isinstance(item, dict | list) and key not in _CONTENT_KEYS:
                clean = self._without_credentials(item, key)
                if clean is not item:
                    changes[key] = clean
        return value | changes if changes else value

    def _in_texts(self, value: Any) -> Any:
        if type(value) is str:
            return value if value.startswith("data:") and ";base64," in value[:120] else self.text(value)
        if type(value) is list:
            return _same_or(value, [self._in_texts(item) for item in value])
        if type(value) is not dict:
            return value
        clean = {
            self.text(key): item if _is_opaque(key, value) else self._in_texts(item) for key, item in value.items()
        }
        return _same_or(value, clean)

    def _across_events(self, stored: Json) -> Json:
        """A secret may be cut in two by the end of an event."""
        # Choices and calls may take turns, each with its index. But some servers count their events in that.
        by_index: dict[object, list[KeyPath]] = defaultdict(list)
        by_place: dict[object, list[KeyPath]] = defaultdict(list)
        for number, item in enumerate(stored["stream"]):
            data = item["data"]
            for path in _streamed_texts(data, ()):
                indexes = [dig(data, *path[:length], key) for length in range(len(path)) for key in _INDEX_KEYS]
                place = str(dig(data, "type")), path
                by_index[place, str(indexes)].append(("stream", number, "data", *path))
                by_place[place].append(("stream", number, "data", *path))
        for paths in dict.fromkeys(map(tuple, [*by_index.values(), *by_place.values()])):
            texts = [dig(stored, *path) for path in paths]
            spans, offset = self._spans("".join(texts)), 0
            for path, text in zip(paths, texts, strict=True) if spans else ():
                if (clean := without(text, spans, offset)) != text:
                    stored = replaced(stored, path, clean)
                offset += len(text)
        return stored


def lacks_a_secret(request: Request) -> bool:
    """Whether one was taken out of it, so that it is no longer what the program sent."""
    return MARKER in request.path or MARKER in canonical(request.body)


@lru_cache(maxsize=1024)
def _is_a_credential(key: str, holder: str) -> bool:
    if holder.endswith("headers") and holder != "reply_headers":  # which a server's tool sends on
        return True
    return (holder == "authentication" and key == "key") or bool(_CREDENTIAL.fullmatch(key))


def _is_opaque(key: str, holder: Json) -> bool:
    if key == "data" and type(holder[key]) is str:
        return holder.get("type") in _HOLDS_OPAQUE_DATA or "mimeType" in holder or "mime_type" in holder
    if key == "signature" and type(holder[key]) is str:  # a common word, so it must look like a model's
        return len(holder[key]) > _LONGEST_TOKEN or not holder.keys().isdisjoint(("type", "thinking", "text"))
    return key in _OPAQUE_KEYS and type(holder[key]) is str


def _same_or(old: Any, new: Any) -> Any:
    return old if new == old else new


def _streamed_texts(value: Any, path: KeyPath) -> Iterator[KeyPath]:
    if type(value) is str and path and path[-1] in _STREAMED_KEYS:
        yield path
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _streamed_texts(item, (*path, key))


def _without_token_lists(value: Any) -> Any:
    if type(value) is list:
        return [_without_token_lists(item) for item in value]
    if type(value) is not dict:
        return value
    return {
        key: _emptied(key, item) if key in _TOKEN_LISTS else _without_token_lists(item) for key, item in value.items()
    }


def _emptied(key: str, value: Any) -> Any:
    if key == "context":  # Ollama's is a list of numbers, and any other is something else
        return [] if type(value) is list and all(type(item) is int for item in value) else value
    return [] if type(value) is list else None
