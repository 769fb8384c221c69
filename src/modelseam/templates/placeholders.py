"""Templates that are only text and named slots."""

import re
import string
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from modelseam.bounds import PROMPT_CHARS
from modelseam.errors import ConfigError, Mistake
from modelseam.templates.template import Gap, Shape

_JINJA_NAME = re.compile(r"\{\{ *([A-Za-z_][A-Za-z0-9_]*) *\}\}")
_JINJA_SYNTAX = re.compile(r"\{(?:[{%#]|\Z)|\r")
_JINJA_WORDS = frozenset({"true", "false", "none", "True", "False", "None", "not", "self"})
_FORMAT_SPEC = re.compile(r"(.?[<>=^])?[-+ ]?#?\d{0,3}[,_]?(\.\d{1,2})?[a-zA-Z%]?")
_DOLLAR = re.compile(r"\$(?:\$|([A-Za-z_][A-Za-z0-9_]*)|\{([A-Za-z_][A-Za-z0-9_]*)\})")


class Where(NamedTuple):
    file: str | None
    first_line: int

    def error(self, message: str, line: int | None = None) -> ConfigError:
        return ConfigError(Mistake(message, self.file, self.first_line + (line or 1) - 1))

    def too_large(self) -> ConfigError:
        return self.error(f"the rendered prompt is past the limit of {PROMPT_CHARS:,} characters")


class Slot(NamedTuple):
    name: str
    pattern: str = "{!s}"


class Slots:
    def __init__(self, parts: Sequence[str | Slot], where: Where) -> None:
        self._parts, self._where = parts, where
        self.names = self.required = frozenset(part.name for part in parts if isinstance(part, Slot))

    @property
    def shape(self) -> Shape:
        return tuple(Gap() if isinstance(part, Slot) else part for part in self._parts)

    def render(self, values: Mapping[str, Any]) -> str:
        pieces, size = [], 0
        for part in self._parts:
            try:
                piece = part if isinstance(part, str) else part.pattern.format(values[part.name])
            except (TypeError, ValueError) as error:
                raise self._where.error(f"a var does not fit its placeholder: {error}") from None
            pieces.append(piece)
            size += len(piece)
            if size > PROMPT_CHARS:
                raise self._where.too_large()
        return "".join(pieces)


def from_plain_jinja(text: str, where: Where) -> Slots | None:
    """None unless every piece of Jinja syntax in the text is a bare `{{ name }}`."""
    pieces = _JINJA_NAME.split(text)
    if any(map(_JINJA_SYNTAX.search, pieces[::2])) or not _JINJA_WORDS.isdisjoint(pieces[1::2]):
        return None
    return Slots([Slot(piece) if index % 2 else piece for index, piece in enumerate(pieces)], where)


def from_format(text: str, where: Where) -> Slots:
    parts: list[str | Slot] = []
    line = 1
    advice = "write a literal brace twice, or choose another `template`"
    try:
        for literal, name, spec, conversion in string.Formatter().parse(text):
            parts.append(literal)
            line += literal.count("\n")
            if name is None:
                continue
            # Attribute access would reach Python's insides, and a huge width would fill the memory.
            if not name.isidentifier() or not _FORMAT_SPEC.fullmatch(spec or "") or "{" in (spec or ""):
                raise where.error(f"{{{name.strip()[:40]}…}} is not a plain placeholder; {advice}", line)
            parts.append(Slot(name, f"{{{f'!{conversion}' if conversion else ''}:{spec}}}"))
    except ValueError as error:
        raise where.error(f"{error}; {advice}", line) from None
    return Slots(parts, where)


def from_dollar(text: str, where: Where) -> Slots:
    """As Python's string.Template, except that a dollar sign before anything but a name is only text."""
    parts: list[str | Slot] = []
    position = 0
    for found in _DOLLAR.finditer(text):
        name = found[1] or found[2]
        parts += [text[position : found.start()], Slot(name) if name else "$"]
        position = found.end()
    return Slots([*parts, text[position:]], where)
