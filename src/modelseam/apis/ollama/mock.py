"""The mock as Ollama's /api/chat."""

from collections.abc import Iterator
from typing import ClassVar

from modelseam.apis.mock import (
    STATUSES,
    Asked,
    Json,
    Speech,
    Voice,
    chat_messages,
    encoded,
    fragments,
    named_counts,
    split_counts,
    tool_arguments,
)


class OllamaVoice(Voice):
    path_ending = "/api/chat"
    stream_type = "application/x-ndjson"
    answer_key = "message"
    endings: ClassVar = {"stop": "stop", "length": "length"}

    def read(self, body: Json, path: str) -> Asked:
        tools = tuple(tool.get("function", {}).get("name") for tool in body.get("tools") or ())
        return Asked(chat_messages(body["messages"]), body.get("model"), body.get("stream") is not False, tools)

    def whole(self, speech: Speech) -> Json:
        counts = named_counts(split_counts(speech), "prompt_eval_count", "eval_count") or {}
        return _line(speech, speech.text) | {"done": True, "done_reason": self.endings[speech.ending], **counts}

    def events(self, speech: Speech, asked: Asked) -> Iterator[bytes]:
        for part in [speech.text] if speech.tool else fragments(speech.text):
            yield encoded(_line(speech, part)) + b"\n"
        yield encoded(self.whole(speech._replace(text="", tool=None))) + b"\n"

    def error(self, cause: str, message: str) -> tuple[int, Json]:
        return STATUSES[cause], {"error": message}

    def error_event(self, body: Json) -> bytes:
        return encoded(body) + b"\n"


def _line(speech: Speech, text: str) -> Json:
    message: Json = {"role": "assistant", "content": "" if speech.tool else text}
    if speech.tool:
        message["tool_calls"] = [{"function": {"name": speech.tool, "arguments": tool_arguments(text)}}]
    return {"model": speech.model, "created_at": "2023-11-14T22:13:20Z", "message": message, "done": False}
