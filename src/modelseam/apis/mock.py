"""How the mock speaks an API. None of this comes from the dialects, so the two cannot share a bug."""

import json
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

from modelseam.findings import Message
from modelseam.serving.server import Outgoing

Json = dict[str, Any]

CREATED = 1_700_000_000
_MOST_FRAGMENTS, _SHORTEST_FRAGMENT = 8, 12


class Asked(NamedTuple):
    messages: tuple[Message, ...]
    model: Any = None
    stream: bool = False
    tools: tuple[Any, ...] = ()
    forced_tool: Any = None
    flat: bool = False  # the messages came as one text, with no roles
    wants_stream_usage: bool = False


class Speech(NamedTuple):
    """What to say, in no API's terms."""

    text: str
    model: str
    tool: str | None = None
    counts: tuple[Any, Any, Any] | None = None  # input, output and total tokens
    ending: str = "stop"  # stop | length | refusal


class Voice:
    path_ending = ""
    stream_type = "text/event-stream"
    answer_key = ""
    endings: ClassVar[dict[str, str]]  # this API's word for each ending that it has

    def serves(self, path: str) -> bool:
        return path.endswith(self.path_ending)

    def read(self, body: Json, path: str) -> Asked:
        """Raises LookupError, TypeError or AttributeError for a malformed request."""
        raise NotImplementedError

    def whole(self, speech: Speech) -> Any:
        raise NotImplementedError

    def events(self, speech: Speech, asked: Asked) -> Iterator[bytes]:
        raise NotImplementedError

    def error(self, cause: str, message: str) -> tuple[int, Json]:
        """`cause` is a key of STATUSES."""
        raise NotImplementedError

    def error_event(self, body: Json) -> bytes:
        return sse(body)

    def say(self, speech: Speech, asked: Asked) -> Outgoing:
        if asked.stream:
            return Outgoing(200, self.stream_type, list(self.events(speech, asked)), streamed=True)
        return Outgoing(pieces=[encoded(self.whole(speech))])

    def refuse(self, cause: str, message: str) -> Outgoing:
        status, body = self.error(cause, message)
        return Outgoing(status, pieces=[encoded(body)])


STATUSES = {"bad_request": 400, "auth": 401, "quota": 402, "model_not_found": 404, "rate_limit": 429, "server": 500}

_encode = json.JSONEncoder(ensure_ascii=False).encode


def encoded(value: Any) -> bytes:
    return _encode(value).encode(errors="replace")


def sse(data: Json, *, named: bool = False) -> bytes:
    return (f"event: {data['type']}\n".encode() if named else b"") + b"data: " + encoded(data) + b"\n\n"


def fragments(text: str) -> list[str]:
    size = max(_SHORTEST_FRAGMENT, -(-len(text) // _MOST_FRAGMENTS))
    return [text[start : start + size] for start in range(0, len(text), size)]


def content_text(content: Any) -> str:
    """A message's content, given as a string or as a list of parts."""
    return content if isinstance(content, str) else "".join(part.get("text") or "" for part in content or ())


def chat_messages(messages: Any) -> tuple[Message, ...]:
    return tuple(Message(str(message["role"]), content_text(message.get("content"))) for message in messages)


def system_first(system: Any, turns: tuple[Message, ...]) -> tuple[Message, ...]:
    return (Message("system", content_text(system)), *turns) if system else turns


def named_counts(speech: Speech, *names: str) -> Json | None:
    if speech.counts is None:
        return None
    return {name: count for name, count in zip(names, speech.counts, strict=False) if count is not None}


def split_counts(speech: Speech) -> Speech:
    """For APIs that give no total: makes the two parts add up to it."""
    if speech.counts is None or speech.counts[2] is None:
        return speech
    _, outputs, total = speech.counts
    outputs = min(outputs or 0, total)
    return speech._replace(counts=(total - outputs, outputs, None))


def tool_arguments(text: str) -> Any:
    """For APIs that send arguments as a value. Text that is not JSON stays text."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
