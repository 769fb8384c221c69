"""Turns whatever another SDK returned back into a reply that the judge can read."""

import json
from collections.abc import Mapping
from typing import Any

from modelseam.apis import DIALECTS
from modelseam.contract.model import Endpoint
from modelseam.errors import ConfigError
from modelseam.findings import Reply


def as_reply(response: Any, endpoint: Endpoint) -> tuple[Reply, Endpoint]:
    """Also the endpoint as it was really called: streamed if `response` is a list of chunks."""
    if isinstance(response, Exception):
        carried: Any = getattr(response, "response", None)
        response = response if carried is None else carried
    if hasattr(response, "status_code") and isinstance(getattr(response, "content", None), bytes):
        headers = {name.lower(): value for name, value in response.headers.items()}
        streamed = endpoint.api != "custom" and headers.get("content-type", "").startswith(
            DIALECTS[endpoint.api].stream_type
        )
        return Reply(response.status_code, headers, response.content), endpoint._replace(stream=streamed)

    streamed = isinstance(response, list) and endpoint.api != "custom"
    if not isinstance(response, str | bytes):
        response = json.dumps(response, default=_plain)
    body = response.encode(errors="surrogatepass") if isinstance(response, str) else response
    headers = {"content-type": DIALECTS[endpoint.api].stream_type if streamed else "application/json"}
    return Reply(200, headers, body), endpoint._replace(stream=streamed)


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, warnings=False)
    if isinstance(value, Mapping):
        return dict(value)
    raise ConfigError(
        f"accept cannot read a {type(value).__name__}; pass the SDK's response, a list of its stream's chunks, "
        "an HTTP response, a dict, or the body"
    )
