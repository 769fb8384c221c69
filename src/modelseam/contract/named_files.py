"""Reads the files that the contract names, and notes a mistake at the key that names one."""

import posixpath
from collections.abc import Callable
from typing import TypeVar

from modelseam.errors import ConfigError, closest
from modelseam.files.document import Document
from modelseam.files.folder import Folder
from modelseam.jsondata import KeyPath

T = TypeVar("T")
_MOST_MISTAKES_WITH_ADVICE = 20  # comparing every missing file with every other is quadratic


class NamedFiles:
    def __init__(self, document: Document, folder: Folder) -> None:
        self._document, self._folder = document, folder

    def read(self, at: KeyPath, path: str, read: Callable[[str], T]) -> T | None:
        """None if there is a mistake."""
        try:
            return read(path)
        except FileNotFoundError:
            meant = closest(path, self._neighbours(path), 0.75)
            advice = f'did you mean "{meant}"?' if meant else f"create it, or name another in `{at[-1]}`"
            self._document.note(at, f"the file {path} does not exist; {advice}")
        except ConfigError as error:
            for mistake in error.mistakes:
                if mistake.line:
                    self._document.mistakes.append(mistake)
                else:
                    self._document.note(at, str(mistake))
        return None

    def _neighbours(self, path: str) -> list[str]:
        if len(self._document.mistakes) > _MOST_MISTAKES_WITH_ADVICE:
            return []
        files = self._folder.walk(posixpath.dirname(path) or ".", deep=False)
        return [name for name in files if ".golden." not in name]
