"""Turns whatever another SDK returned or raised back into a reply that the judge can read."""

import base64
import json
from collections.abc import Iterator, Mapping
from typing import Any

from modelseam.contract.model import Endpoint
from modelseam.errors import ConfigError
from modelseam.findings import Finding, Reply
from modelseam.jsondata import dig
from modelseam.signals import Signal

# SDKs share no exception classes, but they and their HTTP clients name them alike. Earlier rows win.
_SIGNALS_BY_CLASS_NAME = (
    (("Timeout",), Signal.TIMEOUT),
    (
        (
            "RemoteProtocol",
            "ReadError",
            "Disconnected",
            "ConnectionReset",
            "ConnectionClosed",
            "Chunked",
            "IncompleteRead",
        ),
        Signal.INCOMPLETE,
    ),
    (("Connect", "TransportError", "NetworkError", "SSL", "ProxyError", "URLError", "gaierror"), Signal.UNREACHABLE),
)
_DEEPEST_CAUSE = 10


def as_reply(response: Any, endpoint: Endpoint) -> tuple[Reply, bool]:
    """Also whether it is a stream."""
    wire = endpoint.wire
    if isinstance(response, Exception):
        if not _is_http_response(getattr(response, "response", None)):
            return _reply_for_error(response), False
        response = response.response  # type: ignore[attr-defined]
    if _is_http_response(response):
        headers = {name.lower(): value for name, value in response.headers.items()}
        is_stream = wire.takes_schemas and headers.get("content-type", "").startswith(wire.stream_type)
        return Reply(response.status_code, headers, response.content), is_stream

    is_stream = isinstance(response, list) and wire.takes_schemas
    if not isinstance(response, str | bytes):
        response = json.dumps(response, default=_plain)
    body = response.encode(errors="surrogatepass") if isinstance(response, str) else response
    return Reply(200, {"content-type": wire.stream_type if is_stream else "application/json"}, body), is_stream


def _is_http_response(value: Any) -> bool:
    return hasattr(value, "status_code") and isinstance(getattr(value, "content", None), bytes)


def _reply_for_error(error: Exception) -> Reply:
    """For an error that holds no HTTP response. One that has nothing to do with the endpoint is the caller's."""
    response = getattr(error, "response", None)
    if isinstance(aws_error := dig(response, "Error"), dict):  # botocore's; in mid-stream it has no status
        body = json.dumps({"error": {"__type": aws_error.get("Code"), "message": aws_error.get("Message")}}).encode()
        return Reply(dig(response, "ResponseMetadata", "HTTPStatusCode") or 200, {}, body)
    status = getattr(error, "status_code", None)
    said = getattr(error, "body", None) or getattr(error, "error", None)
    if said or (isinstance(status, int) and status >= 400):  # as in mid-stream, where the status was 200
        body = json.dumps({"error": said or str(error)}, default=str).encode()
        return Reply(status if isinstance(status, int) and status >= 400 else 200, {}, body)
    for each in _with_causes(error):
        if isinstance(each, json.JSONDecodeError):  # the SDK could not read the body, which the error holds
            return Reply(200, {"content-type": "application/json"}, each.doc.encode(errors="replace"))
    names = " ".join(kind.__name__ for each in _with_causes(error) for kind in type(each).__mro__)
    for marks, signal in _SIGNALS_BY_CLASS_NAME:
        if any(mark in names for mark in marks):
            # Only the class is told, since the message may hold the URL.
            return Reply(broken=Finding(signal, f"the SDK raised {type(error).__name__}"))
    raise ConfigError(f"accept cannot read a {type(error).__name__}, which is no error of the endpoint's") from error


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(_DEEPEST_CAUSE):
        if error is None:
            return
        yield error
        error = error.__cause__


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):  # boto3 decodes base64
        return base64.b64encode(value).decode()
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, warnings=False)
    if isinstance(value, Mapping):
        return dict(value)
    raise ConfigError(
        f"accept cannot read a {type(value).__name__}; pass the SDK's response, a list of its stream's chunks, "
        "an HTTP response, a dict, or the body"
    )
