"""The mock as OpenAI chat completions."""

from collections.abc import Iterator
from typing import ClassVar

from modelseam.apis.mock import (
    CREATED,
    STATUSES,
    Asked,
    Json,
    Speech,
    Voice,
    chat_messages,
    fragments,
    named_counts,
    sse,
)

_ERRORS = {
    "bad_request": ("invalid_request_error", None),
    "auth": ("invalid_request_error", "invalid_api_key"),
    "quota": ("insufficient_quota", "insufficient_quota"),
    "model_not_found": ("invalid_request_error", "model_not_found"),
    "rate_limit": ("requests", "rate_limit_exceeded"),
    "server": ("server_error", None),
}


def openai_error(cause: str, message: str) -> tuple[int, Json]:
    kind, code = _ERRORS[cause]
    body = {"error": {"message": message, "type": kind, "param": None, "code": code}}
    return 429 if cause == "quota" else STATUSES[cause], body


class ChatVoice(Voice):
    path_ending = "/chat/completions"
    answer_key = "choices"
    endings: ClassVar = {"stop": "stop", "length": "length", "refusal": "content_filter"}

    def read(self, body: Json, path: str) -> Asked:
        choice = body.get("tool_choice")
        return Asked(
            chat_messages(body["messages"]),
            body.get("model"),
            body.get("stream") is True,
            tuple(tool.get("function", {}).get("name") for tool in body.get("tools") or ()),
            choice.get("function", {}).get("name") if isinstance(choice, dict) else None,
            wants_stream_usage=bool((body.get("stream_options") or {}).get("include_usage")),
        )

    def whole(self, speech: Speech) -> Json:
        message: Json = {"role": "assistant", "content": None if speech.tool else speech.text}
        if speech.tool:
            message["tool_calls"] = [_tool_call(speech.tool, speech.text)]
        choice = {"index": 0, "message": message, "finish_reason": self._finish(speech)}
        return _head(speech, "chat.completion") | {"choices": [choice], "usage": _usage(speech)}

    def events(self, speech: Speech, asked: Asked) -> Iterator[bytes]:
        head = _head(speech, "chat.completion.chunk")

        def chunk(delta: Json, finish: str | None = None) -> bytes:
            return sse(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

        opening = {"tool_calls": [{"index": 0} | _tool_call(speech.tool, "")]} if speech.tool else {"content": ""}
        yield chunk({"role": "assistant", **opening})
        for part in fragments(speech.text):
            yield chunk(
                {"tool_calls": [{"index": 0, "function": {"arguments": part}}]} if speech.tool else {"content": part}
            )
        usage = sse(head | {"choices": [], "usage": _usage(speech)}) if asked.wants_stream_usage else b""
        yield chunk({}, self._finish(speech)) + usage + b"data: [DONE]\n\n"

    def error(self, cause: str, message: str) -> tuple[int, Json]:
        return openai_error(cause, message)

    def _finish(self, speech: Speech) -> str:
        return "tool_calls" if speech.tool and speech.ending == "stop" else self.endings[speech.ending]


def _head(speech: Speech, kind: str) -> Json:
    return {"id": "chatcmpl-mock", "object": kind, "created": CREATED, "model": speech.model}


def _tool_call(name: str, arguments: str) -> Json:
    return {"id": "call_mock", "type": "function", "function": {"name": name, "arguments": arguments}}


def _usage(speech: Speech) -> Json | None:
    return named_counts(speech, "prompt_tokens", "completion_tokens", "total_tokens")
