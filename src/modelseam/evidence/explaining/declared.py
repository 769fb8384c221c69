"""Puts a request and the declared case with its messages in one form, so that the differ can compare the rest.

A golden is served on any API, and frameworks spell a schema in their own ways. So only what both say is compared.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from modelseam.apis.recorded import Json
from modelseam.contract.calls import MALFORMED, Call
from modelseam.contract.model import Prompt
from modelseam.evidence.explaining.differences import ABSENT, Difference, diff_text, differences
from modelseam.evidence.matching.masking import Masks
from modelseam.evidence.model import Conversation
from modelseam.findings import Finding
from modelseam.jsondata import dig, show
from modelseam.judge.reply import judge_text
from modelseam.messages import ModelRequest, Tool
from modelseam.schemas.subschemas import opened
from modelseam.schemas.validator import sent_schema
from modelseam.signals import Signal

# These say how a reply is delivered or filed, and change nothing that the model sees or says.
_NOT_FOR_THE_MODEL = frozenset({"stream_options", "store", "user", "metadata", "safety_identifier", "include"})
_DEEPEST, _MOST_PLACES = 6, 2000  # a schema may refer to itself
_WHAT_DIFFERS = {
    Signal.MOCK_UNMATCHED: "to another model, or with another value of a parameter,",
    Signal.MOCK_DIFFERS: "with other tools",
    Signal.MOCK_PARAMS: "with other parameters",
}


def answer_tool(request: ModelRequest, prompt: Prompt) -> Tool | None:
    """The tool by which a program asks for structured output, if it does."""
    others = [tool for tool in request.tools if tool.name not in prompt.tools]
    if named := [tool for tool in others if tool.name in (prompt.tool, request.forced_tool)]:
        return named[0]
    return others[0] if len(others) == 1 and request.tool_choice == "required" else None


def declared_findings(
    request: ModelRequest, api: str, call: Call, golden: Conversation, masks: Masks, *, is_the_library: bool
) -> Iterator[Finding]:
    """`call` is the declared one, and `api` that of the request."""
    pinned = _as_sent(call)
    old, new = _tools(call, pinned, request)
    if request.model and call.request.model:
        old["model"], new["model"] = (str(side.model).removeprefix("models/") for side in (call.request, request))
    if api == call.endpoint.api:  # each API spells its parameters in its own way
        old, new = _flat(pinned.params) | old, _flat(request.params) | new
    # The library's caller may give parameters for one question.
    declared = {"model"} if is_the_library else {"model", *_flat(call.request.params)}
    by_signal: dict[Signal, list[Difference]] = {}
    for difference in differences(old, new, masks):
        if difference.path[0] in ("tools", "tools turned off"):
            signal = Signal.MOCK_DIFFERS
        elif difference.path[0] in declared and ABSENT not in (difference.old, difference.new):
            signal = Signal.MOCK_UNMATCHED
        else:
            signal = Signal.MOCK_PARAMS
        by_signal.setdefault(signal, []).append(difference)
    what = f'prompt "{call.prompt.name}" was sent'
    for signal, found in by_signal.items():
        yield Finding(signal, f"{what} (+) {_WHAT_DIFFERS[signal]} than the contract has (-)", diff=diff_text(found))
    for breach in _breaches(request, call, golden):
        yield Finding(Signal.MOCK_DIFFERS, f"{what} with {breach}")


def _as_sent(call: Call) -> ModelRequest:
    """The declared request as the mock would read it, with the tools and settings that its params add."""
    wire = call.endpoint.wire
    try:
        path = wire.path_for("", call.request.model, stream=False).partition("?")[0]
        return wire.read_request(wire.body(call.request), path)
    except MALFORMED:  # params can spoil our own request
        return call.request._replace(params={})


def _flat(params: Mapping[str, Any], prefix: str = "") -> Json:
    flat: Json = {}
    for name, value in params.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{name}.")
        elif value is not None and f"{prefix}{name}".partition(".")[0] not in _NOT_FOR_THE_MODEL:
            flat[prefix + name] = value
    return flat


def _tools(call: Call, pinned: ModelRequest, request: ModelRequest) -> tuple[Json, Json]:
    """The tools of both, and how the model is held to one of them or to a schema."""
    prompt = call.prompt
    declared = {tool.name: tool for tool in pinned.tools if tool is not answer_tool(pinned, prompt)}
    declared |= {name: offered.tool for name, offered in prompt.tools.items()}
    sent = {tool.name: tool for tool in request.tools if tool is not answer_tool(request, prompt)}
    old: Json = {"tools": {name: {"description": _words(tool.description)} for name, tool in declared.items()}}
    new: Json = {"tools": {name: {"description": _words(tool.description)} for name, tool in sent.items()}}
    for name in declared.keys() & sent.keys():
        add_arguments(declared[name].schema, sent[name].schema, old["tools"][name], new["tools"][name])
    if declared and request.tool_choice == "none" != pinned.tool_choice and request.messages[-1].role != "tool":
        new["tools turned off"] = True
    if request.forced_tool in prompt.tools and request.forced_tool != pinned.forced_tool:
        new["forced tool"] = request.forced_tool
    has_schema = request.schema is not None or answer_tool(request, prompt) is not None
    if (call.request.schema is not None or call.request.forced_tool) and not has_schema:
        old["schema"] = "tool" if prompt.tool else "native_schema"
    return old, new


def add_arguments(declared: Any, sent: Any, old_tool: Json, new_tool: Json) -> None:
    """Adds what both schemas say of each argument, however deep."""
    pending: list[tuple[Any, Any, Json, Json, int]] = [(declared, sent, old_tool, new_tool, 0)]
    for declared_part, sent_part, old, new, depth in pending:
        one, other = _rules(declared_part, declared), _rules(sent_part, sent)
        # Some SDKs add to a description the rules that their API does not take.
        if depth and other["description"] and not other["description"].startswith(one["description"]):
            old["description"], new["description"] = one["description"], other["description"]
        for key in ("type", "values"):
            if one[key] and other[key]:
                old[key], new[key] = " ".join(sorted(one[key])), " ".join(sorted(other[key]))
        if depth >= _DEEPEST or len(pending) > _MOST_PLACES:
            continue
        if not depth or (one["properties"] and other["properties"]):
            # Strict modes require every field, so only a requirement that is gone counts.
            for rules, view in ((one, old), (other, new)):
                view["arguments"] = {name: {} for name in rules["properties"]}
                for name in one["required"] & rules["required"] & rules["properties"].keys():
                    view["arguments"][name]["required"] = True
            for name in one["properties"].keys() & other["properties"].keys():
                parts = one["properties"][name], other["properties"][name]
                pending.append((*parts, old["arguments"][name], new["arguments"][name], depth + 1))
        if one["items"] and other["items"]:
            pending.append(
                (one["items"], other["items"], old.setdefault("items", {}), new.setdefault("items", {}), depth + 1)
            )


def _rules(schema: Any, document: Any) -> Json:
    """What a schema says of one place, with its references and alternatives gathered."""
    rules: Json = {"type": set(), "values": set(), "required": set(), "properties": {}, "items": None}
    for option in opened([schema], document):
        rules["type"] |= {str(kind).lower() for kind in _listed(option.get("type"))} - {"null"}
        rules["values"] |= set(map(show, _listed(option.get("enum")) or _listed([option.get("const")])))
        rules["required"] |= set(map(str, _listed(option.get("required"))))
        if isinstance(option.get("properties"), dict):
            rules["properties"] = option["properties"] | rules["properties"]
        rules["items"] = rules["items"] or option.get("items")
    return rules | {"description": _words(dig(schema, "description"))}


def _listed(value: Any) -> list[Any]:
    return [item for item in (value if isinstance(value, list) else [value]) if item is not None]


def _words(text: Any) -> str:
    return " ".join(text.split()) if isinstance(text, str) else ""


def _breaches(request: ModelRequest, call: Call, golden: Conversation) -> Iterator[str]:
    """How the golden's answers break the schemas that the program sent."""
    schemas = {tool.name: tool.schema for tool in request.tools}
    for name, arguments in (pair for exchange in golden.exchanges for pair in exchange.answer.calls):
        if breach := _breach(schemas.get(name), arguments):
            yield f'a schema for the tool "{name}" that the golden breaks: {breach}'
    tool, last = answer_tool(request, call.prompt), golden.exchanges[-1].answer
    schema = (tool.schema or {}) if tool else request.schema
    if schema is None or last.calls:
        return
    judged = judge_text(last.text or "", call._replace(prompt=call.prompt._replace(schema=sent_schema({})), case=None))
    if not judged.valid:
        yield "a request for JSON, which the golden is not"
    elif breach := _breach(schema, judged.value):
        yield f"a schema that the golden breaks: {breach}"


def _breach(document: Any, value: Any) -> str | None:
    schema = sent_schema(document) if document else None
    breaches = schema.breaches(value) if schema else []
    return breaches[0].message if breaches else None
