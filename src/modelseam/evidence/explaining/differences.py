"""Says how a request differs from the recorded one that is most like it."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from modelseam.diffs import compare
from modelseam.evidence.explaining.likeness import common_start, kind_words, likeness, own_words
from modelseam.evidence.matching.masking import CallIds, Masks, with_numbered_calls
from modelseam.evidence.requests import Exchange, Request, by_recording, recorded_api
from modelseam.evidence.storage.packing import MEDIA
from modelseam.jsondata import KeyPath, show_path

ABSENT: Any = object()

_MOST_SHOWN, _MOST_FOUND = 5, 50
_KINDS_TO_SEARCH, _FINALISTS = 5, 8
_TOKEN = re.compile(r"\w+|\s+|.", re.S)


class Difference(NamedTuple):
    path: KeyPath
    old: Any  # or ABSENT, as is `new`
    new: Any


class Nearest:
    def __init__(self, exchanges: Sequence[Exchange], masks: Masks) -> None:
        self._masks, self._exchanges = masks, by_recording(exchanges)
        self._kinds = {each: kind_words(each.shared) for each in self._exchanges}
        self._own_words = cache(lambda exchange: own_words(exchange.request))

    def to(self, request: Request) -> tuple[Exchange, list[Difference]] | None:
        kind, own = kind_words(request), own_words(request)
        alike = {
            recording: likeness(words, kind) + (0.2 if recording.shared.endpoint == request.endpoint else 0)
            for recording, words in self._kinds.items()
            if recording.shared.is_model_call == request.is_model_call
        }
        # The first question of every kind is weighed too, since a short prompt may have been written anew.
        ranked = sorted(alike, key=alike.__getitem__, reverse=True)
        candidates = [exchange for each in ranked[:_KINDS_TO_SEARCH] for exchange in self._exchanges[each]]
        candidates += [self._exchanges[each][0] for each in ranked[_KINDS_TO_SEARCH:]]

        def score(exchange: Exchange) -> float:
            same_turn = 0.2 if exchange.request.thread.length == request.thread.length else 0
            return round(alike[exchange.recording] + likeness(self._own_words(exchange), own) + same_turn, 2)

        finalists = sorted(candidates, key=score, reverse=True)[:_FINALISTS]
        tied = [each for each in finalists if score(each) == score(finalists[0])]
        found = [(each, differences(each.request, request, self._masks)) for each in tied]
        return min(found, key=lambda each: len(each[1]), default=None)


def differences(old: Request, new: Request, masks: Masks) -> list[Difference]:
    """Those that count, with the system text and the messages first."""
    before, after = _whole(old), _whole(new)
    return list(islice(_walk((), before, after, masks), _MOST_FOUND))


def _whole(request: Request) -> dict[str, Any]:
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
    return re.sub(r"<U\+FDD3>|\\ufdd3", "call ", "\n".join(lines))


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
    end = common_start(before[start:][::-1], after[start:][::-1])
    tail = sum(map(len, after[len(after) - end :]))
    return sum(map(len, after[:start])), len(old) - tail, len(new) - tail
