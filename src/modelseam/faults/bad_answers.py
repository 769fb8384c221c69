"""Ways to spoil what the model says, inside a reply that is otherwise in order."""

import json
from collections.abc import Callable
from typing import Any

from modelseam.faults.good_reply import MARKER, MOST_PLACES, Damage, DoesNotApply, GoodReply, need, places
from modelseam.jsondata import replaced
from modelseam.messages import Text
from modelseam.server.server import Outgoing
from modelseam.signals import Signal


def ending(kind: str) -> Damage:
    def end(good: GoodReply) -> Outgoing:
        need(kind in good.api.endings, "this API cannot say so")
        # Still valid, so that only a client that reads the finish reason is safe.
        return good.marked().send(finish=kind)

    return end


def empty_output(good: GoodReply) -> Outgoing:
    need(good.call is None or good.is_a_step, "the answer is a tool call")
    return good.with_parts(Text("")).send()


def garbled(good: GoodReply) -> Outgoing:
    need(not good.is_json, "the answer is JSON")
    return good.with_answer(f"<|channel|>analysis<|message|>{MARKER}<|end|><|start|>assistant<|channel|>").send()


def no_tool_call(good: GoodReply) -> Outgoing:
    need(good.call and not good.is_a_step, "the prompt has no `tool`")
    return good.with_parts(Text(good.marked_answer)).send()


def too_long(good: GoodReply) -> Outgoing:
    limit = good.prompt.limits.output_chars or 0
    need(0 < limit < good.prompt.limits.body_bytes // 4, "no `output_chars` limit")
    padding = f"{MARKER} " * (limit // len(MARKER) + 1)
    if good.call and not good.is_a_step:
        return good.with_answer(json.dumps({"padding": padding})).send()
    return good.with_parts(Text(padding)).send()


def rewritten_json(good: GoodReply, rewrite: Callable[[str], str]) -> Outgoing:
    need(good.is_json, "the prompt has no `schema`")
    return good.with_answer(rewrite(good.marked_answer)).send()


def fenced(good: GoodReply) -> Outgoing:
    need(not good.prompt.unwrap, "`unwrap` accepts it")
    return rewritten_json(good, lambda text: f"```json\n{text}\n```")


def prose(good: GoodReply) -> Outgoing:
    need(isinstance(good.value, dict) or not good.is_json, "the answer is not an object")
    return rewritten_json(good, lambda text: f"Sure, {MARKER} here it is: {text} Anything else?")


def cut_json(good: GoodReply) -> Outgoing:
    return rewritten_json(good, lambda text: text[:-1] if text[-1] in '}]"' else f'"{MARKER}')


def schema_breach(signal: Signal) -> Damage:
    return lambda good: good.with_answer(breaching_answer(good, signal)).send()


def breaching_answer(good: GoodReply, signal: Signal) -> str:
    """The smallest change to the good answer that its schema rejects with this signal."""
    schema, longest = good.schema, good.prompt.limits.output_chars
    if schema is None:
        raise DoesNotApply("the prompt has no `schema`")
    value = good.marked_value
    root, *inner = list(places(value))[:MOST_PLACES]
    for path, item in [root, *inner] if signal is Signal.MISSING_FIELD else [*inner, root]:
        for substitute in _substitutes(item, signal):
            damaged = replaced(value, path, substitute)
            text = json.dumps(damaged, ensure_ascii=False)
            is_short_enough = longest is None or len(text) <= longest
            if is_short_enough and [finding.signal for finding in schema.breaches(damaged)][:1] == [signal]:
                return text
    raise DoesNotApply("the schema has no rule for it to break")


def _substitutes(item: Any, signal: Signal) -> list[Any]:
    """What might stand in an item's place and raise this signal."""
    if signal is Signal.MISSING_FIELD:
        names = list(item) if isinstance(item, dict) else []
        return [{f"{key}_renamed" if key == name else key: inner for key, inner in item.items()} for name in names]
    if signal is Signal.WRONG_TYPE:
        return [[item] if isinstance(item, str) else MARKER]
    if isinstance(item, str):
        return [MARKER, MARKER * 100, ""]
    if isinstance(item, dict):
        return [item | {"extra": MARKER}]
    if isinstance(item, list):
        return [[], item * 100]
    return [10**9, -(10**9)]
