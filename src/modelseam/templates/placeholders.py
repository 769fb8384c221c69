"""Templates that are only text and named placeholders."""

import re
import string
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from modelseam.bounds import PROMPT_CHARS
from modelseam.templates.printing import NotPrintable, check_printable, check_repr
from modelseam.templates.template import Branch, Gap, Shape, Source

MARKDOWN_ANCHOR = re.compile(r"\{#[\w:-]+( [^{}#\n]*)?\}")  # as in `## Rules {#rules}`
_JINJA_NAME = re.compile(r"\{\{ *([A-Za-z_][A-Za-z0-9_]*) *\}\}")
_JINJA_SYNTAX = re.compile(r"\{(?:[{%#]|\Z)|\r")
_JINJA_WORDS = frozenset({"true", "false", "none", "True", "False", "None", "not", "self"})
_FORMAT_SPEC = re.compile(r"(.?[<>=^])?[-+ ]?#?\d{0,3}[,_]?(\.\d{1,2})?[a-zA-Z%]?")
_DOLLAR = re.compile(r"\$(?:\$|([A-Za-z_][A-Za-z0-9_]*)|\{([A-Za-z_][A-Za-z0-9_]*)\})")
_IN_BRACES = re.compile(r"\{\{ *([^\W\d][\w.-]*) *\}\}|\{([^\W\d][\w.-]*)\}")


class Placeholder(NamedTuple):
    name: str
    line: int
    pattern: str = "{!s}"  # for str.format
    if_absent: str | None = None  # the text that stays if the var is not given

    def fill(self, value: Any) -> str:
        if self.pattern.startswith(("{!r", "{!a")):
            check_repr(value)
        else:
            check_printable(value)
        return self.pattern.format(value)


class PlaceholderTemplate:
    files: Sequence[Source] = ()
    branches: frozenset[str] = frozenset()

    def __init__(self, parts: Sequence[str | Placeholder], source: Source) -> None:
        self._parts, self._source = parts, source
        placeholders = [part for part in parts if isinstance(part, Placeholder)]
        self.names = frozenset(part.name for part in placeholders)
        self.required = frozenset(part.name for part in placeholders if part.if_absent is None)

    @property
    def shape(self) -> Shape:
        return tuple(Gap() if isinstance(part, Placeholder) else part for part in self._parts)

    def unreached(self, cases: Sequence[Mapping[str, Any]]) -> list[Branch]:
        return []

    def render(self, values: Mapping[str, Any]) -> str:
        pieces, size = [], 0
        for part in self._parts:
            piece = part if isinstance(part, str) else self._fill(part, values)
            pieces.append(piece)
            size += len(piece)
            if size > PROMPT_CHARS:
                raise self._source.too_large()
        return "".join(pieces)

    def _fill(self, placeholder: Placeholder, values: Mapping[str, Any]) -> str:
        name = placeholder.name
        if name not in values:
            if placeholder.if_absent is None:
                raise self._source.error(f"the template cannot be rendered: {name!r} is undefined", placeholder.line)
            return placeholder.if_absent
        try:
            return placeholder.fill(values[name])
        except NotPrintable as error:
            raise self._source.error(error.explain({name: values[name]}), placeholder.line) from None
        except Exception as error:  # a class's own __str__ can raise anything
            message = f'the var "{name}" does not fit its placeholder: {error}'
            raise self._source.error(message, placeholder.line) from None


def from_plain_jinja(source: Source) -> PlaceholderTemplate | None:
    """Returns None unless every piece of Jinja syntax in the text is a bare `{{ name }}`."""
    parts: list[str | Placeholder] = []
    for before, found, line in _split(source.text, _JINJA_NAME):
        if _JINJA_SYNTAX.search(before) or (found and found[1] in _JINJA_WORDS):
            return None
        parts.append(before)
        if found:
            parts.append(Placeholder(found[1], line))
    return PlaceholderTemplate(parts, source)


def from_format(source: Source) -> PlaceholderTemplate:
    """As Python's str.format, without attributes or indexes."""
    parts: list[str | Placeholder] = []
    line = 1
    advice = "write a literal brace twice, or set `template` to replace"
    try:
        for literal, name, spec, conversion in string.Formatter().parse(source.text):
            parts.append(literal)
            line += literal.count("\n")
            if name is None:
                continue
            # Attribute access would reach Python's insides, and a huge width would fill the memory.
            if not name.isidentifier() or not _FORMAT_SPEC.fullmatch(spec or "") or "{" in (spec or ""):
                raise source.error(f"{{{name.strip()[:40]}…}} is not a plain placeholder; {advice}", line)
            converted = f"!{conversion}" if conversion else ""
            parts.append(Placeholder(name, line, pattern=f"{{{converted}:{spec}}}"))
    except ValueError as error:
        raise source.error(f"{error}; {advice}", line) from None
    return PlaceholderTemplate(parts, source)


def from_dollar(source: Source) -> PlaceholderTemplate:
    """As Python's string.Template, except that a dollar sign before anything but a name is only text."""
    parts: list[str | Placeholder] = []
    for before, found, line in _split(source.text, _DOLLAR):
        parts.append(before)
        if found:
            name = found[1] or found[2]
            parts.append(Placeholder(name, line) if name else "$")
    return PlaceholderTemplate(parts, source)


def from_replace(source: Source, required: frozenset[str]) -> PlaceholderTemplate:
    """Fills in `{x}` and `{{ x }}` where there is a var `x`, and leaves every other brace as it is."""
    parts: list[str | Placeholder] = []
    for before, found, line in _split(source.text, _IN_BRACES):
        parts.append(before)
        if found:
            name = found[1] or found[2]
            parts.append(Placeholder(name, line, if_absent=None if name in required else found[0]))
    return PlaceholderTemplate(parts, source)


def _split(text: str, pattern: re.Pattern[str]) -> list[tuple[str, re.Match[str] | None, int]]:
    """Each match, with the text before it and its line. The last entry is the rest of the text, with no match."""
    pieces: list[tuple[str, re.Match[str] | None, int]] = []
    position, line = 0, 1
    for found in pattern.finditer(text):
        before = text[position : found.start()]
        line += before.count("\n")
        pieces.append((before, found, line))
        position = found.end()
    return [*pieces, (text[position:], None, line)]
