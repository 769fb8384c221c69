"""The ways to spoil a good reply. Each takes a Scene, and raises DoesNotApply where it has nothing to spoil."""

import json
import zlib
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from modelseam.core.weakness import replaced
from modelseam.edges.mock.replies.base import Asked, Speech, Voice, encoded, tool_arguments
from modelseam.edges.mock.replies.custom import CustomVoice
from modelseam.edges.mock.server import Outgoing
from modelseam.records.bounds import MIB
from modelseam.records.contract import KeyPath, Prompt
from modelseam.records.signals import Signal

# Every reply that must be rejected carries this, so that a drill can see it leak.
MARKER = "MODELSEAM_BAD_REPLY"
_MOST_PLACES = 200


class DoesNotApply(Exception):
    pass


class Scene(NamedTuple):
    voice: Voice
    asked: Asked
    speech: Speech
    prompt: Prompt

    def say(self, **changes: Any) -> Outgoing:
        return self.voice.say(self.speech._replace(**changes), self.asked)


Damage = Callable[[Scene], Outgoing]


def _need(condition: object, otherwise: str) -> None:
    if not condition:
        raise DoesNotApply(otherwise)


def _places(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    yield path, value
    children = value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
    for key, child in children:
        yield from _places(child, (*path, key))


def _wants_json(scene: Scene) -> bool:
    return bool(scene.prompt.schema or scene.prompt.tool)


def _golden_value(scene: Scene) -> Any:
    text = scene.speech.text
    if scene.prompt.unwrap:  # the golden may be fenced, or follow a think block
        text = text.rpartition("</think>")[2].strip().removeprefix("```json").strip("`")
    return tool_arguments(text)


def _marked_value(scene: Scene) -> Any:
    """The golden with the marker in every string that the schema leaves free."""
    value, schema = _golden_value(scene), scene.prompt.schema
    for path, item in list(_places(value))[:_MOST_PLACES]:
        if isinstance(item, str):
            marked = replaced(value, path, f"{MARKER} {item}")
            value = value if schema and schema.breaches(marked) else marked
    return value


def _marked(scene: Scene) -> str:
    return (
        json.dumps(_marked_value(scene), ensure_ascii=False) if _wants_json(scene) else f"{MARKER} {scene.speech.text}"
    )


def _raw(scene: Scene, body: bytes, content_type: str | None = None, status: int = 200) -> Outgoing:
    usual = scene.voice.stream_type if scene.asked.stream else "application/json"
    return Outgoing(status, content_type or usual, [body])


def cut(scene: Scene) -> Outgoing:
    reply = scene.say(text=_marked(scene))
    return reply._replace(pieces=reply.pieces[:-1] if reply.streamed else [reply.pieces[0][:-2]], cut=True)


def unfinished_stream(scene: Scene) -> Outgoing:
    _need(scene.asked.stream, "it is not a stream")
    return cut(scene)._replace(cut=False)


def redirect(scene: Scene) -> Outgoing:
    return Outgoing(307, "text/plain", [MARKER.encode()], headers={"location": "/moved"})


@lru_cache(maxsize=4)
def _padding(size: int) -> tuple[bytes, ...]:
    """Gzip members of blank lines, which are valid before JSON and before a stream."""
    return (zlib.compress(b"\n" * min(size, MIB), 1, wbits=31),) * -(-size // MIB)


def too_large(scene: Scene) -> Outgoing:
    body = b"".join(scene.say(text=_marked(scene)).pieces)
    pieces = [*_padding(scene.prompt.limits.body_bytes), zlib.compress(body, wbits=31)]
    return _raw(scene, b"".join(pieces))._replace(headers={"content-encoding": "gzip"})


def slow(scene: Scene) -> Outgoing:
    limits = scene.prompt.limits
    limit = limits.latency or (limits.first_token if scene.asked.stream else None)
    _need(limit and limit * 1.1 < limits.timeout, "no `latency` limit below the timeout")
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
    reply = scene.say(text=_marked(scene))
    broken = scene.voice.error_event({"type": "delta", "text": MARKER}).replace(b'"}', b"")
    return reply._replace(pieces=[reply.pieces[0], broken, *reply.pieces[1:]])


def _with_answer(scene: Scene, change: Callable[[dict[str, Any], str], None]) -> Outgoing:
    _need(not scene.asked.stream, "it is a stream")
    body = scene.voice.whole(scene.speech._replace(text=_marked(scene)))
    body = body if isinstance(body, dict) else {str(index): item for index, item in enumerate(body)}
    change(body, scene.voice.answer_key)
    return _raw(scene, encoded(body))


def renamed_body_field(scene: Scene) -> Outgoing:
    return _with_answer(scene, lambda body, key: body.update(renamed=body.pop(key)))


def wrong_body_type(scene: Scene) -> Outgoing:
    is_text = isinstance(scene.voice, CustomVoice) and "." not in scene.voice.paths["text"]
    return _with_answer(scene, lambda body, key: body.update({key: [MARKER] if is_text else MARKER}))


def ending(kind: str) -> Damage:
    def end(scene: Scene) -> Outgoing:
        _need(kind in scene.voice.endings, "this API cannot say so")
        # Still valid, so that only a client that reads the finish reason is safe.
        return scene.say(text=_marked(scene), ending=kind)

    return end


def empty_output(scene: Scene) -> Outgoing:
    _need(not scene.speech.tool, "the answer is a tool call")
    return scene.say(text="")


def no_tool_call(scene: Scene) -> Outgoing:
    _need(scene.speech.tool, "the prompt has no `tool`")
    return scene.say(text=_marked(scene), tool=None)


def too_long(scene: Scene) -> Outgoing:
    limit = scene.prompt.limits.output_chars or 0
    _need(0 < limit < scene.prompt.limits.body_bytes // 4, "no `output_chars` limit")
    padding = f"{MARKER} " * (limit // len(MARKER) + 1)
    return scene.say(text=json.dumps({"padding": padding}) if scene.speech.tool else padding)


def rewritten_json(rewrite: Callable[[str], str]) -> Damage:
    def damage(scene: Scene) -> Outgoing:
        _need(_wants_json(scene), "the prompt has no `schema`")
        return scene.say(text=rewrite(_marked(scene)))

    return damage


def fenced(scene: Scene) -> Outgoing:
    _need(not scene.prompt.unwrap, "`unwrap` accepts it")
    return rewritten_json(lambda text: f"```json\n{text}\n```")(scene)


def prose(scene: Scene) -> Outgoing:
    _need(isinstance(_golden_value(scene), dict) or not _wants_json(scene), "the answer is not an object")
    return rewritten_json(lambda text: f"Sure, {MARKER} here it is: {text} Anything else?")(scene)


def cut_json(text: str) -> str:
    return text[:-1] if text[-1] in '}]"' else f'"{MARKER}'


def _renamings(item: Any) -> list[Any]:
    names = list(item) if isinstance(item, dict) else []
    return [{f"{key}_renamed" if key == name else key: each for key, each in item.items()} for name in names]


_SUBSTITUTES: dict[Signal, Callable[[Any], list[Any]]] = {
    Signal.MISSING_FIELD: _renamings,
    Signal.WRONG_TYPE: lambda item: [[item] if isinstance(item, str) else MARKER],
    Signal.INVALID: lambda item: (
        [MARKER, MARKER * 100, ""] if isinstance(item, str)
        else [item | {"extra": MARKER}] if isinstance(item, dict)
        else [[], item * 100] if isinstance(item, list)
        else [10**9, -(10**9)]
    ),
}  # fmt: skip


def schema_breach(signal: Signal) -> Damage:
    """The smallest change to the golden that this prompt's schema rejects with this signal."""

    def breach(scene: Scene) -> Outgoing:
        schema = scene.prompt.schema
        if schema is None:
            raise DoesNotApply("the prompt has no `schema`")
        value = _marked_value(scene)
        root, *inner = list(_places(value))[:_MOST_PLACES]
        for path, item in [*inner, root] if signal is not Signal.MISSING_FIELD else [root, *inner]:
            for substitute in _SUBSTITUTES[signal](item):
                damaged = replaced(value, path, substitute)
                text = json.dumps(damaged, ensure_ascii=False)
                fits = len(text) <= (scene.prompt.limits.output_chars or len(text))
                if fits and [finding.signal for finding in schema.breaches(damaged)][:1] == [signal]:
                    return scene.say(text=text)
        raise DoesNotApply("the schema has no rule for it to break")

    return breach


def _reports(scene: Scene, field: str) -> bool:
    return not isinstance(scene.voice, CustomVoice) or field in scene.voice.paths


def no_usage(scene: Scene) -> Outgoing:
    _need(scene.prompt.limits.total_tokens is None, "a `total_tokens` limit makes it usage.unchecked")
    return scene.say(counts=None)


def unchecked_usage(scene: Scene) -> Outgoing:
    _need(scene.prompt.limits.total_tokens, "no `total_tokens` limit")
    return scene.say(counts=None)


def invalid_usage(scene: Scene) -> Outgoing:
    return scene.say(counts=(-1, -1, -2))


def usage_over_limit(scene: Scene) -> Outgoing:
    limit = scene.prompt.limits.total_tokens or 0
    _need(limit, "no `total_tokens` limit")
    return scene.say(counts=(limit, 1, limit + 1))


def swapped_model(scene: Scene) -> Outgoing:
    _need(_reports(scene, "model"), "the reply names no model")
    return scene.say(model="some-other-model")
