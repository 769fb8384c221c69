"""The mock as Ollama's /api/chat."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from modelseam.apis.mock import STATUSES, Json, MockApi, counts_without_total, encoded, fragments
from modelseam.messages import ModelRequest, ModelResponse, ToolCall


class OllamaMock(MockApi):
    stream_type = "application/x-ndjson"
    answer_key = "message"
    endings: ClassVar = {"stop": "stop", "length": "length"}

    def whole(self, response: ModelResponse) -> Json:
        counts = counts_without_total(response.usage, "prompt_eval_count", "eval_count") or {}
        line = _line(response, response.message.text, response.message.tool_calls)
        return line | {"done": True, "done_reason": self.endings[response.finish], **counts}

    def events(self, response: ModelResponse, request: ModelRequest) -> Iterator[bytes]:
        for piece in fragments(response.message.text):
            yield encoded(_line(response, piece, [])) + b"\n"
        if calls := response.message.tool_calls:
            yield encoded(_line(response, "", calls)) + b"\n"
        yield encoded(self.whole(response._replace(parts=()))) + b"\n"

    def error(self, cause: str, message: str) -> tuple[int, Json]:
        return STATUSES[cause], {"error": message}

    def error_event(self, body: Json) -> bytes:
        return encoded(body) + b"\n"


def _line(response: ModelResponse, text: str, calls: Sequence[ToolCall]) -> Json:
    message: Json = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [{"function": {"name": call.name, "arguments": call.arguments}} for call in calls]
    return {"model": response.model, "created_at": "2023-11-14T22:13:20Z", "message": message, "done": False}


MOCK = OllamaMock()
