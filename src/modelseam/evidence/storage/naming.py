"""Names recordings and conversations after what sets each apart from the others."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import count
from typing import Any

from modelseam.diffs import common_start
from modelseam.evidence.requests import Request
from modelseam.jsondata import dig

_MOST_WORDS, _LONGEST = 5, 40
_ENOUGH_CHARS = 4000  # of each end of a text
_TEXT_KEYS = ("text", "content", "parts", "prompt", "input", "inputText", "query")
_FILLER = {"a", "an", "the", "you", "your", "are", "is", "of", "to", "and", "that", "who", "please", "s", "re"}
_FILLER |= {"i", "me", "it", "do", "does", "has", "have", "was", "there"}
_LOOSE_END = re.compile(r"(-(in|on|at|as|by|for|from|into|with|or))+$")  # left where a sentence was cut
_SENTENCE_END = re.compile(r"(?<=\w{3}[.!?])\s+|\n")
_LABEL = re.compile(r"[^:]{1,80}: +(?=.*\w)")  # as in "Question: ..."
_SAYS_NOTHING = re.compile(r"(final-|json-|structured-)?(response|output|result|schema|format|model|data|json)?")
# Windows cannot hold a file with one of these names, and `media` is our folder's.
_RESERVED = re.compile(r"con|prn|aux|nul|com\d|lpt\d|media")


class Namer:
    """Knows the texts of some requests, and so what a text has that the others do not."""

    def __init__(self, mask: Callable[[str], str], requests: Iterable[Request] = ()) -> None:
        self._mask = mask
        self._texts: set[str] = set()
        self._sentences = Counter[str]()
        self._opening: str | None = None  # what every question begins with
        for request in requests:
            self.learn(request)

    def learn(self, request: Request) -> None:
        question = self._mask(_question(request))
        for text in {question, self._mask(_text_in(request.system_text()))} - self._texts:
            self._texts.add(text)
            self._sentences.update(set(_sentences(text)))
        self._opening = question if self._opening is None else question[: common_start(question, self._opening)]

    def conversation(self, request: Request) -> str:
        question, opening = self._mask(_question(request)), self._opening or ""
        if len(opening.split()) > _MOST_WORDS - 1 and opening != question:
            question = question.removeprefix(opening[: opening.rfind(" ") + 1])
        own = self._own_sentences(question) or _sentences(question) or [""]
        # After a page of context, the question comes last.
        sentence = own[-1] if own[-1].endswith("?") or _LABEL.match(own[-1]) else own[0]
        label = _LABEL.match(sentence)
        return _slug(sentence[label.end() :] if label else sentence) or "call"

    def recording(self, request: Request, taken: Container[str]) -> str:
        if not request.is_model_call:
            steps = re.findall(r"[A-Za-z]{3,}", request.path.partition("?")[0])
            return unused_name(_slug(" ".join(steps[-2:])) or "other-calls", taken)
        system, question = self._mask(_text_in(request.system_text())), self._mask(_question(request))
        sources = [
            *list(_names(request.schemas()))[:1],
            *self._own_sentences(system)[:1],
            " ".join(_names(request.tools())),
            *_sentences(system or question)[:1],
        ]
        names = [name for name in map(_slug, sources) if not _SAYS_NOTHING.fullmatch(name)]
        with_model = "-".join(filter(None, [*names[:1], _slug(request.model or "")])) or "prompt"
        return next((name for name in names if name not in taken), None) or unused_name(with_model, taken)

    def _own_sentences(self, text: str) -> list[str]:
        return [sentence for sentence in _sentences(text) if self._sentences[sentence] <= 1]


class Names:
    """Hands out each name once."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken, self._uses = set(taken), Counter[str]()

    def take(self, name: str) -> str:
        self._uses[name] += 1  # the numbers below that are gone, so a thousand of one name need no long search
        unused = unused_name(name, self._taken, start=max(2, self._uses[name]))
        self._taken.add(unused)
        return unused


def unused_name(name: str, taken: Container[str], start: int = 2) -> str:
    """The name, with the lowest number that makes it new."""
    numbered = (f"{name}-{number}" for number in count(start))
    return name if name not in taken else next(other for other in numbered if other not in taken)


def _sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if re.search(r"\w", sentence)]


def _question(request: Request) -> str:
    """The last thing that the user said in words, since a history or examples may come first."""
    thread = request.thread
    while thread.before:
        if dig(thread.message, "role") in ("user", None) and (text := _text_in(thread.message)):
            return text
        thread = thread.before
    return _text_in(request.settings)


def _text_in(value: Any) -> str:
    if type(value) is str:
        return value if len(value) < 2 * _ENOUGH_CHARS else f"{value[:_ENOUGH_CHARS]}\n{value[-_ENOUGH_CHARS:]}"
    if type(value) is dict and "tool_use_id" not in value:
        value = [value.get(key) for key in _TEXT_KEYS]
    return "\n".join(filter(None, map(_text_in, value[:10]))) if type(value) is list else ""


def _names(value: Any) -> Iterator[str]:
    """Those of tools or schemas, however deep the API nests them."""
    if type(value) is dict and type(name := value.get("name") or value.get("title")) is str:
        yield re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _names(item) if key != "properties" else ()


def _slug(text: str) -> str:
    letters = "".join(char for char in unicodedata.normalize("NFKD", text[:400]) if not unicodedata.combining(char))
    words = re.findall(r"[a-z0-9]+", letters.lower())
    telling = [word for word in words if word not in _FILLER] or words
    slug = "-".join(telling[:_MOST_WORDS])
    if len(slug) > _LONGEST:
        slug = slug[: _LONGEST + 1].rpartition("-")[0] or slug[:_LONGEST]
    slug = _LOOSE_END.sub("", slug)
    return f"{slug}-prompt" if _RESERVED.fullmatch(slug) else slug
