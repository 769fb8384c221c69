"""Judges what an endpoint does with a request that it should refuse."""

from modelseam.contract.model import Endpoint
from modelseam.findings import Finding, Reply
from modelseam.judge.envelope import BOM, is_html, parse_envelope
from modelseam.judge.errors import error_in
from modelseam.judge.events import Events
from modelseam.signals import Signal

_FORMAT_NAMES = {"json": "JSON", "html": "HTML", "neither": "neither JSON nor HTML"}


def judge_refusal(reply: Reply, endpoint: Endpoint) -> Finding | None:
    """The messages quote nothing of the reply, since issues and artifacts carry them."""
    what = f'endpoint "{endpoint.name}" answered a request that has no input with'
    if reply.status == 429 or (reply.broken and reply.broken.signal is Signal.UNREACHABLE):
        return None  # it never looked at the request
    if 200 <= reply.status < 300:
        with_error = " and an error in the body" if any(map(error_in, Events(reply.body))) else ""
        return Finding(Signal.ERROR_ACCEPTED, f"{what} HTTP {reply.status}{with_error}")
    try:
        parse_envelope(reply.body.removeprefix(BOM))
        found = "json"
    except ValueError:
        found = "html" if is_html(reply) else "neither"
    if endpoint.error_format in (found, "any"):
        return None
    if reply.status:
        happened = f"{what} HTTP {reply.status} in {_FORMAT_NAMES[found]}"
    else:
        happened = f'endpoint "{endpoint.name}" sent no reply at all to a request that has no input'
    return Finding(Signal.ERROR_FORMAT, f"{happened}; the contract expects {_FORMAT_NAMES[endpoint.error_format]}")
