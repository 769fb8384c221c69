"""A good reply that a fault is about to spoil, and the marker that lets a drill see a bad one leak."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from modelseam.apis.fields import json_or_text, tool_call
from modelseam.apis.mock import MockApi
from modelseam.contract.model import Prompt
from modelseam.jsondata import KeyPath, replaced
from modelseam.messages import ModelRequest, ModelResponse, Text, ToolCall
from modelseam.schemas.validator import JsonSchema
from modelseam.server.replies import reply_with
from modelseam.server.server import Outgoing

MARKER = "MODELSEAM_BAD_REPLY"
MOST_PLACES = 200  # of a golden, to try damage at


class DoesNotApply(Exception):
    """This fault has nothing to spoil here. The message says why."""


class GoodReply(NamedTuple):
    """Its answer is its text, or else the arguments of its first tool call."""

    mock: MockApi
    request: ModelRequest
    response: ModelResponse
    prompt: Prompt
    earlier_calls: tuple[ToolCall, ...] = ()  # good tool calls for this prompt, where the reply itself has none

    @property
    def api(self) -> MockApi:
        return self.mock.for_request(self.request)

    @property
    def call(self) -> ToolCall | None:
        return next(iter(self.response.message.tool_calls), None)

    @property
    def answer(self) -> str:
        return self.call.arguments_text if self.call else self.response.message.text

    @property
    def is_a_step(self) -> bool:
        """Whether it calls a tool on the way to the answer."""
        return self.call is not None and self.call.name in self.prompt.tools

    @property
    def schema(self) -> JsonSchema | None:
        return self.prompt.tools[self.call.name].schema if self.call and self.is_a_step else self.prompt.schema

    @property
    def is_json(self) -> bool:
        return bool(self.schema or self.prompt.tool or self.is_a_step)

    def with_answer(self, answer: str) -> "GoodReply":
        if self.call is None:
            return self.with_parts(Text(answer))
        spoiled = tool_call(self.call.id, self.call.name, answer)
        return self.with_parts(*(spoiled if part is self.call else part for part in self.response.parts))

    def with_parts(self, *parts: Any) -> "GoodReply":
        return self._replace(response=self.response._replace(parts=parts))

    def marked(self) -> "GoodReply":
        """Still valid, but with the marker in its answer."""
        return self.with_answer(self.marked_answer)

    @property
    def marked_answer(self) -> str:
        return json.dumps(self.marked_value, ensure_ascii=False) if self.is_json else f"{MARKER} {self.answer}"

    @property
    def value(self) -> Any:
        text = self.answer
        if self.prompt.unwrap:  # the golden may be fenced, or follow a think block
            text = text.rpartition("</think>")[2].strip().removeprefix("```json").strip("`")
        return json_or_text(text)

    @property
    def marked_value(self) -> Any:
        """The value with the marker in every string that the schema leaves free."""
        value, schema = self.value, self.schema
        for path, item in list(places(value))[:MOST_PLACES]:
            if isinstance(item, str):
                with_marker = replaced(value, path, f"{MARKER} {item}")
                if schema is None or schema.accepts(with_marker):
                    value = with_marker
        return value

    def send(self, **changes: Any) -> Outgoing:
        """`changes` are to the fields of the response."""
        return reply_with(self.api, self.response._replace(**changes), self.request)


Damage = Callable[[GoodReply], Outgoing]


def need(condition: object, otherwise: str) -> None:
    if not condition:
        raise DoesNotApply(otherwise)


def places(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """The value and all that is in it, taking only the first item of a list."""
    yield path, value
    if isinstance(value, dict):
        for key, child in value.items():
            yield from places(child, (*path, key))
    elif isinstance(value, list) and value:
        yield from places(value[0], (*path, 0))
