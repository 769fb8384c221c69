"""Takes the samples that `sequential` asks for, within the budget, and turns them into a report's results."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple, Protocol

from modelseam.calling.attempts import Done, Rules
from modelseam.calling.client import Client
from modelseam.calling.driver import Driver, Listener
from modelseam.calling.ledger import Ledger
from modelseam.calling.scheduler import EndpointQueue, run_queues
from modelseam.calling.transport.deadline import Cancel
from modelseam.contract.calls import Call
from modelseam.errors import some_of
from modelseam.probing.cases import SampledCase, outcome_of
from modelseam.probing.sequential import EndpointSampling, Outcome, Reason, Turn
from modelseam.reports.report import Sample, call_label

_SHARE_KEPT_FOR_FAILURES = 0.05  # of the budget, which samples for lack of history leave alone


class LiveProgress(Protocol):
    def __call__(self, done: int, total: int, waiting_for: str = "") -> None: ...


class Taken(NamedTuple):
    sample: Sample
    named_wait: float | None = None  # how long the endpoint asked us to wait


class Clock:
    """The time by which an outage is measured and waited out."""

    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float, cancel: Cancel) -> None:
        cancel.sleep(seconds)


class Sampler:
    """The one sampler, for `probe`, `gate`, `record` and `compare`. Each case's standing says what it still needs."""

    def __init__(
        self, ledger: Ledger, progress: LiveProgress, *, reserved_calls: int = 0, beside: "Sampler | None" = None
    ) -> None:
        """With a sampler `beside` it, the two keep one pace on each endpoint and are cancelled together."""
        self.cancel: Cancel = beside.cancel if beside else Cancel()
        self.queues: dict[str, EndpointQueue] = {}
        self._paces: dict[str, EndpointQueue] = beside._paces if beside else {}
        self._cases: list[SampledCase] = []
        self._ledger, self._progress, self._reserved_calls = ledger, progress, reserved_calls
        self._clock = Clock()
        self._changed = threading.Condition()
        self._planned_unsent = self._started = self._finished = 0
        self._down_for: dict[str, float] = {}

    def add(self, cases: Iterable[SampledCase]) -> None:
        for case in cases:
            self._cases.append(case)
            self._planned_unsent += case.standing.planned
            queue = self.queues.setdefault(case.call.endpoint.name, EndpointQueue(case.call.endpoint, self.cancel))
            self._paces.setdefault(case.call.endpoint.name, queue)

    def run(self, take: Callable[[Call], Taken]) -> None:
        """Samples until every case is decided. Call it again after adding cases, or raising what one wants."""
        for name, queue in self.queues.items():
            cases = [case for case in self._cases if case.call.endpoint.name == name]
            sampling = EndpointSampling([case.standing for case in cases], self._can_afford)
            if name not in self._down_for:
                workers = min(queue.endpoint.concurrency, sum(case.standing.wanted for case in cases))
                queue.jobs.extend(partial(self._work, queue, sampling, cases, take) for _ in range(workers))
        run_queues(list(self.queues.values()), self.cancel)

    def ask(self, client: Client, call: Call, rules: Rules, listener: Listener | None = None) -> Done:
        """One sample, at the endpoint's pace."""
        wait_for_turn = self._paces[call.endpoint.name].wait_for_turn
        done = Driver(client, self._ledger, listener or Listener(), self.cancel, wait_for_turn).run(call, rules)
        self.queues[call.endpoint.name].learn_from(done)
        return done

    @property
    def notes(self) -> list[str]:
        notes = [note for queue in self.queues.values() for note in queue.notes]
        for name, seconds in self._down_for.items():
            notes.append(self._note_on_outage(name, seconds))
        mixed = [case for case in self._cases if case.standing.failed and case.standing.passes]
        if mixed:
            counts = [f"{_label(case.call)} ({case.standing.failures} of {len(case.samples)})" for case in mixed]
            notes.append(f"these failed only some of their samples, but too many to be chance: {some_of(counts)}")
        undecided = list(dict.fromkeys(_label(case.call) for case in self._cases if self._was_cut_short(case)))
        if undecided:
            notes.append(f"`probe.budget` allowed fewer samples than were wanted for {some_of(undecided)}")
        return notes

    def _note_on_outage(self, endpoint: str, seconds: float) -> str:
        cases = [case for case in self._cases if case.call.endpoint.name == endpoint]
        unanswered = [_label(case.call) for case in cases if not case.standing.passes]
        if 0 < len(unanswered) < len(cases) / 2:
            return (
                f'"{endpoint}" answered the other cases, but failed every try of {some_of(unanswered)} for '
                f"{seconds:.0f}s; the cause may lie in what was asked, and not in the endpoint"
            )
        return f'every call to "{endpoint}" failed for {seconds:.0f}s, so no more were sent'

    def _was_cut_short(self, case: SampledCase) -> bool:
        name = case.call.endpoint.name
        was_stopped = self.cancel.cancelled or self.queues[name].halted_by or name in self._down_for
        return not was_stopped and case.standing.reason_to_sample() is not None

    def _work(
        self, queue: EndpointQueue, sampling: EndpointSampling, cases: list[SampledCase], take: Callable[[Call], Taken]
    ) -> None:
        while turn := self._next_turn(queue, sampling):
            case, taken = cases[turn.case], None
            try:
                self._wait_for(turn, case, sampling)
                if not self.cancel.cancelled:
                    taken = take(case.call)
            finally:  # the other workers wait for this turn to end, whatever happened
                self._finish(turn, case, taken, sampling)

    def _next_turn(self, queue: EndpointQueue, sampling: EndpointSampling) -> Turn | None:
        with self._changed:
            while not self.cancel.cancelled and not queue.halted_by:
                if turn := sampling.next_turn(self._clock.now()):
                    self._started += 1
                    if turn.reason is Reason.PLANNED:
                        self._planned_unsent -= 1
                    return turn
                if not sampling.in_flight:
                    break
                self._changed.wait()
        return None

    def _wait_for(self, turn: Turn, case: SampledCase, sampling: EndpointSampling) -> None:
        endpoint = case.call.endpoint.name
        while (left := turn.starts_at - self._clock.now()) > 0 and not self.cancel.cancelled:
            self._show(f'"{endpoint}" is not answering; trying again in {math.ceil(left)}s')
            self._clock.sleep(min(left, 1.0), self.cancel)
        if sampling.outage:
            self._show(f'waiting to see whether "{endpoint}" is back')
        elif turn.reason in (Reason.REPEAT, Reason.FAILURE) and case.failures:
            self._show(f"sampling {_label(case.call)} again, after {case.failures[-1].findings[0].signal}")
        elif turn.reason is Reason.UNPROVEN:
            self._show(f"sampling {_label(case.call)} again, to be sure of it")
        else:
            self._show(f"waiting for {_label(case.call)}")

    def _show(self, waiting_for: str) -> None:
        with self._changed:
            self._progress(self._finished, self._started + self._planned_unsent, waiting_for)

    def _finish(self, turn: Turn, case: SampledCase, taken: Taken | None, sampling: EndpointSampling) -> None:
        outcome = outcome_of(taken.sample) if taken else Outcome.NOT_SENT
        with self._changed:
            # A planned sample that the budget refused is a finding. One more that we only hoped for is not.
            if taken and (outcome is not Outcome.NOT_SENT or turn.reason is Reason.PLANNED):
                case.samples.append(taken.sample)
            self._finished += 1
            sampling.finish(turn, outcome, self._clock.now(), taken.named_wait if taken else None)
            if sampling.is_down and sampling.outage:
                self._down_for[case.call.endpoint.name] = self._clock.now() - sampling.outage.began
            self._changed.notify_all()

    def _can_afford(self, reason: Reason) -> bool:
        """Whether one more sample leaves enough for all that is planned, going by what samples have cost so far."""
        ledger, spent = self._ledger, self._ledger.spent
        if ledger.refusal():
            return False
        samples = self._started + self._planned_unsent + self._reserved_calls + 1
        share = 1 - _SHARE_KEPT_FOR_FAILURES if reason is Reason.UNPROVEN else 1
        budgets = ((spent.calls, ledger.calls), (spent.tokens, ledger.tokens), (spent.cost or 0, ledger.cost))
        return all(limit is None or used * samples <= limit * share * max(1, self._finished) for used, limit in budgets)


def _label(call: Call) -> str:
    return call_label(call.prompt.name, call.case_name, call.endpoint.name)
