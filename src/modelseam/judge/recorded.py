"""What is different about judging the reply to a program's own request."""

from typing import Any

from modelseam.contract.calls import Call
from modelseam.contract.model import RecordedRules
from modelseam.findings import Fault, Finding, Reply
from modelseam.jsondata import show
from modelseam.judge.envelope import describe_page, is_html
from modelseam.judge.judgement import Judgement
from modelseam.judge.payload import payload_breach
from modelseam.judge.reply import judge
from modelseam.judge.text import json_within, read_value
from modelseam.messages import Text
from modelseam.signals import Signal

_ABOUT_THE_BODY = (Signal.BODY_EMPTY, Signal.BODY_NOT_JSON, Signal.BODY_HTML)


def judge_reply(call: Call, reply: Reply, *, budgeted: bool = False) -> Judgement:
    """The usual judgement, made stricter by what a recording shows, and milder by what it allows."""
    judged, rules = judge(call.request, reply, call.expectations, budgeted=budgeted), call.prompt.recorded
    if rules is None:
        return judged
    if call.request.stream and call.endpoint.wire.name == "openai-chat":
        # Such a stream counts tokens only if the program asks it to. Counts that were recorded and go are usage.lost.
        judged = judged._replace(findings=tuple(f for f in judged.findings if f.signal is not Signal.USAGE_MISSING))
    if not rules.is_model_call:
        judged = _as_other_call(call, reply, judged)
    if judged.valid and (breaches := _breaches(call, reply, rules, judged)):
        judged = judged._replace(valid=False, value=None, findings=(*breaches, *judged.findings))
    elif judged.valid and rules.schemas and not judged.tool_calls:
        # A comparison then goes field by field, and the layout of the JSON does not count.
        judged = judged._replace(value=_json_value(call, rules, judged))
    if not rules.allow or reply.broken:
        return judged
    others = tuple(finding for finding in judged.findings if finding.signal not in rules.allow)
    if judged.valid or judged.findings[0].signal not in rules.allow:
        return judged._replace(findings=others)
    still_invalid = any(finding.signal.is_output for finding in others)
    return judged._replace(findings=others, valid=not still_invalid, retry_after=None)


def _as_other_call(call: Call, reply: Reply, judged: Judgement) -> Judgement:
    """With no answer of a model in it, as far as transport and errors."""
    root = None if judged.valid else judged.findings[0]
    if root and (reply.broken or not 200 <= reply.status < 300 or not root.signal.startswith(("body.", "output."))):
        return Judgement((root,), retry_after=judged.retry_after)
    content_type = reply.headers.get("content-type", "").lower()
    if is_html(reply):
        return Judgement((Finding(Signal.BODY_HTML, f"HTTP {reply.status} with {describe_page(reply)}"),))
    claims_one_json = "/json" in content_type and reply.status != 204 and not call.request.stream
    if root and root.signal in _ABOUT_THE_BODY and claims_one_json and b"}\n{" not in reply.body:
        return Judgement((root,))
    latency = call.prompt.limits.latency
    if latency is not None and reply.latency_ms > latency * 1000:
        message = f"the reply took {reply.latency_ms:,.0f} ms, and the limit is {latency * 1000:,.0f} ms"
        return Judgement((Finding(Signal.SLOW, message),), valid=True, usage=judged.usage)
    return Judgement((), valid=True, usage=judged.usage)


def _json_value(call: Call, rules: RecordedRules, judged: Judgement) -> Any:
    text = judged.text or ""
    text = (json_within(text) or text) if rules.among_prose else text
    return read_value(text, call.expectations._replace(wants_json=True, unwrap=rules.unwrap))


def _breaches(call: Call, reply: Reply, rules: RecordedRules, judged: Judgement) -> list[Finding]:
    if rules.is_judged and (breach := payload_breach(call, reply)):
        return [breach]
    return _answer_breaches(call, rules, judged) if rules.is_model_call else []


def _answer_breaches(call: Call, rules: RecordedRules, judged: Judgement) -> list[Finding]:
    request, parts = call.request, judged.message.parts if judged.message else ()
    if judged.tool_calls:
        called = [each.name for each in judged.tool_calls]
        if request.forced_tool and request.forced_tool not in called:
            return [Finding(Signal.NO_TOOL_CALL, f'no call of "{request.forced_tool}"; it called {show(called)}')]
        answers = [each.arguments for each in judged.tool_calls if each.name == rules.tool]
        return [breach for arguments in answers for breach in _schema_breaches(rules, arguments)]
    # A tool that the server runs itself leaves a part of its own, and no call.
    only_text = all(isinstance(part, Text) for part in parts)
    if request.tool_choice == "required" and (only_text or all(tool.is_function for tool in request.tools)):
        return [
            Finding(Signal.NO_TOOL_CALL, f"the request demands a tool call, but it wrote {show(judged.text or '')}")
        ]
    if not rules.schemas:
        return []
    try:
        value = _json_value(call, rules, judged)
    except Fault as fault:
        return [fault.finding._replace(message=f"the recorded reply is JSON, but: {fault.finding.message}")]
    return _schema_breaches(rules, value)


def _schema_breaches(rules: RecordedRules, value: Any) -> list[Finding]:
    for source, schema in rules.schemas.items():
        if breaches := schema.breaches(value):
            return [each._replace(message=f"against {source}: {each.message}") for each in breaches]
    return []
