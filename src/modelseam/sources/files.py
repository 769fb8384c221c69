"""The text files of a repository that may hold a prompt, read once and only when asked for."""

import os
import re
import time
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from modelseam.bounds import MIB
from modelseam.contract.recordings import FOLDER
from modelseam.files.folder import Folder
from modelseam.files.git import git

WORD = re.compile(r"\w+")

_ESCAPE_OR_PREFIX = re.compile(r"\\[nrt]|\b[fr]{1,2}(?=['\"])")
_OTHERS_FOLDERS = {"node_modules", "site-packages", "__pycache__", "vendor", "cassettes"}
_BUILT_FOLDERS = {"dist", "build", "target"}
_SKIPPED_ENDINGS = (".golden.yml", ".lock", "-lock.json", ".log", ".map", ".min.js", ".pem", ".key", ".env")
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
        skipped = []
        for parent, folders, names in os.walk(self.root):
            if "pyvenv.cfg" in names or "conda-meta" in folders:
                folders.clear()
                continue
            skipped += [os.path.join(parent, name, "") for name in folders if _is_most_often_output(name)]
            is_ours = os.path.basename(parent) == FOLDER
            others = {*_OTHERS_FOLDERS, "media"} if is_ours else _OTHERS_FOLDERS
            folders[:] = sorted(name for name in folders if name not in others and not _is_most_often_output(name))
            for name in sorted(names):
                if _may_be_source(name) and not (is_ours and name.endswith(".yml")):
                    yield os.path.join(parent, name)
        # What git does not ignore in such a folder is source after all.
        folders_of_output = tuple(skipped)
        for name in git(self.root, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
            path = os.path.normpath(os.path.join(self.root, name))
            if (
                path.startswith(folders_of_output)
                and _OTHERS_FOLDERS.isdisjoint(name.split("/"))
                and _may_be_source(os.path.basename(path))
            ):
                yield path


def _is_most_often_output(folder: str) -> bool:
    return folder in _BUILT_FOLDERS or (folder.startswith(".") and folder != ".github")


def _may_be_source(file: str) -> bool:
    return not file.startswith(".") and not file.endswith(_SKIPPED_ENDINGS)


def in_words(text: str) -> str:
    """Only its words, with a space on each side of each. Code and what it sends then spell a text the same way."""
    return _spaced(_ESCAPE_OR_PREFIX.sub(" ", text))


def _spaced(text: str) -> str:
    return f" {' '.join(WORD.findall(text))} "
