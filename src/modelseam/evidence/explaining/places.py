"""Finds the line of the user's source that each changed text comes from, in one pass over that source.

Source code spells a prompt with quotes, escapes, placeholders and line breaks of its own. So the search is for the
longest run of the text's words around the change, whatever stands between them.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from modelseam.diffs import common_start
from modelseam.evidence.explaining.differences import ABSENT, Difference, changed_span
from modelseam.sources.files import WORD, SourceFile, SourceFiles

_PROSE_ENDINGS = (".md", ".rst", ".json", ".jsonl", ".html", ".ipynb")
_REACH, _ENOUGH_WORDS = 12, 3
_MOST_DIFFERENCES, _MOST_FILES, _MOST_HITS = 5, 10, 200

Place = tuple[str, int]  # a file, from the contract's folder, and a line
_Phrase = tuple[str, ...]


class _Sought(NamedTuple):
    """The word at which a text has changed, and those around it."""

    before: list[str]  # the nearest first
    word: str
    after: list[str]

    def phrases(self) -> list[_Phrase]:
        """Each run of three words around it, or the whole of a shorter text."""
        words = [*self.before[::-1], self.word, *self.after]
        return [tuple(words[start : start + _ENOUGH_WORDS]) for start in range(max(1, len(words) - _ENOUGH_WORDS + 1))]

    def own_phrases(self) -> list[_Phrase]:
        """Those that hold the word itself."""
        return self.phrases()[max(0, len(self.before) - _ENOUGH_WORDS + 1) : len(self.before) + 1]


def places_of(causes: Sequence[Sequence[Difference]], source: SourceFiles) -> list[Place | None]:
    """For each cause, where its new text stands, or else its old one."""
    sought = [_sought_for(cause) for cause in causes]
    wanted = {phrase for texts in sought for text in texts for phrase in text.phrases()}
    sizes = set(map(len, wanted))
    holders: dict[_Phrase, set[int]] = defaultdict(set)
    for number, file in enumerate(source.files if wanted else ()):
        words = WORD.findall(file.text)
        for size in sizes:
            for phrase in wanted.intersection(zip(*(words[start:] for start in range(size)), strict=False)):
                holders[phrase].add(number)

    def place_of(text: _Sought) -> Place | None:
        numbers = sorted({number for phrase in text.own_phrases() for number in holders[phrase]})
        found = {number: sum(number in holders[phrase] for phrase in text.phrases()) for number in numbers}
        numbers.sort(key=lambda number: (found[number], *_is_program(source.files[number])), reverse=True)
        return _best_place(text, [source.files[number] for number in numbers[:_MOST_FILES]])

    return [next(filter(None, map(place_of, texts)), None) for texts in sought]


def _sought_for(cause: Sequence[Difference]) -> list[_Sought]:
    sought = []
    for path, old_value, new_value in cause[:_MOST_DIFFERENCES]:
        old, new = _as_text(path, old_value), _as_text(path, new_value)
        start, _, _ = changed_span(old, new)
        for text in (new, old):
            found = list(WORD.finditer(text, max(0, start - 400), start + 400))
            index = next((number for number, word in enumerate(found) if word.end() > start), len(found) - 1)
            words = [word[0] for word in found]
            if words:
                sought.append(_Sought(words[:index][::-1][:_REACH], words[index], words[index + 1 :][:_REACH]))
    return sought


def _is_program(file: SourceFile) -> tuple[bool, bool]:
    """A README or a test may quote the prompt, but the program has it."""
    return not file.name.endswith(_PROSE_ENDINGS), "test" not in file.name


def _best_place(text: _Sought, files: Sequence[SourceFile]) -> Place | None:
    best, best_place = (len(text.phrases()[0]) - 1, True, True), None
    for file in files:
        hits = re.finditer(rf"{re.escape(text.word)}(?<!\w.{{{len(text.word)}}})(?!\w)", file.text)
        for hit, _ in zip(hits, range(_MOST_HITS), strict=False):
            left = WORD.findall(file.text, max(0, hit.start() - 400), hit.start())[::-1]
            right = WORD.findall(file.text, hit.end(), hit.end() + 400)
            score = common_start(text.before, left) + 1 + common_start(text.after, right), *_is_program(file)
            if score > best:
                best, best_place = score, (file.name, file.text.count("\n", 0, hit.start()) + 1)
    return best_place


def _as_text(path: Sequence[str | int], value: Any) -> str:
    """What the source would say: a text itself, the longest text within a value, or a setting with its name."""
    if value is ABSENT or str(path[-1]).startswith("the "):
        return ""
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else ((path[-1], item) for item in value)
        return max((_as_text((key,), item) for key, item in items), key=len, default="")
    return value if isinstance(value, str) else f"{path[-1]} {value}"
