"""Joins a Responses stream into the reply that it would have been."""

from collections.abc import Iterable

from modelseam.apis.fields import Json, event_index, optional, required
from modelseam.jsondata import dig

_TERMINAL = ("response.completed", "response.incomplete", "response.failed")
_DELTAS = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "refusal",
    "response.function_call_arguments.delta": "arguments",
}


def assemble(events: Iterable[Json]) -> tuple[Json, bool]:
    body: Json = {}
    finished = False
    started: dict[int, Json] = {}
    done: dict[int, Json] = {}
    fragments: dict[int, dict[str, list[str]]] = {}
    for event in events:
        kind = optional(event.get("type"), str, "type")
        if field := _DELTAS.get(kind):
            parts = fragments.setdefault(event_index(event, "output_index"), {}).setdefault(field, [])
            parts.append(optional(event.get("delta"), str, "delta"))
        elif kind in ("response.output_item.added", "response.output_item.done"):
            items = done if kind.endswith("done") else started
            items[event_index(event, "output_index")] = optional(event.get("item"), dict, "item")
        elif kind in _TERMINAL:
            ending = {"model": body.get("model"), "status": kind.removeprefix("response.")}
            body = ending | required(event, "response", dict)
            finished = True
        elif kind == "response.created":
            body = {"model": dig(event, "response", "model")}
    # Some servers leave the output out of the closing event.
    if not body.get("output"):
        indexes = sorted({*started, *done, *fragments})
        body["output"] = [done.get(i) or _item(started.get(i, {}), fragments.get(i, {})) for i in indexes]
    return body, finished


def _item(opening: Json, fragments: dict[str, list[str]]) -> Json:
    joined = {field: "".join(parts) for field, parts in fragments.items()}
    item = {"type": "message"} | opening
    if item["type"] == "message":
        return item | {"content": [{"type": field, field: text} for field, text in joined.items()]}
    return item | joined
