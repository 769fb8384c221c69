"""Judges a reply's tool calls. None is handed out unless all are valid."""

import json
from collections.abc import Iterator, Sequence

from modelseam.apis.fields import refuse_conflicts
from modelseam.contract.calls import Expectations
from modelseam.findings import Fault, Finding
from modelseam.jsondata import show, type_name
from modelseam.judge.judgement import Judgement
from modelseam.judge.text import parse_answer, whole_characters
from modelseam.messages import OWN_CALL_ID, Message, ModelRequest, ToolCall
from modelseam.signals import Signal


def arguments_text(call: ToolCall) -> str:
    """Tool arguments as text, so that one strict parser judges them however they came."""
    if call.raw_arguments is not None:
        return whole_characters(call.raw_arguments)
    refuse_conflicts(call.arguments)
    return whole_characters(json.dumps(call.arguments, ensure_ascii=False))


def judge_tool_calls(said: Message, request: ModelRequest, expected: Expectations) -> Judgement:
    if expected.tools and expected.step >= expected.limits.steps and not expected.any_part_answers:
        names = show([call.name for call in said.tool_calls])
        raise Fault(Signal.TOO_MANY_STEPS, f"after the limit of {expected.limits.steps} steps, it still calls {names}")
    findings: dict[Signal, Finding] = {}
    parts = list(said.parts)
    used_ids = {call.id for message in request.messages for call in message.tool_calls}
    for index, call in enumerate(parts):
        if not isinstance(call, ToolCall):
            continue
        # Results are matched to calls by id, so each call needs one of its own.
        if not call.id or call.id in used_ids:
            call = call._replace(id=f"{OWN_CALL_ID}{len(request.messages)}_{index}")
        used_ids.add(call.id)
        parts[index], faults = _judge_call(call, request, expected)
        for fault in faults:
            findings.setdefault(fault.signal, fault)
    if findings:
        # The repair shows the model these words, as plain text that needs no tool results.
        calls = [f"{call.name}({call.arguments_text})" for call in said.tool_calls]
        return Judgement(tuple(findings.values()), text="\n".join([said.text, *calls]).lstrip())
    message = Message("assistant", tuple(parts))
    text = whole_characters(message.text)
    return Judgement((), valid=True, text=text, tool_calls=tuple(message.tool_calls), message=message)


def _judge_call(call: ToolCall, request: ModelRequest, expected: Expectations) -> tuple[ToolCall, list[Finding]]:
    """The call with its arguments parsed, and what is wrong with it."""
    offered = expected.tools.get(call.name)
    if offered is None:
        return call, [unknown_tool(call, list(expected.tools), request)]
    if not offered.tool.is_function:  # its input need not be JSON
        return call, []
    try:
        arguments = parse_answer(arguments_text(call))
        if not isinstance(arguments, dict):
            raise Fault(Signal.WRONG_TYPE, f"they are {type_name(arguments)}, not an object: {show(arguments)}")
        call = call._replace(arguments=arguments)
        faults = offered.schema.breaches(arguments) if offered.schema else []
    except Fault as fault:
        faults = [fault.finding]
    return call, list(_naming_the_tool(call, faults))


def unknown_tool(call: ToolCall, offered: Sequence[str], request: ModelRequest) -> Finding:
    if offered:
        advice = f"it was offered {', '.join(offered)}"
    elif "tools" in request.params:
        advice = "a tool in `params` cannot be judged, so declare it under the prompt's `tools`"
    else:
        advice = "it was offered none"
    return Finding(Signal.UNKNOWN_TOOL, f"{advice}, but it called {show(call.name)}")


def _naming_the_tool(call: ToolCall, faults: list[Finding]) -> Iterator[Finding]:
    for fault in faults:
        yield fault._replace(message=f'the arguments of "{call.name}": {fault.message}')
