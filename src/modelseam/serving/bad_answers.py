"""Ways to spoil what the model says, inside a reply that is otherwise in order."""

import json
from collections.abc import Callable
from typing import Any

from modelseam.schemas.weakness import replaced
from modelseam.serving.good_reply import (
    MARKER,
    MOST_PLACES,
    Damage,
    DoesNotApply,
    Scene,
    golden_value,
    marked,
    marked_value,
    need,
    places,
    wants_json,
)
from modelseam.serving.server import Outgoing
from modelseam.signals import Signal


def ending(kind: str) -> Damage:
    def end(scene: Scene) -> Outgoing:
        need(kind in scene.voice.endings, "this API cannot say so")
        # Still valid, so that only a client that reads the finish reason is safe.
        return scene.say(text=marked(scene), ending=kind)

    return end


def empty_output(scene: Scene) -> Outgoing:
    need(not scene.speech.tool, "the answer is a tool call")
    return scene.say(text="")


def no_tool_call(scene: Scene) -> Outgoing:
    need(scene.speech.tool, "the prompt has no `tool`")
    return scene.say(text=marked(scene), tool=None)


def too_long(scene: Scene) -> Outgoing:
    limit = scene.prompt.limits.output_chars or 0
    need(0 < limit < scene.prompt.limits.body_bytes // 4, "no `output_chars` limit")
    padding = f"{MARKER} " * (limit // len(MARKER) + 1)
    return scene.say(text=json.dumps({"padding": padding}) if scene.speech.tool else padding)


def rewritten_json(rewrite: Callable[[str], str]) -> Damage:
    def damage(scene: Scene) -> Outgoing:
        need(wants_json(scene), "the prompt has no `schema`")
        return scene.say(text=rewrite(marked(scene)))

    return damage


def fenced(scene: Scene) -> Outgoing:
    need(not scene.prompt.unwrap, "`unwrap` accepts it")
    return rewritten_json(lambda text: f"```json\n{text}\n```")(scene)


def prose(scene: Scene) -> Outgoing:
    need(isinstance(golden_value(scene), dict) or not wants_json(scene), "the answer is not an object")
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
        value = marked_value(scene)
        root, *inner = list(places(value))[:MOST_PLACES]
        for path, item in [*inner, root] if signal is not Signal.MISSING_FIELD else [root, *inner]:
            for substitute in _SUBSTITUTES[signal](item):
                damaged = replaced(value, path, substitute)
                text = json.dumps(damaged, ensure_ascii=False)
                fits = len(text) <= (scene.prompt.limits.output_chars or len(text))
                if fits and [finding.signal for finding in schema.breaches(damaged)][:1] == [signal]:
                    return scene.say(text=text)
        raise DoesNotApply("the schema has no rule for it to break")

    return breach
