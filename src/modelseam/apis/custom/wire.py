"""Any JSON endpoint: the contract says what to send and where the answer is."""

import re
from collections.abc import Mapping
from typing import Any

from modelseam.apis.wire import Answer, Dialect, Json, as_dicts, missing, optional
from modelseam.contract.model import Call, Endpoint

DEFAULT_REQUEST = {"prompt": "{{ prompt }}", "stream": False}
DEFAULT_REPLY = {"text": "result", "total_tokens": "usage.total_tokens"}
PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
PLACEHOLDER_NAMES = ("prompt", "messages", "model")


class Custom(Dialect):
    takes_schemas = False

    def path_for(self, endpoint: Endpoint, base_path: str) -> str:
        return base_path or "/"

    def encode(self, call: Call) -> Json:
        values = {
            "prompt": "\n\n".join(message.content for message in call.messages),
            "messages": as_dicts(call.messages),
            "model": call.endpoint.model,
        }
        body: Json = _filled(call.endpoint.request, values)
        return body

    def malformed(self, call: Call) -> Json:
        return {}

    def decode(self, body: Any, answer: Answer, endpoint: Endpoint) -> None:
        paths = endpoint.reply
        # A count whose parent has the wrong type reads as that parent, which the judge finds invalid.
        found = {field: _follow(body, path) for field, path in paths.items()}
        counts = {field: value if reached or value is None else [value] for field, (value, reached) in found.items()}
        answer.model = counts.get("model")
        answer.input_counts, answer.output_counts = (counts.get("input_tokens"),), (counts.get("output_tokens"),)
        answer.total_count = counts.get("total_tokens")
        text, reached = found["text"]
        if not reached and text is None:
            raise missing(paths["text"], body)
        if not reached:
            optional(text, dict, f"the way to {paths['text']}")
        answer.text = optional(text, str, paths["text"])


def steps(path: str) -> list[str | int]:
    return [int(step) if step.isascii() and step.isdigit() else step for step in path.split(".")]


def _follow(value: Any, path: str) -> tuple[Any, bool]:
    """The value at a dotted path and True; else False, with whatever of the wrong type was in the way."""
    for step in steps(path):
        if isinstance(value, dict):
            if str(step) not in value:
                return None, False
            value = value[str(step)]
        elif isinstance(value, list) and isinstance(step, int):
            if step >= len(value):
                return None, False
            value = value[step]
        else:
            return value, False
    return value, True


def _filled(template: Any, values: Mapping[str, Any]) -> Any:
    if isinstance(template, dict):
        return {key: _filled(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [_filled(item, values) for item in template]
    if not isinstance(template, str):
        return template
    if whole := PLACEHOLDER.fullmatch(template):
        return values[whole[1]]
    return PLACEHOLDER.sub(lambda found: str(values[found[1]]), template)
