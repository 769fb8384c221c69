"""Suggests a mask for a difference that looks like an id or a time. It never hides text that did not change."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from modelseam.evidence.explaining.differences import Difference, changed_span, is_never_masked
from modelseam.evidence.model import Exchange
from modelseam.evidence.requests import Request, texts_in_requests, texts_of
from modelseam.sources.dates import MAY_CHANGE
from modelseam.sources.files import SourceFiles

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
    r"\d+",
)
_NUMBERED = re.compile(r"(?:\b(?:id|request|order|ticket|session|run|trace|job|no|number|ref)\W{0,4}|[a-z]* ?#)$", re.I)
_LONGEST_LEAD = 60
_LONG_NUMBER = 5  # digits, as a port has


class Changed(NamedTuple):
    """A value that may be new on each run."""

    pattern: str
    value: str
    lead: str  # the text before it
    starts_the_text: bool  # whether the lead does

    def masks(self) -> Iterator[str]:
        """The widest first. Each is tied to what comes before it, so that it hides no such value elsewhere."""
        for word in reversed(list(re.finditer(r"(?<![A-Za-z])[A-Za-z]", self.lead))):
            if not MAY_CHANGE.search(self.lead, word.start()):
                yield _escaped(self.lead[word.start() :]) + self.pattern
        if self.starts_the_text:
            yield f"^{_escaped(self.lead)}{self.pattern}"


class Suggester:
    def __init__(self, exchanges: Sequence[Exchange], source: SourceFiles) -> None:
        self._exchanges, self._source = exchanges, source

    def mask_for(self, found: Sequence[Difference], sent: Request) -> str | None:
        for difference in found:
            changed = changed_in(difference)
            if changed is None or (len(changed.value) >= _LONG_NUMBER and self._source.count(changed.value)):
                continue  # what the source spells was edited
            for mask in changed.masks():
                if not self._hides_too_much(re.compile(mask), found, sent):
                    return mask
        return None

    def _hides_too_much(self, mask: re.Pattern[str], found: Sequence[Difference], sent: Request) -> bool:
        """Whether it matches text that is the same on both sides, or recorded text that the source spells."""
        before = {hit[0] for difference in found for text in texts_of(difference.old) for hit in mask.finditer(text)}
        after = {hit[0] for difference in found for text in texts_of(difference.new) for hit in mask.finditer(text)}
        in_request = {hit[0] for text in texts_in_requests([sent]) for hit in mask.finditer(text)}
        if in_request - (after - before):
            return True
        recorded = {hit[0] for text in self._recorded_texts for hit in mask.finditer(text)}
        return any(map(self._source.count, after | recorded))

    @cached_property
    def _recorded_texts(self) -> set[str]:
        return texts_in_requests([exchange.request for exchange in self._exchanges])


def changed_in(difference: Difference) -> Changed | None:
    """The first thing that differs between two texts, if that looks like an id or a time."""
    path, old, new = difference
    if type(old) is not str or type(new) is not str or is_never_masked(path[-1]):
        return None
    start, _, _ = changed_span(old, new)
    window = max(0, start - _LONGEST_LEAD)
    old, new, start = old[window : start + 200], new[window : start + 200], start - window
    for pattern in _CHANGING:
        one, other = _match_at(pattern, old, start), _match_at(pattern, new, start)
        if not one or not other or one[0] == other[0] or old[: one.start()] != new[: other.start()]:
            continue
        if not pattern.startswith("tmp") and not (re.search(r"\d", one[0]) and re.search(r"\d", other[0])):
            continue
        lead = new[: other.start()]
        if pattern == r"\d+" and not _NUMBERED.search(lead) and min(len(one[0]), len(other[0])) < _LONG_NUMBER:
            return None
        return Changed(pattern, other[0], lead, starts_the_text=window == 0)
    return None


def _match_at(pattern: str, text: str, place: int) -> re.Match[str] | None:
    """The first match of whole words that does not end before this place."""
    matches = re.finditer(rf"(?<![A-Za-z0-9]){pattern}(?![A-Za-z0-9])", text)
    return next((match for match in matches if match.end() > place), None)


def _escaped(text: str) -> str:
    """Easier to read than `re.escape`, and all on one line."""
    escaped = re.sub(r"([\\.^$*+?()\[\]{}|])", r"\\\1", text)
    return re.sub(r"[^\S ]", r"\\s", escaped)
