"""Writes YAML that reads well in a pull request, and reads back exactly.

PyYAML and libyaml put a whole text on one quoted line if any of its lines ends in a space or holds a tab, and libyaml
does so for an emoji too. A one-word edit to such a prompt would be lost in a diff, so the layout is ours.
"""

import json
import re
from functools import lru_cache
from typing import Any

_WIDTH = 110
_REPEATED_CHARS = 60  # shorter text is easier to read again than to look up
_MOST_REPEATS = 3  # so that a file's aliases cannot expand past the reader's limit
# Whatever YAML would drop, take for a line end or refuse, and what a reviewer could not see.
_UNSEEN = "\x00-\x08\x0b-\x1f\x7f-\xa0\xad\u200b-\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff\ufffe\uffff"
_NEEDS_ESCAPE = re.compile(f"[{_UNSEEN}]")
_WORD = re.compile(r"[A-Za-z_$/][\w$./+=@-]*", re.ASCII)
_PLAIN_START = re.compile(r"[^\W\d]")
_NOT_PLAIN = re.compile(r": | #|\t|[ :]$")
_NOT_PLAIN_IN_FLOW = re.compile(r"[,\[\]{}:?]")
# Editors and commit hooks strip white space from the ends of lines and files, which a literal block would not survive.
_NOT_LITERAL = re.compile(r"[ \t]\n|[ \t]\Z|\A\s|\n\n\Z")
_KEYWORDS = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"}


def write_yaml(value: dict[str, Any] | list[Any], *, compact: bool = False, anchor_prefix: str | None = None) -> str:
    """A mapping or a list of JSON values, whose numbers are finite.

    With `compact`, a small mapping or list takes one line. With `anchor_prefix`, long text that is repeated stands
    once, under an anchor that starts with it.
    """
    layout = _Layout(_WIDTH if compact else 0, anchor_prefix)
    layout.block(value, "", "")
    return layout.text()


class _Layout:
    def __init__(self, width: int, anchor_prefix: str | None) -> None:
        self._width = width
        self._pieces: list[str] = []
        self._anchor_prefix = anchor_prefix
        self._first_seen: dict[str, tuple[int, int]] = {}  # the piece that may take its anchor, and its repeats
        self._anchors = 0

    def text(self) -> str:
        return "".join(self._pieces)

    def block(self, value: Any, first_indent: str, indent: str) -> None:
        """`first_indent` differs from `indent` where a list's dash starts the line."""
        lead = first_indent
        if isinstance(value, dict):
            for key, item in value.items():
                self._value(item, f"{lead}{_key(key)}:", indent, in_list=False)
                lead = indent
        else:
            for item in value:
                self._value(item, f"{lead}-", indent, in_list=True)
                lead = indent

    def _value(self, value: Any, lead: str, indent: str, in_list: bool) -> None:
        if isinstance(value, str):
            self._pieces.append(lead)
            self._text(value, indent + "  ")
        elif not isinstance(value, dict | list | tuple) or not value:
            self._pieces.append(f"{lead} {json.dumps(value)}\n")
        elif self._width and (indent or not in_list) and (flow := _flow(value, self._width - len(lead))):
            self._pieces.append(f"{lead} {flow}\n")
        elif in_list:
            self.block(value, f"{lead} ", indent + "  ")
        else:
            self._pieces.append(f"{lead}\n")
            self.block(value, indent + "  ", indent + "  ")

    def _text(self, text: str, indent: str) -> None:
        if self._anchor_prefix and len(text) >= _REPEATED_CHARS:
            if self._alias(text):
                return
            self._first_seen[text] = len(self._pieces), 0
            self._pieces.append("")
        if "\n" not in text:
            self._pieces.append(f" {_one_line(text, in_flow=False)}\n")
        elif _NOT_LITERAL.search(text) or _NEEDS_ESCAPE.search(text):
            self._pieces.append(f" {_quoted_lines(text, indent)}\n")
        else:
            lines = "".join(f"{indent}{line}\n" if line else "\n" for line in text.removesuffix("\n").split("\n"))
            self._pieces.append(f" |\n{lines}" if text.endswith("\n") else f" |-\n{lines}")

    def _alias(self, text: str) -> bool:
        place, repeats = self._first_seen.get(text, (0, _MOST_REPEATS + 1))
        if repeats > _MOST_REPEATS:
            return False
        if not repeats:
            self._anchors += 1
            self._pieces[place] = f" &{self._anchor_prefix}_{self._anchors}"
        self._first_seen[text] = place, repeats + 1
        self._pieces.append(f" *{self._pieces[place][2:]}\n")
        return True


def _flow(value: Any, room: int) -> str | None:
    """A value on one line, or None if that needs more than `room`. Numbers take no room: nobody reads a vector."""
    kind = type(value)
    if kind is str:
        return _one_line(value, in_flow=True) if len(value) < min(room, _REPEATED_CHARS) and "\n" not in value else None
    if kind is not dict and kind is not list:
        return json.dumps(value)
    items = []
    for key, item in value.items() if kind is dict else enumerate(value):
        label = f"{_key(key)}: " if kind is dict else ""
        if (text := _flow(item, room - len(label))) is None:
            return None
        items.append(label + text)
        if kind is dict or type(item) not in (int, float):
            room -= len(items[-1]) + 2
            if room < 0:
                return None
    return f"{{{', '.join(items)}}}" if kind is dict else f"[{', '.join(items)}]"


@lru_cache(maxsize=1024)
def _key(key: str) -> str:
    return _one_line(key, in_flow=True)


def _one_line(text: str, in_flow: bool) -> str:
    if _WORD.fullmatch(text):
        return f"'{text}'" if text.lower() in _KEYWORDS else text
    if "\n" in text or _NEEDS_ESCAPE.search(text):
        return f'"{_escaped(text)}"'
    if _PLAIN_START.match(text) and not _NOT_PLAIN.search(text) and not (in_flow and _NOT_PLAIN_IN_FLOW.search(text)):
        return text
    return "'" + text.replace("'", "''") + "'"


def _escaped(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False)[1:-1])


def _quoted_lines(text: str, indent: str) -> str:
    """Double-quoted text that still has a line for each of its own."""
    lines = [_escaped(line) for line in text.split("\n")]
    lines = [f"\\{line}" if line.startswith(" ") else line for line in lines]
    return f'"\\\n{indent}' + f"\\n\\\n{indent}".join(lines) + '"'
