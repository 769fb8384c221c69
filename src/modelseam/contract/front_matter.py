"""Front matter: a block of YAML between two `---` lines, at the top of a text file."""

import re
from typing import NamedTuple

from modelseam.errors import ConfigError, Mistake
from modelseam.files.document import Document

# The first line that is not a comment must be a key, or two Markdown rules around some prose would count.
_OPENING = re.compile(r"---[ \t]*\n(?=(?:[ \t]*(?:#.*)?\n)*+(?:[\"']?[\w$-]+[\"']?[ \t]*:\s|---[ \t]*\n))")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\n|\Z)(?:[ \t]*\n)*", re.M)


class SplitText(NamedTuple):
    front_matter: Document
    body: str  # without the blank lines that follow the front matter
    body_line: int


def has_front_matter(text: str) -> bool:
    return _OPENING.match(text) is not None


def split_front_matter(path: str, text: str) -> SplitText | None:
    """Returns None for a text that has no front matter."""
    opening = _OPENING.match(text)
    if not opening:
        return None
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        problem = "the front matter has no closing `---`; add one, or to send the file as it is set `read_as: text`"
        raise ConfigError(Mistake(problem, path, 1))
    # With a blank line in place of the opening, the YAML's lines keep their numbers.
    document = Document(path, "\n" + text[opening.end() : closing.start()])
    if document.data is None and text[opening.end() : closing.start()].strip():
        return None  # what looked like YAML comments are Markdown headings
    document.data = document.data or {}
    return SplitText(document, text[closing.end() :], text.count("\n", 0, closing.end()) + 1)
