"""Reads and writes NAME.golden.yml."""

import json
import posixpath
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from modelseam.contract.model import Prompt
from modelseam.errors import ConfigError, Mistake
from modelseam.evidence.golden import GOLDEN_VERSION, Golden, GoldenCall, GoldenFile, GoldenReply, GoldenStep, Pin
from modelseam.files.document import Document
from modelseam.files.folder import Folder
from modelseam.files.validation import validate
from modelseam.files.yaml_writer import write_yaml
from modelseam.findings import Usage
from modelseam.jsondata import compact

GOLDEN_ENDINGS = (".golden.yml", ".golden.yaml")
_HEADER = (
    f"# Written by `modelseam record` and `modelseam pin`. Commit it with its prompt.\nversion: {GOLDEN_VERSION}\n"
)


def read_goldens(folder: Folder, prompts: Iterable[Prompt]) -> dict[str, GoldenFile]:
    goldens = {}
    mistakes: list[Mistake] = []
    for prompt in prompts:
        try:
            goldens[prompt.name] = _find(folder, prompt)
        except ConfigError as error:
            advice = " (or delete this golden, and record it again)"
            mistakes += [mistake._replace(message=mistake.message + advice) for mistake in error.mistakes]
    if mistakes:
        raise ConfigError(*mistakes)
    return goldens


def _find(folder: Folder, prompt: Prompt) -> GoldenFile:
    stem = posixpath.join(prompt.folder, prompt.name)
    for path in (stem + ending for ending in GOLDEN_ENDINGS):
        try:
            return GoldenFile(path, _read_golden(Document(path, folder.read(path)), prompt))
        except FileNotFoundError:
            continue
    return GoldenFile(stem + GOLDEN_ENDINGS[0], None)


def _read_golden(document: Document, prompt: Prompt) -> Golden:
    validate(document, "golden")
    document.raise_any()
    version = document.data["version"]
    pins = {part: Pin(**pin) for part, pin in document.data["files"].items()}
    for part, file in prompt.files.items():
        if (own := Pin(file.sha256, file.text)) == pins.get(part):
            pins[part] = own  # so that an unchanged prompt is not in memory twice
    replies = {}
    for case, by_endpoint in document.data["cases"].items():
        for endpoint, fields in by_endpoint.items():
            reply = _read_reply(fields)
            if reply.reply is None and not reply.steps:
                document.note(("cases", case, endpoint, "reply"), "a case with no `steps` must have a reply")
            # Format 1 has no hashes, so its replies are taken as they stand.
            replies[case, endpoint] = reply.sealed() if version == 1 and reply.sha256 is None else reply
    document.raise_any()
    return Golden(pins, replies, version)


def _read_reply(fields: dict[str, Any]) -> GoldenReply:
    steps = tuple(
        GoldenStep(
            calls=tuple(GoldenCall(call["name"], compact(call["arguments"])) for call in step["calls"]),
            text=step.get("text", ""),
            usage=_read_usage(step.get("usage")),
        )
        for step in fields.get("steps", ())
    )
    return GoldenReply(**fields)._replace(usage=_read_usage(fields["usage"]), steps=steps)


def _read_usage(counts: dict[str, int | None] | None) -> Usage | None:
    return Usage(**counts) if counts else None


def write_golden(folder: Folder, path: str, golden: Golden) -> None:
    by_case: dict[str, list[tuple[str, GoldenReply]]] = {}
    for (case, endpoint), reply in golden.replies.items():
        by_case.setdefault(case, []).append((endpoint, reply))
    cases = "".join(_case_yaml(case, tuple(replies)) for case, replies in by_case.items())
    cases = f"cases:\n{cases}" if cases else "cases: {}\n"
    folder.write(path, _HEADER + _pins_yaml(tuple(golden.pins.items())) + cases)


# `record` saves after every reply, so each piece of the file is laid out only once.
@lru_cache(maxsize=64)
def _pins_yaml(pins: tuple[tuple[str, Pin], ...]) -> str:
    return write_yaml({"files": {part: pin._asdict() for part, pin in pins}})


@lru_cache(maxsize=16384)
def _case_yaml(case: str, replies: tuple[tuple[str, GoldenReply], ...]) -> str:
    by_endpoint = {endpoint: _reply_fields(reply) for endpoint, reply in replies}
    return write_yaml({"cases": {case: by_endpoint}}).removeprefix("cases:\n")


def _reply_fields(reply: GoldenReply) -> dict[str, Any]:
    fields = {
        "steps": [_step_fields(step) for step in reply.steps],
        "reply": reply.reply,
        "source": reply.source,
        "asked_for": reply.asked_for,
        "model_id": reply.model_id,
        "usage": reply.usage.as_dict() if reply.usage else None,
        "recorded_at": reply.recorded_at,
        "request_sha256": reply.request_sha256,
        "sha256": reply.sha256,
    }
    return {key: value for key, value in fields.items() if value or key in ("reply", "usage")}


def _step_fields(step: GoldenStep) -> dict[str, Any]:
    calls = [{"name": call.name, "arguments": json.loads(call.arguments)} for call in step.calls]
    fields = {"text": step.text, "calls": calls, "usage": step.usage.as_dict() if step.usage else None}
    return {key: value for key, value in fields.items() if value}
