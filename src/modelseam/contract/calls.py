"""A prompt addressed to an endpoint: what is sent, what must come back, and the hashes that pin it."""

import hashlib
import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from modelseam.apis import load_part
from modelseam.apis.chat_messages import write_turn
from modelseam.apis.wire import Wire
from modelseam.contract.model import Case, Contract, Endpoint, Known, Limits, OfferedTool, Prompt, PromptFile
from modelseam.errors import ConfigError
from modelseam.findings import Fault
from modelseam.jsondata import merge
from modelseam.messages import Media, Message, ModelRequest, Text, Tool
from modelseam.schemas.openapi import as_json_schema
from modelseam.schemas.validator import JsonSchema

_AS_JSON_ESCAPE = "backslashreplace"  # for half a surrogate pair in a var, which UTF-8 cannot hold
_canonical = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode
_NOTHING_KNOWN = Known()

# What reading a program's request of an unexpected shape may raise.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, StopIteration, ConfigError, Fault)

# Turns a valid value into the caller's own type. It raises Fault where that type's validators object.
Convert = Callable[[Any], Any]


class Expectations(NamedTuple):
    """All that the judge holds a reply to."""

    wire: Wire
    limits: Limits = Limits()
    schema: JsonSchema | None = None
    wants_json: bool = False
    unwrap: bool = False
    answer_tool: str | None = None
    tools: Mapping[str, OfferedTool] = {}
    step: int = 0
    case: Case | None = None
    expect_model: tuple[str, ...] = ()
    known: Known = _NOTHING_KNOWN
    any_part_answers: bool = False
    convert: Convert | None = None


class RecordedRequest(NamedTuple):
    """A program's own request, to be sent again exactly as it was."""

    path: str  # below the endpoint's URL, with any query
    headers: Mapping[str, str]
    body: bytes
    sha256: str
    method: str = "POST"


class Call(NamedTuple):
    """A prompt, rendered and addressed to one endpoint."""

    prompt: Prompt
    endpoint: Endpoint
    request: ModelRequest
    case: Case | None = None
    step: int = 0  # how many replies with tool calls came before, in this question
    own_params: Mapping[str, Any] = {}  # given for this one question
    convert: Convert | None = None
    recorded: RecordedRequest | None = None

    @property
    def case_name(self) -> str:
        return self.case.name if self.case else "default"

    @property
    def expectations(self) -> Expectations:
        prompt, endpoint = self.prompt, self.endpoint
        schema = prompt.schema or prompt.own_schema
        return Expectations(
            wire=endpoint.wire,
            limits=prompt.limits,
            schema=schema,
            wants_json=schema is not None or prompt.tool is not None,
            unwrap=prompt.unwrap,
            answer_tool=prompt.tool and self.request.forced_tool,
            tools=prompt.tools,
            step=self.step,
            case=self.case,
            expect_model=endpoint.expect_model,
            known=prompt.known.get(endpoint.name, _NOTHING_KNOWN),
            any_part_answers=prompt.any_part_answers,
            convert=self.convert,
        )

    def untimed(self) -> "Call":
        """For a saved reply. How long the mock takes on a busy runner says nothing about the endpoint."""
        limits = self.prompt.limits._replace(timeout=Limits().timeout, latency=None, first_token=None)
        return self._replace(prompt=self.prompt._replace(limits=limits))

    def followed_by(self, *messages: Message) -> "Call":
        return self._replace(request=self.request._replace(messages=self.request.messages + messages))

    def next_step(self, *messages: Message) -> "Call":
        """The call that goes on after a reply with tool calls, given that reply and the results."""
        return self.followed_by(*messages)._replace(step=self.step + 1)

    def sent_to(self, endpoint: Endpoint) -> "Call":
        """The same question for another endpoint. Its own params follow only to the same API."""
        if self.prompt.recorded:
            return _recorded_call_to(endpoint, self)
        own_params = self.own_params if endpoint.api == self.endpoint.api else {}
        call = address(self.prompt, endpoint, self.request.messages, self.case, own_params)
        return call._replace(step=self.step, convert=self.convert)


def address(
    prompt: Prompt,
    endpoint: Endpoint,
    messages: tuple[Message, ...],
    case: Case | None = None,
    own_params: Mapping[str, Any] | None = None,
) -> Call:
    """Raises ConfigError if the endpoint's API cannot carry these messages or tools."""
    wire, params = endpoint.wire, endpoint.params
    for more in (prompt.params.get(endpoint.name), own_params):
        params = merge(params, more) if more else params
    tools = tuple(offered.tool for offered in prompt.tools.values())
    request = ModelRequest(endpoint.model, messages, tools, params=params, stream=endpoint.stream)
    # A fallback that takes no schemas is asked for the same JSON as text.
    if (prompt.tool or prompt.native_schema) and wire.takes_schemas:
        schema = prompt.schema.document if prompt.schema else {"type": "object"}
        if prompt.tool:
            forced = (Tool(prompt.tool, schema=schema),)
            request = request._replace(tools=forced, tool_choice="required", forced_tool=prompt.tool)
        else:
            request = request._replace(schema=schema)
    if what := wire.cannot_carry(request):
        raise ConfigError(f'prompt "{prompt.name}" sends {what}, which `api: {endpoint.api}` cannot carry')
    return Call(prompt, endpoint, request, case, own_params=own_params or {})


def _recorded_call_to(endpoint: Endpoint, call: Call) -> Call:
    """A program's own request for another model. It is rewritten only for another format, and loses its params."""
    name, recorded = call.prompt.name, call.recorded
    if not (call.prompt.recorded and call.prompt.recorded.is_model_call):
        raise ConfigError(f'recording "{name}" is of a call to which no model replies')
    model = endpoint.model or call.request.model
    request = call.request._replace(model=model)
    # One URL may speak several APIs, as OpenAI's does. Another is known to speak only the one that it names.
    is_same_url = endpoint.url == call.endpoint.url
    wire = call.endpoint.wire
    if recorded and (is_same_url or endpoint.api == call.endpoint.api) and wire.can_send_as_it_is(call.request, model):
        path, body = load_part(call.endpoint.api, "recorded").for_model(recorded.path, json.loads(recorded.body), model)
        if not is_same_url and endpoint.api.startswith("openai"):
            # The recorded path may hold what only its own server takes, such as Azure's deployment and version.
            path, body = wire.other_path or wire.path or path, body | {"model": model}
        sha = sha256_of_json([recorded.sha256, model])
        recorded = recorded._replace(path=path, body=json.dumps(body).encode(), sha256=sha)
        endpoint = endpoint._replace(api=call.endpoint.api, model=model, called_at=path.partition("?")[0])
        return call._replace(endpoint=endpoint, request=request, recorded=recorded)
    endpoint = endpoint._replace(model=model, called_at="")
    # Gemini's own spelling of a schema means nothing to another API.
    tools = tuple(tool._replace(schema=as_json_schema(tool.schema)) for tool in request.tools)
    request = request._replace(
        tools=tools, schema=as_json_schema(request.schema), params=endpoint.params, stream=endpoint.stream
    )
    own_tools = (f"the tool {tool.name}" for tool in request.tools if not tool.is_function)
    if what := next(own_tools, None) or endpoint.wire.cannot_carry(request):
        raise ConfigError(f'recording "{name}" sends {what}, which `api: {endpoint.api}` cannot carry')
    return call._replace(endpoint=endpoint, request=request, recorded=None)


def case_calls(contract: Contract, prompt: Prompt) -> list[Call]:
    """The calls that need a golden: each case on each endpoint that the prompt names."""
    endpoints = [contract.endpoints[name] for name in prompt.endpoints]
    return [address(prompt, endpoint, case.messages, case) for case in prompt.cases for endpoint in endpoints]


def request_body(call: Call, *, malformed: bool = False) -> bytes:
    if call.recorded and not malformed:
        return call.recorded.body
    wire = call.endpoint.wire
    # A program's own request may hold parts that we could not write, and a malformed one needs none of them.
    request = ModelRequest(call.request.model, (), stream=call.request.stream) if call.recorded else call.request
    body = wire.malformed(request) if malformed else wire.body(request)
    return json.dumps(body, separators=(",", ":"), allow_nan=False).encode()


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors=_AS_JSON_ESCAPE)).hexdigest()


def sha256_of_json(value: Any) -> str:
    return sha256(_canonical(value))


def prompt_sha(files: Mapping[str, PromptFile]) -> str:
    digests = [file.sha256 for file in files.values()]
    return digests[0] if len(digests) == 1 else sha256("\n".join(digests))


def request_sha(call: Call) -> str:
    """The hash that ties a golden to its request. docs/contract.md spells it out.

    Stored goldens hold it, so a new key may enter only for a request that could not be written before.
    """
    if call.recorded:
        return call.recorded.sha256
    request = call.request
    form: dict[str, Any] = {
        "api": call.endpoint.api,
        "messages": [pinned_form(message) for message in request.messages],
        "model": request.model,
        "params": request.params,
        "request": call.endpoint.request,
        "schema": request.tools[0].schema if request.forced_tool else request.schema,
        "tool": request.forced_tool,
    }
    if call.prompt.tools:
        form["tools"] = [{"name": t.name, "description": t.description, "schema": t.schema} for t in request.tools]
    if call.case and call.case.tool_results:
        form["tool_results"] = call.case.tool_results
    return sha256_of_json(form)


def pinned_form(message: Message) -> dict[str, Any]:
    """A message as it is hashed and shown: in a history's spelling, with each image or PDF as its hash."""
    if message.is_plain_text or not any(isinstance(part, Media) for part in message.parts):
        return write_turn(message)
    without_media = message._replace(parts=tuple(part for part in message.parts if not isinstance(part, Media)))
    content = [
        {"media_type": part.media_type, "sha256": part.sha256} if isinstance(part, Media) else {"text": part.text}
        for part in message.parts
        if isinstance(part, Media | Text)
    ]
    return write_turn(without_media) | {"parts": content}
