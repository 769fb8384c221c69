"""What recordings need to know of an API's own JSON. Each API's folder has a `RECORDED` instance of `Recorded`.

Nothing here decodes a request or a reply, so nothing is lost: it only says where things lie. The JSON comes from
the user's program or from an endpoint, so no method may assume its shape.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from modelseam.apis.bedrock.families import embeds_or_ranks
from modelseam.apis.other_formats import INVOKE_PATH, OTHER_FORMATS, other_format_at
from modelseam.jsondata import KeyPath, dig

Json = dict[str, Any]

_HARMLESS_QUERY_KEYS = ("alt", "beta", "api-version", "limit", "pageSize")
_LINE_END = re.compile(r"\r\n?|\n")


class Event(NamedTuple):
    """One event of a stream. `data` is its JSON, or its text where it is not JSON, as `[DONE]` is not."""

    name: str
    data: Any


def paths_in(value: Any, pattern: str) -> Iterator[KeyPath]:
    """The paths that fit a dotted pattern, in which `*` is every item of a list."""
    step, _, rest = pattern.partition(".")
    keys: Sequence[str | int] = ()
    if step == "*" and type(value) is list:
        keys = range(len(value))
    elif type(value) is dict and step in value:
        keys = (step,)
    for key in keys:
        if rest:
            yield from ((key, *path) for path in paths_in(value[key], rest))
        else:
            yield (key,)


def texts_in(value: Any, *patterns: str) -> list[KeyPath]:
    """The paths that fit any of the patterns and hold some text."""
    paths = (path for pattern in patterns for path in paths_in(value, pattern))
    return [path for path in paths if type(text := dig(value, *path)) is str and text]


def holds_any(value: Any, *patterns: str) -> bool:
    return any(dig(value, *path) for pattern in patterns for path in paths_in(value, pattern))


class Recorded:
    # Requests.
    messages_key = "messages"
    system_keys: tuple[str, ...] = ()  # system text may also lie in the leading messages
    tool_keys: tuple[str, ...] = ("tools",)
    schema_patterns: tuple[str, ...] = ()
    call_id_patterns: tuple[str, ...] = ()  # within one message
    state_keys: tuple[str, ...] = ()  # they name something that the server keeps
    model_in_path: str | None = None  # a regular expression whose first group is the model
    headers: tuple[str, ...] = ()  # those that shape the reply

    # Regular expressions for a whole path below the endpoint's URL. A probe sends a key to no other path.
    model_paths = r"(?!)"  # calls to which a model replies
    other_paths = r"(?!)"  # calls that change nothing on the server, such as embeddings and model lists
    has_other_formats = True  # whether the calls in other_formats.py count too

    # Streams.
    names_events = False  # whether each event's name is its `type`
    # Keys that differ between deltas and say nothing that the last of a run does not.
    changing_keys: tuple[str, ...] = ()
    counter_key: str | None = None  # numbers the events

    def is_model_call(self, method: str, path: str, body: Json | None = None) -> bool:
        """Whatever the path starts with, since a gateway may add to it. Only `body` tells an embedding by ARN."""
        path = path.partition("?")[0]
        if method != "POST":
            return False
        if not (self.has_other_formats and other_format_at(path)):
            return bool(re.search(rf"(?:{self.model_paths})\Z", path, re.ASCII))
        invoked = INVOKE_PATH.search(path)
        return not (invoked and embeds_or_ranks(unquote(invoked[1]), body or {}))

    def is_safe_to_repeat(self, method: str, path: str) -> bool:
        """Whether this is exactly one of the API's own calls that change nothing on the server."""
        path, _, query = path.partition("?")
        if not all(pair.partition("=")[0] in _HARMLESS_QUERY_KEYS for pair in query.split("&") if pair):
            return False
        in_other_formats = [other.path for other in OTHER_FORMATS if self.has_other_formats]
        known = {"POST": "|".join([self.model_paths, self.other_paths, *in_other_formats]), "GET": self.other_paths}
        return method in known and bool(re.fullmatch(known[method], path, re.ASCII))

    def model(self, path: str, body: Json) -> str | None:
        if found := self._model_in(path):
            return unquote(found[1])
        model = body.get("model")
        return model if isinstance(model, str) else None

    def for_model(self, path: str, body: Json, model: str) -> tuple[str, Json]:
        """The same request for another model."""
        if found := self._model_in(path):
            path = path[: found.start(1)] + quote(model.removeprefix("models/"), safe="") + path[found.end(1) :]
        return path, body | {"model": model} if "model" in body else body

    def _model_in(self, path: str) -> re.Match[str] | None:
        invoked = INVOKE_PATH.search(path.partition("?")[0]) if self.has_other_formats else None
        return invoked or (re.search(self.model_in_path, path) if self.model_in_path else None)

    def call_ids(self, message: Any) -> list[KeyPath]:
        """Where one message holds the ids that tie a tool's result to its call."""
        return texts_in(message, *self.call_id_patterns)

    def leans_on_server(self, body: Json) -> bool:
        """Whether the request names something that the server keeps, and may have dropped by tonight."""
        return holds_any(body, *self.state_keys)

    def delta_texts(self, event: Event) -> list[KeyPath]:
        """Where an event's data holds pieces of text that the next event may continue.

        It is empty for an event that adds anything else, since joining or repeating that would change the reply.
        """
        return []

    def read_stream(self, content_type: str, body: bytes) -> list[Event] | None:
        """None for a reply that is no stream. Raises ValueError for one that cannot be written out again."""
        if "text/event-stream" in content_type:
            return _read_sse(body.decode("utf-8-sig"))
        if "ndjson" in content_type:
            return [Event("", json.loads(line)) for line in body.split(b"\n") if line.strip()]
        return None

    def write_event(self, content_type: str, event: Event) -> bytes:
        text = event.data if isinstance(event.data, str) else json.dumps(event.data, separators=(",", ":"))
        if "ndjson" in content_type:
            return f"{text}\n".encode()
        name = f"event: {event.name}\n" if event.name else ""
        data = text.replace("\n", "\ndata: ")
        return f"{name}data: {data}\n\n".encode(errors="replace")


def _read_sse(text: str) -> list[Event]:
    """Comments, ids and retry times are left out: no SDK hands them to its caller."""
    events, name, data = [], "", list[str]()
    for line in [*(_LINE_END.split(text) if "\r" in text else text.split("\n")), ""]:
        field, _, value = line.partition(":")
        if field == "data":
            data.append(value.removeprefix(" "))
        elif field == "event":
            name = value.strip()
        elif not line:
            if data:
                events.append(Event(name, _json_or_text("\n".join(data))))
            name, data = "", []
        elif field not in ("", "id", "retry"):
            raise ValueError("a line of the stream is no field of an event")
    return events


def _json_or_text(text: str) -> Any:
    try:
        value = json.loads(text)
    except ValueError:
        return text
    return value if isinstance(value, dict | list) else text
