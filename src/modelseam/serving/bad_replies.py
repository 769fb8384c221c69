"""Ways to spoil the reply around the answer: its transport, its status, its body and its counts."""

import zlib
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from modelseam.apis.custom.mock import CustomVoice
from modelseam.apis.mock import encoded
from modelseam.bounds import MIB
from modelseam.serving.good_reply import MARKER, Damage, Scene, marked, need
from modelseam.serving.server import Outgoing


def _raw(scene: Scene, body: bytes, content_type: str | None = None, status: int = 200) -> Outgoing:
    usual = scene.voice.stream_type if scene.asked.stream else "application/json"
    return Outgoing(status, content_type or usual, [body])


def cut(scene: Scene) -> Outgoing:
    reply = scene.say(text=marked(scene))
    return reply._replace(pieces=reply.pieces[:-1] if reply.streamed else [reply.pieces[0][:-2]], cut=True)


def unfinished_stream(scene: Scene) -> Outgoing:
    need(scene.asked.stream, "it is not a stream")
    return cut(scene)._replace(cut=False)


def redirect(scene: Scene) -> Outgoing:
    return Outgoing(307, "text/plain", [MARKER.encode()], headers={"location": "/moved"})


@lru_cache(maxsize=4)
def _padding(size: int) -> tuple[bytes, ...]:
    """Gzip members of blank lines, which are valid before JSON and before a stream."""
    return (zlib.compress(b"\n" * min(size, MIB), 1, wbits=31),) * -(-size // MIB)


def too_large(scene: Scene) -> Outgoing:
    body = b"".join(scene.say(text=marked(scene)).pieces)
    pieces = [*_padding(scene.prompt.limits.body_bytes), zlib.compress(body, wbits=31)]
    return _raw(scene, b"".join(pieces))._replace(headers={"content-encoding": "gzip"})


def slow(scene: Scene) -> Outgoing:
    limits = scene.prompt.limits
    limit = limits.latency or (limits.first_token if scene.asked.stream else None)
    need(limit and limit * 1.1 < limits.timeout, "no `latency` limit below the timeout")
    return scene.say()._replace(delay=(limit or 0) * 1.05)


def wrong_content_type(scene: Scene) -> Outgoing:
    return scene.say()._replace(content_type="text/plain")


def refusal(cause: str, **headers: str) -> Damage:
    def refuse(scene: Scene) -> Outgoing:
        what = f"model {scene.speech.model} not found" if cause == "model_not_found" else "the mock refuses on purpose"
        reply = scene.voice.refuse(cause, f"{MARKER}: {what}")
        return reply._replace(headers=headers)

    return refuse


def bad_gateway(scene: Scene) -> Outgoing:
    return html(scene)._replace(status=502)


def error_in_200(scene: Scene) -> Outgoing:
    _, error = scene.voice.error("server", f"{MARKER}: the mock fails on purpose")
    if not scene.asked.stream:
        return _raw(scene, encoded(error))
    reply = unfinished_stream(scene)
    return reply._replace(pieces=[*reply.pieces, scene.voice.error_event(error)])


def empty_body(scene: Scene) -> Outgoing:
    return _raw(scene, b"")


def html(scene: Scene) -> Outgoing:
    page = f"<!DOCTYPE html><html><head><title>Restarting</title></head><body>{MARKER}</body></html>"
    return _raw(scene, page.encode(), "text/html")


def cut_body(scene: Scene) -> Outgoing:
    if not scene.asked.stream:
        return cut(scene)._replace(cut=False)
    reply = scene.say(text=marked(scene))
    broken = scene.voice.error_event({"type": "delta", "text": MARKER}).replace(b'"}', b"")
    return reply._replace(pieces=[reply.pieces[0], broken, *reply.pieces[1:]])


def _with_answer(scene: Scene, change: Callable[[dict[str, Any], str], None]) -> Outgoing:
    need(not scene.asked.stream, "it is a stream")
    body = scene.voice.whole(scene.speech._replace(text=marked(scene)))
    body = body if isinstance(body, dict) else {str(index): item for index, item in enumerate(body)}
    change(body, scene.voice.answer_key)
    return _raw(scene, encoded(body))


def renamed_body_field(scene: Scene) -> Outgoing:
    return _with_answer(scene, lambda body, key: body.update(renamed=body.pop(key)))


def wrong_body_type(scene: Scene) -> Outgoing:
    is_text = isinstance(scene.voice, CustomVoice) and "." not in scene.voice.paths["text"]
    return _with_answer(scene, lambda body, key: body.update({key: [MARKER] if is_text else MARKER}))


def no_usage(scene: Scene) -> Outgoing:
    need(scene.prompt.limits.total_tokens is None, "a `total_tokens` limit makes it usage.unchecked")
    return scene.say(counts=None)


def unchecked_usage(scene: Scene) -> Outgoing:
    need(scene.prompt.limits.total_tokens, "no `total_tokens` limit")
    return scene.say(counts=None)


def invalid_usage(scene: Scene) -> Outgoing:
    return scene.say(counts=(-1, -1, -2))


def usage_over_limit(scene: Scene) -> Outgoing:
    limit = scene.prompt.limits.total_tokens or 0
    need(limit, "no `total_tokens` limit")
    return scene.say(counts=(limit, 1, limit + 1))


def swapped_model(scene: Scene) -> Outgoing:
    need(not isinstance(scene.voice, CustomVoice) or "model" in scene.voice.paths, "the reply names no model")
    return scene.say(model="some-other-model")
