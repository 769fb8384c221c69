"""Ollama's own /api/chat."""

from collections.abc import Iterable, Mapping
from typing import Any

from modelseam.apis.wire import Answer, Dialect, Json, as_dicts, missing, objects, optional, required
from modelseam.contract.model import Call, Endpoint
from modelseam.findings import Fault
from modelseam.jsondata import dig
from modelseam.signals import Signal


class Ollama(Dialect):
    path = "/api/chat"
    event_key = "model"
    stream_type = "application/x-ndjson"

    def encode(self, call: Call) -> Json:
        body: Json = {"model": call.endpoint.model, "messages": as_dicts(call.messages), "stream": call.endpoint.stream}
        if call.tool:
            body["tools"] = [{"type": "function", "function": {"name": call.tool, "parameters": call.sent_schema}}]
        elif call.sent_schema is not None:
            body["format"] = call.sent_schema
        return body

    def output_limit(self, params: Mapping[str, Any]) -> Any:
        return dig(params, "options", "num_predict")

    def decode(self, body: Json, answer: Answer, endpoint: Endpoint) -> None:
        answer.model = body.get("model")
        answer.count(body, ["prompt_eval_count"], ["eval_count"])
        message = required(body, "message", dict)
        if body.get("done") is False:
            raise Fault(Signal.INCOMPLETE, "the server gave up before the answer was done")
        # Loading or unloading a model ends with no text, which is the better thing to report.
        answer.finish = None if body.get("done_reason") in ("load", "unload") else body.get("done_reason")
        if not message.keys() & {"content", "tool_calls", "thinking"}:
            raise missing("message.content", message)
        answer.text = optional(message.get("content"), str, "message.content")
        for call in objects(message.get("tool_calls"), "message.tool_calls"):
            answer.tool_calls.append((dig(call, "function", "name"), dig(call, "function", "arguments")))

    def assemble(self, events: Iterable[Json], params: Mapping[str, Any]) -> tuple[Json, bool]:
        last: Json = {}
        text: list[str] = []
        calls: list[Any] = []
        for last in events:
            message = optional(last.get("message"), dict, "message")
            text.append(optional(message.get("content"), str, "message.content"))
            calls += optional(message.get("tool_calls"), list, "message.tool_calls")
        return last | {"message": {"content": "".join(text), "tool_calls": calls}}, last.get("done") is True

    def has_token(self, event: Json) -> bool:
        return any(dig(event, "message", key) for key in ("content", "thinking", "tool_calls"))
