"""A program's own request as a call that can be judged: a recording is a prompt, and an exchange is a case."""

import json
from collections.abc import Callable

from modelseam.apis import API_NAMES
from modelseam.apis.recorded import Json
from modelseam.contract.calls import MALFORMED, Call, RecordedRequest, sha256_of_json
from modelseam.contract.model import Case, Contract, Endpoint, OfferedTool, Prompt, RecordedRules
from modelseam.contract.recordings import FOLDER
from modelseam.evidence.model import Answer, Exchange, Fit
from modelseam.evidence.replies import raw_reply
from modelseam.evidence.requests import Request, recorded_api
from modelseam.evidence.storage.packing import unpack
from modelseam.findings import Reply
from modelseam.judge.judgement import Judgement
from modelseam.messages import ModelRequest
from modelseam.schemas.validator import sent_schema

ReadMedia = Callable[[str], bytes]

_MESSAGES_TO_JUDGE_BY = 20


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


def call_to_send(
    contract: Contract, request: Request, read_media: ReadMedia, recording: str, case: str = "", fits: Fit | None = None
) -> Call:
    """The request as the program sent it, held to what it names itself and to the contract."""
    body = unpack(request.body, read_media)
    text = "" if request.method == "GET" else json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    sent = text.encode(errors="backslashreplace")
    recorded = RecordedRequest(request.path, request.headers, sent, request.digest().hex(), request.method)
    return _call(contract, request, body, recording, case, fits)._replace(recorded=recorded)


def call_to_judge(
    contract: Contract, request: Request, read_media: ReadMedia, recording: str, case: str = "", fits: Fit | None = None
) -> Call:
    """For judging a reply alone, which needs only the latest messages. So each turn of a long loop costs the same."""
    latest = request.thread.messages(skip=max(0, request.thread.length - _MESSAGES_TO_JUDGE_BY))
    body = request.settings | ({recorded_api(request.api).messages_key: latest} if latest else {})
    return _call(contract, request, unpack(body, read_media), recording, case, fits)


def _call(contract: Contract, request: Request, body: Json, recording: str, case: str, fits: Fit | None) -> Call:
    endpoint = contract.endpoints[request.endpoint]
    endpoint = endpoint._replace(api=request.api, model=request.model, called_at=request.path.partition("?")[0])
    decoded = _decoded(endpoint, request, body) if request.is_model_call else None
    is_model_call = decoded is not None
    if decoded is None:
        decoded = ModelRequest(request.model, (), params=request.settings, stream=body.get("stream") is True)
        endpoint = endpoint._replace(error_format="skip")

    tools = {tool.name: OfferedTool(tool, sent_schema(tool.schema)) for tool in decoded.tools}
    schema = None if decoded.schema is None else sent_schema(decoded.schema) or sent_schema({})
    # The API's own other calls, such as an embedding, are judged too.
    is_known = not request.is_model_call and recorded_api(request.api).is_safe_to_repeat(request.method, request.path)
    rules = RecordedRules(f"{FOLDER}/{recording}.yml", is_model_call, is_judged=is_model_call or is_known)
    declared = contract.prompts.get(fits.prompt) if fits else None
    override = contract.recordings.overrides.get(recording) or declared
    if override and override.schema and (name := answer_tool(decoded)) in tools:
        tools[name] = tools[name]._replace(schema=override.schema)
    elif override and override.schema:
        # A program that names no schema to the API most often takes its JSON out of a fence.
        source = f'the schema of "{declared.name}"' if declared and override is declared else "the contract's override"
        rules = rules._replace(schemas={source: override.schema}, unwrap=schema is None)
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
    return Call(prompt, endpoint, decoded, Case(case, decoded.messages))


def reply_of(exchange: Exchange, read_media: ReadMedia) -> Reply:
    raw = raw_reply(exchange.request, exchange.reply, read_media)
    return Reply(raw.status, {"content-type": raw.content_type, **raw.headers}, b"".join(raw.pieces))


def answer_in(judged: Judgement, stored_reply: Json) -> Answer:
    """A reply that is too long to read, or that the model did not finish, shows none."""
    if judged.message is None or "reply_file" in stored_reply:
        return Answer(model_id=judged.model, usage=judged.usage)
    calls = tuple((call.name, call.arguments) for call in judged.tool_calls)
    return Answer(judged.text or None if calls else judged.text, calls, judged.model, judged.usage)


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
