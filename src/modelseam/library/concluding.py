"""From a finished question to the outcome that its caller gets."""

import copy
import time
from collections.abc import Iterable
from typing import Any

from modelseam.apis.chat_messages import write_turn
from modelseam.calling.attempts import Done
from modelseam.calling.transport.exchange import CANCELLED
from modelseam.findings import Finding, Usage
from modelseam.history.attempt_log import StaleAnswer
from modelseam.judge.judgement import Judgement
from modelseam.library.outcomes import Outcome, Question, Rejected, Result, ToolCalls
from modelseam.signals import Action, Signal


def outcome_of(question: Question, done: Done) -> Outcome[Any]:
    if not done.accepted:
        return _rejected(question, done)
    last = done.attempts[-1]
    judged = last.judged
    costs = (*question.earlier_costs, *(each.cost for each in done.attempts if each.judged.usage or each.judged.valid))
    provenance: dict[str, Any] = {
        "model_id": last.model_id,
        "prompt_sha": last.call.prompt.sha,
        "attempt": last.number,
        "endpoint": last.call.endpoint.name,
        "findings": done.findings,
        "usage": judged.usage,
        "cost": _total(costs),
        "latency_ms": last.reply.latency_ms or None,
        "id": done.row_id,
        "skipped": done.skipped,
    }
    if not (judged.tool_calls and judged.message):
        return Result(value=judged.value, created_at=time.time(), turns=_turns(question, judged), **provenance)
    going_on = Question(
        call=done.call.followed_by(judged.message),
        new_messages=(*question.new_messages, judged.message),
        earlier_costs=costs,
    )
    # The caller gets copies, so that a tool which changes its arguments cannot rewrite the conversation.
    calls = tuple(call._replace(arguments=copy.deepcopy(call.arguments)) for call in judged.tool_calls)
    return ToolCalls(calls=calls, text=judged.text or "", question=going_on, **provenance)


def stale_result(question: Question, done: Done, outage: Finding, stale: StaleAnswer) -> Result[Any]:
    row = stale.row
    findings = [outage._replace(action=Action.STALE)]
    if row.endpoint != question.call.endpoint.name:
        findings.append(Finding(Signal.FALLBACK, f'the stale answer came from "{row.endpoint}"', Action.OPEN))
    return Result(
        value=stale.judged.value,
        model_id=row.model_id,
        prompt_sha=row.prompt_sha,
        attempt=row.attempt,
        endpoint=row.endpoint,
        created_at=row.created_at,
        findings=tuple(findings),
        stale=True,
        usage=Usage(**{name: getattr(row, name) for name in Usage._fields}) if row.total_tokens else None,
        cost=row.cost,
        latency_ms=row.latency_ms,
        id=stale.row_id,
        skipped=done.skipped,
        turns=_turns(question, stale.judged),
    )


def _rejected(question: Question, done: Done) -> Rejected:
    root = done.findings[0] if done.findings else CANCELLED
    last = done.attempts[-1] if done.attempts else None
    endpoint = last.call.endpoint if last else question.call.endpoint
    return Rejected(
        signal=root.signal,
        message=root.message,
        model_id=last.model_id if last else endpoint.model_id(),
        prompt_sha=question.call.prompt.sha,
        attempt=len(done.attempts),
        endpoint=endpoint.name,
        findings=done.findings,
        id=done.row_id,
        skipped=done.skipped,
    )


def _turns(question: Question, judged: Judgement) -> list[dict[str, Any]]:
    return [write_turn(message) for message in (*question.new_messages, judged.message) if message]


def _total(costs: Iterable[float | None]) -> float | None:
    total = 0.0
    for cost in costs:
        if cost is None:
            return None
        total += cost
    return total
