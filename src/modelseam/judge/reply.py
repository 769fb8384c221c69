"""Takes one reply through every stage."""

from collections.abc import Iterator
from typing import Any

from modelseam.apis import DIALECTS
from modelseam.apis.wire import Answer
from modelseam.contract.model import Call
from modelseam.durations import show_duration
from modelseam.findings import Fault, Finding, Judgement, Reply
from modelseam.jsondata import show
from modelseam.judge.body import read_answer
from modelseam.judge.envelope import is_json_type, media_type
from modelseam.judge.models import is_expected
from modelseam.judge.output import answer_text, read_value, unexpected
from modelseam.judge.usage import read_usage
from modelseam.signals import Signal


def judge_reply(reply: Reply, call: Call, *, budgeted: bool = False) -> Judgement:
    """`budgeted` says that a token budget depends on this reply's usage."""
    answer = Answer()
    fault, text = None, None
    try:
        read_answer(reply, call, answer)
        text = answer_text(answer, call)
    except Fault as caught:
        fault = caught
    except RecursionError:
        fault = Fault(Signal.BODY_NOT_JSON, "the body is nested too deeply")
    usage, about_usage = read_usage(answer, call.prompt.limits.total_tokens, budgeted)
    # Azure names the deployment in the body, and the model in a header.
    model = reply.headers.get("x-ms-served-model") or _name(answer.model)

    if fault:
        # A cut or ignored tool call still leaves the model's own words, which a repair can show it.
        own_words = answer.text if fault.finding.signal.wants_repair and answer.text else None
        judged = Judgement(
            (fault.finding, *_model_findings(model, call)), text=own_words, retry_after=fault.retry_after
        )
    else:
        judged = judge_text(text or "", call, model)
    if usage and usage.output_tokens:
        judged = _reveal_truncation(judged, call, usage.output_tokens, answer, model)
    findings, first_token = judged.findings, answer.first_token_ms
    if judged.valid:
        findings += (*_delivery_findings(reply, call, first_token), *filter(None, [about_usage]))
    fingerprint = _name(answer.fingerprint)
    return Judgement(
        findings, judged.valid, judged.value, judged.text, model, fingerprint, usage, first_token, judged.retry_after
    )


def judge_text(text: str, call: Call, model: str | None = None) -> Judgement:
    """Judges the output alone."""
    schema, value = call.prompt.schema, None
    try:
        value = read_value(text, call.prompt)
        findings = schema.breaches(value) if schema else []
    except Fault as fault:
        findings = [fault.finding]
    valid = not findings
    if valid and call.case and call.case.expect:
        findings += unexpected(value, *call.case.expect)
    return Judgement((*findings, *_model_findings(model, call)), valid, value if valid else None, text, model)


def _name(value: Any) -> str | None:
    return value if isinstance(value, str) and value.strip() else None


def _model_findings(model: str | None, call: Call) -> Iterator[Finding]:
    if model and not is_expected(model, call.endpoint):
        wanted = " or ".join(call.endpoint.expect_model) or call.endpoint.model
        yield Finding(Signal.MODEL_UNEXPECTED, f"expected {wanted}, but the reply names {show(model)}")


def _reveal_truncation(judged: Judgement, call: Call, tokens: int, answer: Answer, model: str | None) -> Judgement:
    """Some servers call a cut answer complete. The count of output tokens gives them away."""
    dialect = DIALECTS[call.endpoint.api]
    limit = dialect.output_limit(call.params)
    if type(limit) is not int or not 0 < limit <= tokens:
        return judged
    if judged.valid:
        # An object or array that closed is whole. Text shows nothing, so it depends on whose word says so.
        unproven = (dialect.hides_truncation or not answer.finish) and not isinstance(judged.value, dict | list)
        is_cut = unproven and tokens <= limit + 1  # far past it, the server ignores the limit
    else:
        is_cut = judged.findings[0].signal in (Signal.NOT_JSON, Signal.EMPTY, Signal.NO_TOOL_CALL)
    if not is_cut:
        return judged
    message = f"the reply says it is complete, but it used all {limit:,} output tokens: {show(judged.text or '')}"
    return Judgement((Finding(Signal.TRUNCATED, message), *_model_findings(model, call)), text=judged.text)


def _delivery_findings(reply: Reply, call: Call, first_token: float | None) -> Iterator[Finding]:
    limits = call.prompt.limits
    waited_ms = reply.latency_ms if first_token is None else first_token
    if limits.latency is not None and reply.latency_ms > limits.latency * 1000:
        yield _slow("the reply", reply.latency_ms, limits.latency)
    elif limits.first_token is not None and call.endpoint.stream and waited_ms > limits.first_token * 1000:
        yield _slow("the first token", waited_ms, limits.first_token)

    wanted = DIALECTS[call.endpoint.api].stream_type if call.endpoint.stream else "application/json"
    sent = media_type(reply)
    if call.endpoint.stream and first_token is None:
        yield Finding(Signal.CONTENT_TYPE, f"asked for a stream, but the reply came whole, as {show(sent)}")
    elif sent != wanted and not ("json" in wanted and is_json_type(reply)):
        yield Finding(Signal.CONTENT_TYPE, f"expected {wanted}, but the content type is {show(sent)}")


def _slow(what: str, took_ms: float, limit: float) -> Finding:
    return Finding(Signal.SLOW, f"{what} took {show_duration(took_ms / 1000)}, and the limit is {show_duration(limit)}")
