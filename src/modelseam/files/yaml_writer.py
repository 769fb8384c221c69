"""Writes YAML that reads well in a pull request, reads back exactly, and is laid out as Prettier would have it.

PyYAML and libyaml put a whole text on one quoted line if any of its lines ends in a space or holds a tab, and libyaml
does so for an emoji too. A one-word edit to such a prompt would be lost in a diff, so the layout is ours.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

_WIDTH = 80
# Whatever YAML would drop, take for a line end or refuse, and what a reviewer could not see.
_UNSEEN = "\x00-\x08\x0b-\x1f\x7f-\xa0\xad\u200b-\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff\ufffe\uffff"
_NEEDS_ESCAPE = re.compile(f"[{_UNSEEN}]")
_WORD = re.compile(r"[A-Za-z_$/][\w$./+=@-]*", re.ASCII)
_PLAIN_START = re.compile(r"[^\W\d]")
_NOT_PLAIN = re.compile(r": | #|\t|\s\s|[\s:]$")
_NOT_PLAIN_IN_FLOW = re.compile(r"[,\[\]{}:?]")
# Editors and commit hooks strip white space from the ends of lines and files, which a literal block would not survive.
_NOT_LITERAL = re.compile(r"[^\S\n]\n|[^\S\n]\Z|\A\s|\n\n\Z")
_KEYWORDS = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"}


def write_yaml(value: dict[str, Any] | list[Any], *, indent: str = "", compact: bool = False) -> str:
    """A mapping or a list of JSON values, whose numbers are finite. With `compact`, a small one inside takes a line."""
    return "".join(_block(value, indent, indent, compact))


def _block(value: Any, first_indent: str, indent: str, compact: bool) -> Iterator[str]:
    """`first_indent` differs from `indent` where a list's dash starts the line."""
    is_mapping, start, inner = isinstance(value, dict), first_indent, indent + "  "
    for key, item in value.items() if is_mapping else enumerate(value):
        lead = f"{start}{_one_line(str(key), in_flow=True)}:" if is_mapping else f"{start}-"
        start = indent
        if isinstance(item, str):
            yield lead + _text(item, inner)
        elif not isinstance(item, dict | list | tuple) or not item:
            yield f"{lead} {json.dumps(item)}\n"
        elif compact and is_mapping and lead.isascii() and (line := _flow(item, _WIDTH - len(lead) - 1)):
            yield f"{lead} {line}\n"
        elif is_mapping:
            yield f"{lead}\n"
            yield from _block(item, inner, inner, compact)
        else:
            yield from _block(item, f"{lead} ", inner, compact)


def _text(text: str, indent: str) -> str:
    if "\n" not in text:
        return f" {_one_line(text, in_flow=False)}\n"
    if _NOT_LITERAL.search(text) or _NEEDS_ESCAPE.search(text):
        return f" {_quoted_lines(text, indent)}"
    lines = "".join(f"{indent}{line}\n" if line else "\n" for line in text.removesuffix("\n").split("\n"))
    return f" |\n{lines}" if text.endswith("\n") else f" |-\n{lines}"


def _flow(value: Any, room: int) -> str | None:
    """A value on one line. None if that needs more than `room`, or is a list of mappings, which reads badly so."""
    if isinstance(value, str):
        line = _one_line(value, in_flow=True) if len(value) <= room and "\n" not in value else None
    elif isinstance(value, dict) and value:
        items = [_flow(item, room) for item in value.values()]
        pairs = [f"{_one_line(key, in_flow=True)}: {item}" for key, item in zip(value, items, strict=True)]
        line = f"{{ {', '.join(pairs)} }}" if all(items) else None
    elif isinstance(value, list):
        items = [None if isinstance(item, dict) else _flow(item, room) for item in value]
        line = f"[{', '.join(map(str, items))}]" if all(items) else None
    else:
        line = json.dumps(value)
    return line if line and len(line) <= room and line.isascii() else None  # other letters may be wider


def _one_line(text: str, in_flow: bool) -> str:
    if _WORD.fullmatch(text):
        return f'"{text}"' if text.lower() in _KEYWORDS else text
    if "\n" in text or _NEEDS_ESCAPE.search(text):
        return f'"{_escaped(text)}"'
    if _PLAIN_START.match(text) and not _NOT_PLAIN.search(text) and not (in_flow and _NOT_PLAIN_IN_FLOW.search(text)):
        return text
    if '"' in text or "\\" in text:
        return "'" + text.replace("'", "''") + "'"
    return f'"{text}"'


def _escaped(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False)[1:-1])


def _quoted_lines(text: str, indent: str) -> str:
    """Double-quoted text that still has a line for each of its own."""
    lines = [re.sub(r"^\s", lambda found: f"\\u{ord(found[0]):04x}", _escaped(line)) for line in text.split("\n")]
    return f'"\\\n{indent}' + f"\\n\\\n{indent}".join(lines) + '"\n'
