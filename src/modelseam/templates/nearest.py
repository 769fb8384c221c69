"""Finds what a template would have produced, given a text that it did not quite produce.

The search walks through the template's fixed text, and keeps the most promising ways to line it up with the text.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from modelseam.templates.template import Gap, Shape

_LINES = re.compile(r"\n*[^\n]+|\n+")
_WORDS = re.compile(r"\s*\w+|\s*[^\w\s]|\s+")
_MOST_RIVALS = 24  # alignments kept that are no better than one which has used less of the text
_LONG_TEXT = 300
_SKIP_PENALTY = 2.0
_MOST_LEADERS = 100
_MOST_STEPS = 150_000
_CHARS_SEARCHED_IN_A_STEP = 2_000


class _Written(NamedTuple):
    """Text as a linked list, so that rival alignments share their beginnings."""

    before: "_Written | None"
    text: str


class _Alignment(NamedTuple):
    score: float  # a point for each character of fixed text that was found, less penalties
    position: int  # how much of the text is used up
    written: _Written | None
    in_gap: bool = False  # whether the text from `position` on goes to a var
    after_gap: str = ""  # fixed text that follows that var, and was not found
    just_missed: bool = False  # then the text that comes next probably stands in for what was missed


class _TooLong(Exception):
    pass


def nearest_rendering(shape: Shape, text: str) -> str:
    """If the search would take too long, the result is the template's fixed text with `…` for each gap."""
    for thorough in (True, False):
        with suppress(_TooLong):
            return _Search(text, thorough).best_rendering(shape)
    return "".join(part if isinstance(part, str) else "…" for part in shape)


class _Search:
    def __init__(self, text: str, thorough: bool) -> None:
        self._text, self._thorough = text, thorough
        self._places_to_try = _MOST_RIVALS if thorough else 2
        self._steps_left = _MOST_STEPS

    def best_rendering(self, shape: Shape) -> str:
        ends = self._through(shape, [_Alignment(0, 0, None)])
        best = max((self._matched(end, "", len(self._text)) for end in ends), key=lambda end: end.score)
        pieces = []
        written = best.written
        while written:
            pieces.append(written.text)
            written = written.before
        return "".join(reversed(pieces))

    def _through(self, shape: Shape, alignments: list[_Alignment]) -> list[_Alignment]:
        for part in shape:
            self._spend(len(alignments))
            if isinstance(part, str):
                for piece in self._pieces(part):
                    alignments = _best([after for each in alignments for after in self._after_piece(each, piece)])
            elif not part.options:
                alignments = [each._replace(in_gap=True) for each in alignments]
            else:
                alignments = self._through_options(part, alignments)
        return alignments

    def _through_options(self, gap: Gap, alignments: list[_Alignment]) -> list[_Alignment]:
        reached: dict[tuple[int, bool], _Alignment] = {}
        while alignments:
            after = _best([end for option in gap.options for end in self._through(option, alignments)])
            alignments = [
                each for each in after if _place(each) not in reached or each.score > reached[_place(each)].score
            ]
            reached.update((_place(each), each) for each in alignments)
            if not gap.repeats:
                break
            # Only the leaders go round again, or a long loop would take quadratic time.
            alignments = _best(alignments, most_leaders=4, most_rivals=0)
        return _best(list(reached.values()))

    def _pieces(self, fixed: str) -> Iterator[str]:
        """Cuts fixed text into words, but leaves whole each long run of lines that the text has."""
        if self._thorough and len(fixed) < _LONG_TEXT:
            yield from _WORDS.findall(fixed)
            return
        run: list[str] = []
        run_end = 0
        for line in _LINES.findall(fixed):
            found = self._find(line, run_end)
            if run and found != run_end:
                yield "".join(run)
                run = []
            if found < 0:
                yield from _WORDS.findall(line)
            else:
                run.append(line)
                run_end = found + len(line)
        if run:
            yield "".join(run)

    def _after_piece(self, alignment: _Alignment, piece: str) -> Iterator[_Alignment]:
        """The piece is either missing from the text, or is found further on."""
        missed = alignment._replace(score=alignment.score - len(piece) / 2, just_missed=True)
        if alignment.in_gap:
            yield missed._replace(after_gap=alignment.after_gap + piece)
        else:
            yield missed._replace(written=_Written(alignment.written, piece))
        start = alignment.position
        # A var may itself hold the piece, so the first place is not always the right one.
        for _ in range(self._places_to_try if alignment.in_gap else 1):
            start = self._find(piece, start)
            if start < 0:
                break
            yield self._matched(alignment, piece, start)
            start += 1

    def _matched(self, alignment: _Alignment, piece: str, start: int) -> _Alignment:
        """The alignment once `piece` is found at `start`. The text before that fills the gap, or else is skipped."""
        score, written = alignment.score + len(piece), alignment.written
        passed = start - alignment.position
        if alignment.in_gap:
            self._spend(passed // _CHARS_SEARCHED_IN_A_STEP)
            written = _Written(written, self._text[alignment.position : start] + alignment.after_gap)
        elif passed:
            score -= passed / (passed + 100) + (0 if alignment.just_missed else _SKIP_PENALTY)
        return _Alignment(score, start + len(piece), _Written(written, piece))

    def _find(self, piece: str, start: int) -> int:
        found = self._text.find(piece, start)
        self._spend(1 + ((found if found >= 0 else len(self._text)) - start) // _CHARS_SEARCHED_IN_A_STEP)
        return found

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise _TooLong


def _place(alignment: _Alignment) -> tuple[int, bool]:
    return alignment.position, alignment.in_gap


def _best(
    alignments: list[_Alignment], most_leaders: int = _MOST_LEADERS, most_rivals: int = _MOST_RIVALS
) -> list[_Alignment]:
    """Keeps each alignment that beats all that have used less of the text, and the best few of their close rivals."""
    by_place = {_place(each): each for each in sorted(alignments, key=lambda each: each.score)}
    leaders: list[_Alignment] = []
    rivals = []
    for _, alignment in sorted(by_place.items()):
        if not leaders or alignment.score > leaders[-1].score:
            leaders.append(alignment)
        elif alignment.in_gap or alignment.score + _SKIP_PENALTY + 1 >= leaders[-1].score:
            rivals.append(alignment)
    return leaders[-most_leaders:] + sorted(rivals, key=lambda each: -each.score)[:most_rivals]
