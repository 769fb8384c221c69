"""The mock as Anthropic Messages."""

from collections.abc import Iterator
from typing import ClassVar

from modelseam.apis.mock import (
    STATUSES,
    Asked,
    Json,
    Speech,
    Voice,
    chat_messages,
    fragments,
    named_counts,
    split_counts,
    sse,
    system_first,
    tool_arguments,
)

_ERROR_TYPES = {
    "bad_request": "invalid_request_error",
    "auth": "authentication_error",
    "quota": "billing_error",
    "model_not_found": "not_found_error",
    "rate_limit": "rate_limit_error",
    "server": "api_error",
}


class AnthropicVoice(Voice):
    path_ending = "/v1/messages"
    answer_key = "content"
    endings: ClassVar = {"stop": "end_turn", "length": "max_tokens", "refusal": "refusal"}

    def read(self, body: Json, path: str) -> Asked:
        return Asked(
            system_first(body.get("system"), chat_messages(body["messages"])),
            body.get("model"),
            body.get("stream") is True,
            tuple(tool.get("name") for tool in body.get("tools") or ()),
            (body.get("tool_choice") or {}).get("name"),
        )

    def whole(self, speech: Speech) -> Json:
        return {
            "id": "msg_mock",
            "type": "message",
            "role": "assistant",
            "model": speech.model,
            "content": [_block(speech, speech.text)],
            "stop_reason": "tool_use" if speech.tool and speech.ending == "stop" else self.endings[speech.ending],
            "stop_sequence": None,
            "usage": named_counts(split_counts(speech), "input_tokens", "output_tokens") or _NO_USAGE,
        }

    def events(self, speech: Speech, asked: Asked) -> Iterator[bytes]:
        def event(kind: str, **fields: object) -> bytes:
            return sse({"type": kind, **fields}, named=True)

        message = self.whole(speech)
        opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 0}}
        yield event("message_start", message=message | opening)
        yield event("content_block_start", index=0, content_block=_block(speech, "{}" if speech.tool else ""))
        yield event("ping")
        for part in fragments(speech.text):
            delta = (
                {"type": "input_json_delta", "partial_json": part}
                if speech.tool
                else {"type": "text_delta", "text": part}
            )
            yield event("content_block_delta", index=0, delta=delta)
        yield event("content_block_stop", index=0)
        ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        usage = {"output_tokens": message["usage"].get("output_tokens", 0)}
        yield event("message_delta", delta=ending, usage=usage) + event("message_stop")

    def error(self, cause: str, message: str) -> tuple[int, Json]:
        return STATUSES[cause], {"type": "error", "error": {"type": _ERROR_TYPES[cause], "message": message}}

    def error_event(self, body: Json) -> bytes:
        return sse(body, named=True)


_NO_USAGE = {"input_tokens": 0, "output_tokens": 0}  # the SDK cannot read a stream that has none at all


def _block(speech: Speech, text: str) -> Json:
    if speech.tool:
        return {"type": "tool_use", "id": "toolu_mock", "name": speech.tool, "input": tool_arguments(text)}
    return {"type": "text", "text": text}
