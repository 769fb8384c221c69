"""Reads the fields of a provider's JSON, and names the fault where one is absent or of the wrong type."""

import base64
import json
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

from modelseam.findings import Fault, Usage
from modelseam.jsondata import dig, show, type_name
from modelseam.messages import Media, Opaque, ToolCall
from modelseam.signals import Signal

Json = dict[str, Any]
T = TypeVar("T", dict[str, Any], list[Any], str)
_LARGEST_COUNT = 10**12  # beyond any real count, and a million of them still add up in a database
_LARGEST_COST = 10**6


class Conflict(NamedTuple):
    """Stands for a key that a body gave twice with different values. It is a fault only if we need that key."""

    key: str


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


def event_index(event: Json, key: str = "index") -> int:
    """Which block, item or call a stream event belongs to."""
    index = event.get(key)
    return index if type(index) is int else 0


def latest(usage: Any, update: Any) -> Any:
    """Stream usage is never a delta: each field keeps its newest value."""
    if isinstance(usage, dict) and isinstance(update, dict):
        return usage | {key: value for key, value in update.items() if value or key not in usage}
    return usage if update is None else update


def usage_in(
    usage: Any,
    inputs: Iterable[str],
    outputs: Iterable[str],
    *,
    total: str = "total_tokens",
    cached: Any = None,
    cache_write: Any = None,
    reasoning: Any = None,
) -> Usage | None:
    """Adds up the named counts. The last three are values, and are left out unless they are counts above zero."""
    if usage is None:
        return None
    if not isinstance(usage, dict):
        raise Fault(Signal.USAGE_INVALID, f"usage is not an object: {show(usage)}")
    input_tokens, output_tokens = _sum(usage, inputs), _sum(usage, outputs)
    total_tokens = _sum(usage, [total]) or (input_tokens or 0) + (output_tokens or 0)
    if not total_tokens:
        return None
    return Usage(input_tokens, output_tokens, total_tokens, _detail(cached), _detail(cache_write), _detail(reasoning))


def _is_count(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value <= _LARGEST_COUNT and value == int(value)


def _sum(usage: Json, keys: Iterable[str]) -> int | None:
    counts = [usage[key] for key in keys if usage.get(key) is not None]
    for count in counts:
        if not _is_count(count):
            raise Fault(Signal.USAGE_INVALID, f"a token count is {show(count)}")
    return int(sum(counts)) if counts else None


def _detail(value: Any) -> int | None:
    return int(value) if value and _is_count(value) else None


def cost_in(usage: Any) -> float | None:
    """The provider's own figure for a call, in US dollars, from the `usage` of one of OpenAI's APIs."""
    if type(ticks := dig(usage, "cost_in_usd_ticks")) is int and _is_count(ticks):  # xAI
        return ticks / 10**10
    # OpenRouter's, Perplexity's and DeepInfra's.
    figures = (dig(usage, "cost"), dig(usage, "cost", "total_cost"), dig(usage, "estimated_cost"))
    cost = next((figure for figure in map(as_dollars, figures) if figure is not None), None)
    if cost is None or dig(usage, "is_byok") is not True:
        return cost
    # With the caller's own key for the provider, that is only OpenRouter's fee.
    providers_cost = as_dollars(dig(usage, "cost_details", "upstream_inference_cost"))
    return None if providers_cost is None else cost + providers_cost


def as_dollars(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value < _LARGEST_COST else None


def tool_call(call_id: Any, name: Any, arguments: Any, extra: Opaque | None = None) -> ToolCall:
    """A call as it came, with its arguments as text or as a value. Whether they are valid is for the judge."""
    call = ToolCall(call_id if isinstance(call_id, str) else "", name if isinstance(name, str) else "", {}, None, extra)
    if isinstance(arguments, str):
        return call._replace(arguments=json_or_text(arguments), raw_arguments=arguments) if arguments.strip() else call
    return call if arguments is None else call._replace(arguments=arguments)


def json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def refuse_conflicts(value: Any) -> None:
    """For JSON that came as a value and not as text, where the strict parser never saw its keys."""
    if isinstance(value, Conflict):
        raise Fault(Signal.NOT_JSON, f"the answer has a duplicate key: {show(value.key)}")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            refuse_conflicts(item)


def media_from_base64(data: str, media_type: str, extra: Opaque | None = None) -> Media:
    # Google's SDK uses the alphabet for URLs.
    return Media(base64.b64decode(data + "==", altchars=b"-_"), media_type, extra=extra)


def media_from_url(url: str, media_type: str | None = None, extra: Opaque | None = None) -> Media:
    """Raises ValueError for anything but an http(s) or data URL, so that a message can never name a local file."""
    if url.startswith(("http://", "https://")):
        return Media(url, media_type, extra=extra)
    head, _, data = url.partition(",")
    if not head.startswith("data:") or not head.endswith(";base64"):
        raise ValueError("an image or a file must be an http(s) URL or a base64 data URL")
    return media_from_base64(data, head.removeprefix("data:").partition(";")[0], extra)


def texts_in(content: Any) -> str:
    """The text of a content that is a string, or a list of parts."""
    return content if isinstance(content, str) else "".join(dig(part, "text") or "" for part in content or ())
