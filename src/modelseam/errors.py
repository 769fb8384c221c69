"""Mistakes in the user's own files, arguments or environment. A misbehaving endpoint is never one of these."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Mistake(NamedTuple):
    message: str
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        where = ":".join(str(part) for part in (self.file, self.line) if part)
        return f"{where}: {self.message}" if where else self.message


class ConfigError(Exception):
    """One or more mistakes that only the caller can mend. `mistakes` has each one, with its file and line."""

    def __init__(self, *mistakes: Mistake | str) -> None:
        super().__init__(*mistakes)
        self.mistakes = tuple(dict.fromkeys(Mistake(each) if isinstance(each, str) else each for each in mistakes))

    def __str__(self) -> str:
        return "\n".join(map(str, self.mistakes))


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    import difflib  # only mistakes pay for it

    by_lower_case = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(word.lower()[:200], by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def some_of(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def suggest(word: str, known: Iterable[str]) -> str:
    """The way forward for an unknown name."""
    names = list(known)
    if match := closest(word, names):
        return f'did you mean "{match}"?'
    return f"choose from {some_of(names, 20)}" if names else "there are none"
