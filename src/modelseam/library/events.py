"""One stream of events for each question. It feeds the store, `Status`, `on_attempt`, the logger and the tracer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from modelseam.calling.attempt import Attempt
from modelseam.calling.driver import Listener
from modelseam.calling.transport.targets import Target
from modelseam.calling.waiting import Waiter
from modelseam.findings import Finding, Usage
from modelseam.history.attempt_log import AttemptLog, StaleAnswer, newest
from modelseam.history.store import Entry, Store
from modelseam.history.store.store import StoredAnswer
from modelseam.library.outcomes import Outcome, Status
from modelseam.signals import Signal

if TYPE_CHECKING:
    from modelseam.calling.loop_waiting import LoopWaiter


@dataclass(frozen=True, kw_only=True, slots=True)
class AttemptEvent:
    """One request and the verdict on its reply. It holds no prompt, var, reply or message, so it is safe to export."""

    prompt: str
    prompt_sha: str
    endpoint: str
    model_id: str
    attempt: int  # counts this question's requests from 1
    accepted: bool
    signal: Signal | None  # the root cause, if the reply was not accepted
    signals: tuple[Signal, ...]  # warnings too
    final: bool  # no further request follows for this question
    repair: bool
    cancelled: bool
    http_status: int | None
    latency_ms: float | None
    first_token_ms: float | None
    usage: Usage | None
    cost: float | None
    id: int | None  # its row in the store


Event = Status | AttemptEvent | Outcome[Any]
Observer = Callable[[Event], None]


class Events(Listener):
    """Stores each attempt of one question, and then hands each event to every observer. This form blocks."""

    def __init__(
        self, log: AttemptLog | None, observers: Sequence[Observer], waiter: Waiter, *, wants_progress: bool = False
    ) -> None:
        self._log, self._observers, self.waiter = log, observers, waiter
        self.wants_progress = wants_progress
        self._stale: StaleAnswer | None = None

    def emit(self, event: Event) -> None:
        for observer in self._observers:
            observer(event)

    def progress(self, phase: str, attempt: int, endpoint: str, bytes_received: int) -> None:
        if self.wants_progress:
            self.emit(Status(phase, attempt, endpoint, bytes_received))

    def addressed(self, target: Target) -> None:
        if self._log:
            self._log.addressed(target)

    async def attempted(self, attempt: Attempt, is_last: bool) -> int | None:
        row_id = None
        if self._log:
            entry = await self.waiter.compute(partial(self._log.entry, attempt, is_last), len(attempt.reply.body))
            row_id = await self._add(self._log.store, entry)
        self.emit(_event_for(attempt, is_last, row_id, self.waiter.cancelled))
        return row_id

    async def has_stale_answer(self, outage: Finding) -> bool:
        return await self.stale_answer(outage) is not None

    async def stale_answer(self, outage: Finding) -> StaleAnswer | None:
        log = self._log
        if self._stale is None and log and (max_age := log.stale_max_age(outage)):
            stored = newest([await self._look_up(log.store, key, max_age) for key in log.answer_keys])
            if stored:
                self._stale = await self.waiter.compute(partial(log.if_still_valid, stored), len(stored.text))
        return self._stale

    async def _add(self, store: Store, entry: Entry) -> int | None:
        return store.add(entry)

    async def _look_up(self, store: Store, key: str, max_age: float) -> StoredAnswer | None:
        return store.answer(key, max_age)


class LoopEvents(Events):
    """Reaches the store without blocking the event loop."""

    waiter: "LoopWaiter"

    async def _add(self, store: Store, entry: Entry) -> int | None:
        return await self.waiter.unless_cancelled(store.aadd(entry))

    async def _look_up(self, store: Store, key: str, max_age: float) -> StoredAnswer | None:
        return await self.waiter.unless_cancelled(store.aanswer(key, max_age))


def _event_for(attempt: Attempt, is_last: bool, row_id: int | None, caller_has_gone: bool) -> AttemptEvent:
    call, judged, reply = attempt.call, attempt.judged, attempt.reply
    cancelled = caller_has_gone and reply.broken is not None
    signals = () if cancelled else tuple(finding.signal for finding in judged.findings)
    accepted = judged.accepted
    return AttemptEvent(
        prompt=call.prompt.name,
        prompt_sha=call.prompt.sha,
        endpoint=call.endpoint.name,
        model_id=attempt.model_id,
        attempt=attempt.number,
        accepted=accepted,
        signal=signals[0] if signals and not accepted else None,
        signals=signals,
        final=is_last,
        repair=attempt.is_repair,
        cancelled=cancelled,
        http_status=reply.status or None,
        latency_ms=reply.latency_ms or None,
        first_token_ms=judged.first_token_ms,
        usage=judged.usage,
        cost=attempt.cost,
        id=row_id,
    )
