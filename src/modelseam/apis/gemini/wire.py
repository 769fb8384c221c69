"""Gemini generateContent."""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

from modelseam.apis.wire import Answer, Dialect, Json, latest, missing, objects, optional, split_system
from modelseam.contract.model import Call, Endpoint
from modelseam.jsondata import dig

_INPUT_COUNTS = ("promptTokenCount", "toolUsePromptTokenCount")
_OUTPUT_COUNTS = ("candidatesTokenCount", "thoughtsTokenCount")


class Gemini(Dialect):
    input_key = "contents"
    event_key = "candidates"

    def path_for(self, endpoint: Endpoint, base_path: str) -> str:
        version = "" if re.search(r"/v\d+(alpha|beta)?\d*(/|$)", base_path) else "/v1"
        model = quote((endpoint.model or "").removeprefix("models/"), safe="@")
        method = "streamGenerateContent?alt=sse" if endpoint.stream else "generateContent"
        return f"{base_path.rstrip('/')}{version}/models/{model}:{method}"

    def doubled_path(self, base_path: str) -> str | None:
        found = re.search(r"/models(/[^/]*)?$", base_path)
        return found[0] if found else None

    def key_headers(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key}

    def encode(self, call: Call) -> Json:
        system, turns = split_system(call.messages)
        contents = [{"role": "user" if role == "user" else "model", "parts": [{"text": text}]} for role, text in turns]
        body: Json = {"contents": contents}
        if system:
            body["systemInstruction"] = {"role": "user", "parts": [{"text": system}]}
        if call.tool:
            body["tools"] = [
                {"functionDeclarations": [{"name": call.tool, "parameters_json_schema": call.sent_schema}]}
            ]
            body["toolConfig"] = {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": [call.tool]}}
        elif call.sent_schema is not None:
            body["generationConfig"] = {"responseMimeType": "application/json", "responseJsonSchema": call.sent_schema}
        return body

    def output_limit(self, params: Mapping[str, Any]) -> Any:
        return dig(params, "generationConfig", "maxOutputTokens")

    def decode(self, body: Json, answer: Answer, endpoint: Endpoint) -> None:
        answer.model = body.get("modelVersion")
        answer.count(body.get("usageMetadata"), _INPUT_COUNTS, _OUTPUT_COUNTS, "totalTokenCount")
        if blocked := dig(body, "promptFeedback", "blockReason"):
            answer.refusal = f"the prompt was blocked: {blocked}"
            return
        candidates = objects(body.get("candidates"), "candidates")
        if not candidates:
            raise missing("candidates[0]", body)
        answer.finish = candidates[0].get("finishReason")
        text = []
        for part in _parts(candidates[0]):
            if function := optional(part.get("functionCall"), dict, "parts[].functionCall"):
                answer.tool_calls.append((function.get("name"), function.get("args", {})))
            elif not part.get("thought"):
                text.append(optional(part.get("text"), str, "parts[].text"))
        answer.text = "".join(text)

    def assemble(self, events: Iterable[Json], params: Mapping[str, Any]) -> tuple[Json, bool]:
        body: Json = {}
        parts: list[Json] = []
        finish = None
        for event in events:
            if model := event.get("modelVersion"):
                body["modelVersion"] = model
            if dig(event, "promptFeedback", "blockReason"):
                body["promptFeedback"], finish = event["promptFeedback"], "SAFETY"
            body["usageMetadata"] = latest(body.get("usageMetadata"), event.get("usageMetadata"))
            for candidate in objects(event.get("candidates"), "candidates"):
                if not candidate.get("index"):
                    parts += _parts(candidate)
                    if finish in (None, "STOP") and candidate.get("finishReason") != "FINISH_REASON_UNSPECIFIED":
                        finish = candidate.get("finishReason") or finish
        return body | {"candidates": [{"content": {"parts": parts}, "finishReason": finish}]}, finish is not None

    def has_token(self, event: Json) -> bool:
        return bool(dig(event, "candidates", 0, "content", "parts"))


def _parts(candidate: Json) -> list[Json]:
    return objects(optional(candidate.get("content"), dict, "candidates[0].content").get("parts"), "content.parts")
