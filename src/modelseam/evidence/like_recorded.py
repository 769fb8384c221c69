"""Holds a live reply to the recorded one: to its model, its token counts and the shape of its JSON."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from modelseam.contract.calls import Call
from modelseam.contract.model import RecordedRules
from modelseam.evidence.calls import answer_tool
from modelseam.evidence.collection import Evidence
from modelseam.evidence.goldens import known_from
from modelseam.evidence.matching.masking import Masks
from modelseam.evidence.model import Exchange, Recording
from modelseam.evidence.shape import Shaper
from modelseam.findings import Fault
from modelseam.judge.judgement import Judgement
from modelseam.judge.payload import payload_of
from modelseam.judge.reply import judge
from modelseam.judge.text import json_within, read_value
from modelseam.schemas.validator import sent_schema

_MOST_EXAMPLES = 50  # of one recording, read for the types of their keys
_ASKS_FOR_JSON = re.compile(
    r"(?i)\b(in|as|with|return|output|give|only)\b[^.?\n]{0,30}\bjson\b|\bjson (only|format|object|array|list|block)"
)


class _Answer(NamedTuple):
    value: Any  # an object or a list
    schema: Any = None  # the request's own
    is_wrapped: bool = False
    is_among_prose: bool = False
    tool: str | None = None


class LiveCalls:
    """Makes of a recorded exchange the call for a live reply, which must also be like the recorded one."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._examples: dict[Recording, list[tuple[Call, Judgement]]] = {}

    def of(self, exchange: Exchange) -> Call:
        evidence, request, recording = self._evidence, exchange.request, exchange.recording
        call, reply, judged = evidence.call(exchange), evidence.reply(exchange), evidence.judged(exchange)[1]
        rules = call.prompt.recorded
        assert rules
        as_it_came = judge(call.request, reply, call.expectations).findings if rules.allow else ()
        if not any(finding.signal.startswith("error.") for finding in as_it_came):
            # One test that means to be refused must not let the endpoint refuse the others unseen.
            rules = rules._replace(allow=frozenset(signal for signal in rules.allow if not signal.startswith("error.")))
        if recording not in self._examples:
            sound = [other for other in recording.exchanges[:_MOST_EXAMPLES] if other.is_sound]
            self._examples[recording] = list(map(evidence.judged, sound))
        rules = rules._replace(payload=payload_of(call, reply))
        rules = _shaped_like(call, judged, self._examples[recording], rules, evidence.masks)
        known = known_from(recording.exchanges, request.endpoint, request.model)
        known = known._replace(counts_tokens=bool(judged.usage and judged.usage.total_tokens))
        return call._replace(prompt=call.prompt._replace(known={request.endpoint: known}, recorded=rules))


def _shaped_like(
    call: Call, judged: Judgement, examples: Sequence[tuple[Call, Judgement]], rules: RecordedRules, masks: Masks
) -> RecordedRules:
    """`examples` are the recording's exchanges, which may include repeats of this one."""
    answer = _answer_in(call, judged)
    if answer is None:
        return rules
    answers = [(other_call, _answer_in(other_call, other)) for other_call, other in examples]
    others = [other.value for _, other in answers if other]
    repeats = [other.value for other_call, other in answers if other and other_call.recorded == call.recorded]
    shape = sent_schema(Shaper(masks, answer.schema).shape_of([answer.value, *repeats], others))
    if shape is None:
        return rules
    return rules._replace(
        schemas={**rules.schemas, "the recorded reply": shape},
        unwrap=rules.unwrap or answer.is_wrapped,
        among_prose=answer.is_among_prose,
        tool=answer.tool,
    )


def _answer_in(call: Call, judged: Judgement) -> _Answer | None:
    if not judged.valid:
        return None
    if judged.tool_calls:
        name = answer_tool(call.request)
        schema = next((tool.schema for tool in call.request.tools if tool.name == name), None)
        return next(
            (
                _Answer(tool_call.arguments, schema, tool=name)
                for tool_call in judged.tool_calls
                if tool_call.name == name
            ),
            None,
        )
    text = (judged.text or "").strip()
    if (value := _parsed(text, call)) is not None:
        return _Answer(value, call.request.schema, is_wrapped=not text.startswith(("{", "[")))
    inner = json_within(text)
    if inner and _is_the_answer(inner, text, call) and (value := _parsed(inner, call)) is not None:
        return _Answer(value, call.request.schema, is_wrapped=True, is_among_prose=True)
    return None


def _parsed(text: str, call: Call) -> Any:
    with suppress(Fault):
        value = read_value(text, call.expectations._replace(wants_json=True, unwrap=True))
        return value if isinstance(value, dict | list) else None
    return None


def _is_the_answer(inner: str, text: str, call: Call) -> bool:
    """And not an example within an answer: it is most of the text, or it was asked for and stands apart."""
    was_asked_for = any(_ASKS_FOR_JSON.search(message.text) for message in call.request.messages)
    after = text.rpartition(inner)[2].lstrip()
    return 2 * len(inner) >= len(text) or (was_asked_for and (not after or after.startswith("```")))
