"""The mock as a custom endpoint, in the shape that the contract gives it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from modelseam.apis.mock import STATUSES, Asked, Json, Speech, Voice, chat_messages
from modelseam.findings import Message

_PLACEHOLDER = re.compile(r"\{\{\s*(prompt|messages)\s*\}\}")


class CustomVoice(Voice):
    endings: ClassVar = {"stop": ""}

    def __init__(self, request: Mapping[str, Any], reply: Mapping[str, str]) -> None:
        self._request, self.paths = request, reply
        self.answer_key = reply["text"].split(".")[0]

    def read(self, body: Json, path: str) -> Asked:
        template, sent = next(_placed(self._request, body))
        before, name, after = _PLACEHOLDER.split(template, maxsplit=1)
        if name == "messages" and isinstance(sent, list):
            return Asked(chat_messages(sent))
        model = str(body.get("model"))
        before, after = (re.sub(r"\{\{\s*model\s*\}\}", lambda _: model, part) for part in (before, after))
        return Asked((Message("user", sent.removeprefix(before).removesuffix(after)),), flat=True)

    def whole(self, speech: Speech) -> Any:
        counts = dict(zip(("input_tokens", "output_tokens", "total_tokens"), speech.counts or (), strict=False))
        body = None
        for field, value in (counts | {"model": speech.model, "text": speech.text}).items():
            if field in self.paths and value is not None:
                body = _put(body, self.paths[field].split("."), value)
        return body

    def error(self, cause: str, message: str) -> tuple[int, Json]:
        return STATUSES[cause], {"error": message}


def _placed(template: Any, sent: Any) -> Iterator[tuple[str, Any]]:
    """Each placeholder of the request's template, with what was sent in its place."""
    if isinstance(template, str):
        if _PLACEHOLDER.search(template):
            yield template, sent
    elif isinstance(template, dict | list):
        for key, part in template.items() if isinstance(template, dict) else enumerate(template):
            if _PLACEHOLDER.search(str(part)):
                yield from _placed(part, sent[key])


def _put(into: Any, steps: list[str], value: Any) -> Any:
    if not steps:
        return value
    step = steps[0]
    if re.fullmatch("[0-9]{1,3}", step) and not isinstance(into, dict):
        items = into if isinstance(into, list) else []
        items += [None] * (int(step) + 1 - len(items))
        items[int(step)] = _put(items[int(step)], steps[1:], value)
        return items
    fields = into if isinstance(into, dict) else {}
    return fields | {step: _put(fields.get(step), steps[1:], value)}
