"""How alike two requests are, by the words that they share."""

from typing import Any

from modelseam.evidence.requests import Request, texts_of
from modelseam.sources.files import WORD

Words = frozenset[str]

ALIKE = 0.5  # from this likeness on, one request is taken for an edit of the other

_ENOUGH_CHARS = 20_000  # of any one text


def words_of(value: Any) -> Words:
    return frozenset(word for text in texts_of(value) for word in WORD.findall(text[:_ENOUGH_CHARS]))


def likeness(one: Words, other: Words) -> float:
    """From 0, for nothing in common, to 1."""
    shared = len(one & other)
    return shared / (len(one) + len(other) - shared) if one or other else 1.0


def may_be_an_edit(old: Request, new: Request) -> bool:
    """Whether the two share most of their instructions, or most of their conversation."""
    return any(likeness(words(old), words(new)) >= ALIKE for words in (kind_words, own_words))


def kind_words(request: Request) -> Words:
    other_path = "" if request.is_model_call else request.path
    return words_of([request.model, other_path, request.system_text(), request.tools(), request.schemas()])


def own_words(request: Request) -> Words:
    """Those of the conversation: the last few messages, or the body where there are none."""
    skip = max(request.thread.system.length, request.thread.length - 6)
    said = [request.settings.get(key) for key in ("input", "prompt", "contents")]
    return words_of(request.thread.messages(skip) or list(filter(None, said)) or request.settings)
