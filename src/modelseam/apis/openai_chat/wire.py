"""OpenAI chat completions, and the many servers that imitate it."""

from collections.abc import Iterable, Mapping
from typing import Any

from modelseam.apis.finish_reasons import FINISH_SIGNALS, finish_signal
from modelseam.apis.openai_chat.schema import allows_strict
from modelseam.apis.openai_chat.streamed_tool_calls import StreamedToolCalls
from modelseam.apis.wire import (
    Answer,
    Dialect,
    Json,
    as_dicts,
    latest,
    missing,
    objects,
    optional,
    required,
)
from modelseam.contract.model import Call, Endpoint
from modelseam.findings import Fault
from modelseam.jsondata import dig, show
from modelseam.signals import Signal


class OpenAIChat(Dialect):
    path = "/chat/completions"
    event_key = "choices"
    ends_with_done = True

    def encode(self, call: Call) -> Json:
        body: Json = {"model": call.endpoint.model, "messages": as_dicts(call.messages)}
        if call.tool:
            body["tools"] = [{"type": "function", "function": {"name": call.tool, "parameters": call.sent_schema}}]
            body["tool_choice"] = {"type": "function", "function": {"name": call.tool}}
        elif call.sent_schema is not None:
            wanted = {"name": "answer", "schema": call.sent_schema, "strict": allows_strict(call.sent_schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": wanted}
        if call.endpoint.stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        return body

    def output_limit(self, params: Mapping[str, Any]) -> Any:
        return params.get("max_completion_tokens") or params.get("max_tokens")

    def decode(self, body: Json, answer: Answer, endpoint: Endpoint) -> None:
        answer.model, answer.fingerprint = body.get("model"), body.get("system_fingerprint")
        usage = _usage(body)
        if isinstance(usage, dict) and "prompt_tokens" not in usage and "input_tokens" in usage:
            answer.count(usage, ["input_tokens"], ["output_tokens"])
        else:
            answer.count(usage, ["prompt_tokens"], ["completion_tokens"])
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

    def assemble(self, events: Iterable[Json], params: Mapping[str, Any]) -> tuple[Json, bool]:
        body: Json = {}
        merged: Json = {}
        text: list[str] = []
        refusal: list[str] = []
        calls = StreamedToolCalls()
        several_choices = params.get("n", 1) != 1  # otherwise an index means nothing: some servers count chunks in it
        for event in events:
            if model := event.get("model"):
                body["model"] = model
            if fingerprint := event.get("system_fingerprint"):
                body["system_fingerprint"] = fingerprint
            if usage := _usage(event):
                body["usage"] = latest(body.get("usage"), usage)
            if "x_groq" in event and (stopped := dig(event, "x_groq", "error")):
                raise Fault(Signal.SERVER, f"the stream was stopped early: {show(stopped)}")
            for choice in optional(event.get("choices"), list, "choices"):
                if not optional(choice, dict, "a choice") or (several_choices and choice.get("index")):
                    continue
                if "usage" in choice:
                    body["usage"] = latest(body.get("usage"), choice["usage"])
                # A clean stop that follows a bad one does not undo it.
                if choice.get("finish_reason") and not finish_signal(merged.get("finish_reason")):
                    merged["finish_reason"] = _finish_reason(choice)
                # A closing `message` repeats the deltas, if there were any.
                delta = optional(
                    choice.get("delta") or (choice.get("message") if "message" in choice and not any(text) else None),
                    dict,
                    "delta",
                )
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
