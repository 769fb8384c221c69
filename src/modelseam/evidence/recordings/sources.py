"""Finds the line of the user's source that a changed text comes from.

Source code spells a prompt with quotes, escapes, placeholders and line breaks of its own. So the search is for the
longest run of the text's words around the change, whatever stands between them.
"""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from modelseam.bounds import MIB
from modelseam.contract.recordings import FOLDER
from modelseam.evidence.recordings.differences import ABSENT, Difference, changed_span

_WORD = re.compile(r"\w+")
_ESCAPE_OR_PREFIX = re.compile(r"\\[nrt]|\b[fr]{1,2}(?=['\"])")
_SKIPPED_FOLDERS = {"node_modules", "site-packages", "__pycache__", "dist", "build", "target", "vendor", "cassettes"}
_SKIPPED_ENDINGS = (".golden.yml", ".lock", "-lock.json", ".log", ".map", ".min.js", ".pem", ".key", ".env")
_PROSE_ENDINGS = (".md", ".rst", ".json", ".jsonl", ".html", ".ipynb")
_LARGEST_FILE, _ALL_FILES, _MOST_FILES = MIB, 64 * MIB, 20_000
_REACH, _ENOUGH_WORDS, _MOST_HITS = 12, 3, 200


class Place(NamedTuple):
    file: str  # from the contract's folder
    line: int


class Sources:
    def __init__(self, root: str, contract_folder: str) -> None:
        self._root, self._contract_folder = root, contract_folder

    def place_of(self, found: Sequence[Difference]) -> Place | None:
        """Where the new text stands, or else the old."""
        for difference in found[:5]:
            old, new = _as_text(difference.path, difference.old), _as_text(difference.path, difference.new)
            start, _, _ = changed_span(old, new)
            if place := self._find(new, start) or self._find(old, start):
                return place
        return None

    def _find(self, text: str, start: int) -> Place | None:
        words = list(_WORD.finditer(text, max(0, start - 400), start + 400))
        if not words:
            return None
        index = next((number for number, word in enumerate(words) if word.end() > start), len(words) - 1)
        before = [word[0] for word in words[:index]][: -_REACH - 1 : -1]
        after = [word[0] for word in words[index + 1 : index + 1 + _REACH]]
        anchor = re.compile(rf"{re.escape(words[index][0])}(?!\w)")
        best, best_place = (min(_ENOUGH_WORDS, len(words)) - 1, True, True), None
        for file, source in self._files:
            for count, hit in enumerate(anchor.finditer(source)):
                if count == _MOST_HITS:
                    break
                if hit.start() and _WORD.match(source, hit.start() - 1):
                    continue
                left = _WORD.findall(source, max(0, hit.start() - 400), hit.start())[::-1]
                run = _common(before, left) + 1 + _common(after, _WORD.findall(source, hit.end(), hit.end() + 400))
                # A README or a test may quote the prompt, but the program has it.
                score = run, not file.endswith(_PROSE_ENDINGS), "test" not in file
                if score > best:
                    best, best_place = score, Place(file, source.count("\n", 0, hit.start()) + 1)
        return best_place

    @cached_property
    def _files(self) -> list[tuple[str, str]]:
        files, room = [], _ALL_FILES
        for count, path in enumerate(self._paths()):
            if room < 0 or count > _MOST_FILES:
                break
            try:
                if os.path.islink(path) or not os.path.isfile(path) or os.path.getsize(path) > _LARGEST_FILE:
                    continue
                with open(path, encoding="utf-8") as file:
                    text = file.read()
            except (OSError, UnicodeDecodeError):
                continue
            room -= len(text)
            name = os.path.relpath(path, self._contract_folder).replace(os.sep, "/")
            files.append((name, _ESCAPE_OR_PREFIX.sub(" ", text)))
        return files

    def _paths(self) -> Iterator[str]:
        for parent, folders, names in os.walk(self._root):
            if "pyvenv.cfg" in names or "conda-meta" in folders:
                folders.clear()
                continue
            folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _SKIPPED_FOLDERS)
            is_ours = os.path.basename(parent) == FOLDER
            for name in sorted(names):
                if (
                    not name.startswith(".")
                    and not name.endswith(_SKIPPED_ENDINGS)
                    and not (is_ours and name.endswith(".yml"))
                ):
                    yield os.path.join(parent, name)
            if is_ours and "media" in folders:
                folders.remove("media")


def _common(one: Sequence[str], other: Sequence[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (left, right) in pairs if left != right), min(len(one), len(other)))


def _as_text(path: Sequence[str | int], value: Any) -> str:
    """What the source would say: a text itself, the longest text within a value, or a setting with its name."""
    if value is ABSENT or str(path[-1]).startswith("the "):
        return ""
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else ((path[-1], item) for item in value)
        return max((_as_text((key,), item) for key, item in items), key=len, default="")
    return value if isinstance(value, str) else f"{path[-1]} {value}"
