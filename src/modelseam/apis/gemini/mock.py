"""The mock as Gemini generateContent."""

from collections.abc import Iterator
from typing import ClassVar
from urllib.parse import unquote

from modelseam.apis.mock import (
    Asked,
    Json,
    Speech,
    Voice,
    content_text,
    fragments,
    named_counts,
    sse,
    system_first,
    tool_arguments,
)
from modelseam.findings import Message

_RPC = "type.googleapis.com/google.rpc."
_DAILY_QUOTA = {"@type": f"{_RPC}QuotaFailure", "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}
_ERRORS: dict[str, tuple[int, str, list[Json]]] = {
    "bad_request": (400, "INVALID_ARGUMENT", []),
    "auth": (400, "INVALID_ARGUMENT", [{"@type": f"{_RPC}ErrorInfo", "reason": "API_KEY_INVALID"}]),
    "quota": (429, "RESOURCE_EXHAUSTED", [_DAILY_QUOTA]),
    "model_not_found": (404, "NOT_FOUND", []),
    "rate_limit": (429, "RESOURCE_EXHAUSTED", []),
    "server": (500, "INTERNAL", []),
}


class GeminiVoice(Voice):
    answer_key = "candidates"
    endings: ClassVar = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}

    def serves(self, path: str) -> bool:
        return path.endswith((":generateContent", ":streamGenerateContent"))

    def read(self, body: Json, path: str) -> Asked:
        turns = tuple(
            Message("assistant" if content.get("role") == "model" else "user", content_text(content["parts"]))
            for content in body["contents"]
        )
        system = body.get("systemInstruction") or body.get("system_instruction") or {}
        declared = [each for tool in body.get("tools") or () for each in tool.get("functionDeclarations", ())]
        allowed = body.get("toolConfig", {}).get("functionCallingConfig", {}).get("allowedFunctionNames") or [None]
        model, _, method = unquote(path).rpartition("/")[2].rpartition(":")
        tools = tuple(each.get("name") for each in declared)
        return Asked(system_first(system.get("parts"), turns), model, method.startswith("stream"), tools, allowed[0])

    def whole(self, speech: Speech) -> Json:
        body = _chunk(speech, speech.text)
        body["candidates"][0]["finishReason"] = self.endings[speech.ending]
        usage = named_counts(speech, "promptTokenCount", "candidatesTokenCount", "totalTokenCount")
        return body | ({"usageMetadata": usage} if usage else {})

    def events(self, speech: Speech, asked: Asked) -> Iterator[bytes]:
        # A function call comes in one piece.
        for part in [speech.text] if speech.tool else fragments(speech.text):
            yield sse(_chunk(speech, part))
        yield sse(self.whole(speech._replace(text="", tool=None)))

    def error(self, cause: str, message: str) -> tuple[int, Json]:
        code, status, details = _ERRORS[cause]
        return code, {"error": {"code": code, "message": message, "status": status, "details": details}}


def _chunk(speech: Speech, text: str) -> Json:
    part = {"functionCall": {"name": speech.tool, "args": tool_arguments(text)}} if speech.tool else {"text": text}
    candidate = {"content": {"role": "model", "parts": [part]}, "index": 0}
    return {"candidates": [candidate], "modelVersion": speech.model, "responseId": "mock"}
