"""Requests and replies of OpenAI chat completions."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

from modelseam.apis.chat_messages import read_messages, write_message
from modelseam.apis.fields import (
    Json,
    cost_in,
    missing,
    objects,
    optional,
    refuse_conflicts,
    required,
    tool_call,
    usage_in,
)
from modelseam.apis.openai_chat.schema import allows_strict
from modelseam.apis.openai_chat.stream import assemble, finish_reason, usage_of
from modelseam.apis.wire import Wire, other_fields, schema_settings, usual_settings
from modelseam.findings import Usage
from modelseam.jsondata import dig
from modelseam.messages import ModelRequest, ModelResponse, Opaque, Part, Text, Tool

_ANSWER_KEYS = {"content", "tool_calls", "function_call", "refusal", "reasoning", "reasoning_content"}


class OpenAIChat(Wire):
    name = "openai-chat"
    price_list_flavors = ("chat", "default")
    path = "/chat/completions"
    event_key = "choices"
    ends_with_done = True
    setting_paths: Mapping[str, tuple[str, ...]] = {
        **usual_settings(limit="max_tokens"),
        **schema_settings("response_format", "json_schema"),
        "max_completion_tokens": ("max_completion_tokens",),
    }
    any_json_params: Mapping[str, Any] = {"response_format": {"type": "json_object"}}

    def model_record_path(self, model: str) -> str:
        return "/models/" + quote(model, safe=":@")

    def write_request(self, request: ModelRequest) -> Json:
        body: Json = {"model": request.model, "messages": [write_message(each) for each in request.messages]}
        if request.tools:
            body["tools"] = [{"type": "function", "function": write_function(tool)} for tool in request.tools]
        if request.forced_tool:
            body["tool_choice"] = {"type": "function", "function": {"name": request.forced_tool}}
        if request.schema is not None:
            wanted = {"name": "answer", "schema": request.schema, "strict": allows_strict(request.schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": wanted}
        if request.stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        return body

    def read_request(self, body: Json, path: str) -> ModelRequest:
        choice = body.get("tool_choice") or body.get("function_call") or "auto"
        forced = dig(choice, "function", "name") or dig(choice, "name")
        return ModelRequest(
            model=body.get("model"),
            messages=read_messages(body["messages"]),
            tools=tuple(map(read_tool, body.get("tools") or body.get("functions") or ())),
            tool_choice="required" if forced or choice == "any" else choice if isinstance(choice, str) else "auto",
            forced_tool=forced,
            schema=read_format(body.get("response_format")),
            params=other_fields(body, "model", "messages", "tools", "tool_choice", "response_format", "stream"),
            stream=body.get("stream") is True,
        )

    def output_limit(self, params: Mapping[str, Any]) -> Any:
        return params.get("max_completion_tokens") or params.get("max_tokens")

    def read_usage(self, body: Json) -> Usage | None:
        usage = usage_of(body)
        if isinstance(usage, dict) and "prompt_tokens" not in usage and "input_tokens" in usage:
            return usage_in(usage, ["input_tokens"], ["output_tokens"])
        return usage_in(
            usage,
            ["prompt_tokens"],
            ["completion_tokens"],
            cached=dig(usage, "prompt_tokens_details", "cached_tokens") or dig(usage, "prompt_cache_hit_tokens"),
            cache_write=dig(usage, "prompt_tokens_details", "cache_write_tokens"),
            reasoning=dig(usage, "completion_tokens_details", "reasoning_tokens"),
        )

    def read_summary(self, body: Json) -> ModelResponse:
        choice = dig(body, "choices", 0)
        refusal = dig(choice, "message", "refusal")
        return ModelResponse(
            finish=finish_reason(choice) if isinstance(choice, dict) else None,
            model=body.get("model"),
            fingerprint=body.get("system_fingerprint"),
            refusal=str(refusal) if refusal else None,
            cost=cost_in(body.get("usage")),
        )

    def read_parts(self, body: Json) -> Iterator[Part]:
        choices = required(body, "choices", list)
        if not choices:
            raise missing("choices[0]", body)
        message = required(optional(choices[0], dict, "choices[0]"), "message", dict, "choices[0].")
        if not message.keys() & _ANSWER_KEYS:
            raise missing("choices[0].message.content", message)
        yield from self._content(message.get("content"))
        calls = objects(message.get("tool_calls"), "message.tool_calls")
        for call in calls or [{"function": message.get("function_call")}]:
            function = optional(call.get("function") or call.get("custom"), dict, "tool_calls[].function")
            if any(function.values()):  # some servers fill in every field, with empty values
                arguments = function.get("arguments", function.get("input"))
                extra = self.extra(call, "id", "type", "function", "index")
                yield tool_call(call.get("id"), function.get("name"), arguments, extra)
        if rest := self.extra(message, "role", "content", "tool_calls", "function_call", "refusal", "type"):
            yield rest

    def _content(self, content: Any) -> Iterator[Part]:
        if isinstance(content, dict):  # Workers AI sends structured output as a value
            refuse_conflicts(content)
            yield Text(json.dumps(content, ensure_ascii=False))
        elif isinstance(content, list):
            for part in objects(content, "message.content"):
                if part.get("type") == "text":
                    yield Text(optional(part.get("text"), str, "content[].text"))
                else:
                    yield Opaque(self.name, {"type": "unknown"} | part)
        elif text := optional(content, str, "message.content"):
            yield Text(text)

    def assemble(self, events: Iterable[Json], params: Mapping[str, Any]) -> tuple[Json, bool]:
        return assemble(events, several_choices=params.get("n", 1) != 1)

    def has_token(self, event: Json) -> bool:
        delta = dig(event, "choices", 0, "delta")
        return isinstance(delta, dict) and any(value for key, value in delta.items() if key != "role")


def write_function(tool: Tool) -> Json:
    described = {"description": tool.description} if tool.description else {}
    return {"name": tool.name, **described, "parameters": tool.schema}


def read_tool(tool: Json) -> Tool:
    """Chat completions nest a tool's fields under its type, and Responses do not."""
    kind = tool.get("type") or "function"
    fields = tool[kind] if isinstance(tool.get(kind), dict) else tool
    return Tool(fields.get("name") or kind, fields.get("description"), fields.get("parameters"), kind == "function")


def read_format(wanted: Any) -> Any:
    """The schema that a `response_format` asks for."""
    if dig(wanted, "type") not in ("json_schema", "json_object"):
        return None
    return dig(wanted, "json_schema", "schema") or dig(wanted, "schema") or {}


WIRE = OpenAIChat()
