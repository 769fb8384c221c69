"""Ways to spoil the reply around the answer: its transport, its status, its body and its counts."""

import math
import zlib
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from modelseam.apis.mock import encoded
from modelseam.bounds import MIB
from modelseam.faults.good_reply import MARKER, Damage, GoodReply, need
from modelseam.findings import Usage
from modelseam.server.replies import refuse
from modelseam.server.server import Outgoing


def _raw(good: GoodReply, body: bytes, content_type: str | None = None, status: int = 200) -> Outgoing:
    usual = good.api.stream_type if good.request.stream else "application/json"
    return Outgoing(status, content_type or usual, [body])


def cut(good: GoodReply) -> Outgoing:
    reply = good.marked().send()
    return reply._replace(pieces=reply.pieces[:-1] if reply.streamed else [reply.pieces[0][:-2]], cut=True)


def unfinished_stream(good: GoodReply) -> Outgoing:
    need(good.request.stream, "it is not a stream")
    return cut(good)._replace(cut=False)


def redirect(good: GoodReply) -> Outgoing:
    return Outgoing(307, "text/plain", [MARKER.encode()], headers={"location": "/moved"})


@lru_cache(maxsize=4)
def _padding(size: int) -> tuple[bytes, ...]:
    """Gzip members of blank lines, which are valid before JSON and before a stream."""
    return (zlib.compress(b"\n" * min(size, MIB), 1, wbits=31),) * math.ceil(size / MIB)


def too_large(good: GoodReply) -> Outgoing:
    body = b"".join(good.marked().send().pieces)
    pieces = [*_padding(good.prompt.limits.body_bytes), zlib.compress(body, wbits=31)]
    return _raw(good, b"".join(pieces))._replace(headers={"content-encoding": "gzip"})


def slow(good: GoodReply) -> Outgoing:
    limits = good.prompt.limits
    limit = limits.latency or (limits.first_token if good.request.stream else None)
    need(limit and limit * 1.1 < limits.timeout, "no `latency` limit below the timeout")
    return good.send()._replace(delay=(limit or 0) * 1.05)


def wrong_content_type(good: GoodReply) -> Outgoing:
    return good.send()._replace(content_type="text/plain")


def refusal(cause: str, **headers: str) -> Damage:
    def damage(good: GoodReply) -> Outgoing:
        what = f"model {good.response.model} not found" if cause == "model_not_found" else "the mock refuses on purpose"
        reply = refuse(good.api, cause, f"{MARKER}: {what}")
        return reply._replace(headers={**reply.headers, **headers})

    return damage


def bad_gateway(good: GoodReply) -> Outgoing:
    return html(good)._replace(status=502)


def error_in_200(good: GoodReply) -> Outgoing:
    _, error = good.api.error("server", f"{MARKER}: the mock fails on purpose")
    if not good.request.stream:
        return _raw(good, encoded(error))
    reply = unfinished_stream(good)
    return reply._replace(pieces=[*reply.pieces, good.api.error_event(error)])


def empty_body(good: GoodReply) -> Outgoing:
    return _raw(good, b"")


def html(good: GoodReply) -> Outgoing:
    page = f"<!DOCTYPE html><html><head><title>Restarting</title></head><body>{MARKER}</body></html>"
    return _raw(good, page.encode(), "text/html")


def cut_body(good: GoodReply) -> Outgoing:
    if not good.request.stream:
        return cut(good)._replace(cut=False)
    reply = good.marked().send()
    broken = good.api.event_cut_short(MARKER)
    return reply._replace(pieces=[reply.pieces[0], broken, *reply.pieces[1:]])


def _with_answer(good: GoodReply, change: Callable[[dict[str, Any], str], None]) -> Outgoing:
    need(not good.request.stream, "it is a stream")
    body = good.api.whole(good.marked().response)
    body = body if isinstance(body, dict) else {str(index): item for index, item in enumerate(body)}
    change(body, good.api.answer_key)
    return _raw(good, encoded(body))


def renamed_body_field(good: GoodReply) -> Outgoing:
    return _with_answer(good, lambda body, key: body.update(renamed=body.pop(key)))


def wrong_body_type(good: GoodReply) -> Outgoing:
    return _with_answer(good, lambda body, key: body.update({key: [MARKER] if isinstance(body[key], str) else MARKER}))


def no_usage(good: GoodReply) -> Outgoing:
    need(good.prompt.limits.total_tokens is None, "a `total_tokens` limit makes it usage.unchecked")
    return good.send(usage=None)


def unchecked_usage(good: GoodReply) -> Outgoing:
    need(good.prompt.limits.total_tokens, "no `total_tokens` limit")
    return good.send(usage=None)


def notice(good: GoodReply) -> Outgoing:
    """A gateway's own notice has no token counts. It is kept valid here, so that only that gives it away."""
    need(any(known.counts_tokens for known in good.prompt.known.values()), "the golden has no token counts")
    return good.marked().send(usage=None)


def invalid_usage(good: GoodReply) -> Outgoing:
    return good.send(usage=Usage(-1, -1, -2))


def usage_over_limit(good: GoodReply) -> Outgoing:
    limit = good.prompt.limits.total_tokens or 0
    need(limit, "no `total_tokens` limit")
    return good.send(usage=Usage(limit, 1, limit + 1))


def swapped_model(good: GoodReply) -> Outgoing:
    need(good.api.names_model, "the reply names no model")
    return good.send(model="some-other-model")
