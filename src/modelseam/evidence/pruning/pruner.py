"""The one place that decides which evidence goes. It changes no file: tidying.py does that."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from modelseam.contract.model import Prompt
from modelseam.evidence.collection import Evidence
from modelseam.evidence.conversations import said_in
from modelseam.evidence.matching.masking import Masks
from modelseam.evidence.model import Conversation, Exchange, Recording
from modelseam.evidence.pins import orphans
from modelseam.evidence.pruning.gone import Gone
from modelseam.evidence.requests import canonical, texts_of

_SHORTEST_QUOTE = 16  # characters of a reply, by which a later request is known to have come from it
_MOST_SHORT_QUOTES = 200


class Run(NamedTuple):
    """What a command did with the exchanges."""

    replayed: Sequence[Exchange]
    saved: Sequence[Exchange]
    unplayed: Sequence[Exchange]  # of the recordings that the user chose
    due: Collection[Exchange]  # those that were to be recorded anew
    carried_from: Collection[Exchange] = ()  # those whose replies were carried over to another request
    saved_earlier: Collection[Exchange] = ()  # those that were replayed, and are new since the last commit


def cases_that_go(prompt: Prompt, golden: Recording) -> list[Conversation]:
    """The contract says all that a declared prompt sends, so nothing has to be inferred."""
    return orphans(prompt, golden)


def exchanges_that_go(evidence: Evidence, run: Run, *, prune: bool, force: bool) -> set[Exchange]:
    """What was recorded anew, and all that followed from it. With `prune`, also what the source has lost."""
    if force:
        return set(run.unplayed)
    going = _recorded_anew([exchange for exchange in run.unplayed if exchange in run.due], run.saved, evidence.masks)
    played = [*run.replayed, *run.saved]
    left = [exchange for exchange in run.unplayed if exchange not in going and (prune or exchange in run.carried_from)]
    going |= {exchange for exchange in left if not exchange.is_sound}  # it would fail any test that sent it
    if left := [exchange for exchange in left if exchange.is_sound]:
        # An earlier `record` may have saved the edited prompt already.
        successors = [exchange for exchange in run.replayed if exchange.recording.replaces]
        going |= Gone(evidence).among(left, played, [*run.saved, *run.saved_earlier, *successors])
    while going:
        left = [exchange for exchange in run.unplayed if exchange not in going]
        following = _later_turns(going, left, played) or _chained(going, left, played, evidence)
        if not following:
            break
        going |= following
    return going


def _recorded_anew(due: Sequence[Exchange], saved: Sequence[Exchange], masks: Masks) -> set[Exchange]:
    """One for each new exchange, since the command may have stopped before it came to a request's repeats."""

    def request(exchange: Exchange) -> tuple[str, bytes]:
        return exchange.request.endpoint, masks.digest(exchange.request)

    def last_words(exchange: Exchange) -> str:
        """What is left to know an exchange by, once the rest of its request has been changed by a hand or a merge."""
        return canonical(exchange.request.thread.message or exchange.request.settings.get("input"))

    if not due:
        return set()
    unpaired, words = defaultdict(list), set(map(last_words, saved))
    for exchange in saved:
        unpaired[request(exchange)].append(exchange)
    replaced = set()
    for exchange in due:
        alike = unpaired[request(exchange)]
        twin = next((other for other in alike if masks.agree(exchange.request, other.request)), None)
        if twin:
            alike.remove(twin)
        if twin or (not exchange.is_sound and last_words(exchange) in words):
            replaced.add(exchange)
    return replaced


def _later_turns(going: set[Exchange], left: Sequence[Exchange], played: Sequence[Exchange]) -> set[Exchange]:
    """Those that go on from a reply which will never be given again, however short it is."""
    said_again = {(_opening(exchange), text) for exchange in played for text in _said_in([exchange])} if left else set()
    later: set[Exchange] = set()
    for exchange in left:
        before = exchange.before
        if before is None or not (before in going or before in later):
            continue
        lost = {text for text in _said_in([before]) if (_opening(before), text) not in said_again}
        repeated = set(texts_of(exchange.request.thread.messages(skip=before.request.thread.length - 1)))
        if before in later or not exchange.is_sound or lost & repeated:
            later.add(exchange)
    return later


def _opening(exchange: Exchange) -> int:
    return exchange.conversation.opening.thread.dialogue


def _chained(
    going: set[Exchange], left: Sequence[Exchange], played: Sequence[Exchange], evidence: Evidence
) -> set[Exchange]:
    """Those that quote a reply which will never be given again."""
    if not left:
        return set()
    held = {exchange: _own_text(exchange) for exchange in left}
    everything = "\n".join(held.values())
    lost = _said_in(going) - _said_in([*left, *played])
    telling = [quote for quote in lost if len(quote) >= _SHORTEST_QUOTE and quote in everything]
    telling = [quote for quote in telling if not evidence.source.count(quote)]
    chained = {exchange for exchange in left if any(quote in held[exchange] for quote in telling)}

    # A short answer, such as a label, may stand anywhere. So the request must have come again with a new one for it.
    old = sorted(_answers(going) - _answers(left))[:_MOST_SHORT_QUOTES]
    new = sorted(_answers(played))[:_MOST_SHORT_QUOTES]
    resent = {(exchange.recording, _own_text(exchange)) for exchange in played}
    for exchange, text in held.items():
        quoted = [quote for quote in old if quote in text]
        if any(
            (exchange.recording, text.replace(quote, other)) in resent
            for quote in quoted
            for other in new
            if other != quote
        ):
            chained.add(exchange)
    return chained


def _own_text(exchange: Exchange) -> str:
    request = exchange.request
    return "\n".join(texts_of([request.settings, request.thread.messages(skip=max(0, request.thread.length - 20))]))


def _answers(exchanges: Iterable[Exchange]) -> set[str]:
    """Each answer, and each value of one that is JSON, since a program may pass on only that."""
    texts = set()
    for exchange in exchanges:
        values = [(exchange.answer.text or "").strip(), *(arguments for _, arguments in exchange.answer.calls)]
        with suppress(ValueError, RecursionError):
            values.append(json.loads(values[0]))
        texts |= set(texts_of(values))
    return texts - {""}


def _said_in(exchanges: Collection[Exchange]) -> set[str]:
    return _answers(exchanges) | {text for exchange in exchanges for text in said_in(exchange)}
