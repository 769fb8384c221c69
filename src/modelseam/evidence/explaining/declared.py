"""Compares a matched request with the pinned one, in all but its messages."""

from collections.abc import Iterator, Mapping
from typing import Any

from modelseam.apis.fields import json_or_text
from modelseam.contract.calls import MALFORMED, Call
from modelseam.contract.model import Prompt
from modelseam.errors import some_of
from modelseam.evidence.explaining.tool_arguments import argument_difference
from modelseam.evidence.golden import GoldenReply
from modelseam.findings import Finding
from modelseam.jsondata import show
from modelseam.judge.reply import judge_text
from modelseam.messages import ModelRequest, Tool
from modelseam.schemas.validator import sent_schema
from modelseam.signals import Signal

# These say how a reply is delivered or filed, and change nothing that the model sees or says.
_NOT_FOR_THE_MODEL = frozenset({"stream_options", "store", "user", "metadata", "safety_identifier", "include"})


def answer_tool(request: ModelRequest, prompt: Prompt) -> Tool | None:
    """The tool by which a program asks for structured output, if it does."""
    others = [tool for tool in request.tools if tool.name not in prompt.tools]
    if named := [tool for tool in others if tool.name in (prompt.tool, request.forced_tool)]:
        return named[0]
    return others[0] if len(others) == 1 and request.tool_choice == "required" else None


def request_differences(request: ModelRequest, api: str, call: Call, golden: GoldenReply) -> Iterator[Finding]:
    """`call` is the pinned one, and `api` that of the request."""
    what = f'prompt "{call.prompt.name}" was sent'
    as_sent = _as_sent(call)
    for difference in (*_tool_differences(request, call, as_sent, golden), *_schema_differences(request, call, golden)):
        yield Finding(Signal.MOCK_DIFFERS, f"{what} {difference}")
    differences = [*_choice_differences(request, call, as_sent), *_param_differences(request, api, call, as_sent)]
    if differences:
        yield Finding(Signal.MOCK_PARAMS, f"{what} with {'; '.join(differences)}")


def _as_sent(call: Call) -> ModelRequest:
    """The pinned request as the mock would read it, with the tools and settings that its params add."""
    wire = call.endpoint.wire
    try:
        path = wire.path_for("", call.request.model, stream=False).partition("?")[0]
        return wire.read_request(wire.body(call.request), path)
    except MALFORMED:  # params can spoil our own request
        return call.request._replace(params={})


def _tool_differences(request: ModelRequest, call: Call, as_sent: ModelRequest, golden: GoldenReply) -> Iterator[str]:
    pinned = {tool.name: tool for tool in as_sent.tools if tool is not answer_tool(as_sent, call.prompt)}
    pinned |= {name: offered.tool for name, offered in call.prompt.tools.items()}
    sent = {tool.name: tool for tool in request.tools if tool is not answer_tool(request, call.prompt)}
    if added := sorted(sent.keys() - pinned.keys()):
        yield f"with tools that the contract does not give it: {some_of(added)}"
    if lacking := sorted(pinned.keys() - sent.keys()):
        yield f"without the tools {some_of(lacking)}"
    is_turned_off = request.tool_choice == "none" and as_sent.tool_choice != "none"
    if pinned and is_turned_off and request.messages[-1].role != "tool":
        yield "with its tools turned off"
    for name in sorted(pinned.keys() & sent.keys()):
        if (sent[name].description or "").split() != (pinned[name].description or "").split():
            yield f'with another description of the tool "{name}": {show(sent[name].description or "")}'
        elif difference := argument_difference(sent[name].schema, pinned[name].schema):
            yield f'with other arguments for the tool "{name}": {difference}'
    for tool_call in (each for step in golden.steps for each in step.calls if each.name in sent):
        if breach := _breach(sent[tool_call.name].schema, json_or_text(tool_call.arguments)):
            yield f'with a schema for the tool "{tool_call.name}" that the golden breaks: {breach}'


def _schema_differences(request: ModelRequest, call: Call, golden: GoldenReply) -> Iterator[str]:
    tool = answer_tool(request, call.prompt)
    schema = (tool.schema or {}) if tool else request.schema
    if schema is None or golden.reply is None:
        return
    as_json = call._replace(prompt=call.prompt._replace(schema=sent_schema({})), case=None)
    judged = judge_text(golden.reply, as_json)
    if not judged.valid:
        yield "with a request for JSON, which the golden is not"
    elif breach := _breach(schema, judged.value):
        yield f"with a schema that the golden breaks: {breach}"


def _breach(document: Any, value: Any) -> str | None:
    schema = sent_schema(document) if document else None
    breaches = schema.breaches(value) if schema else []
    return breaches[0].message if breaches else None


def _choice_differences(request: ModelRequest, call: Call, as_sent: ModelRequest) -> Iterator[str]:
    """How the model is held to a tool or a schema, which every API can say."""
    has_schema = request.schema is not None or answer_tool(request, call.prompt) is not None
    if (call.request.schema is not None or call.request.forced_tool) and not has_schema:
        yield f"no schema, and the contract has `{'tool' if call.prompt.tool else 'native_schema'}`"
    if request.forced_tool in call.prompt.tools and request.forced_tool != as_sent.forced_tool:
        yield f'the tool "{request.forced_tool}" forced, and the contract leaves the choice to the model'


def _param_differences(request: ModelRequest, api: str, call: Call, as_sent: ModelRequest) -> Iterator[str]:
    pinned_model = (call.request.model or "").removeprefix("models/")
    if request.model and pinned_model and str(request.model).removeprefix("models/") != pinned_model:
        yield f"the model {show(request.model)}, and the contract has {show(pinned_model)}"
    if api != call.endpoint.api:  # each API spells its parameters in its own way
        return
    pinned, sent = _flat(as_sent.params), _flat(request.params)
    for name in sorted(pinned.keys() | sent.keys()):
        if sent.get(name) != pinned.get(name):
            values = [show(each[name]) if name in each else "none" for each in (sent, pinned)]
            yield f"{name} {values[0]}, and the contract has {values[1]}"


def _flat(params: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in params.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{name}.")
        elif value is not None and f"{prefix}{name}".partition(".")[0] not in _NOT_FOR_THE_MODEL:
            flat[prefix + name] = value
    return flat
