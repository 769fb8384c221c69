"""Requests and replies of Anthropic Messages."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

from modelseam.apis.anthropic.schema import supported_schema
from modelseam.apis.anthropic.stream import assemble
from modelseam.apis.fields import (
    Json,
    media_from_base64,
    media_from_url,
    missing,
    objects,
    required,
    texts_in,
    tool_call,
    usage_in,
)
from modelseam.apis.turns import with_acceptable_ids, with_results_joined, without_silent_turns
from modelseam.apis.wire import Wire, other_fields, split_system, usual_settings
from modelseam.findings import Usage
from modelseam.jsondata import dig
from modelseam.messages import (
    PDF,
    Media,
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

_DEFAULT_MAX_TOKENS = 4096  # the API demands a limit
_CALL_ID = re.compile(r"[a-zA-Z0-9_-]+")
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_TOOL_CHOICES = {"any": "required", "tool": "required", "none": "none"}
_NOT_PARAMS = ("model", "system", "messages", "tools", "tool_choice", "output_config", "output_format", "stream")


class Anthropic(Wire):
    name = "anthropic"
    price_list_flavors = ("anthropic", "default")
    path = "/v1/messages"
    # The newer version refuses `temperature`, and compatible servers know only this one.
    headers: Mapping[str, str] = {"anthropic-version": "2023-06-01"}
    setting_paths = usual_settings(limit="max_tokens")

    def serves(self, path: str) -> bool:
        # Vercel's SDK expects the version in its base URL. OpenAI's threads have messages too.
        return path.endswith("/messages") and "/threads/" not in path

    def key_headers(self, key: str) -> dict[str, str]:
        # Only one header, since Anthropic on AWS refuses a request that also has a bearer token.
        return {"x-api-key": key}

    def model_record_path(self, model: str) -> str:
        return "/v1/models/" + quote(model, safe=":@")

    def write_request(self, request: ModelRequest) -> Json:
        system, turns = split_system(request.messages)
        turns = with_results_joined(with_acceptable_ids(without_silent_turns(turns, self.name), _CALL_ID))
        messages = [self._write_message(message) for message in turns]
        body: Json = {"model": request.model, "max_tokens": _DEFAULT_MAX_TOKENS, "messages": messages}
        if system:
            body["system"] = system
        if request.tools:
            body["tools"] = [_write_tool(tool) for tool in request.tools]
        if request.forced_tool:
            body["tool_choice"] = {"type": "tool", "name": request.forced_tool}
        if request.schema is not None:
            body["output_config"] = {"format": {"type": "json_schema", "schema": supported_schema(request.schema)}}
        if request.stream:
            body["stream"] = True
        return body

    def _write_message(self, message: Message) -> Json:
        role = "user" if message.role == "tool" else message.role
        if message.is_plain_text:
            return {"role": role, "content": message.text}
        # The API refuses an empty text block, and wants a turn's tool results before all else.
        parts = [part for part in self.own_parts(message) if not isinstance(part, Text) or part.text]
        parts.sort(key=lambda part: not isinstance(part, ToolResult))
        return {"role": role, "content": [self._write_block(part) for part in parts]}

    def _write_block(self, part: Part) -> Json:
        if isinstance(part, Text):
            return {"type": "text", "text": part.text} | self.extra_of(part)
        if isinstance(part, ToolCall):
            return {"type": "tool_use", "id": part.id, "name": part.name, "input": part.arguments} | self.extra_of(part)
        if isinstance(part, ToolResult):
            return {"type": "tool_result", "tool_use_id": part.call_id, "content": part.content}
        if isinstance(part, Opaque):
            return part.data
        if part.url:
            source = {"type": "url", "url": part.url}
        else:
            source = {"type": "base64", "media_type": part.media_type, "data": part.base64}
        return {"type": "image" if part.is_image else "document", "source": source}

    def read_request(self, body: Json, path: str) -> ModelRequest:
        system = [text_message("system", texts_in(body["system"]))] if body.get("system") else []
        choice = body.get("tool_choice") or {}
        params = other_fields(body, *_NOT_PARAMS)
        if output_options := other_fields(body.get("output_config") or {}, "format"):
            params["output_config"] = output_options
        return ModelRequest(
            model=body.get("model"),
            messages=(*system, *(each for message in body["messages"] for each in self._read_message(message))),
            tools=tuple(map(_read_tool, body.get("tools") or ())),
            tool_choice=_TOOL_CHOICES.get(choice.get("type", ""), "auto"),
            forced_tool=choice.get("name"),
            schema=dig(body, "output_config", "format", "schema") or dig(body, "output_format", "schema"),
            params=params,
            stream=body.get("stream") is True,
        )

    def _read_message(self, message: Json) -> Iterator[Message]:
        """Each tool result becomes a message of its own."""
        content = message["content"]
        if isinstance(content, str):
            yield text_message(message["role"], content)
            return
        parts = []
        for block in content:
            if block["type"] != "tool_result":
                parts.append(self._read_block(block))
                continue
            inside = block.get("content")
            blocks = inside if isinstance(inside, list) else []
            others = [self._read_block(each) for each in blocks if each["type"] != "text"]
            yield Message("tool", (ToolResult(block["tool_use_id"], "", texts_in(inside)), *others))
        if parts:
            yield Message(message["role"], tuple(parts))

    def _read_block(self, block: Json) -> Part:
        kind = block.get("type")
        if kind == "text":
            return Text(required(block, "text", str, "content[]."), self.extra(block, "type", "text"))
        if kind == "tool_use":
            extra = self.extra(block, "type", "id", "name", "input")
            return tool_call(block.get("id"), block.get("name"), block.get("input"), extra)
        return Opaque(self.name, block) if (media := _read_media(block)) is None else media

    def output_limit(self, params: Mapping[str, Any]) -> Any:
        return params.get("max_tokens", _DEFAULT_MAX_TOKENS)

    def read_usage(self, body: Json) -> Usage | None:
        usage = body.get("usage")
        return usage_in(
            usage,
            _INPUT_COUNTS,
            ["output_tokens"],
            cached=dig(usage, "cache_read_input_tokens"),
            cache_write=dig(usage, "cache_creation_input_tokens"),
            reasoning=dig(usage, "output_tokens_details", "thinking_tokens"),
        )

    def read_summary(self, body: Json) -> ModelResponse:
        finish = body.get("stop_reason")
        explanation = dig(body, "stop_details", "explanation") if finish == "refusal" else None
        return ModelResponse(finish=finish, model=body.get("model"), refusal=str(explanation or ""))

    def read_parts(self, body: Json) -> Iterator[Part]:
        if "content" not in body:
            raise missing("content", body)
        for block in objects(body["content"], "content"):
            yield self._read_block(block) if block.get("type") in ("text", "tool_use") else Opaque(self.name, block)

    def assemble(self, events: Iterable[Json], params: Mapping[str, Any]) -> tuple[Json, bool]:
        return assemble(events)

    def has_token(self, event: Json) -> bool:
        return event.get("type") == "content_block_delta"


def _write_tool(tool: Tool) -> Json:
    described = {"description": tool.description} if tool.description else {}
    return {"name": tool.name, **described, "input_schema": tool.schema}


def _read_tool(tool: Json) -> Tool:
    name = tool.get("name") or tool["type"]
    return Tool(name, tool.get("description"), tool.get("input_schema"), "input_schema" in tool)


def _read_media(block: Json) -> Media | None:
    source = block.get("source")
    if dig(source, "type") == "base64":
        return media_from_base64(block["source"]["data"], block["source"]["media_type"])
    if dig(source, "type") == "url":
        return media_from_url(block["source"]["url"], PDF if block["type"] == "document" else None)
    return None


WIRE = Anthropic()
