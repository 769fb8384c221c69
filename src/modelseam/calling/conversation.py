"""One question from first attempt to last: at most one retry, at most one repair, then the fallbacks."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from modelseam.calling.client import Attempt, Client
from modelseam.calling.ledger import Ledger
from modelseam.calling.transport.deadline import Cancel
from modelseam.contract.calls import address
from modelseam.contract.model import Call, Endpoint
from modelseam.contract.policy import decide, failures_first, with_action
from modelseam.contract.prompts import repair_template
from modelseam.findings import Finding, Message
from modelseam.jsondata import compact
from modelseam.signals import Action, Signal

_LONGEST_QUOTED_REPLY = 20_000


class Rules(NamedTuple):
    """How a conversation may go on, and who hears of it."""

    ledger: Ledger
    repair: bool = False
    fallbacks: Sequence[Endpoint] = ()
    slow_only_warns: bool = False
    cancel: Cancel | None = None
    before_call: Callable[[], None] | None = None
    on_status: Callable[[str, int, str, int], object] | None = None  # (phase, attempt, endpoint, bytes received)
    on_attempt: Callable[[Attempt, bool], int | None] | None = None  # (attempt, whether it is the last) -> row id


class Conversation(NamedTuple):
    """`findings` are those of the whole, the root cause first. With no attempt, the budget refused the first."""

    attempts: Sequence[Attempt]
    findings: tuple[Finding, ...]
    row_id: int | None = None

    @property
    def accepted(self) -> bool:
        return bool(self.attempts) and self.attempts[-1].judged.accepted


class _Step(NamedTuple):
    phase: str
    call: Call
    is_repair: bool = False
    wait: float = 0.0


def converse(client: Client, call: Call, rules: Rules) -> Conversation:
    attempts: list[Attempt] = []
    taken: list[_Step] = []
    step: _Step | None = _Step("sending", call)
    refusal = None
    while step:
        target = client.target(step.call.endpoint)
        if not (refusal := rules.ledger.refusal()):
            _wait_for_turn(step, len(attempts) + 1, rules)
        if (rules.cancel and rules.cancel.cancelled) or (refusal := refusal or rules.ledger.take_call()):
            break
        if attempts and rules.on_attempt:
            rules.on_attempt(attempts[-1], False)
        taken.append(step)
        number, name = len(taken), step.call.endpoint.name
        reply = client.post(step.call, target, cancel=rules.cancel, on_bytes=_progress(rules, number, name))
        if rules.on_status:
            rules.on_status("validating", number, name, len(reply.body))
        attempt = client.judge(step.call, reply, target, budgeted=rules.ledger.tokens is not None)
        if usage := attempt.judged.usage:
            rules.ledger.add_tokens(usage.total_tokens or 0)
        attempts.append(attempt if number == 1 else attempt._replace(number=number, is_repair=step.is_repair))
        step = None if attempt.judged.valid else _next_step(attempt, taken, rules, client.policy.retry_max_wait)

    exhausted = (Finding(Signal.BUDGET_EXHAUSTED, refusal),) if refusal else ()
    if not attempts:
        return Conversation((), exhausted)
    last = attempts[-1]
    earlier: tuple[Finding, ...] = ()
    if last.judged.valid and (len(attempts) > 1 or last.judged.findings):
        findings = _final_findings(attempts, client, rules)
        last = attempts[-1] = last._replace(judged=last.judged._replace(findings=findings))
    elif not last.judged.valid:
        earlier = tuple(map(_as_history, attempts[:-1]))
    row_id = rules.on_attempt(last, True) if rules.on_attempt else None
    return Conversation(attempts, (*last.judged.findings, *exhausted, *earlier), row_id)


def last_fault_on(endpoint: Endpoint, attempts: Sequence[Attempt]) -> Finding:
    """Why an endpoint that was tried gave no answer."""
    return [each for each in attempts if each.call.endpoint is endpoint][-1].judged.findings[0]


def _wait_for_turn(step: _Step, number: int, rules: Rules) -> None:
    if rules.on_status:
        rules.on_status(step.phase, number, step.call.endpoint.name, 0)
    if step.wait:
        (rules.cancel.sleep if rules.cancel else time.sleep)(step.wait)
    if rules.before_call:
        rules.before_call()


def _progress(rules: Rules, number: int, endpoint: str) -> Callable[[int], object] | None:
    on_status = rules.on_status
    return (lambda received: on_status("receiving", number, endpoint, received)) if on_status else None


def _next_step(attempt: Attempt, taken: Sequence[_Step], rules: Rules, longest_wait: float) -> _Step | None:
    phases = [step.phase for step in taken]
    signal, wait = attempt.judged.findings[0].signal, attempt.judged.retry_after
    if wait is not None and longest_wait and wait <= longest_wait and "retrying" not in phases:
        return taken[-1]._replace(phase="retrying", wait=wait)
    # One repair only: needing a second means that the prompt is wrong, and more would hide that.
    if signal.wants_repair and rules.repair and attempt.call.prompt.repair and "repairing" not in phases:
        return _Step("repairing", _repair_call(attempt), is_repair=True)
    untried = rules.fallbacks[phases.count("falling_back") :]
    if signal.wants_fallback and untried:
        first = taken[0].call
        return _Step("falling_back", address(first.prompt, untried[0], first.messages, first.case))
    return None


def _repair_call(attempt: Attempt) -> Call:
    call, judged = attempt.call, attempt.judged
    faults = [finding for finding in judged.findings if finding.signal.wants_repair]
    # Without text from the model, the message is the provider's, and that never goes into a prompt.
    errors = "\n".join(f"- {fault.signal.meaning} {fault.message if judged.text else ''}".rstrip() for fault in faults)
    wanted = "plain text."
    if call.prompt.schema or call.prompt.tool:
        schema = compact(call.prompt.schema.document) if call.prompt.schema else "{}"
        form = f'a call of the tool "{call.tool}", with arguments' if call.tool else "JSON"
        wanted = f"{form} valid under this JSON Schema:\n{schema}"
    bad_reply = attempt.redactor.text(judged.text or "")[:_LONGEST_QUOTED_REPLY].encode(errors="replace").decode()
    request = repair_template().render({"errors": errors, "wanted": wanted})
    turns = (Message("assistant", bad_reply if bad_reply.strip() else "(no reply)"), Message("user", request))
    return call._replace(messages=call.messages + turns)


def _final_findings(attempts: Sequence[Attempt], client: Client, rules: Rules) -> tuple[Finding, ...]:
    """A valid answer's own findings, and how it was come by."""
    first, last = attempts[0], attempts[-1]
    how = []
    if last.is_repair:
        fault = [each for each in attempts if not each.is_repair][-1].judged.findings[0]
        how.append(Finding(Signal.REPAIRED, f"the first reply had {fault.signal}: {fault.message}"))
    if last.call.endpoint is not first.call.endpoint:
        fault = last_fault_on(first.call.endpoint, attempts)
        names = f'"{last.call.endpoint.name}" answered, because "{first.call.endpoint.name}"'
        how.append(Finding(Signal.FALLBACK, f"{names} had {fault.signal}: {fault.message}"))
    findings = [
        with_action([finding], Action.OPEN)[0] if rules.slow_only_warns and finding.signal is Signal.SLOW else finding
        for finding in (*last.judged.findings, *decide(how, client.policy))
    ]
    return failures_first(findings)


def _as_history(attempt: Attempt) -> Finding:
    """An earlier attempt's fault. Bad output that was never mended still fails; what was only retried does not."""
    fault = attempt.judged.findings[0]
    message = f'attempt {attempt.number} on "{attempt.call.endpoint.name}": {fault.message}'
    return fault._replace(message=message, action=Action.CLOSED if fault.signal.is_output else Action.OPEN)
