"""Ways to spoil a model's tool calls."""

from contextlib import suppress

from modelseam.apis.fields import tool_call
from modelseam.faults.bad_answers import breaching_answer
from modelseam.faults.good_reply import MARKER, DoesNotApply, GoodReply, need
from modelseam.messages import Text, ToolCall
from modelseam.server.replies import call_id_prefix
from modelseam.server.server import Outgoing
from modelseam.signals import Signal


def unknown_tool(good: GoodReply) -> Outgoing:
    need(good.prompt.tools, "the prompt has no `tools`")
    call = ToolCall(f"{call_id_prefix(good.request)}0", "no_such_tool", {"text": MARKER})
    return good.with_parts(Text(f"{MARKER} Done."), call).send()


def bad_arguments(good: GoodReply) -> Outgoing:
    return good.with_parts(Text(f"{MARKER} Done."), _spoiled(good, _good_call(good))).send()


def one_bad_call(good: GoodReply) -> Outgoing:
    first = _good_call(good)
    second = _spoiled(good, first)._replace(id=f"{call_id_prefix(good.request)}1")
    return good.with_parts(first, second).send()


def endless_tool_calls(good: GoodReply) -> Outgoing:
    return good.with_parts(_good_call(good)).send()


def _good_call(good: GoodReply) -> ToolCall:
    need(good.prompt.tools, "the prompt has no `tools`")
    call = good.call if good.is_a_step else next(iter(good.earlier_calls), None)
    if call is None:
        raise DoesNotApply("the golden has no tool call")
    return call._replace(id=f"{call_id_prefix(good.request)}0")


def _spoiled(good: GoodReply, call: ToolCall) -> ToolCall:
    """With a field of another type. Where the schema allows any, the arguments are not even an object."""
    arguments = f'["{MARKER}"]'
    with suppress(DoesNotApply):
        arguments = breaching_answer(good.with_parts(call), Signal.WRONG_TYPE)
    return tool_call(call.id, call.name, arguments)
