"""The words that have left the repository since a recording was last committed, as git shows them."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import filterfalse
from typing import NamedTuple

from modelseam.files.folder import Folder
from modelseam.files.git import git
from modelseam.sources.files import in_words

PHRASE_WORDS = 3

_OPTIONS = ("--no-ext-diff", "--no-textconv", "--no-color", "--unified=0")
# A manual or a comment may quote a question that a test puts together from parts.
_NO_SOURCE = ("**/recordings/**", "**/*.golden.yml", "**/README*", "**/CHANGELOG*", "**/docs/**")
_COMMENT = re.compile(r"\s*(#|//)")


class Removed(NamedTuple):
    """Each set has every run of up to three words."""

    edited: set[str]  # on a line that was changed or deleted, and on no added one
    deleted: set[str]  # on a line that nothing took the place of
    added: set[str]
    on_old_lines: set[str]  # these two have comments too, since a prompt's heading looks like one
    on_new_lines: set[str]


class History:
    def __init__(self, folder: Folder) -> None:
        self._root = folder.root or folder.path
        self._last_commit = cache(
            lambda path: git(folder.path, "log", "-1", "--format=%H", "--", path, path.removesuffix(".yml"))
        )
        self._since = cache(self._read)

    def removed_since(self, recording: str) -> Removed | None:
        """`recording` is its path. None if it was never committed."""
        commit = self._last_commit(recording)
        return self._since(commit) if commit else None

    def _read(self, commit: str) -> Removed:
        left_out = [f":(exclude,glob){pattern}" for pattern in _NO_SOURCE]
        edited, deleted, added = set[str](), set[str](), set[str]()
        on_old_lines, on_new_lines = set[str](), set[str]()
        for hunk in git(self._root, "diff", *_OPTIONS, commit, "--", ".", *left_out).split("\n@@ ")[1:]:
            lines = hunk.partition("\ndiff --git ")[0].split("\n")[1:]
            old_lines, new_lines = ([line[1:] for line in lines if line.startswith(sign)] for sign in "-+")
            on_old_lines |= _runs_in(old_lines)
            on_new_lines |= _runs_in(new_lines)
            old, new = (_runs_in(filterfalse(_COMMENT.match, side)) for side in (old_lines, new_lines))
            edited |= old
            added |= new
            if not new:
                deleted |= old
        return Removed(edited - added, deleted, added, on_old_lines, on_new_lines)


def uncommitted_files(folder: Folder, inside: str) -> set[str]:
    """The files in a folder that the last commit lacks. It is empty if that has none of them."""
    committed = git(folder.path, "ls-tree", "-r", "-z", "--name-only", "HEAD", inside)
    return set(folder.walk(inside)) - set(committed.split("\0")) if committed else set()


def phrases_in(text: str) -> list[str]:
    """Each run of three words, or the whole of a shorter text."""
    words = in_words(text).split()
    return _runs(words, min(PHRASE_WORDS, len(words))) if words else []


def _runs_in(lines: Iterable[str]) -> set[str]:
    words = in_words("\n".join(lines)).split()
    return {run for size in range(1, PHRASE_WORDS + 1) for run in _runs(words, size)}


def _runs(words: Sequence[str], size: int) -> list[str]:
    return [" ".join(words[start : start + size]) for start in range(len(words) - size + 1)]
