"""The text files of a repository that may hold a prompt, read once and only when asked for."""

import os
import posixpath
import re
import time
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from modelseam.bounds import MIB
from modelseam.contract.recordings import FOLDER
from modelseam.files.folder import Folder
from modelseam.files.git import git
from modelseam.files.ignoring import own_files

WORD = re.compile(r"\w+")

_ESCAPE_OR_PREFIX = re.compile(r"\\[nrt]|\b[fr]{1,2}(?=['\"])")
_BUILT_FOLDERS = {"dist", "build", "target"}
_NO_SOURCE = re.compile(
    rf"(^|/)(\.[^/]*|{FOLDER}/(media/.*|.*\.yml))$|(\.golden\.yml|\.lock|-lock\.json|\.log|\.map|\.min\.js|\.pem|\.key|\.env)$"
)
_LARGEST_FILE, _ALL_FILES, _MOST_FILES = MIB, 64 * MIB, 20_000


class SourceFile(NamedTuple):
    name: str  # from the contract's folder
    text: str
    is_output: bool  # it was written while the program ran


class SourceFiles:
    def __init__(self, folder: Folder) -> None:
        self.root, self._contract_folder = folder.root or folder.path, folder.path
        self._started = time.time()

    @cached_property
    def files(self) -> list[SourceFile]:
        files, room = [], _ALL_FILES
        for count, path in enumerate(self._paths()):
            if room < 0 or count > _MOST_FILES:
                break
            try:
                if os.path.islink(path) or not os.path.isfile(path) or os.path.getsize(path) > _LARGEST_FILE:
                    continue
                with open(path, encoding="utf-8") as file:
                    text = file.read()
                is_output = self._started < os.path.getmtime(path) <= time.time()
            except (OSError, UnicodeDecodeError):
                continue
            room -= len(text)
            name = os.path.relpath(path, self._contract_folder).replace(os.sep, "/")
            files.append(SourceFile(name, _ESCAPE_OR_PREFIX.sub(" ", text), is_output))
        return files

    @cached_property
    def words(self) -> str:
        """All the files as `in_words` gives them, one on each line."""
        return "\n".join(_spaced(file.text) for file in self.files if not file.is_output)

    def count(self, text: str) -> int:
        """How often the source has these words, one after another."""
        return self.words.count(in_words(text))

    def _paths(self) -> Iterator[str]:
        # With no git to say what is ignored, the usual folders of output are passed over by their names.
        has_git = bool(git(self.root, "rev-parse", "--git-dir"))

        def enters(home: str, names: list[str]) -> bool:
            name = posixpath.basename(home)
            is_output = name in _BUILT_FOLDERS or (name.startswith(".") and name != ".github")
            return name != "cassettes" and (has_git or not is_output)

        for path in own_files(self.root, enters):
            if not _NO_SOURCE.search(path):
                yield os.path.join(self.root, path)


def in_words(text: str) -> str:
    """Only its words, with a space on each side of each. Code and what it sends then spell a text the same way."""
    return _spaced(_ESCAPE_OR_PREFIX.sub(" ", text))


def _spaced(text: str) -> str:
    return f" {' '.join(WORD.findall(text))} "
