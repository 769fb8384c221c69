"""Requests and replies of Gemini generateContent."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

from modelseam.apis.fields import (
    Json,
    latest,
    media_from_base64,
    media_from_url,
    missing,
    objects,
    optional,
    texts_in,
    tool_call,
    usage_in,
)
from modelseam.apis.turns import with_results_joined, without_silent_turns
from modelseam.apis.wire import Wire, other_fields, split_system, usual_settings
from modelseam.findings import Usage
from modelseam.jsondata import dig, parse_strict
from modelseam.messages import (
    OWN_CALL_ID,
    Message,
    ModelRequest,
    ModelResponse,
    Opaque,
    Part,
    Text,
    Tool,
    ToolCall,
    ToolResult,
    text_message,
)

_INPUT_COUNTS = ("promptTokenCount", "toolUsePromptTokenCount")
_OUTPUT_COUNTS = ("candidatesTokenCount", "thoughtsTokenCount")
_SCHEMA_KEYS = ("responseJsonSchema", "responseSchema")
_CHECKS_SIGNATURES = re.compile(r"gemini-([3-9]|\d\d|[a-z-]+-latest)")
_NO_SIGNATURE = "skip_thought_signature_validator"  # Google's own word for a call that Gemini did not make
_TOOL_CHOICES = {"ANY": "required", "NONE": "none"}


class Gemini(Wire):
    name = "gemini"
    price_list_flavors = ("default",)
    input_key = "contents"
    event_key = "candidates"
    setting_paths = usual_settings("generationConfig", limit="maxOutputTokens", top_p="topP")
    any_json_params: Mapping[str, Any] = {"generationConfig": {"responseMimeType": "application/json"}}

    def path_for(self, base_path: str, model: str | None, stream: bool) -> str:
        model = (model or "").removeprefix("models/")
        if re.search(r"/v\d+(alpha|beta)?\d*(/|$)", base_path):
            version = ""
        else:
            version = "/v1beta" if model.endswith("-latest") else "/v1"  # those aliases exist only there
        method = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return f"{base_path.rstrip('/')}{version}/models/{quote(model, safe='@')}:{method}"

    def serves(self, path: str) -> bool:
        return unquote(path).endswith((":generateContent", ":streamGenerateContent"))

    def doubled_path(self, base_path: str) -> str | None:
        found = re.search(r"/models(/[^/]*)?$", base_path)
        return found[0] if found else None

    def key_headers(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key}

    def write_request(self, request: ModelRequest) -> Json:
        system, turns = split_system(request.messages)
        turns = with_results_joined(without_silent_turns(turns, self.name))
        body: Json = {"contents": [self._write_content(message) for message in turns]}
        if _CHECKS_SIGNATURES.search(request.model or ""):
            _mark_unsigned_calls(turns, body["contents"])
        if system:
            body["systemInstruction"] = {"role": "user", "parts": [{"text": system}]}
        if request.tools:
            body["tools"] = [{"functionDeclarations": [_write_tool(tool) for tool in request.tools]}]
        if forced := request.forced_tool:
            body["toolConfig"] = {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": [forced]}}
        if request.schema is not None:
            body["generationConfig"] = {"responseMimeType": "application/json", "responseJsonSchema": request.schema}
        return body

    def _write_content(self, message: Message) -> Json:
        parts = self.own_parts(message)
        if message.tool_calls:  # OpenAI's spelling often has an empty text beside them
            parts = [part for part in parts if part != Text("")]
        return {"role": "model" if message.role == "assistant" else "user", "parts": list(map(self._write_part, parts))}

    def _write_part(self, part: Part) -> Json:
        if isinstance(part, Text):
            return {"text": part.text} | self.extra_of(part)
        if isinstance(part, ToolCall):
            return {"functionCall": {**_id(part.id), "name": part.name, "args": part.arguments}} | self.extra_of(part)
        if isinstance(part, ToolResult):
            response = _as_object(part.content)
            return {"functionResponse": {**_id(part.call_id), "name": part.name, "response": response}}
        if isinstance(part, Opaque):
            return part.data
        if part.url:
            return {"fileData": {"fileUri": part.url, "mimeType": part.media_type}}
        return {"inlineData": {"data": part.base64, "mimeType": part.media_type}}

    def read_request(self, body: Json, path: str) -> ModelRequest:
        body = _camel_keys(body)
        model, _, method = unquote(path).rpartition("/")[2].rpartition(":")
        instruction = body.get("systemInstruction")
        system_parts = _as_list(instruction.get("parts")) if isinstance(instruction, dict) else instruction
        system = [text_message("system", texts_in(system_parts))] if system_parts else []
        calling = _camel_keys(_camel_keys(body.get("toolConfig")).get("functionCallingConfig"))
        choice, allowed = _TOOL_CHOICES.get(calling.get("mode", ""), "auto"), calling.get("allowedFunctionNames") or []
        settings = _camel_keys(body.get("generationConfig"))
        schema = next((settings[key] for key in _SCHEMA_KEYS if settings.get(key)), None)
        params = other_fields(body, "contents", "systemInstruction", "tools", "toolConfig", "generationConfig")
        if other_settings := other_fields(settings, "responseMimeType", *_SCHEMA_KEYS):
            params["generationConfig"] = other_settings
        return ModelRequest(
            model=model,
            messages=(*system, *(each for content in _as_list(body["contents"]) for each in self._read_turn(content))),
            tools=tuple(each for tool in _as_list(body.get("tools")) for each in _read_tools(_camel_keys(tool))),
            tool_choice=choice,
            forced_tool=allowed[0] if choice == "required" and len(allowed) == 1 else None,
            schema=(schema or {}) if settings.get("responseMimeType") == "application/json" else None,
            params=params,
            stream=method.startswith("stream"),
        )

    def _read_turn(self, content: Json) -> Iterator[Message]:
        """Each tool result becomes a message of its own."""
        parts: list[Part] = []
        for part in map(_camel_keys, _as_list(content.get("parts"))):
            inline, linked = _camel_keys(part.get("inlineData")), _camel_keys(part.get("fileData"))
            if result := part.get("functionResponse"):
                text = json.dumps(result.get("response"), ensure_ascii=False)
                yield Message("tool", (ToolResult(result.get("id") or "", result["name"], text),))
            elif inline:
                parts.append(media_from_base64(inline["data"], inline["mimeType"]))
            elif linked.get("fileUri", "").startswith("http"):
                parts.append(media_from_url(linked["fileUri"], linked.get("mimeType")))
            else:
                parts.append(self._read_part(part))
        if parts:
            yield Message("assistant" if content.get("role") == "model" else "user", tuple(parts))

    def _read_part(self, part: Json) -> Part:
        if function := optional(part.get("functionCall"), dict, "parts[].functionCall"):
            extra = self.extra(part, "functionCall")
            return tool_call(function.get("id"), function.get("name"), function.get("args"), extra)
        if part.get("thought") or (part.get("text") is None and other_fields(part)):
            return Opaque(self.name, other_fields(part))
        return Text(optional(part.get("text"), str, "parts[].text"), self.extra(part, "text"))

    def output_limit(self, params: Mapping[str, Any]) -> Any:
        return dig(params.get("generationConfig"), "maxOutputTokens")

    def read_usage(self, body: Json) -> Usage | None:
        usage = body.get("usageMetadata")
        return usage_in(
            usage,
            _INPUT_COUNTS,
            _OUTPUT_COUNTS,
            total="totalTokenCount",
            cached=dig(usage, "cachedContentTokenCount"),
            reasoning=dig(usage, "thoughtsTokenCount"),
        )

    def read_summary(self, body: Json) -> ModelResponse:
        blocked = dig(body, "promptFeedback", "blockReason")
        return ModelResponse(
            finish=dig(body, "candidates", 0, "finishReason"),
            model=body.get("modelVersion"),
            refusal=f"the prompt was blocked: {blocked}" if blocked else None,
        )

    def read_parts(self, body: Json) -> list[Part]:
        if dig(body, "promptFeedback", "blockReason"):
            return []
        candidates = objects(body.get("candidates"), "candidates")
        if not candidates:
            raise missing("candidates[0]", body)
        return [self._read_part(part) for part in _parts(candidates[0])]

    def assemble(self, events: Iterable[Json], params: Mapping[str, Any]) -> tuple[Json, bool]:
        body: Json = {}
        parts: list[Json] = []
        finish = None
        for event in events:
            body |= {key: event[key] for key in ("modelVersion", "modelStatus") if event.get(key)}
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


def _mark_unsigned_calls(turns: list[Message], contents: list[Json]) -> None:
    """Each step since the user last spoke needs a signature, which one that another model took does not have."""
    for message, content in zip(reversed(turns), reversed(contents), strict=True):
        if message.role == "user":
            return
        if first_call := next((part for part in content["parts"] if "functionCall" in part), None):
            first_call.setdefault("thoughtSignature", _NO_SIGNATURE)


def _as_object(result: str) -> Json:
    try:
        value = parse_strict(result)
    except ValueError:
        value = None
    return value if isinstance(value, dict) else {"result": result}


def _id(call_id: str) -> Json:
    """Vertex AI refuses an id that it did not give."""
    return {} if call_id.startswith(OWN_CALL_ID) else {"id": call_id}


def _write_tool(tool: Tool) -> Json:
    described = {"description": tool.description} if tool.description else {}
    return {"name": tool.name, **described, "parameters_json_schema": tool.schema}


def _read_tools(tool: Json) -> Iterator[Tool]:
    for function in map(_camel_keys, tool.get("functionDeclarations") or ()):
        schema = function.get("parametersJsonSchema") or function.get("parameters")
        yield Tool(function["name"], function.get("description"), schema)
    yield from (Tool(name, is_function=False) for name in tool if name != "functionDeclarations")


def _camel_keys(fields: Json | None) -> Json:
    """The API takes each key in snake case too."""
    return {re.sub("_(.)", lambda found: found[1].upper(), key): value for key, value in (fields or {}).items()}


def _as_list(value: Any) -> list[Json]:
    """The API takes one object in place of a list of one."""
    return [value] if isinstance(value, dict) else value or []


def _parts(candidate: Json) -> list[Json]:
    return objects(optional(candidate.get("content"), dict, "candidates[0].content").get("parts"), "content.parts")


WIRE = Gemini()
