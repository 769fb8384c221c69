"""Requests and replies of Ollama's own /api/chat."""

import base64
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from modelseam.apis.fields import Json, missing, objects, optional, required, tool_call, usage_in
from modelseam.apis.openai_chat.wire import read_tool, write_function
from modelseam.apis.wire import Wire, other_fields, usual_settings
from modelseam.findings import Fault, Usage
from modelseam.jsondata import dig
from modelseam.messages import (
    Media,
    Message,
    ModelRequest,
    ModelResponse,
    Opaque,
    Part,
    Text,
    ToolCall,
    ToolResult,
    media_type_of,
)
from modelseam.signals import Signal


class Ollama(Wire):
    name = "ollama"
    path = "/api/chat"
    event_key = "model"
    stream_type = "application/x-ndjson"
    keeps_order_of_parts = False
    setting_paths = usual_settings("options", limit="num_predict")
    any_json_params: Mapping[str, Any] = {"format": "json"}

    def carries_media(self, media: Media) -> bool:
        return media.is_image and not media.url

    def write_request(self, request: ModelRequest) -> Json:
        messages = [self._write_message(message) for message in request.messages]
        body: Json = {"model": request.model, "messages": messages, "stream": request.stream}
        if request.tools:
            body["tools"] = [{"type": "function", "function": write_function(tool)} for tool in request.tools]
        if request.schema is not None:
            body["format"] = request.schema
        return body

    def _write_message(self, message: Message) -> Json:
        written: Json = {"role": message.role, "content": message.text}
        for part in self.own_parts(message):
            if isinstance(part, Media):
                written.setdefault("images", []).append(part.base64)
            elif isinstance(part, ToolCall):
                function = {"name": part.name, "arguments": part.arguments}
                written.setdefault("tool_calls", []).append({"function": function})
            elif isinstance(part, ToolResult):
                written |= {"content": part.content, "tool_name": part.name}
            elif isinstance(part, Opaque):
                written |= part.data
        return written

    def read_request(self, body: Json, path: str) -> ModelRequest:
        wanted = body.get("format")
        return ModelRequest(
            model=body.get("model"),
            messages=tuple(map(self._read_message, body["messages"])),
            tools=tuple(map(read_tool, body.get("tools") or ())),
            schema={} if wanted == "json" else wanted or None,
            params=other_fields(body, "model", "messages", "tools", "format", "stream"),
            stream=body.get("stream") is not False,
        )

    def _read_message(self, message: Json) -> Message:
        if message["role"] == "tool":
            return Message("tool", (ToolResult("", message.get("tool_name") or "", message.get("content") or ""),))
        images = [base64.b64decode(image) for image in message.get("images") or ()]
        media = [Media(image, media_type_of(image) or "image/png") for image in images]
        return Message(message["role"], (*self._said(message), *media))

    def _said(self, message: Json) -> Iterator[Part]:
        if thinking := message.get("thinking"):
            yield Opaque(self.name, {"thinking": thinking})
        if text := optional(message.get("content"), str, "message.content"):
            yield Text(text)
        for call in objects(message.get("tool_calls"), "message.tool_calls"):
            yield tool_call(call.get("id"), dig(call, "function", "name"), dig(call, "function", "arguments"))

    def output_limit(self, params: Mapping[str, Any]) -> Any:
        return dig(params.get("options"), "num_predict")

    def read_usage(self, body: Json) -> Usage | None:
        return usage_in(body, ["prompt_eval_count"], ["eval_count"])

    def read_summary(self, body: Json) -> ModelResponse:
        # Loading or unloading a model ends with no text, which is the better thing to report.
        reason = body.get("done_reason")
        return ModelResponse(finish=None if reason in ("load", "unload") else reason, model=body.get("model"))

    def read_parts(self, body: Json) -> Iterator[Part]:
        message = required(body, "message", dict)
        if body.get("done") is False:
            raise Fault(Signal.INCOMPLETE, "the server gave up before the answer was done")
        if not message.keys() & {"content", "tool_calls", "thinking"}:
            raise missing("message.content", message)
        return self._said(message)

    def assemble(self, events: Iterable[Json], params: Mapping[str, Any]) -> tuple[Json, bool]:
        last: Json = {}
        text: list[str] = []
        thinking: list[str] = []
        calls: list[Any] = []
        for last in events:
            message = optional(last.get("message"), dict, "message")
            text.append(optional(message.get("content"), str, "message.content"))
            thinking.append(optional(message.get("thinking"), str, "message.thinking"))
            calls += optional(message.get("tool_calls"), list, "message.tool_calls")
        whole = {"content": "".join(text), "thinking": "".join(thinking), "tool_calls": calls}
        return last | {"message": whole}, last.get("done") is True

    def has_token(self, event: Json) -> bool:
        return any(dig(event, "message", key) for key in ("content", "thinking", "tool_calls"))


WIRE = Ollama()
