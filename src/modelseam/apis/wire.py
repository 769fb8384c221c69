"""What every API's dialect provides, and the tools that they share."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from modelseam.contract.model import Call, Endpoint
from modelseam.findings import Fault, Message
from modelseam.jsondata import show, type_name
from modelseam.signals import Signal

Json = dict[str, Any]
T = TypeVar("T", dict[str, Any], list[Any], str)


class Conflict(NamedTuple):
    """Stands for a key that a body gave twice with different values. It is a fault only if we need that key."""

    key: str


class Answer:
    """What a dialect has read so far. Filled in place, so that tokens are counted even when reading fails."""

    text = ""
    finish: Any = None
    refusal: str | None = None
    model: Any = None
    fingerprint: Any = None
    first_token_ms: float | None = None  # only of a stream
    # Token counts as sent; the judge validates them.
    usage: Any = None
    input_counts: tuple[Any, ...] = ()
    output_counts: tuple[Any, ...] = ()
    total_count: Any = None

    def __init__(self) -> None:
        self.tool_calls: list[tuple[Any, Any]] = []  # (name, arguments as text or as a value)

    def count(self, usage: Any, inputs: Iterable[str], outputs: Iterable[str], total: str = "total_tokens") -> None:
        self.usage = usage
        if isinstance(usage, dict):
            self.input_counts = tuple(map(usage.get, inputs))
            self.output_counts = tuple(map(usage.get, outputs))
            self.total_count = usage.get(total)


class Dialect:
    path = ""  # what the API's SDK adds to its base URL
    stream_type = "text/event-stream"
    headers: Mapping[str, str] = {}
    input_key = "messages"
    event_key = "type"  # what every ordinary stream event has
    takes_schemas = True
    hides_truncation = False  # servers are known to report a cut answer as complete
    ends_with_done = False  # `[DONE]` alone shows that a stream finished

    def path_for(self, endpoint: Endpoint, base_path: str) -> str:
        return base_path.rstrip("/") + self.path

    def doubled_path(self, base_path: str) -> str | None:
        """The end of a configured URL that we would add a second time."""
        base_path = base_path.rstrip("/")
        prefixes = (self.path, self.path.rpartition("/")[0])
        return next((prefix for prefix in prefixes if prefix and base_path.endswith(prefix)), None)

    def key_headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def encode(self, call: Call) -> Json:
        raise NotImplementedError

    def malformed(self, call: Call) -> Json:
        """A request with no input at all, which any API should refuse."""
        return {key: value for key, value in self.encode(call).items() if key != self.input_key}

    def output_limit(self, params: Mapping[str, Any]) -> Any:
        return None

    def decode(self, body: Json, answer: Answer, endpoint: Endpoint) -> None:
        raise NotImplementedError

    def assemble(self, events: Iterable[Json], params: Mapping[str, Any]) -> tuple[Json, bool]:
        """A stream as the body that it would have been unstreamed, and whether it said that it was finished."""
        raise NotImplementedError

    def has_token(self, event: Json) -> bool:
        raise NotImplementedError


def optional(value: Any, kind: type[T], path: str) -> T:
    """A field that may be absent or null, which reads as empty."""
    if isinstance(value, kind):
        return value
    if value is None:
        return kind()
    if isinstance(value, Conflict):
        raise Fault(Signal.BODY_NOT_JSON, f"the key {show(value.key)} is given twice, with different values")
    raise Fault(Signal.BODY_WRONG_TYPE, f"{path} is {type_name(value)}, not {type_name(kind())}: {show(value)}")


def required(parent: Json, key: str, kind: type[T], prefix: str = "") -> T:
    if parent.get(key) is None:
        raise missing(prefix + key, parent)
    return optional(parent[key], kind, prefix + key)


def objects(value: Any, path: str) -> list[Json]:
    return [optional(item, dict, f"an item of {path}") for item in optional(value, list, path)]


def missing(path: str, parent: Any) -> Fault:
    return Fault(Signal.BODY_MISSING_FIELD, f"no {path} in {show(parent)}")


def slot(event: Json, key: str = "index") -> int:
    """Which block, item or call a stream event belongs to."""
    index = event.get(key)
    return index if type(index) is int else 0


def latest(usage: Any, update: Any) -> Any:
    """Stream usage is never a delta: each field keeps its newest value."""
    if isinstance(usage, dict) and isinstance(update, dict):
        return usage | {key: value for key, value in update.items() if value or key not in usage}
    return usage if update is None else update


def split_system(messages: Iterable[Message]) -> tuple[str, list[Message]]:
    """For APIs that take the system text apart from the turns."""
    turns = [message for message in messages if message.role not in ("system", "developer")]
    return "\n\n".join(message.content for message in messages if message.role in ("system", "developer")), turns


def as_dicts(messages: Iterable[Message]) -> list[dict[str, str]]:
    return [{"role": role, "content": content} for role, content in messages]


def arguments_text(arguments: Any) -> str:
    """Tool arguments as text, so that one strict parser judges them however they came."""

    def refuse_conflicts(value: Any) -> None:
        if isinstance(value, Conflict):
            raise Fault(Signal.NOT_JSON, f"the tool arguments have a duplicate key: {show(value.key)}")
        for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            refuse_conflicts(item)

    if arguments is None or isinstance(arguments, str):
        return arguments or ""
    refuse_conflicts(arguments)
    return json.dumps(arguments, ensure_ascii=False)
