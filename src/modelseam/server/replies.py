"""From a response in our own types to the bytes that the mock sends."""

from modelseam.apis.fields import tool_call
from modelseam.apis.mock import MockApi, encoded
from modelseam.contract.model import Endpoint
from modelseam.evidence.explaining.declared import answer_tool
from modelseam.evidence.golden import GoldenReply, Pinned
from modelseam.findings import Usage
from modelseam.messages import ModelRequest, ModelResponse, Part, Text
from modelseam.server.server import Outgoing

_NOMINAL_USAGE = Usage(1, 1, 2)  # for a written golden, which no provider ever counted


def reply_with(api: MockApi, response: ModelResponse, request: ModelRequest) -> Outgoing:
    if request.stream:
        return Outgoing(200, api.stream_type, list(api.events(response, request)), streamed=True)
    return Outgoing(pieces=[encoded(api.whole(response))])


def refuse(api: MockApi, cause: str, message: str) -> Outgoing:
    """An error in the API's own form. `cause` is a key of STATUSES."""
    status, body = api.error(cause, message)
    return Outgoing(status, pieces=[encoded(body)], headers=api.error_headers(cause))


def call_id_prefix(request: ModelRequest) -> str:
    """Makes the ids of a reply's tool calls differ from all before them in the conversation."""
    return f"call_mock_{len(request.messages)}_"


def golden_response(
    pinned: Pinned, golden: GoldenReply, step: int, request: ModelRequest, named: Endpoint | None
) -> ModelResponse | None:
    """The golden's reply at this step of a tool loop. None if the golden ends before it."""
    parts: tuple[Part, ...]
    if step < len(golden.steps):
        parts, usage = golden.steps[step].parts(call_id_prefix(request)), golden.steps[step].usage
    elif golden.reply is None:
        return None
    elif tool := answer_tool(request, pinned.call.prompt):
        parts, usage = (tool_call(f"{call_id_prefix(request)}0", tool.name, golden.reply),), golden.usage
    else:
        parts, usage = (Text(golden.reply),), golden.usage
    if usage is None and golden.source != "recorded":
        usage = _NOMINAL_USAGE
    return ModelResponse(parts, "stop", usage, _model(golden, pinned.call.endpoint, request.model, named))


def _model(golden: GoldenReply, recorded_on: Endpoint, asked_for: object, named: Endpoint | None) -> str:
    """What really answered, where that is known. Else a name that the caller will find in order."""
    endpoint = named or recorded_on
    own_names = (None, endpoint.model, (endpoint.model or "").removeprefix("models/"))
    if asked_for not in own_names:
        return str(asked_for)
    if golden.source == "recorded" and endpoint.name == recorded_on.name:
        return golden.model_id
    example = next((glob.replace("*", "").replace("?", "0") for glob in endpoint.expect_model), None)
    return example or endpoint.model_id()
