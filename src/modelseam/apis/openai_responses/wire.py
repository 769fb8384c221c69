"""OpenAI Responses."""

from collections.abc import Iterable, Mapping
from typing import Any

from modelseam.apis.openai_chat.schema import allows_strict
from modelseam.apis.wire import (
    Answer,
    Dialect,
    Json,
    as_dicts,
    objects,
    optional,
    required,
    slot,
    split_system,
)
from modelseam.contract.model import Call, Endpoint
from modelseam.findings import Fault
from modelseam.jsondata import dig
from modelseam.signals import Signal

_TERMINAL = ("response.completed", "response.incomplete", "response.failed")
_DELTAS = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "refusal",
    "response.function_call_arguments.delta": "arguments",
}


class OpenAIResponses(Dialect):
    path = "/responses"
    input_key = "input"
    hides_truncation = True

    def encode(self, call: Call) -> Json:
        system, turns = split_system(call.messages)
        body: Json = {"model": call.endpoint.model, "input": as_dicts(turns), "store": False}
        if system:
            body["instructions"] = system
        schema = call.sent_schema
        if call.tool:
            body["tools"] = [
                {"type": "function", "name": call.tool, "parameters": schema, "strict": allows_strict(schema)}
            ]
            body["tool_choice"] = {"type": "function", "name": call.tool}
        elif schema is not None:
            wanted = {"type": "json_schema", "name": "answer", "schema": schema, "strict": allows_strict(schema)}
            body["text"] = {"format": wanted}
        if call.endpoint.stream:
            body["stream"] = True
        return body

    def output_limit(self, params: Mapping[str, Any]) -> Any:
        return params.get("max_output_tokens")

    def decode(self, body: Json, answer: Answer, endpoint: Endpoint) -> None:
        answer.model = body.get("model")
        answer.count(body.get("usage"), ["input_tokens"], ["output_tokens"])
        status = body.get("status")
        if status in ("queued", "in_progress"):
            raise Fault(Signal.INCOMPLETE, f"the response is still {status}")
        reason = dig(body, "incomplete_details", "reason")
        answer.finish = reason or ("max_output_tokens" if status == "incomplete" else status)
        text, refusal = [], []
        for item in objects(required(body, "output", list), "output"):
            if item.get("type") == "function_call":
                answer.tool_calls.append((item.get("name"), item.get("arguments")))
            elif item.get("type") == "message" and item.get("phase") != "commentary":
                for part in objects(item.get("content"), "output[].content"):
                    if part.get("type") in ("output_text", "text"):
                        text.append(required(part, "text", str, "output[].content[]."))
                    elif part.get("type") == "refusal":
                        refusal.append(optional(part.get("refusal"), str, "refusal") or "no reason given")
        answer.text, answer.refusal = "".join(text), "".join(refusal)

    def assemble(self, events: Iterable[Json], params: Mapping[str, Any]) -> tuple[Json, bool]:
        body: Json = {}
        finished = False
        started: dict[int, Json] = {}
        done: dict[int, Json] = {}
        fragments: dict[int, dict[str, list[str]]] = {}
        for event in events:
            kind = optional(event.get("type"), str, "type")
            if field := _DELTAS.get(kind):
                parts = fragments.setdefault(slot(event, "output_index"), {}).setdefault(field, [])
                parts.append(optional(event.get("delta"), str, "delta"))
            elif kind in ("response.output_item.added", "response.output_item.done"):
                items = done if kind.endswith("done") else started
                items[slot(event, "output_index")] = optional(event.get("item"), dict, "item")
            elif kind in _TERMINAL:
                ending = {"status": kind.removeprefix("response.")}
                body, finished = {"model": body.get("model")} | ending | required(event, "response", dict), True
            elif kind == "response.created":
                body = {"model": dig(event, "response", "model")}
        # Some servers leave the output out of the closing event.
        if not body.get("output"):
            indexes = sorted({*started, *done, *fragments})
            body["output"] = [done.get(i) or _item(started.get(i, {}), fragments.get(i, {})) for i in indexes]
        return body, finished

    def has_token(self, event: Json) -> bool:
        return bool(event.get("delta"))


def _item(opening: Json, fragments: dict[str, list[str]]) -> Json:
    joined = {field: "".join(parts) for field, parts in fragments.items()}
    content = [{"type": field, field: joined[field]} for field in ("text", "refusal") if field in joined]
    return {"type": "message"} | opening | {"content": content, "arguments": joined.get("arguments")}
