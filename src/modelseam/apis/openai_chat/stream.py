"""Joins a chat-completions stream into the reply that it would have been."""

from collections.abc import Iterable
from typing import Any

from modelseam.apis.fields import Json, latest, objects, optional
from modelseam.apis.finish_reasons import FINISH_SIGNALS, finish_signal
from modelseam.apis.openai_chat.streamed_tool_calls import StreamedToolCalls
from modelseam.findings import Fault
from modelseam.jsondata import dig, show
from modelseam.signals import Signal

_TEXT_FIELDS = ("refusal", "reasoning", "reasoning_content")
_FIELDS_OF_THEIR_OWN = ("role", "content", "tool_calls", "function_call", "reasoning_details", *_TEXT_FIELDS)


def usage_of(body: Json) -> Any:
    usage = body.get("usage")
    return dig(body["x_groq"], "usage") if usage is None and "x_groq" in body else usage


def finish_reason(choice: Json) -> Any:
    """OpenRouter can flatten the upstream reason to `stop` or `error`, and keeps the real one beside it."""
    native = choice.get("native_finish_reason")
    return native if native and FINISH_SIGNALS.get(str(native).lower()) else choice.get("finish_reason")


def assemble(events: Iterable[Json], *, several_choices: bool) -> tuple[Json, bool]:
    """Without `several_choices` a choice's index means nothing: some servers count chunks in it."""
    body: Json = {}
    merged: Json = {}
    message = _StreamedMessage()
    for event in events:
        if model := event.get("model"):
            body["model"] = model
        if fingerprint := event.get("system_fingerprint"):
            body["system_fingerprint"] = fingerprint
        if tier := event.get("service_tier"):
            body["service_tier"] = tier
        if usage := usage_of(event):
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
                merged["finish_reason"] = finish_reason(choice)
            if delta := choice.get("delta"):
                message.add(optional(delta, dict, "delta"))
            elif "message" in choice and message.is_empty:  # a closing `message` repeats any deltas
                message.add(optional(choice["message"], dict, "message"))
    merged["message"] = message.whole()
    return body | {"choices": [merged]}, "finish_reason" in merged


class _StreamedMessage:
    def __init__(self) -> None:
        self._text: list[str] = []
        self._other_parts: list[Json] = []
        self._text_fields: dict[str, list[str]] = {}
        self._reasoning_details: list[Json] = []
        self._other_fields: Json = {}
        self._calls = StreamedToolCalls()

    @property
    def is_empty(self) -> bool:
        return not any(self._text) and self._calls.is_empty

    def add(self, delta: Json) -> None:
        content = delta.get("content")
        if type(content) is str:
            self._text.append(content)
            if len(delta) == 1:  # nearly every delta
                return
        elif content is not None:
            self._add_content(content)
        for field in _TEXT_FIELDS:
            if piece := delta.get(field):
                self._text_fields.setdefault(field, []).append(str(piece))
        if delta.get("tool_calls"):
            self._calls.add(objects(delta["tool_calls"], "delta.tool_calls"))
        elif delta.get("function_call"):
            self._calls.add([{"function": delta["function_call"]}])
        for detail in objects(delta.get("reasoning_details"), "delta.reasoning_details"):
            self._add_reasoning(detail)
        self._other_fields |= {key: value for key, value in delta.items() if value and key not in _FIELDS_OF_THEIR_OWN}

    def _add_content(self, content: Any) -> None:
        if type(content) in (int, float):  # some servers send a token of digits as a JSON number
            self._text.append(str(content))
            return
        for part in objects(content, "delta.content"):
            if part.get("type") == "text":
                self._text.append(optional(part.get("text"), str, "content[].text"))
            else:
                self._other_parts.append(part)

    def _add_reasoning(self, detail: Json) -> None:
        """A signature is good only for the whole text, so the pieces of one block are joined."""
        last = self._reasoning_details[-1] if self._reasoning_details else None
        same_block = last and all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if last is None or not same_block or "data" in detail:
            self._reasoning_details.append(dict(detail))
            return
        for key, value in detail.items():
            if key in ("text", "summary") and isinstance(value, str):
                last[key] = f"{last.get(key) or ''}{value}"
            elif value:
                last[key] = value

    def whole(self) -> Json:
        text = "".join(self._text)
        return {
            **self._other_fields,
            **{field: "".join(pieces) for field, pieces in self._text_fields.items()},
            "reasoning_details": self._reasoning_details,
            "content": [*self._other_parts, {"type": "text", "text": text}] if self._other_parts else text,
            "tool_calls": self._calls.whole(),
        }
