"""From a response in our own types to the bytes that the mock sends."""

from modelseam.apis.mock import MockApi, encoded
from modelseam.messages import ModelRequest, ModelResponse
from modelseam.server.server import Outgoing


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
