"""What a program sent, as a request that can be matched and recorded."""

import json
import re
from typing import NamedTuple

from modelseam.apis.recorded import Json
from modelseam.calling.transport.targets import DUMMY_KEY
from modelseam.contract.model import Endpoint
from modelseam.evidence.calls import api_of
from modelseam.evidence.requests import RAW_BODY, Request, recorded_api, request_from
from modelseam.evidence.scrubbing import Scrubber
from modelseam.evidence.storage.packing import MEDIA, Media, media_name, pack
from modelseam.server.server import Incoming

_KEY_IN_QUERY = r"(?i)(key|api[-_]?key|access_token|token|subscription-key)=.*"


class Sent(NamedTuple):
    request: Request  # without its secrets
    with_secrets: Request  # as the endpoint must get it
    body: Json  # not packed; empty if it was no JSON object
    media: Media


def read_sent(incoming: Incoming, endpoint: Endpoint, path: str, scrubber: Scrubber) -> Sent:
    """`path` is what follows the endpoint's URL."""
    path, media = _without_keys(path), Media()
    api = api_of(endpoint, incoming.method, path)
    headers = {name: incoming.headers[name] for name in recorded_api(api).headers if name in incoming.headers}
    try:
        body = json.loads(incoming.body) if incoming.body else {}
    except (ValueError, RecursionError):
        body = None
    if type(body) is dict:
        packed = pack(body, media)
    else:
        data = scrubber.data(_without_boundary(incoming))
        media[name := media_name(data)] = data
        body, packed = {}, {RAW_BODY: {MEDIA: name}}
    request = request_from(endpoint.name, api, incoming.method, path, headers, packed)
    return Sent(scrubber.request(request), request, body, media)


def _without_keys(path: str) -> str:
    """Some SDKs put the key in the query. The endpoint's own goes in a header."""
    path, _, query = path.partition("?")
    kept = [
        pair for pair in query.split("&") if pair and DUMMY_KEY not in pair and not re.fullmatch(_KEY_IN_QUERY, pair)
    ]
    return f"{path}?{'&'.join(kept)}" if kept else path


def _without_boundary(incoming: Incoming) -> bytes:
    """The parts of a form are set apart by a new random word each time."""
    boundary = re.search(r'boundary="?([^";]+)', incoming.headers.get("content-type", ""))
    return incoming.body.replace(boundary[1].encode("latin-1"), b"boundary") if boundary else incoming.body
