"""Requests and replies of OpenAI Responses."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

from modelseam.apis.fields import (
    Json,
    cost_in,
    media_from_url,
    objects,
    optional,
    required,
    texts_in,
    tool_call,
    usage_in,
)
from modelseam.apis.openai_chat.schema import allows_strict
from modelseam.apis.openai_chat.wire import read_format, read_tool, write_function
from modelseam.apis.openai_responses.stream import assemble
from modelseam.apis.wire import Wire, other_fields, schema_settings, split_system, usual_settings
from modelseam.findings import Fault, Usage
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
from modelseam.signals import Signal

_TEXT_TYPES = ("input_text", "output_text", "text")


class OpenAIResponses(Wire):
    name = "openai-responses"
    price_list_flavors = ("responses",)
    path = "/responses"
    input_key = "input"
    hides_truncation = True
    setting_paths = usual_settings(limit="max_output_tokens") | schema_settings("text", "format")
    any_json_params: Mapping[str, Any] = {"text": {"format": {"type": "json_object"}}}

    def model_record_path(self, model: str) -> str:
        return "/models/" + quote(model, safe=":@")

    def write_request(self, request: ModelRequest) -> Json:
        system, turns = split_system(request.messages)
        items = [item for message in turns for item in self._write_items(message)]
        body: Json = {"model": request.model, "input": items, "store": False}
        if system:
            body["instructions"] = system
        if request.tools:
            body["tools"] = [
                {"type": "function", **write_function(tool), "strict": allows_strict(tool.schema)}
                for tool in request.tools
            ]
        if request.forced_tool:
            body["tool_choice"] = {"type": "function", "name": request.forced_tool}
        if (schema := request.schema) is not None:
            wanted = {"type": "json_schema", "name": "answer", "schema": schema, "strict": allows_strict(schema)}
            body["text"] = {"format": wanted}
        if request.stream:
            body["stream"] = True
        return body

    def _write_items(self, message: Message) -> Iterator[Json]:
        if message.is_plain_text:
            yield {"role": message.role, "content": message.text}
        elif message.role == "user":
            yield {"role": "user", "content": [self._write_content(part) for part in message.parts]}
        elif message.role == "tool":
            result, *others = message.parts
            assert isinstance(result, ToolResult)
            content = [self._write_content(part) for part in (Text(result.content), *others)]
            output = content if others else result.content
            yield {"type": "function_call_output", "call_id": result.call_id, "output": output}
        else:
            yield from map(self._write_output, self.own_parts(message))

    def _write_content(self, part: Part) -> Json:
        if isinstance(part, Text):
            return {"type": "input_text", "text": part.text}
        if isinstance(part, Opaque):
            return part.data
        assert isinstance(part, Media)
        if part.is_image:
            return {"type": "input_image", "image_url": part.as_url, "detail": "auto"}
        if part.url:
            return {"type": "input_file", "file_url": part.url}
        return {"type": "input_file", "filename": "document.pdf", "file_data": part.as_url}

    def _write_output(self, part: Part) -> Json:
        if isinstance(part, ToolCall):
            call = {"type": "function_call", "call_id": part.id, "name": part.name, "arguments": part.arguments_text}
            return call | self.extra_of(part)
        if isinstance(part, Text) and (item := self.extra_of(part)):
            content = [{"type": "output_text", "text": part.text, "annotations": []}]
            return {"type": "message", "role": "assistant", "content": content} | item
        if isinstance(part, Text):
            return {"role": "assistant", "content": part.text}
        return self._write_content(part)

    def read_request(self, body: Json, path: str) -> ModelRequest:
        given, choice = body.get("input") or [], body.get("tool_choice") or "auto"
        if not given and not body.keys() & {"previous_response_id", "conversation", "prompt"}:
            raise ValueError("there is no input")
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        system = [text_message("system", body["instructions"])] if body.get("instructions") else []
        params = other_fields(body, "model", "input", "instructions", "tools", "tool_choice", "text", "stream")
        if text_options := other_fields(body.get("text") or {}, "format"):
            params["text"] = text_options
        forced = dig(choice, "name")
        return ModelRequest(
            model=body.get("model"),
            messages=(*system, *self._read_items(items)),
            tools=tuple(tool for holder in (body, *items) for tool in _tools_in(holder)),
            tool_choice="required" if forced else choice if isinstance(choice, str) else "auto",
            forced_tool=forced,
            schema=read_format(dig(body, "text", "format")),
            params=params,
            stream=body.get("stream") is True,
        )

    def _read_items(self, items: list[Json]) -> list[Message]:
        """The model's items that follow each other are one turn, until it has a second text."""
        messages: list[Message] = []
        for message in map(self._read_item, items):
            before = messages[-1] if messages else None
            if before and before.role == message.role == "assistant" and not (before.text and message.text):
                messages[-1] = Message("assistant", before.parts + message.parts)
            else:
                messages.append(message)
        return messages

    def _read_item(self, item: Json) -> Message:
        kind = item.get("type") or "message"
        if kind == "message":
            content = item["content"]
            parts = (Text(content),) if isinstance(content, str) else tuple(map(self._read_content, content))
            return Message(item["role"], parts)
        if kind == "function_call":
            return Message("assistant", (self._read_call(item),))
        if kind == "function_call_output":
            output = item["output"]
            parts = () if isinstance(output, str) else tuple(map(self._read_content, output))
            others = [part for part in parts if not isinstance(part, Text)]
            return Message("tool", (ToolResult(item.get("call_id", ""), "", texts_in(output)), *others))
        is_a_result = kind.endswith(("_output", "_response"))
        return Message("tool" if is_a_result else item.get("role", "assistant"), (Opaque(self.name, item),))

    def _read_content(self, part: Json) -> Part:
        if part["type"] in _TEXT_TYPES:
            return Text(part["text"])
        url = part.get("image_url") or part.get("file_data") or part.get("file_url")
        if isinstance(url, str) and url.startswith(("data:", "http")):
            return media_from_url(url, PDF if part["type"] == "input_file" else None)
        return Opaque(self.name, part)

    def _read_call(self, item: Json) -> ToolCall:
        extra = self.extra(item, "type", "call_id", "name", "arguments")
        return tool_call(item.get("call_id"), item.get("name"), item.get("arguments"), extra)

    def output_limit(self, params: Mapping[str, Any]) -> Any:
        return params.get("max_output_tokens")

    def read_usage(self, body: Json) -> Usage | None:
        usage = body.get("usage")
        return usage_in(
            usage,
            ["input_tokens"],
            ["output_tokens"],
            cached=dig(usage, "input_tokens_details", "cached_tokens"),
            cache_write=dig(usage, "input_tokens_details", "cache_write_tokens"),
            reasoning=dig(usage, "output_tokens_details", "reasoning_tokens"),
        )

    def read_summary(self, body: Json) -> ModelResponse:
        status = body.get("status")
        finish = dig(body, "incomplete_details", "reason") or (
            "max_output_tokens" if status == "incomplete" else status
        )
        return ModelResponse(
            finish=None if status in ("queued", "in_progress") else finish,
            model=body.get("model"),
            refusal="".join(_refusals(body.get("output"))),
            cost=cost_in(body.get("usage")),
        )

    def read_parts(self, body: Json) -> Iterator[Part]:
        if body.get("status") in ("queued", "in_progress"):
            raise Fault(Signal.INCOMPLETE, f"the response is still {body['status']}")
        for item in objects(required(body, "output", list), "output"):
            if item.get("type") == "function_call":
                yield self._read_call(item)
            elif item.get("type") == "message" and item.get("phase") != "commentary":
                content = objects(item.get("content"), "output[].content")
                texts = [part for part in content if part.get("type") in _TEXT_TYPES]
                text = "".join(required(part, "text", str, "output[].content[].") for part in texts)
                yield Text(text, self.extra(item, "type", "role", "content"))
            else:
                yield Opaque(self.name, item)

    def assemble(self, events: Iterable[Json], params: Mapping[str, Any]) -> tuple[Json, bool]:
        return assemble(events)

    def has_token(self, event: Json) -> bool:
        return bool(event.get("delta"))


def _tools_in(holder: Json) -> Iterator[Tool]:
    """Tools may also be offered inside a namespace, and in an item of the input."""
    for tool in optional(holder.get("tools"), list, "tools"):
        if tool.get("type") == "namespace":
            yield from _tools_in(tool)
        else:
            yield read_tool(tool)


def _refusals(output: Any) -> Iterator[str]:
    for item in output if isinstance(output, list) else ():
        content = dig(item, "content")
        for part in content if isinstance(content, list) else ():
            if dig(part, "type") == "refusal":
                yield str(part.get("refusal") or "no reason given")


WIRE = OpenAIResponses()
