"""The one place where a request that nothing answers is explained: the diff, its line, and any mask that helps."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from modelseam.bounds import MESSAGE_CHARS
from modelseam.contract.calls import Call
from modelseam.diffs import compare
from modelseam.evidence.collection import Evidence
from modelseam.evidence.explaining.differences import ABSENT, Difference, changed_span, diff_text
from modelseam.evidence.explaining.likeness import may_be_an_edit
from modelseam.evidence.explaining.nearest import Near, Nearest, in_plain_spelling
from modelseam.evidence.explaining.places import places_of
from modelseam.evidence.explaining.suggesting import Suggester, changed_in
from modelseam.evidence.matching.fitting import Cases
from modelseam.evidence.matching.player import Asked
from modelseam.evidence.model import Exchange
from modelseam.evidence.requests import Request, canonical
from modelseam.findings import Finding
from modelseam.messages import ModelRequest
from modelseam.secrets import MARKER
from modelseam.signals import Signal

Decode = Callable[[], ModelRequest | None]

_MOST_EXPLAINED = 100  # causes
_MOST_SEARCHES = 300  # requests, since each search reads many exchanges


class Miss(NamedTuple):
    """One cause, however many requests it has changed."""

    finding: Finding
    sent: Request
    differences: Sequence[Difference] = ()  # from a recorded request
    edit_of: set[Exchange] | None = None  # the recorded exchanges that those requests may be edits of


class Explainer:
    def __init__(self, evidence: Evidence, cases: Cases) -> None:
        calls = [call for pinned in evidence.pinned.values() for call, _ in pinned]
        self._evidence, self._cases = evidence, cases
        self._nearest = Nearest(evidence.exchanges, calls, evidence.masks)
        self._by_cause: dict[str, Miss] = {}
        self._by_thread: dict[bytes, Miss] = {}
        self._searches = 0
        self._turn = threading.Lock()

    def explain(self, asked: Asked, without_secrets: Decode) -> Finding | None:
        """None if it cannot be compared with anything."""
        request = next(iter(asked.requests), None)
        if request is None and self._cases and (shown := without_secrets()):
            request = in_plain_spelling("", shown)
        if request is None:
            return None
        with self._turn:
            # The later turns of a conversation fail for the same cause as its first.
            earlier, _ = (request.thread.before or request.thread).since(self._by_thread)
            miss = self._by_thread.get(earlier.digest) or self._search(request, asked, without_secrets)
            if miss and request.thread.dialogue:
                self._by_thread[request.thread.digest] = miss
            return miss.finding if miss else None

    def _search(self, request: Request, asked: Asked, without_secrets: Decode) -> Miss | None:
        self._searches += 1
        if self._searches > _MOST_SEARCHES or len(self._by_cause) >= _MOST_EXPLAINED:
            return self._by_cause.setdefault("", _miss("many more requests have no recording", request))
        near, found = self._nearest.to(request) or (None, [])
        shown = without_secrets() if near and isinstance(near.saved, Call) else None
        if near is None or (isinstance(near.saved, Call) and shown is None):
            message = f'{request.method} {request.path[:200]} on "{request.endpoint}" has no recording'
            return self._by_cause.setdefault(message, _miss(message, request))
        if isinstance(near.saved, Call) and shown:
            old, new = self._cases.transcripts(near.saved, shown, asked.wire)
            found = [Difference(("the prompt",), old, new)] if old != new else []
        cause = canonical([_essence(difference) for difference in found])
        if cause not in self._by_cause:
            self._by_cause[cause] = _first_miss(near, found, request)
        miss = self._by_cause[cause]
        if isinstance(near.saved, Exchange) and miss.edit_of is not None and may_be_an_edit(near.request, request):
            miss.edit_of.add(near.saved)
        return miss

    def misses(self) -> list[Miss]:
        """All so far, with what only the source can tell. That is searched once, when no program waits for it."""
        misses, source = list(self._by_cause.values()), self._evidence.source
        suggester, told = Suggester(self._evidence.exchanges, source), []
        for miss, place in zip(misses, places_of([miss.differences for miss in misses], source), strict=True):
            finding, advice = miss.finding, ""
            if any(_secrets_in(old) > _secrets_in(new) for _, old, new in miss.differences if new is not ABSENT):
                advice = f". {MARKER} stands for a secret: set its variable to any value of 20 characters or more"
            elif mask := suggester.mask_for(miss.differences, miss.sent):
                quoted = mask.replace("'", "''")
                advice = f". If that changes on every run, add to the contract: recordings: {{mask: ['{quoted}']}}"
            file, line = place or (finding.file, finding.line)
            finding = finding._replace(message=(finding.message + advice)[:MESSAGE_CHARS], file=file, line=line)
            told.append(miss._replace(finding=finding))
        return told


def _miss(message: str, sent: Request) -> Miss:
    return Miss(Finding(Signal.MOCK_UNMATCHED, message), sent)


def _first_miss(near: Near, found: list[Difference], sent: Request) -> Miss:
    texts = [(old, new) for _, old, new in found if isinstance(old, str) and isinstance(new, str)]
    change = compare(*texts[0]) if len(found) == len(texts) == 1 else None
    differs = "differs only in white space" if change and change.only_white_space else "differs"
    if isinstance(near.saved, Call):
        prompt = near.saved.prompt
        what, source = f'pinned prompt (-), "{prompt.name}"', prompt.files["prompt"]
        file, line = source.path, source.first_line + (change.line - 1 if change and len(prompt.templates) == 1 else 0)
    else:
        what = f'recorded request (-), "{near.saved.name}" in {near.saved.recording.path}'
        file, line = near.saved.recording.path, 1
    message = f"what was sent (+) {differs} from the nearest {what}"
    if not found:
        message = f"a request has no saved reply, though its text fits the {what.replace(' (-)', '')}"
    finding = Finding(Signal.MOCK_UNMATCHED, message, file=file, line=line, diff=diff_text(found) or None)
    return Miss(finding, sent) if isinstance(near.saved, Call) else Miss(finding, sent, found, set())


def _secrets_in(value: object) -> int:
    return value.count(MARKER) if isinstance(value, str) else 0


def _essence(difference: Difference) -> list[str]:
    """A difference without the text around it, or the place in a list."""
    keys = [step for step in difference.path if isinstance(step, str)]
    old, new = difference.old, difference.new
    if isinstance(old, str) and isinstance(new, str):
        if changed := changed_in(difference):
            return [*keys, next(changed.masks(), changed.pattern)]
        start, old_end, new_end = changed_span(old, new)
        old, new = old[start:old_end], new[start:new_end]
    return [*keys, repr(old), repr(new)]
