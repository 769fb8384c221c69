"""A good reply about to be spoiled, and the marker that lets a drill see a bad one leak."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from modelseam.apis.mock import Asked, Speech, Voice, tool_arguments
from modelseam.contract.model import Prompt
from modelseam.jsondata import KeyPath
from modelseam.schemas.weakness import replaced
from modelseam.serving.server import Outgoing

MARKER = "MODELSEAM_BAD_REPLY"
MOST_PLACES = 200  # of a golden, to try damage at


class DoesNotApply(Exception):
    """This fault has nothing to spoil here. The message says why."""


class Scene(NamedTuple):
    voice: Voice
    asked: Asked
    speech: Speech
    prompt: Prompt

    def say(self, **changes: Any) -> Outgoing:
        return self.voice.say(self.speech._replace(**changes), self.asked)


Damage = Callable[[Scene], Outgoing]


def need(condition: object, otherwise: str) -> None:
    if not condition:
        raise DoesNotApply(otherwise)


def places(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    yield path, value
    children = value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
    for key, child in children:
        yield from places(child, (*path, key))


def wants_json(scene: Scene) -> bool:
    return bool(scene.prompt.schema or scene.prompt.tool)


def golden_value(scene: Scene) -> Any:
    text = scene.speech.text
    if scene.prompt.unwrap:  # the golden may be fenced, or follow a think block
        text = text.rpartition("</think>")[2].strip().removeprefix("```json").strip("`")
    return tool_arguments(text)


def marked_value(scene: Scene) -> Any:
    """The golden with the marker in every string that the schema leaves free."""
    value, schema = golden_value(scene), scene.prompt.schema
    for path, item in list(places(value))[:MOST_PLACES]:
        if isinstance(item, str):
            with_marker = replaced(value, path, f"{MARKER} {item}")
            value = value if schema and schema.breaches(with_marker) else with_marker
    return value


def marked(scene: Scene) -> str:
    return json.dumps(marked_value(scene), ensure_ascii=False) if wants_json(scene) else f"{MARKER} {scene.speech.text}"
