"""Says how a request differs from the recorded one that is most like it."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from modelseam.diffs import compare
from modelseam.evidence.recordings.likeness import kind_words, likeness, own_words
from modelseam.evidence.recordings.masking import CallIds, Masks, with_numbered_calls
from modelseam.evidence.recordings.model import Exchange, Recording, Request, canonical, recorded_api
from modelseam.evidence.recordings.packing import MEDIA
from modelseam.jsondata import KeyPath, dig, show_path

ABSENT: Any = object()

_MOST_SHOWN, _MOST_FOUND = 5, 50
_KINDS_TO_SEARCH, _FINALISTS = 5, 8
# This much text at an edit shows another text to be from the same template.
_CONTEXT_CHARS, _SHORTEST_TELLING = 12, 8
_TOKEN = re.compile(r"\w+|\s+|.", re.S)
# What a changing value looks like, from the narrowest pattern to the widest.
_CHANGING = (
    r"\d{1,2}:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?",
    r"\d{1,4}[/.]\d{1,2}[/.]\d{1,4}",
    r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?(?:\d{1,2} )?"
    r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]* (?:\d{1,2},? )?\d{4}",
    r"\d{9,}(?:\.\d+)?",
    r"(?:0x)?[0-9a-f]{8,}",
    r"tmp\w{8}",
    r"pytest-\d+",
    r"[\w-]{16,}",
)
_NUMBERED = re.compile(r"(?:\b(?:id|request|order|ticket|session|run|trace|job|no|number|ref)\W{0,4}|[a-z]* ?#)$", re.I)


class Difference(NamedTuple):
    path: KeyPath
    old: Any  # or ABSENT, as is `new`
    new: Any


class Nearest:
    def __init__(self, recordings: Sequence[Recording], masks: Masks) -> None:
        self._masks = masks
        self._kinds = {each: kind_words(each.shared) for each in recordings}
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
        candidates = [exchange for each in ranked[:_KINDS_TO_SEARCH] for exchange in each.exchanges]
        candidates += [each.exchanges[0] for each in ranked[_KINDS_TO_SEARCH:]]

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
    def same(one: Any, other: Any) -> bool:
        return canonical(masks.value(one)) == canonical(masks.value(other))

    if type(old) is dict and type(new) is dict and MEDIA not in old and MEDIA not in new:
        for key in old | new:
            if key not in old or key not in new:
                yield Difference((*path, key), old.get(key, ABSENT), new.get(key, ABSENT))
            elif _is_never_masked(key) and type(old[key]) is not dict:
                if old[key] != new[key]:
                    yield Difference((*path, key), old[key], new[key])
            else:
                yield from _walk((*path, key), old[key], new[key], masks)
    elif type(old) is list and type(new) is list:
        # An item that was put in or taken out must not make all those after it look changed.
        end = 0
        while len(old) != len(new) and end < min(len(old), len(new)) and same(old[-1 - end], new[-1 - end]):
            end += 1
        old, new = old[: len(old) - end], new[: len(new) - end]
        for index in range(max(len(old), len(new))):
            if index < min(len(old), len(new)):
                yield from _walk((*path, index), old[index], new[index], masks)
            elif index < len(old):
                yield Difference((*path, index), old[index], ABSENT)
            else:
                yield Difference((*path, index), ABSENT, new[index])
    elif not same(old, new):
        if type(old) is str and type(new) is str:
            old = masks.brought_up_to_date(old, new)
        yield Difference(path, old, new)


def _is_never_masked(key: str | int) -> bool:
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
    start = end = 0
    while start < min(len(before), len(after)) and before[start] == after[start]:
        start += 1
    while end < min(len(before), len(after)) - start and before[-1 - end] == after[-1 - end]:
        end += 1
    tail = sum(map(len, after[len(after) - end :]))
    return sum(map(len, after[:start])), len(old) - tail, len(new) - tail


def would_change(found: Sequence[Difference], other: Request, masks: Masks) -> bool:
    """Whether another recorded request also holds something that these differences have replaced."""
    whole = _whole(other)
    for path, old, new in found:
        held = masks.value(dig(whole, *path))
        if held == (None if old is ABSENT else masks.value(old)):
            return True
        if type(held) is str and type(old) is str and type(new) is str:
            old = masks.text(old)
            start, end, _ = changed_span(old, masks.text(new))
            pieces = old[max(0, start - _CONTEXT_CHARS) : end], old[start : end + _CONTEXT_CHARS]
            if any(len(piece) >= _SHORTEST_TELLING and piece in held for piece in pieces):
                return True
    return False


def suggested_mask(found: Sequence[Difference]) -> str | None:
    """A pattern that would hide one of the differences, if that looks like an id or a time."""
    texts = [each for each in found if type(each.old) is str and type(each.new) is str]
    masks = (_mask_for(each.old, each.new) for each in texts if not _is_never_masked(each.path[-1]))
    return next(filter(None, masks), None)


def _mask_for(old: str, new: str) -> str | None:
    start, _, _ = changed_span(old, new)
    window = max(0, start - 60)
    old, new, start = old[window : start + 200], new[window : start + 200], start - window
    for pattern in (*_CHANGING, r"\d+"):
        one, other = _match_at(pattern, old, start), _match_at(pattern, new, start)
        if not one or not other or one.start() != other.start() or one[0] == other[0]:
            continue
        if old[: one.start()] != new[: one.start()]:
            continue
        if not pattern.startswith("tmp") and not (re.search(r"\d", one[0]) and re.search(r"\d", other[0])):
            continue
        lead = new[: other.start()]
        if pattern == r"\d+" and not _NUMBERED.search(lead) and min(len(one[0]), len(other[0])) < 5:
            return None
        # The word before it keeps the mask from hiding a real change elsewhere.
        word = re.search(r"[A-Za-z]+[^\w\n]{0,4}_?\Z", lead)
        return (re.sub(r"([\\.^$*+?()\[\]{}|])", r"\\\1", word[0]) if word else "") + pattern
    return None


def _match_at(pattern: str, text: str, place: int) -> re.Match[str] | None:
    """The first match of whole words that does not end before this place."""
    matches = re.finditer(rf"(?<![A-Za-z0-9]){pattern}(?![A-Za-z0-9])", text)
    return next((each for each in matches if each.end() > place), None)
