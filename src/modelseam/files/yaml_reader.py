"""YAML with JSON's types, read in one pass over the parser's events so that every limit holds from the start."""

import math
import re
from typing import Any

import yaml
from yaml.events import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from modelseam.bounds import YAML_CHARS, YAML_DEPTH, YAML_VALUES
from modelseam.errors import ConfigError, Mistake

_WORDS: dict[str, Any] = (
    dict.fromkeys(["", "~", "null", "Null", "NULL"])
    | dict.fromkeys(["true", "True", "TRUE"], True)
    | dict.fromkeys(["false", "False", "FALSE"], False)
)
_NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,400}|(?=\.[0-9]))(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_TOO_DEEP = f"the nesting is past the limit of {YAML_DEPTH} levels"
_STRING_TAGS = ("!", "tag:yaml.org,2002:str")


def plain_value(text: str) -> Any:
    """What an unquoted scalar means. `no`, `010` and `2024-08-06` stay text."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] in "0123456789-+." and (number := _NUMBER.fullmatch(text)):
        if not number.lastindex:
            return int(text)
        return value if math.isfinite(value := float(text)) else text
    return text


def read_yaml(text: str, file: str, mistakes: list[Mistake]) -> Any:
    """Duplicate keys go to `mistakes`, and reading goes on. Anything worse raises ConfigError."""
    try:
        return _Reader(text, file, mistakes).document()
    except yaml.MarkedYAMLError as error:
        raise ConfigError(_syntax_mistake(error, text, file)) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        problem = f"the control character U+{error.character:04X} must be escaped inside double quotes"
        raise ConfigError(Mistake(problem, file, line)) from None


def _syntax_mistake(error: yaml.MarkedYAMLError, text: str, file: str) -> Mistake:
    lines = text.split("\n")
    mark = error.problem_mark or error.context_mark
    number = min(mark.line if mark else 0, len(lines) - 1)
    line = lines[number]
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return Mistake("a tab is used for indentation; YAML allows only spaces", file, number + 1)
    # The parser often stumbles a line after the cause.
    for near in range(max(0, number - 1), number + 1):
        if re.search(r"^ *\xa0|:\xa0", lines[near]):
            return Mistake("a no-break space (U+00A0) stands where YAML needs a plain one", file, near + 1)
        if lines[near].startswith("```"):
            return Mistake("a Markdown fence was pasted in with the YAML; remove it", file, near + 1)
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return Mistake("a merge-conflict marker is still here; resolve the conflict", file, number + 1)
    if "nesting depth" in str(error.problem):  # the parser looks ahead, and can meet its own limit first
        return Mistake(_TOO_DEEP, file, number + 1)
    started = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
    advice = "check the indentation, and quote any text that holds `: `, `{` or `#`"
    return Mistake(f"not valid YAML: {error.problem}{started}; {advice}", file, number + 1)


class _Reader:
    def __init__(self, text: str, file: str, mistakes: list[Mistake]) -> None:
        self._next: Any = yaml.CBaseLoader(text).get_event
        self._file, self._mistakes = file, mistakes
        self._anchors: dict[str, Any] = {}
        self._sizes: dict[int, tuple[Any, tuple[int, int, int]]] = {}  # holds each value, so that its id stays its own
        self._values_left, self._chars_left = YAML_VALUES, YAML_CHARS

    def document(self) -> Any:
        self._next()
        if type(self._next()) is yaml.StreamEndEvent:
            return None
        value = self._value(self._next(), 0)
        self._next()
        if type(event := self._next()) is not yaml.StreamEndEvent:
            extra = self._next()
            if type(extra) is not ScalarEvent or extra.value:
                raise self._error("a second YAML document starts here; remove the `---`", event)
        return value

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is AliasEvent:
            return self._alias(event, depth)
        if event.tag and event.tag not in _STRING_TAGS:
            raise self._error("YAML tags are not supported; quote a text that starts with `!`", event)
        if kind is ScalarEvent:
            value = event.value if event.style or event.tag else plain_value(event.value)
        elif depth >= YAML_DEPTH:
            raise self._error(_TOO_DEEP, event)
        elif kind is MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = []
            while type(item := self._next()) is not SequenceEndEvent:
                value.append(self._value(item, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while type(event := self._next()) is not MappingEndEvent:
            if type(event) is not ScalarEvent:
                raise self._error('a key must be text; if this is a "{{ placeholder }}", put it in quotes', event)
            key, value = event.value, self._value(self._next(), depth)
            if key == "<<" and not event.style:
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise self._error("`<<` merges a mapping, or a list of them", event)
                    merged = source | merged
            elif key in mapping:
                self._mistakes += self._error(f'duplicate key "{key}"; remove or rename one', event).mistakes
            else:
                mapping[key] = value
        return merged | mapping if merged else mapping

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise self._error(
                f"*{event.anchor} names no finished anchor above it; quote a text that starts with `*`", event
            )
        value = self._anchors[event.anchor]
        # An alias costs nothing here, but a few hundred bytes of them can be gigabytes once written out.
        values, chars, levels = self._expanded_size(value)
        self._values_left, self._chars_left = self._values_left - values, self._chars_left - chars
        if self._values_left < 0 or self._chars_left < 0:
            limits = f"{YAML_VALUES:,} values or {YAML_CHARS:,} characters"
            raise self._error(f"aliases expand past the limit of {limits}", event)
        if depth + levels > YAML_DEPTH:
            raise self._error(_TOO_DEEP, event)
        return value

    def _expanded_size(self, value: Any) -> tuple[int, int, int]:
        """(values, characters, levels)."""
        if not isinstance(value, dict | list):
            return 1, len(value) if isinstance(value, str) else 0, 0
        if id(value) not in self._sizes:
            items = [*value, *value.values()] if isinstance(value, dict) else value
            values, chars, levels = zip((1, 0, 0), *map(self._expanded_size, items), strict=True)
            self._sizes[id(value)] = value, (sum(values), sum(chars), max(levels) + 1)
        return self._sizes[id(value)][1]

    def _error(self, message: str, event: Any) -> ConfigError:
        return ConfigError(Mistake(message, self._file, event.start_mark.line + 1))
