"""The mock as OpenAI Responses."""

from collections.abc import Iterator
from typing import ClassVar

from modelseam.apis.mock import (
    CREATED,
    Asked,
    Json,
    Speech,
    Voice,
    chat_messages,
    fragments,
    named_counts,
    sse,
    system_first,
)
from modelseam.apis.openai_chat.mock import openai_error


class ResponsesVoice(Voice):
    path_ending = "/responses"
    answer_key = "output"
    endings: ClassVar = {"stop": "", "length": "max_output_tokens", "refusal": "content_filter"}

    def read(self, body: Json, path: str) -> Asked:
        given, choice = body["input"], body.get("tool_choice")
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        return Asked(
            system_first(body.get("instructions"), chat_messages(item for item in items if "role" in item)),
            body.get("model"),
            body.get("stream") is True,
            tuple(tool.get("name") for tool in body.get("tools") or ()),
            choice.get("name") if isinstance(choice, dict) else None,
        )

    def whole(self, speech: Speech) -> Json:
        reason = self.endings[speech.ending]
        usage = named_counts(speech, "input_tokens", "output_tokens", "total_tokens")
        details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
        return {
            "id": "resp_mock",
            "object": "response",
            "created_at": CREATED,
            "status": "incomplete" if reason else "completed",
            "error": None,
            "incomplete_details": {"reason": reason} if reason else None,
            "model": speech.model,
            "output": [_item(speech, speech.text, "completed")],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": usage and usage | details,
        }

    def events(self, speech: Speech, asked: Asked) -> Iterator[bytes]:
        for number, (kind, fields) in enumerate(self._steps(speech)):
            yield sse({"type": f"response.{kind}", "sequence_number": number, **fields}, named=True)

    def _steps(self, speech: Speech) -> Iterator[tuple[str, Json]]:
        response = self.whole(speech)
        item = response["output"][0]
        at: Json = {"item_id": item["id"], "output_index": 0}
        opening: Json = {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
        yield "created", {"response": response | opening}
        yield "output_item.added", {"output_index": 0, "item": _item(speech, "", "in_progress")}
        if speech.tool:
            yield from (("function_call_arguments.delta", at | {"delta": part}) for part in fragments(speech.text))
            yield "function_call_arguments.done", at | {"name": speech.tool, "arguments": speech.text}
        else:
            at["content_index"] = 0
            yield "content_part.added", at | {"part": _part("")}
            yield from (("output_text.delta", at | {"delta": part, "logprobs": []}) for part in fragments(speech.text))
            yield "output_text.done", at | {"text": speech.text, "logprobs": []}
            yield "content_part.done", at | {"part": _part(speech.text)}
        yield "output_item.done", {"output_index": 0, "item": item}
        yield response["status"], {"response": response}

    def error(self, cause: str, message: str) -> tuple[int, Json]:
        return openai_error(cause, message)

    def error_event(self, body: Json) -> bytes:
        return sse({"type": "error", **body}, named=True)


def _part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}


def _item(speech: Speech, text: str, status: str) -> Json:
    if speech.tool:
        call = {"type": "function_call", "id": "fc_mock", "call_id": "call_mock", "name": speech.tool}
        return call | {"arguments": text, "status": status}
    content = [_part(text)] if status == "completed" else []
    return {"type": "message", "id": "msg_mock", "role": "assistant", "status": status, "content": content}
