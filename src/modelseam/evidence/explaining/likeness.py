"""How alike two requests are, by the words that they share."""

from collections.abc import Iterator, Sequence
from typing import Any

from modelseam.evidence.requests import Request, distinct_messages
from modelseam.sources.files import WORD

Words = frozenset[str]

ALIKE = 0.5  # from this likeness on, one request is taken for an edit of the other

_ENOUGH_CHARS = 20_000  # of any one text


def words_of(value: Any) -> Words:
    return frozenset(word for text in texts_of(value) for word in WORD.findall(text[:_ENOUGH_CHARS]))


def texts_of(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_of(item)
    else:
        yield str(value)


def texts_in_requests(requests: Sequence[Request]) -> set[str]:
    return set(texts_of([*(request.settings for request in requests), *distinct_messages(requests)]))


def common_start(one: Sequence[str], other: Sequence[str]) -> int:
    """How many words two texts begin with alike."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (left, right) in pairs if left != right), min(len(one), len(other)))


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
    skip = max(len(request.system_messages()), request.thread.length - 6)
    said = [request.settings.get(key) for key in ("input", "prompt", "contents")]
    return words_of(request.thread.messages(skip) or list(filter(None, said)) or request.settings)
