"""Anthropic Messages."""

from collections.abc import Iterable, Mapping
from typing import Any

from modelseam.apis.anthropic.schema import supported_schema
from modelseam.apis.wire import (
    Answer,
    Dialect,
    Json,
    as_dicts,
    latest,
    missing,
    objects,
    optional,
    required,
    slot,
    split_system,
)
from modelseam.contract.model import Call, Endpoint
from modelseam.jsondata import dig

_DEFAULT_MAX_TOKENS = 4096  # the API demands a limit
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Anthropic(Dialect):
    path = "/v1/messages"
    # The newer version refuses `temperature`, and compatible servers know only this one.
    headers: Mapping[str, str] = {"anthropic-version": "2023-06-01"}

    def key_headers(self, key: str) -> dict[str, str]:
        # The current SDK sends a bearer token; older SDKs and most gateways use x-api-key.
        return super().key_headers(key) | {"x-api-key": key}

    def encode(self, call: Call) -> Json:
        system, turns = split_system(call.messages)
        body: Json = {"model": call.endpoint.model, "max_tokens": _DEFAULT_MAX_TOKENS, "messages": as_dicts(turns)}
        if system:
            body["system"] = system
        if call.tool:
            body["tools"] = [{"name": call.tool, "input_schema": call.sent_schema}]
            body["tool_choice"] = {"type": "tool", "name": call.tool}
        elif call.sent_schema is not None:
            body["output_config"] = {"format": {"type": "json_schema", "schema": supported_schema(call.sent_schema)}}
        if call.endpoint.stream:
            body["stream"] = True
        return body

    def output_limit(self, params: Mapping[str, Any]) -> Any:
        return params.get("max_tokens", _DEFAULT_MAX_TOKENS)

    def decode(self, body: Json, answer: Answer, endpoint: Endpoint) -> None:
        answer.model, answer.finish = body.get("model"), body.get("stop_reason")
        answer.count(body.get("usage"), _INPUT_COUNTS, ["output_tokens"])
        if "content" not in body:
            raise missing("content", body)
        text = []
        for block in objects(body["content"], "content"):
            if block.get("type") == "text":
                text.append(required(block, "text", str, "content[]."))
            elif block.get("type") == "tool_use":
                answer.tool_calls.append((block.get("name"), block.get("input")))
        answer.text = "".join(text)
        if answer.finish == "refusal":
            answer.refusal = str(dig(body, "stop_details", "explanation") or "")

    def assemble(self, events: Iterable[Json], params: Mapping[str, Any]) -> tuple[Json, bool]:
        body: Json = {}
        finished = False
        blocks: dict[int, Json] = {}
        fragments: dict[int, list[str]] = {}
        for event in events:
            kind = event.get("type")
            if kind == "content_block_delta":
                delta = optional(event.get("delta"), dict, "delta")
                if fragment := delta.get("text") or delta.get("partial_json"):
                    fragments.setdefault(slot(event), []).append(optional(fragment, str, "delta.text"))
            elif kind == "content_block_start":
                blocks[slot(event)] = optional(event.get("content_block"), dict, "content_block")
            elif kind == "message_start":
                body = optional(event.get("message"), dict, "message")
                blocks, fragments = {}, {}  # a gateway that retries starts the message again
            elif kind == "message_delta":
                body |= {key: value for key, value in optional(event.get("delta"), dict, "delta").items() if value}
                body["usage"] = latest(body.get("usage"), event.get("usage"))
            elif kind == "message_stop":
                finished = True
        for index, parts in fragments.items():
            block = blocks.setdefault(index, {"type": "text"})
            if block.get("type") == "text":
                block["text"] = optional(block.get("text"), str, "content_block.text") + "".join(parts)
            else:
                block["input"] = "".join(parts)
        return body | {"content": [blocks[index] for index in sorted(blocks)]}, finished

    def has_token(self, event: Json) -> bool:
        return event.get("type") == "content_block_delta"
