"""OpenAI chat completions, and the many servers that imitate it."""

from collections.abc import Iterable, Mapping
from typing import Any

from modelseam.core.dialects.base import (
    FINISH_SIGNALS,
    Answer,
    Dialect,
    Json,
    as_dicts,
    finish_signal,
    latest,
    missing,
    objects,
    optional,
    required,
    slot,
)
from modelseam.core.jsondata import dig
from modelseam.core.subschemas import is_closed
from modelseam.records.contract import Call, Endpoint


class OpenAIChat(Dialect):
    path = "/chat/completions"
    ends_with_done = True

    def encode(self, call: Call) -> Json:
        body: Json = {"model": call.endpoint.model, "messages": as_dicts(call.messages)}
        if call.tool:
            body["tools"] = [{"type": "function", "function": {"name": call.tool, "parameters": call.sent_schema}}]
            body["tool_choice"] = {"type": "function", "function": {"name": call.tool}}
        elif call.sent_schema is not None:
            wanted = {"name": "answer", "schema": call.sent_schema, "strict": is_closed(call.sent_schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": wanted}
        if call.endpoint.stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        return body

    def output_limit(self, params: Mapping[str, Any]) -> Any:
        return params.get("max_completion_tokens") or params.get("max_tokens")

    def decode(self, body: Json, answer: Answer, endpoint: Endpoint) -> None:
        answer.model, answer.fingerprint = body.get("model"), body.get("system_fingerprint")
        answer.count(_usage(body), ["prompt_tokens"], ["completion_tokens"])
        choices = required(body, "choices", list)
        if not choices:
            raise missing("choices[0]", body)
        choice = optional(choices[0], dict, "choices[0]")
        answer.finish = _finish_reason(choice)
        message = required(choice, "message", dict, "choices[0].")
        if not message.keys() & {"content", "tool_calls", "function_call", "refusal", "reasoning", "reasoning_content"}:
            raise missing("choices[0].message.content", message)
        answer.refusal = optional(message.get("refusal"), str, "message.refusal")
        answer.text = _text(message.get("content"))
        functions = [call.get("function") for call in objects(message.get("tool_calls"), "message.tool_calls")]
        for function in objects([*functions, message.get("function_call")], "tool_calls[].function"):
            if function:
                answer.tool_calls.append((function.get("name"), function.get("arguments")))

    def assemble(self, events: Iterable[Json]) -> tuple[Json, bool]:
        body: Json = {}
        merged: Json = {}
        text: list[str] = []
        refusal: list[str] = []
        calls = _ToolCalls()
        for event in events:
            if model := event.get("model"):
                body["model"] = model
            if fingerprint := event.get("system_fingerprint"):
                body["system_fingerprint"] = fingerprint
            if usage := _usage(event):
                body["usage"] = latest(body.get("usage"), usage)
            for choice in optional(event.get("choices"), list, "choices"):
                if not optional(choice, dict, "a choice") or choice.get("index"):
                    continue
                # A clean stop that follows a bad one does not undo it.
                if choice.get("finish_reason") and not finish_signal(merged.get("finish_reason")):
                    merged["finish_reason"] = _finish_reason(choice)
                delta = optional(choice.get("delta") or choice.get("message"), dict, "delta")
                content = delta.get("content")
                if content is not None:
                    # Some servers send a token of digits as a JSON number.
                    text.append(str(content) if type(content) in (int, float) else _text(content))
                if delta.get("refusal"):
                    refusal.append(optional(delta["refusal"], str, "delta.refusal"))
                if delta.get("tool_calls"):
                    calls.add(objects(delta["tool_calls"], "delta.tool_calls"))
        merged["message"] = {"content": "".join(text), "refusal": "".join(refusal), "tool_calls": calls.whole()}
        return body | {"choices": [merged]}, "finish_reason" in merged

    def has_token(self, event: Json) -> bool:
        delta = dig(event, "choices", 0, "delta")
        return isinstance(delta, dict) and any(value for key, value in delta.items() if key != "role")


class _ToolCalls:
    """Joins the fragments of streamed tool calls."""

    def __init__(self) -> None:
        self._calls: list[tuple[Any, Any, list[Any]]] = []  # (id, name, fragments)
        self._open: dict[int, int] = {}

    def add(self, deltas: list[Json]) -> None:
        for delta in deltas:
            function = optional(delta.get("function"), dict, "tool_calls[].function")
            index, call_id, name = slot(delta), delta.get("id"), function.get("name")
            position = self._open.get(index)
            # Servers that number every call 0 tell them apart by id.
            if position is None or (name and call_id and self._calls[position][0] not in (None, call_id)):
                position = self._open[index] = len(self._calls)
                self._calls.append((call_id, name, []))
            known_id, known_name, fragments = self._calls[position]
            self._calls[position] = (known_id, known_name or name, fragments)
            if function.get("arguments") is not None:
                fragments.append(function["arguments"])

    def whole(self) -> list[Json]:
        return [{"function": {"name": name, "arguments": _joined(fragments)}} for _, name, fragments in self._calls]


def _joined(fragments: list[Any]) -> Any:
    whole = [fragment for fragment in fragments if isinstance(fragment, dict)]
    return whole[-1] if whole else "".join(map(str, fragments))


def _usage(body: Json) -> Any:
    usage = body.get("usage")
    return dig(body["x_groq"], "usage") if usage is None and "x_groq" in body else usage


def _finish_reason(choice: Json) -> Any:
    """OpenRouter can flatten the upstream reason to `stop` or `error`, and keeps the real one beside it."""
    native = choice.get("native_finish_reason")
    return native if native and FINISH_SIGNALS.get(str(native).lower()) else choice.get("finish_reason")


def _text(content: Any) -> str:
    if not isinstance(content, list):
        return optional(content, str, "message.content")
    parts = objects(content, "message.content")
    return "".join(optional(part.get("text"), str, "content[].text") for part in parts if part.get("type") == "text")
