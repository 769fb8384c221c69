"""Decides which sample to take next, and when the evidence is enough. Does no I/O, and is told the time.

Each case has a score, its doubt: a failure raises it and a pass lowers it. The case holds when the doubt is gone, and
fails when it reaches a limit. That is Wald's sequential test, in whole numbers. docs/policy.md gives its error rates.
"""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

PASSES_THAT_CONVINCE = 5  # a prompt that fails half the time passes so many in a row once in 32 tries
_DOUBT_OF_A_FAILURE = PASSES_THAT_CONVINCE - 1
_DOUBT_OF_A_LONG_OUTAGE = 1  # it says more about the endpoint than about the case that met it
_DOUBT_THAT_FAILS = 17  # four failures in a row

_BLIP_SECONDS = 20.0  # an outage up to this long fails nothing
_LONG_OUTAGE_TRIES = 3
_LATE_TRIES = 2  # after a blip is over, one more call may fail by chance
_TRY_AT_SECONDS = (1.0, 6.0, 22.0, 37.0)  # counted from the start of the outage
_TRY_AT_SECONDS_WHEN_LIMITED = (1.0, 6.0, 22.0, 61.0)  # most rate limits are for a minute
_SHORTEST_PAUSE_SECONDS = 1.0
_LONGEST_NAMED_WAIT_SECONDS = 60.0


class Outcome(Enum):
    PASSED = auto()
    BAD_ANSWER = auto()  # another sample may well pass
    BROKEN = auto()  # a failure that is not chance, such as a retired model
    OUTAGE = auto()
    RATE_LIMITED = auto()
    NOT_SENT = auto()  # the budget is spent, or the run was cancelled

    @property
    def is_outage(self) -> bool:
        return self in (Outcome.OUTAGE, Outcome.RATE_LIMITED)


class Reason(Enum):
    """Why a sample is taken, the most pressing first."""

    REPEAT = auto()  # the policy's `confirm` asks for it
    PLANNED = auto()
    FAILURE = auto()
    UNPROVEN = auto()  # it is new, or failed last time, or seems slower


class Repeats(NamedTuple):
    """What follows a failed sample. By default: more of them, until the doubt is gone or too great."""

    one_pass_is_enough: bool = False
    most: int | None = None  # at most so many, with no pause; no outage is then waited out
    of_bad_answers: bool = True  # else only a sample that met an outage is taken again


class Standing:
    """What the samples of one case have shown so far."""

    def __init__(self, planned: int, wanted: int = 0, repeats: Repeats | None = None) -> None:
        """`planned` samples are always sent. `wanted` passes are sought as far as the budget allows."""
        self.planned, self.wanted = planned, max(planned, wanted)
        self.passes = self.failures = self.doubt = 0
        self.sent = self.in_flight = 0
        self.failed = False
        self.repeats = repeats or Repeats()

    @property
    def holds(self) -> bool:
        """Where the budget ended the sampling, one failure that a pass followed is let through."""
        return not self.failed and self.passes > 0 and self.doubt < PASSES_THAT_CONVINCE

    def reason_to_sample(self) -> Reason | None:
        if self.sent < self.planned:
            return Reason.PLANNED
        if self.failed:
            return None
        if self.repeats.most and self.failures and not self.passes and not self.in_flight:
            return Reason.REPEAT
        if max(self.doubt, self.planned - self.passes) > self.in_flight:
            return Reason.FAILURE
        if self.wanted - self.passes > self.in_flight:
            return Reason.UNPROVEN
        return None

    def add(self, outcome: Outcome) -> None:
        if outcome is Outcome.PASSED:
            self.passes += 1
            self.doubt = max(0, self.doubt - 1)
            if self.repeats.one_pass_is_enough:
                self.doubt, self.failed = 0, False
            return
        self.failures += 1
        if outcome is Outcome.BROKEN or (outcome is Outcome.BAD_ANSWER and not self.repeats.of_bad_answers):
            self.failed = True
        elif self.repeats.most is not None:
            self.failed = self.failures > self.repeats.most
        elif outcome is Outcome.BAD_ANSWER:
            self.add_doubt(_DOUBT_OF_A_FAILURE)

    def add_doubt(self, amount: int) -> None:
        self.doubt = max(self.doubt, 1) + amount
        if self.doubt >= _DOUBT_THAT_FAILS:
            self.failed = True


class Outage:
    """An unbroken series of calls that an endpoint did not answer."""

    def __init__(self, began: float, first_case: int, first_outcome: Outcome) -> None:
        self.began, self.first_case, self.first_outcome = began, first_case, first_outcome
        self.cases: set[int] = set()
        self.tries = 0  # calls that were in flight together count as one
        self.last_failed_at = self.next_try_at = began
        self._late_tries = 0

    @property
    def is_lasting(self) -> bool:
        return self.tries >= _LONG_OUTAGE_TRIES and self._late_tries >= _LATE_TRIES

    def add(self, turn: "Turn", outcome: Outcome, now: float, named_wait: float | None) -> None:
        self.cases.add(turn.case)
        if self.tries and turn.starts_at < self.last_failed_at + _SHORTEST_PAUSE_SECONDS:
            return
        self.tries += 1
        self.last_failed_at = now
        if turn.starts_at > self.began + _BLIP_SECONDS:
            self._late_tries += 1
        schedule = _TRY_AT_SECONDS_WHEN_LIMITED if outcome is Outcome.RATE_LIMITED else _TRY_AT_SECONDS
        # A wait that the endpoint named may have carried us past some of the schedule.
        step = len(schedule) - 1 if self._late_tries else min(self.tries, len(schedule)) - 1
        self.next_try_at = max(self.began + schedule[step], now + _SHORTEST_PAUSE_SECONDS)
        if named_wait and named_wait <= _LONGEST_NAMED_WAIT_SECONDS:
            self.next_try_at = max(self.next_try_at, min(now + named_wait, self.began + _LONGEST_NAMED_WAIT_SECONDS))


class Turn(NamedTuple):
    case: int
    reason: Reason
    starts_at: float


class EndpointSampling:
    """The sampling of one endpoint's cases. Not thread-safe: its driver holds a lock."""

    def __init__(self, cases: Sequence[Standing], can_afford: Callable[[Reason], bool]) -> None:
        self.cases = cases
        self.in_flight = 0
        self.outage: Outage | None = None
        self.is_down = False
        self._can_afford = can_afford
        # Ordered sets: a case waits once in a queue, so that the cases take turns.
        self._queues: dict[Reason, OrderedDict[int, None]] = {reason: OrderedDict() for reason in Reason}
        for case in range(len(cases)):
            self._enqueue(case)

    def next_turn(self, now: float) -> Turn | None:
        """None means that nothing can be sent until a call in flight ends. With none in flight, sampling is over."""
        if self.is_down or (self.outage and self.in_flight):  # one call at a time finds out whether it is back
            return None
        for reason, queue in self._queues.items():
            while queue and (reason in (Reason.REPEAT, Reason.PLANNED) or self._can_afford(reason)):
                case, _ = queue.popitem(last=False)
                standing = self.cases[case]
                if standing.reason_to_sample() is reason:  # it may have changed since the case was queued
                    standing.sent += 1
                    standing.in_flight += 1
                    self.in_flight += 1
                    self._enqueue(case)
                    return Turn(case, reason, max(now, self.outage.next_try_at) if self.outage else now)
        return None

    def finish(self, turn: Turn, outcome: Outcome, now: float, named_wait: float | None = None) -> None:
        standing = self.cases[turn.case]
        standing.in_flight -= 1
        self.in_flight -= 1
        if outcome is Outcome.NOT_SENT:
            return
        if outcome.is_outage and standing.repeats.most is None:
            self._add_to_outage(turn, outcome, now, named_wait)
        elif self.outage:
            self._end_outage(self.outage)
        standing.add(outcome)
        self._enqueue(turn.case)

    def _add_to_outage(self, turn: Turn, outcome: Outcome, now: float, named_wait: float | None) -> None:
        # It is counted from the call's start, so that the time spent waiting for a timeout is part of it.
        self.outage = self.outage or Outage(turn.starts_at, turn.case, outcome)
        self.outage.add(turn, outcome, now, named_wait)
        if self.outage.is_lasting:
            self.is_down = True
            for case in self.outage.cases:
                self.cases[case].failed = True

    def _end_outage(self, outage: Outage) -> None:
        """The outage counts once, against the case that met it first: that finds a prompt which often times out."""
        self.outage = None
        if outage.first_outcome is not Outcome.RATE_LIMITED:  # more samples would only make that worse
            is_long = outage.tries >= _LONG_OUTAGE_TRIES
            self.cases[outage.first_case].add_doubt(_DOUBT_OF_A_LONG_OUTAGE if is_long else _DOUBT_OF_A_FAILURE)
            self._enqueue(outage.first_case)

    def _enqueue(self, case: int) -> None:
        if reason := self.cases[case].reason_to_sample():
            self._queues[reason][case] = None
