"""A program's own request as a call that can be judged: a recording is a prompt, and an exchange is a case."""

from modelseam.apis import API_NAMES
from modelseam.apis.recorded import Json
from modelseam.contract.calls import MALFORMED, Call, RecordedRequest, sha256_of_json
from modelseam.contract.model import Case, Contract, Endpoint, OfferedTool, Prompt, RecordedRules
from modelseam.evidence.requests import Request, path_of, recorded_api
from modelseam.messages import ModelRequest
from modelseam.schemas.validator import sent_schema


def api_of(endpoint: Endpoint, method: str, path: str) -> str:
    """One endpoint may speak several APIs, as OpenAI does, so the path decides."""
    if endpoint.api == "custom" or recorded_api(endpoint.api).is_model_call(method, path):
        return endpoint.api
    for api in API_NAMES:
        recorded = recorded_api(api)
        # The paths of other APIs are common words, such as /messages, so only OpenAI's may follow any prefix.
        is_plain = api.startswith("openai") or recorded.is_safe_to_repeat(method, path)
        if api != "custom" and is_plain and recorded.is_model_call(method, path):
            return api
    return endpoint.api


def call_of(contract: Contract, request: Request, body: Json, sent: bytes, recording: str, exchange: str) -> Call:
    """`body` is the request's own JSON, not packed, and `sent` its bytes."""
    endpoint = _endpoint_of(contract, request)
    decoded = _decoded(endpoint, request, body) if request.is_model_call else None
    is_model_call = decoded is not None
    if decoded is None:
        decoded = ModelRequest(request.model, (), params=request.settings, stream=body.get("stream") is True)
        endpoint = endpoint._replace(error_format="skip")

    tools = {tool.name: OfferedTool(tool, sent_schema(tool.schema)) for tool in decoded.tools}
    schema = None if decoded.schema is None else sent_schema(decoded.schema) or sent_schema({})
    rules = RecordedRules(
        path_of(recording), is_model_call, is_judged=is_model_call or is_judged(contract, request, body)
    )
    override = contract.recordings.overrides.get(recording)
    if override and override.schema and (name := answer_tool(decoded)) in tools:
        tools[name] = tools[name]._replace(schema=override.schema)
    elif override and override.schema:
        # A program that names no schema to the API most often takes its JSON out of a fence.
        rules = rules._replace(schemas={"the contract's override": override.schema}, unwrap=schema is None)
    prompt = Prompt(
        name=recording,
        endpoints=(endpoint.name,),
        files={},
        sha=kind_sha(request),
        templates=(),
        limits=override.limits if override else contract.limits,
        schema=schema,
        tools=tools,
        repair=False,
        any_part_answers=True,
        recorded=rules,
    )
    recorded = RecordedRequest(request.path, request.headers, sent, request.digest().hex(), request.method)
    return Call(prompt, endpoint, decoded, Case(exchange, decoded.messages), recorded=recorded)


def is_judged(contract: Contract, request: Request, body: Json) -> bool:
    """Whether this is a call to a model that we can read, or one of the API's own others, such as an embedding."""
    if request.is_model_call:
        return _decoded(_endpoint_of(contract, request), request, body) is not None
    return recorded_api(request.api).is_safe_to_repeat(request.method, request.path)


def _endpoint_of(contract: Contract, request: Request) -> Endpoint:
    endpoint = contract.endpoints[request.endpoint]
    return endpoint._replace(api=request.api, model=request.model, called_at=request.path.partition("?")[0])


def kind_sha(request: Request) -> str:
    """Stands for a recording where a prompt's hash would."""
    return sha256_of_json([request.model, request.system_text(), request.tools(), request.schemas()])


def _decoded(endpoint: Endpoint, request: Request, body: Json) -> ModelRequest | None:
    try:
        decoded = endpoint.wire.read_request(body, request.path.partition("?")[0])
    except MALFORMED:
        # A custom endpoint's reply lies where the contract says, whatever was sent.
        return ModelRequest(None, (), params=request.settings) if endpoint.api == "custom" else None
    if not all(isinstance(tool.name, str) for tool in decoded.tools):
        return None
    return decoded._replace(model=decoded.model if isinstance(decoded.model, str) else request.model)


def answer_tool(request: ModelRequest) -> str:
    """The one tool that the model must call, whose arguments are then its answer."""
    if request.tool_choice == "required" and len(request.tools) == 1:
        return request.tools[0].name
    return request.forced_tool or ""
