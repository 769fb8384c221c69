"""Finds the files that a Jinja prompt includes, imports or extends."""

import posixpath
from collections.abc import Callable

from modelseam.errors import ConfigError
from modelseam.files.folder import tidy_path
from modelseam.templates.template import Source

ReadText = Callable[[str], str]  # raises FileNotFoundError, or ConfigError


def folders_to_search(prompt_path: str) -> list[str]:
    """Jinja's names start at a folder that the program chooses. It is the prompt's own, or one above it."""
    folders = [posixpath.dirname(prompt_path)]
    while folders[-1] not in ("", "/") and posixpath.basename(folders[-1]) != "..":
        folders.append(posixpath.dirname(folders[-1]))
    return folders


def find_included(read: ReadText, folders: list[str], name: str) -> Source | None:
    """The one file that has this name in any of the folders. Two different ones are a mistake."""
    found: dict[str, Source] = {}
    refusals = []
    for folder in folders:
        path = tidy_path(posixpath.join(folder, name.lstrip("/")))
        try:
            text = read(path)
        except FileNotFoundError:
            continue
        except ConfigError as error:
            if error.mistakes[0].line:  # the file is there, and something in it is wrong
                raise
            refusals.append(error)
        else:
            found.setdefault(path, Source(text, path))
    if len(found) > 1:
        advice = "set `include_path` to the folder that your program loads templates from"
        raise ConfigError(f'"{name}" could be {" or ".join(found)}; {advice}')
    if refusals and not found:
        raise refusals[0]
    return next(iter(found.values()), None)
