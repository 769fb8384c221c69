"""Finds the line of the user's source that a changed text comes from.

Source code spells a prompt with quotes, escapes, placeholders and line breaks of its own. So the search is for the
longest run of the text's words around the change, whatever stands between them.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from modelseam.evidence.explaining.differences import ABSENT, Difference, changed_span
from modelseam.evidence.explaining.likeness import common_start
from modelseam.sources.files import WORD, SourceFiles

_PROSE_ENDINGS = (".md", ".rst", ".json", ".jsonl", ".html", ".ipynb")
_REACH, _ENOUGH_WORDS, _MOST_HITS = 12, 3, 200


class Place(NamedTuple):
    file: str  # from the contract's folder
    line: int


class Sources:
    def __init__(self, source: SourceFiles) -> None:
        self._source = source

    def place_of(self, found: Sequence[Difference]) -> Place | None:
        """Where the new text stands, or else the old."""
        for difference in found[:5]:
            old, new = _as_text(difference.path, difference.old), _as_text(difference.path, difference.new)
            start, _, _ = changed_span(old, new)
            if place := self._find(new, start) or self._find(old, start):
                return place
        return None

    def _find(self, text: str, start: int) -> Place | None:
        words = list(WORD.finditer(text, max(0, start - 400), start + 400))
        if not words:
            return None
        index = next((number for number, word in enumerate(words) if word.end() > start), len(words) - 1)
        before = [word[0] for word in words[:index]][: -_REACH - 1 : -1]
        after = [word[0] for word in words[index + 1 : index + 1 + _REACH]]
        anchor = re.compile(rf"{re.escape(words[index][0])}(?!\w)")
        best, best_place = (min(_ENOUGH_WORDS, len(words)) - 1, True, True), None
        for file, source, _ in self._source.files:
            for count, hit in enumerate(anchor.finditer(source)):
                if count == _MOST_HITS:
                    break
                if hit.start() and WORD.match(source, hit.start() - 1):
                    continue
                left = WORD.findall(source, max(0, hit.start() - 400), hit.start())[::-1]
                right = WORD.findall(source, hit.end(), hit.end() + 400)
                run = common_start(before, left) + 1 + common_start(after, right)
                # A README or a test may quote the prompt, but the program has it.
                score = run, not file.endswith(_PROSE_ENDINGS), "test" not in file
                if score > best:
                    best, best_place = score, Place(file, source.count("\n", 0, hit.start()) + 1)
        return best_place


def _as_text(path: Sequence[str | int], value: Any) -> str:
    """What the source would say: a text itself, the longest text within a value, or a setting with its name."""
    if value is ABSENT or str(path[-1]).startswith("the "):
        return ""
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else ((path[-1], item) for item in value)
        return max((_as_text((key,), item) for key, item in items), key=len, default="")
    return value if isinstance(value, str) else f"{path[-1]} {value}"
