"""Which files to leave alone: those that git ignores, and those under the contract's `ignore`.

Paths are relative to a folder, with forward slashes.
"""

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache

from modelseam.files.git import git

_OTHER_PEOPLES = frozenset({".git", "node_modules", "site-packages", "vendor", "__pycache__"})


def matching_globs(globs: Iterable[str], paths: Iterable[str]) -> set[str]:
    """The paths that any glob matches.

    `*` stays inside one folder and `**` does not. A glob with no `/` matches at any depth, and one that matches a
    folder takes all that is in it.
    """
    tidy = [glob.removeprefix("./").rstrip("/") for glob in globs]
    patterns = [glob.lstrip("/").split("/") if "/" in glob else ["**", glob] for glob in tidy]
    return {path for path in paths if any(_begins_with(path.split("/"), pattern) for pattern in patterns)}


def _begins_with(names: list[str], pattern: list[str]) -> bool:
    if not pattern or not names:
        return not pattern
    if pattern[0] == "**":
        return _begins_with(names, pattern[1:]) or _begins_with(names[1:], pattern)
    return fnmatchcase(names[0], pattern[0]) and _begins_with(names[1:], pattern[1:])


def git_ignores(folder: str) -> Callable[[str], bool]:
    """Asks git once for each clone. Where there is no usable git, nothing is ignored."""

    @cache
    def ignored_in(inner: str) -> set[str]:
        """What the clone in this folder ignores. Git does not look into a submodule by itself."""
        place = os.path.join(folder, inner)
        if inner and not os.path.lexists(os.path.join(place, ".git")):
            return set()
        listed = git(place, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        return {posixpath.join(inner, path.rstrip("/")) for path in listed.split("\0") if path}

    def is_ignored(path: str) -> bool:
        ignored: list[set[str]] = []
        beginning = ""
        for name in path.split("/"):
            ignored.append(ignored_in(beginning))
            beginning = posixpath.join(beginning, name)
            if any(beginning in paths for paths in ignored):
                return True
        return False

    return is_ignored


def own_files(folder: str, enters: Callable[[str, list[str]], bool], start: str = "") -> Iterator[str]:
    """The files below a folder, but for what git ignores and installed packages.

    `enters` is given each folder below `start` with the names in it, and says whether it counts.
    """
    is_ignored = git_ignores(folder)
    for parent, folders, names in os.walk(os.path.join(folder, start)):
        home = os.path.relpath(parent, folder).replace(os.sep, "/")
        prefix = "" if home == "." else f"{home}/"
        is_an_environment = "pyvenv.cfg" in names or "conda-meta" in folders
        if home != (start or ".") and (is_an_environment or not enters(home, names)):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if name not in _OTHER_PEOPLES and not is_ignored(prefix + name))
        yield from (prefix + name for name in sorted(names) if not is_ignored(prefix + name))
