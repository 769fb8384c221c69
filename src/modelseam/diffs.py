"""A diff of two prompts in which every change can be seen, white space and invisible characters too."""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_CONTEXT_LINES, _MOST_LINES, _WIDEST = 2, 40, 160
_MOST_LINES_TO_ALIGN = 1000  # aligning is quadratic at worst
_MARKS = {" ": "·", "\t": "→", "\n": "↵"}


class Change(NamedTuple):
    diff: str
    line: int  # the first changed line of the new text
    only_white_space: bool


def compare(old: str, new: str) -> Change:
    before, after = _lines(old), _lines(new)
    start = common_start(before, after)
    shown = list(_diff_lines(before, after, start))
    if len(shown) > _MOST_LINES:
        shown[_MOST_LINES:] = [f"  … and {len(shown) - _MOST_LINES:,} more lines"]
    return Change("\n".join(shown), max(1, min(start + 1, len(after))), _inked(old) == _inked(new))


def _lines(text: str) -> list[str]:
    *whole, last = text.split("\n")
    return [line + "\n" for line in whole] + ([last] if last else [])


def _inked(text: str) -> str:
    return "".join(text.split())


def common_end(left: Sequence[str], right: Sequence[str], start: int) -> int:
    """How many the two end with alike, leaving out the first `start`."""
    return common_start(left[start:][::-1], right[start:][::-1])


def common_start(left: Sequence[str], right: Sequence[str]) -> int:
    """How many lines, words or letters the two begin with alike."""
    pairs = enumerate(zip(left, right, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(left), len(right)))


def _diff_lines(before: list[str], after: list[str], start: int) -> Iterator[str]:
    import difflib  # only failures pay for it

    skipped = max(0, start - _CONTEXT_LINES)
    same_end = max(0, common_end(before, after, start) - _CONTEXT_LINES)
    before, after = before[skipped : len(before) - same_end], after[skipped : len(after) - same_end]
    matcher = difflib.SequenceMatcher(None, before[:_MOST_LINES_TO_ALIGN], after[:_MOST_LINES_TO_ALIGN], autojunk=True)
    for hunk in matcher.get_grouped_opcodes(_CONTEXT_LINES):
        yield f"@@ line {skipped + hunk[0][3] + 1} @@"
        for tag, old_from, old_to, new_from, new_to in hunk:
            removed, added = before[old_from:old_to], after[new_from:new_to]
            if tag == "equal":
                yield from (f"  {_visible(_window(line, 0).rstrip())}".rstrip() for line in added)
            else:
                yield from _changed_lines(removed, added)


def _changed_lines(removed: list[str], added: list[str]) -> Iterator[str]:
    old, new = "".join(removed), "".join(added)
    every_space = _inked(old) == _inked(new)
    # The same letters, composed differently, look the same on screen.
    spell_out = not every_space and unicodedata.normalize("NFC", old) == unicodedata.normalize("NFC", new)
    for sign, lines, others in (("-", removed, added), ("+", added, removed)):
        for index, line in enumerate(lines):
            text = _window(line, common_start(line, others[index]) if index < len(others) else 0)
            inked = "" if every_space else text.rstrip()
            tail = text[len(inked) :] if every_space else text[len(inked) :].removesuffix("\n")
            yield f"{sign} {_visible(inked, spell_out)}{_visible(''.join(_MARKS.get(char, char) for char in tail))}"


def _window(line: str, column: int) -> str:
    """The part of a long line around a column."""
    start = 0 if len(line) <= _WIDEST else max(0, column - _WIDEST // 2)
    return "…" * (start > 0) + line[start : start + _WIDEST] + "…" * (start + _WIDEST < len(line))


def _visible(text: str, spell_out: bool = False) -> str:
    def hidden(char: str) -> bool:
        return not char.isprintable() or "\ufe00" <= char <= "\ufe0f" or (spell_out and not char.isascii())

    return "".join("→" if char == "\t" else f"<U+{ord(char):04X}>" if hidden(char) else char for char in text)
