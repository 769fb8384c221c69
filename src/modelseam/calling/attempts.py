"""What to try next: one retry, one repair, the fallbacks, and a case's tool loop.

This only decides. Whoever drives it does the sending and the waiting.
"""

import random
from collections.abc import Sequence
from typing import NamedTuple

from modelseam.calling.attempt import Attempt
from modelseam.calling.repair import repair_call
from modelseam.contract.calls import Call
from modelseam.contract.model import Endpoint
from modelseam.contract.policy import Policy, decide, failures_first
from modelseam.errors import ConfigError
from modelseam.findings import Finding
from modelseam.messages import result_message
from modelseam.signals import Action, Signal

# A later good reply does not undo what an earlier one spent.
_OVERSPENT = (Signal.USAGE_OVER_LIMIT, Signal.USAGE_OVER_COST)
# These may well pass in a moment. A timeout is not among them, since a second one would double the wait.
_PASSING_OUTAGES = (Signal.SERVER, Signal.RATE_LIMIT_NO_RETRY_AFTER, Signal.INCOMPLETE, Signal.UNREACHABLE)
# The pause is random, so that calls which failed together do not come back together.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.2, 0.6


class Rules(NamedTuple):
    """How a question may go on after an attempt."""

    policy: Policy
    repair: bool = False
    fallbacks: Sequence[Endpoint] = ()
    slow_only_warns: bool = False
    retries_any_outage: bool = False  # and not only one that names a wait


def library_rules(policy: Policy, fallbacks: Sequence[Endpoint]) -> Rules:
    """In production, a question gets every second chance."""
    return Rules(policy, repair=True, fallbacks=fallbacks, slow_only_warns=True, retries_any_outage=True)


class Send(NamedTuple):
    call: Call
    phase: str = "sending"  # sending | retrying | repairing | falling_back
    is_repair: bool = False

    @property
    def is_first_to_endpoint(self) -> bool:
        return self.phase in ("sending", "falling_back")


class Wait(NamedTuple):
    seconds: float
    then: Send


class Done(NamedTuple):
    """A finished question. With no attempt, it was stopped before the first."""

    attempts: Sequence[Attempt]
    findings: tuple[Finding, ...]  # of the whole, the root cause first
    call: Call  # the question as it was last put, without any repair
    row_id: int | None = None
    outage: Finding | None = None  # why the first endpoint gave no answer, if it gave none
    skipped: tuple[str, ...] = ()  # the endpoints that a breaker left alone

    @property
    def accepted(self) -> bool:
        return bool(self.attempts) and self.attempts[-1].judged.accepted

    @property
    def steps(self) -> list[Attempt]:
        """The last attempt of each step of a tool loop. Most questions have one step."""
        return list({attempt.call.step: attempt for attempt in self.attempts}.values())


Step = Send | Wait | Done


class Attempts:
    """The attempts of one question. Send `first`, then give each attempt to `next` until that returns Done."""

    def __init__(self, call: Call, rules: Rules) -> None:
        self.first = Send(call)
        self.made: list[Attempt] = []
        self._rules = rules
        self._question = call
        self._sent = self.first
        self._fallbacks = list(rules.fallbacks)
        self._skipped: dict[str, Finding] = {}
        self._last_resorts: list[Call] = []  # the question, as each skipped endpoint would have got it
        self._may_retry, self._may_repair = True, rules.repair and call.prompt.repair

    @property
    def outage(self) -> Finding | None:
        """Why the first endpoint gave no answer, if it has given none."""
        name = self.first.call.endpoint.name
        tried = [attempt.judged for attempt in self.made if attempt.call.endpoint.name == name]
        if tried and not tried[-1].valid:
            return tried[-1].findings[0]
        return self._skipped.get(name)

    @property
    def can_fall_back(self) -> bool:
        """Whether there is an endpoint left whose answer the policy would accept."""
        return self._rules.policy.actions[Signal.FALLBACK] is Action.OPEN and self._next_fallback() is not None

    def next(self, attempt: Attempt) -> Step:
        attempt = attempt._replace(number=len(self.made) + 1, is_repair=self._sent.is_repair)
        self.made.append(attempt)
        self._skipped.pop(attempt.call.endpoint.name, None)
        if attempt.judged.valid:
            step: Send | Wait | None = self._run_tools(attempt)
        elif any(finding.fails and finding.signal in _OVERSPENT for finding in attempt.judged.findings):
            step = None  # no further reply could be accepted
        else:
            step = self._retry(attempt) or self._repair(attempt)
            if step is None and attempt.judged.findings[0].signal.wants_fallback:
                step = self._fall_back()
            step = step or self._go_back(attempt)
        if step is None:
            return self.stop()
        self._sent = step.then if isinstance(step, Wait) else step
        return step

    def skip(self, why: Finding) -> Send | Done:
        """Passes over the endpoint that was to be asked next, as its breaker is open."""
        name = self._question.endpoint.name
        if name not in self._skipped:
            self._last_resorts.append(self._question)
        self._skipped[name] = why
        if step := self._fall_back():
            self._sent = step
            return step
        return self.stop()

    def stop(self, *reasons: Finding) -> Done:
        """Ends the question where it stands. A driver calls this when it cannot make the next call, and says why."""
        attempts, findings = self._verdict(reasons)
        return Done(attempts, findings, self._question, outage=self.outage, skipped=tuple(self._skipped))

    def _verdict(self, reasons: tuple[Finding, ...]) -> tuple[list[Attempt], tuple[Finding, ...]]:
        skips = [
            why._replace(message=f'"{name}": {why.message}', action=Action.OPEN) for name, why in self._skipped.items()
        ]
        if not self.made:
            return [], (*reasons, *skips)
        *earlier, last = self.made
        if not last.judged.valid:
            faults = [_as_history(attempt) for attempt in earlier if not attempt.judged.valid]
            return self.made, (*last.judged.findings, *reasons, *faults, *skips)
        if last.call.step != self._question.step:  # stopped between two steps of a tool loop
            cause = reasons or (Finding(Signal.INCOMPLETE, "the call was cancelled"),)
            last = last._replace(judged=last.judged._replace(valid=False, findings=cause))
        elif earlier or skips or last.judged.findings:
            last = last._replace(judged=last.judged._replace(findings=self._final_findings()))
        return [*earlier, last], last.judged.findings

    def _run_tools(self, attempt: Attempt) -> Send | None:
        """A case goes on by itself, with its `tool_results`. A caller's own question ends at a tool call."""
        case, judged = self._question.case, attempt.judged
        if case is None or judged.message is None or not judged.tool_calls:
            return None
        if any(finding.fails for finding in self._softened(judged.findings)):
            return None
        if not all(call.name in case.tool_results for call in judged.tool_calls):
            return None
        results = [result_message(call, case.tool_results[call.name]) for call in judged.tool_calls]
        self._question = self._question.next_step(judged.message, *results)
        self._may_retry, self._may_repair = True, self._rules.repair and self._question.prompt.repair
        return Send(self._question)

    def _retry(self, attempt: Attempt) -> Wait | None:
        wait, longest = attempt.judged.retry_after, self._rules.policy.retry_max_wait
        if wait is None and self._rules.retries_any_outage and _may_pass(attempt) and not self.can_fall_back:
            wait = random.uniform(_SHORTEST_PAUSE, _LONGEST_PAUSE) * min(1.0, longest / _LONGEST_PAUSE)
        if not self._may_retry or wait is None or not longest or wait > longest:
            return None
        self._may_retry = False
        return Wait(wait, self._sent._replace(phase="retrying"))

    def _repair(self, attempt: Attempt) -> Send | None:
        # One repair only: needing a second means that the prompt is wrong, and more would hide that.
        if not self._may_repair or not attempt.judged.findings[0].signal.wants_repair:
            return None
        self._may_repair = False
        return Send(repair_call(attempt), "repairing", is_repair=True)

    def _fall_back(self) -> Send | None:
        following = self._next_fallback()
        if following is None:
            return None
        del self._fallbacks[0]
        self._question = following
        return Send(following, "falling_back")

    def _go_back(self, attempt: Attempt) -> Send | None:
        """When the fallback fails too, an endpoint that was skipped may have recovered, and is the last hope."""
        if not self._last_resorts or attempt.judged.findings[0].signal.is_output:
            return None
        self._question = self._last_resorts.pop(0)
        return Send(self._question, "falling_back")

    def _next_fallback(self) -> Call | None:
        while self._fallbacks:
            try:
                return self._question.sent_to(self._fallbacks[0])
            except ConfigError:  # an API that cannot carry this question is passed over
                del self._fallbacks[0]
        return None

    def _final_findings(self) -> tuple[Finding, ...]:
        """A valid answer's own findings, those of the steps before it, and how it was come by."""
        *earlier, last = self.made
        findings = {finding.signal: finding for finding in last.judged.findings}
        for attempt in earlier:
            for finding in attempt.judged.findings:
                if attempt.judged.valid or finding.signal in _OVERSPENT:
                    message = f"attempt {attempt.number}: {finding.message}"
                    findings.setdefault(finding.signal, finding._replace(message=message))
        how = decide(self._how_it_was_answered(), self._rules.policy)
        return failures_first([*self._softened(list(findings.values())), *how])

    def _how_it_was_answered(self) -> list[Finding]:
        first, last = self.first, self.made[-1]
        how = []
        if repair := next((each for each in self.made if each.is_repair and each.judged.valid), None):
            fault = [each for each in self.made[: repair.number] if not each.is_repair][-1].judged.findings[0]
            how.append(Finding(Signal.REPAIRED, f"the first reply had {fault.signal}: {fault.message}"))
        if last.call.endpoint.name != first.call.endpoint.name and (outage := self.outage):
            names = f'"{last.call.endpoint.name}" answered, because "{first.call.endpoint.name}"'
            how.append(Finding(Signal.FALLBACK, f"{names} had {outage.signal}: {outage.message}"))
        return how

    def _softened(self, findings: Sequence[Finding]) -> list[Finding]:
        """Where a slow answer is still wanted, since it is valid and paid for."""
        if not self._rules.slow_only_warns:
            return list(findings)
        return [each._replace(action=Action.OPEN) if each.signal is Signal.SLOW else each for each in findings]


def _may_pass(attempt: Attempt) -> bool:
    forbidden = attempt.reply.headers.get("x-should-retry") == "false"
    return attempt.judged.findings[0].signal in _PASSING_OUTAGES and not forbidden


def _as_history(attempt: Attempt) -> Finding:
    """An earlier attempt's fault. Bad output that was never mended still fails; what was only retried does not."""
    fault = attempt.judged.findings[0]
    message = f'attempt {attempt.number} on "{attempt.call.endpoint.name}": {fault.message}'
    return fault._replace(message=message, action=Action.CLOSED if fault.signal.is_output else Action.OPEN)
