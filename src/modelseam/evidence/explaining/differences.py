"""The one place where two requests are compared, and what differs is written as a diff."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from modelseam.diffs import common_end, common_start, compare
from modelseam.evidence.matching.masking import CallIds, Masks, with_numbered_calls
from modelseam.evidence.requests import Request, recorded_api
from modelseam.evidence.storage.packing import MEDIA
from modelseam.jsondata import KeyPath, show_path

ABSENT: Any = object()

_MOST_SHOWN, _MOST_FOUND = 5, 50
_TOKEN = re.compile(r"\w+|\s+|.", re.S)


class Difference(NamedTuple):
    path: KeyPath
    old: Any  # or ABSENT, as is `new`
    new: Any


def differences(old: Any, new: Any, masks: Masks) -> list[Difference]:
    """Those that count, between two requests as `comparable` or declared.py gives them."""
    return list(islice(_walk((), old, new, masks), _MOST_FOUND))


def comparable(request: Request) -> dict[str, Any]:
    """All of a recorded request, with the system text and the messages first."""
    api, ids, messages = recorded_api(request.api), CallIds(), []
    for message in request.thread.messages():
        numbered, ids = with_numbered_calls(request.api, message, ids)
        messages.append(numbered)
    said = {key: request.settings[key] for key in api.system_keys if key in request.settings}
    said |= {api.messages_key: messages} if messages else {}
    address = {"the path": f"{request.method} {request.path}", "the endpoint": request.endpoint}
    return said | request.settings | address | {f"the header {name}": text for name, text in request.headers.items()}


def _walk(path: KeyPath, old: Any, new: Any, masks: Masks) -> Iterator[Difference]:
    if type(old) is dict and type(new) is dict and MEDIA not in old and MEDIA not in new:
        for key in old | new:
            if key not in old or key not in new:
                yield Difference((*path, key), old.get(key, ABSENT), new.get(key, ABSENT))
            elif is_never_masked(key) and type(old[key]) is not dict:
                if old[key] != new[key]:
                    yield Difference((*path, key), old[key], new[key])
            else:
                yield from _walk((*path, key), old[key], new[key], masks)
    elif type(old) is list and type(new) is list:
        # An item that was put in or taken out must not make all those after it look changed.
        end = 0
        while len(old) != len(new) and end < min(len(old), len(new)) and masks.same(old[-1 - end], new[-1 - end]):
            end += 1
        old, new = old[: len(old) - end], new[: len(new) - end]
        for index in range(max(len(old), len(new))):
            if index < min(len(old), len(new)):
                yield from _walk((*path, index), old[index], new[index], masks)
            elif index < len(old):
                yield Difference((*path, index), old[index], ABSENT)
            else:
                yield Difference((*path, index), ABSENT, new[index])
    elif not masks.same(old, new):
        if type(old) is str and type(new) is str:
            old = masks.brought_up_to_date(old, new)
        yield Difference(path, old, new)


def is_never_masked(key: str | int) -> bool:
    return key in ("model", "the path", "the endpoint") or str(key).startswith("the header ")


def diff_text(found: Sequence[Difference]) -> str:
    lines = []
    for difference in found[:_MOST_SHOWN]:
        where = show_path(difference.path, "")
        both_text = type(difference.old) is str and type(difference.new) is str
        diff = compare(_shown(difference.old, both_text), _shown(difference.new, both_text)).diff
        several_lines = both_text and "\n" in (difference.old + difference.new).strip()
        for line in diff.split("\n"):
            if line.startswith("@@"):
                line = f"@@ {where}, {line[3:]}" if several_lines else f"@@ {where} @@"
            lines.append(line)
    if len(found) > _MOST_SHOWN:
        lines.append("  … and more differences")
    # Half an emoji is text to JSON, but to no file or terminal.
    return re.sub(r"<U\+FDD3>|\\ufdd3", "call ", "\n".join(lines)).encode(errors="backslashreplace").decode()


def _shown(value: Any, as_text: bool) -> str:
    if value is ABSENT:
        return ""
    if as_text:
        return str(value)
    if type(value) is dict and MEDIA in value:
        return f"{value.get('prefix', '')}<media {value[MEDIA]}>\n"
    one_line = json.dumps(value, ensure_ascii=False)
    return (one_line if len(one_line) < 140 else json.dumps(value, ensure_ascii=False, indent=1)) + "\n"


def changed_span(old: str, new: str) -> tuple[int, int, int]:
    """Where the texts begin to differ, and where that ends in the old and in the new. It takes in whole words."""
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    start = common_start(before, after)
    end = common_end(before, after, start)
    tail = sum(map(len, after[len(after) - end :]))
    return sum(map(len, after[:start])), len(old) - tail, len(new) - tail
