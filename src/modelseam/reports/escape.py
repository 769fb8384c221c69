"""Keeps other people's text as text: in a terminal, a workflow log, Markdown and JSON."""

import json
import re
from typing import Any

# Control characters, line separators, direction overrides, and what XML or UTF-8 cannot hold.
_UNSAFE = "[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff\ufffe\uffff\ud800-\udfff{}]"


def _spelt_out(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"


def one_line(text: str) -> str:
    return text if text.isprintable() else re.sub(_UNSAFE.format("\x00-\x1f"), _spelt_out, text)


def for_log(text: str) -> str:
    """Defuses terminal escapes and both syntaxes of workflow command. `::` counts even after white space."""
    if not text.replace("\n", "").isprintable():
        text = re.sub(_UNSAFE.format("\x00-\x08\x0b-\x1f"), _spelt_out, text)
    if "::" in text:
        text = re.sub(r"(?m)^([^\S\n]*+)::", r"\1: :", text)
    return text.replace("##[", "## [")


def safe_json(value: Any, indent: int | None = None) -> str:
    """JSON that reads back the same, yet holds no escape or workflow command."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    if not text.isascii() or "\x7f" in text:
        text = re.sub(_UNSAFE.format(""), _spelt_out, text)
    return text.replace("##[", "##\\u005b")


def code(text: str) -> str:
    """A Markdown code span, the one place where GitHub makes no link, image or mention."""
    text = re.sub("`{8,}", "```…", one_line(text)).strip() or " "
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def cell(text: str) -> str:
    """As `code`, inside a table. A backslash before the bar would undo its escape."""
    return code(text).replace("\\|", "\\ |").replace("|", "\\|")


def fenced(text: str, language: str) -> str:
    text = re.sub("`{20,}", "```…", text)
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def _ticks(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])
