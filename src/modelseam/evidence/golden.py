"""A prompt's pins and the replies that are the evidence for them."""

from collections.abc import Mapping
from typing import NamedTuple

from modelseam.findings import Usage


class Pin(NamedTuple):
    sha256: str
    text: str


class GoldenReply(NamedTuple):
    reply: str
    source: str  # recorded | written | carried
    model_id: str
    usage: Usage | None
    recorded_at: str
    request_sha256: str


class Golden(NamedTuple):
    pins: Mapping[str, Pin] = {}  # by part, as in Prompt.files
    replies: Mapping[tuple[str, str], GoldenReply] = {}  # by (case, endpoint)
