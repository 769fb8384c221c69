"""From a played exchange to the reply that the program gets, and that a fault may spoil."""

from contextlib import suppress

from modelseam.apis import mock_for
from modelseam.apis.fields import tool_call
from modelseam.contract.calls import Call
from modelseam.contract.model import Endpoint
from modelseam.evidence.collection import Evidence
from modelseam.evidence.explaining.declared import answer_tool
from modelseam.evidence.model import Exchange
from modelseam.evidence.replies import raw_reply
from modelseam.faults.good_reply import GoodReply
from modelseam.findings import Fault, Usage
from modelseam.judge.body import BodyReader
from modelseam.messages import ModelResponse, Text, ToolCall
from modelseam.mock.sent import Sent
from modelseam.server.replies import call_id_prefix
from modelseam.server.server import Outgoing

_NOMINAL_USAGE = Usage(1, 1, 2)  # for a written golden, which no provider ever counted


def as_recorded(exchange: Exchange, evidence: Evidence) -> Outgoing:
    raw = raw_reply(exchange.request, exchange.reply, evidence.media.read)
    return Outgoing(raw.status, raw.content_type, raw.pieces, raw.streamed, raw.headers)


def recorded_reply(exchange: Exchange, call: Call, evidence: Evidence) -> GoodReply:
    """The mock writes a spoiled reply in its own words, which have no place for reasoning or a provider's reasons."""
    reader = BodyReader(call.request, evidence.reply(exchange), call.endpoint.wire, call.prompt.limits)
    with suppress(Fault):  # an embedding has no answer to spoil, but its endpoint can still fail
        reader.read()
    prompt, rules, said = call.prompt, call.prompt.recorded, reader.response
    if rules and rules.schemas and not call.request.schema and not rules.tool:
        prompt = prompt._replace(schema=next(iter(rules.schemas.values())), unwrap=rules.unwrap)
    api = mock_for(call.endpoint.api).for_path(call.endpoint.called_at).configured(call.endpoint.reply)
    parts = tuple(part for part in said.parts if isinstance(part, Text | ToolCall))
    model = call.endpoint.model_id(exchange.answer.model_id)
    return GoodReply(api, call.request, ModelResponse(parts, "stop", said.usage, model), prompt)


def golden_reply(exchange: Exchange, call: Call, sent: Sent) -> GoodReply:
    """A golden's answer, on whichever API it was asked for."""
    request, answer = sent.decoded, exchange.answer
    assert request
    parts = answer.parts(call_id_prefix(request))
    if not answer.calls and (tool := answer_tool(request, call.prompt)):
        parts = (tool_call(f"{call_id_prefix(request)}0", tool.name, answer.text),)
    usage = _NOMINAL_USAGE if answer.usage is None and exchange.source != "recorded" else answer.usage
    model = _model(exchange, sent.endpoint or call.endpoint, request.model)
    calls = [ToolCall("", *pair) for step in exchange.conversation.exchanges for pair in step.answer.calls]
    return GoodReply(sent.api, request, ModelResponse(parts, "stop", usage, model), call.prompt, tuple(calls))


def _model(exchange: Exchange, endpoint: Endpoint, asked_for: object) -> str:
    """What really answered, where that is known. Else a name that the caller will find in order."""
    if asked_for not in (None, endpoint.model, (endpoint.model or "").removeprefix("models/")):
        return str(asked_for)
    if exchange.source == "recorded" and endpoint.name == exchange.request.endpoint:
        return endpoint.model_id(exchange.answer.model_id)
    example = next((glob.replace("*", "").replace("?", "0") for glob in endpoint.expect_model), None)
    return example or endpoint.model_id()
