"""Finds the saved request that is most like another, whether a program sent it or a declared prompt generates it."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from modelseam.contract.calls import Call, pinned_form
from modelseam.evidence.explaining.differences import Difference, comparable, differences
from modelseam.evidence.explaining.likeness import kind_words, likeness, own_words
from modelseam.evidence.matching.masking import Masks
from modelseam.evidence.model import Exchange
from modelseam.evidence.requests import Request, request_from
from modelseam.messages import ModelRequest

_KINDS_TO_SEARCH, _FINALISTS = 5, 8
_BONUS = 0.2  # for the same endpoint, and for the same number of messages


class Near(NamedTuple):
    request: Request
    saved: Exchange | Call


def in_plain_spelling(endpoint: str, request: ModelRequest) -> Request:
    """Enough of a request to say what it is like, whichever API carries it."""
    tools = [[tool.name, tool.description, tool.schema] for tool in request.tools]
    body = {"model": request.model, "tools": tools, "messages": list(map(pinned_form, request.messages))}
    return request_from(endpoint, "openai-chat", "POST", "/chat/completions", {}, body)


class Nearest:
    def __init__(self, exchanges: Iterable[Exchange], calls: Iterable[Call], masks: Masks) -> None:
        self._masks = masks
        self._saved: dict[str, list[Near]] = {}  # by recording or prompt
        for exchange in exchanges:
            self._saved.setdefault(exchange.recording.name, []).append(Near(exchange.request, exchange))
        for call in calls:
            generated = in_plain_spelling(call.endpoint.name, call.request)
            self._saved.setdefault(call.prompt.name, []).append(Near(generated, call))
        self._kinds = {name: kind_words(saved[0].request) for name, saved in self._saved.items()}
        self._own_words = cache(lambda name, number: own_words(self._saved[name][number].request))

    def to(self, request: Request) -> tuple[Near, list[Difference]] | None:
        kind, own = kind_words(request), own_words(request)
        alike = {
            name: likeness(self._kinds[name], kind) + _BONUS * (saved[0].request.endpoint == request.endpoint)
            for name, saved in self._saved.items()
            if saved[0].request.is_model_call == request.is_model_call
        }
        # The first question of every kind is weighed too, since a short prompt may have been written anew.
        ranked = sorted(alike, key=alike.__getitem__, reverse=True)
        places = [(name, number) for name in ranked[:_KINDS_TO_SEARCH] for number in range(len(self._saved[name]))]
        places += [(name, 0) for name in ranked[_KINDS_TO_SEARCH:]]
        scored = []
        for name, number in places:
            near = self._saved[name][number]
            score = alike[name] + likeness(self._own_words(name, number), own)
            scored.append((round(score + _BONUS * (near.request.thread.length == request.thread.length), 2), near))
        best = max((score for score, _ in scored), default=0)
        tied, sent = [near for score, near in scored if score == best][:_FINALISTS], comparable(request)
        found = [(near, differences(comparable(near.request), sent, self._masks)) for near in tied]
        return min(found, key=lambda pair: len(pair[1]), default=None)
