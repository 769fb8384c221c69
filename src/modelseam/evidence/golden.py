"""A prompt's pins, and the replies that are the evidence for them."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from modelseam.contract.calls import Call, sha256_of_json
from modelseam.contract.model import Prompt
from modelseam.findings import Usage
from modelseam.messages import Part, Text, ToolCall

GOLDEN_VERSION = 2


class Pin(NamedTuple):
    sha256: str
    text: str


class GoldenCall(NamedTuple):
    name: str
    arguments: str  # as JSON


class GoldenStep(NamedTuple):
    """A reply with tool calls, on the way to the answer."""

    calls: tuple[GoldenCall, ...]
    text: str = ""
    usage: Usage | None = None

    def parts(self, id_prefix: str) -> tuple[Part, ...]:
        calls = [
            ToolCall(f"{id_prefix}{index}", call.name, json.loads(call.arguments))
            for index, call in enumerate(self.calls)
        ]
        return (Text(self.text), *calls) if self.text else tuple(calls)


class GoldenReply(NamedTuple):
    reply: str | None  # None for a case that ends at a tool call
    source: str  # recorded | written | carried
    model_id: str
    usage: Usage | None
    recorded_at: str
    request_sha256: str
    steps: tuple[GoldenStep, ...] = ()
    asked_for: str | None = None  # the endpoint's model at the time; format 1 does not say
    sha256: str | None = None  # of the rest, as the file has it

    def sealed(self) -> "GoldenReply":
        """With the hash by which a later edit shows. A written reply has none, since people may edit it."""
        return self._replace(sha256=None if self.source == "written" else self._own_sha256())

    @property
    def is_edited(self) -> bool:
        return self.sha256 != self.sealed().sha256

    def _own_sha256(self) -> str:
        """Stored goldens hold this hash, so its form never changes."""
        steps = [
            [step.text, [[call.name, json.loads(call.arguments)] for call in step.calls], _counts(step.usage)]
            for step in self.steps
        ]
        fields = [self.reply, self.source, self.model_id, _counts(self.usage), self.request_sha256, self.asked_for]
        return sha256_of_json([*fields, steps])


def _counts(usage: Usage | None) -> dict[str, int | None] | None:
    return usage.as_dict() if usage else None


ReplyKey = tuple[str, str]  # the case, and the endpoint


class Golden(NamedTuple):
    pins: Mapping[str, Pin] = {}  # by part, as in Prompt.files
    replies: Mapping[ReplyKey, GoldenReply] = {}
    version: int = GOLDEN_VERSION


class GoldenFile(NamedTuple):
    path: str
    golden: Golden | None  # None if there is no such file yet


Goldens = Mapping[str, GoldenFile]  # by prompt


class Pinned(NamedTuple):
    """A case on an endpoint, with its reply if it has one."""

    call: Call
    golden: GoldenReply | None


def reply_key(call: Call) -> ReplyKey:
    return call.case_name, call.endpoint.name


def pins_of(prompt: Prompt) -> dict[str, Pin]:
    return {part: Pin(file.sha256, file.text) for part, file in prompt.files.items()}
