"""Keeps other people's text as text: in a terminal, a workflow log, Markdown and JSON."""

import json
import re
from typing import Any

# Control characters, line separators, direction overrides, and what XML or UTF-8 cannot hold.
_UNSAFE = "[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff\ufffe\uffff\ud800-\udfff{}]"

# What our messages quote: text in double quotes, a name in backticks, a list, and, up to the end of the message, text
# in single quotes, an object, or a provider's own words after its status.
_QUOTATION = (
    r'"(?P<double>[^"]+)(?:"|$)'
    r"|`(?P<name>[^`]+)`"
    r"|(?<![\w'])'(?P<single>.+?)'?$"
    r"|(?<!\S)(?P<json>\{.*|\[.*\])"
    r"|(?P<status>HTTP \d{3}(?:, retry after \w[\w.]*)?: )(?P<said>.+)"
)
# A word or a figure of which GitHub makes no link, mention, emoji or markup.
_PLAIN_WORD = r"[A-Za-z]+(?:['-][a-z]+)?|p\d\d|\d{4}-\d\d-\d\d|\$?\d[\d,./]*(?:%|ms|[smhd])?|[-+]|"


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


def prose(message: str) -> str:
    """One of our messages in Markdown. Its plain words stay prose; what it quotes, and any other word, is code."""
    message = one_line(message)
    pieces: list[str] = []
    position = 0
    for found in re.finditer(_QUOTATION, message):
        pieces += [_words(message[position : found.start()]), found["status"] or ""]
        pieces.append(code(found["double"] or found["name"] or found["single"] or found["json"] or found["said"]))
        position = found.end()
    pieces.append(_words(message[position:]))

    text = ""
    for piece in pieces:
        # Two code spans that touch would be read as one that never ends.
        text += f" {piece}" if text.endswith("`") and piece.startswith("`") else piece
    return text.strip()


def _words(text: str) -> str:
    return " ".join(_word(word) for word in text.split(" "))


def _word(word: str) -> str:
    start = word.lstrip("(")
    core = start.rstrip(".,;:?)")
    if re.fullmatch(_PLAIN_WORD, core):
        return word.replace("$", "\\$")  # two dollar signs would make a formula
    return word.removesuffix(start) + code(core) + start.removeprefix(core)


def in_table(markdown: str) -> str:
    """Makes the result of `code` or `prose` fit for a table's cell. A backslash before a bar would undo its escape."""
    return markdown.replace("\\|", "\\ |").replace("|", "\\|")


def fenced(text: str, language: str) -> str:
    text = re.sub("`{20,}", "```…", text)
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def _ticks(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])
