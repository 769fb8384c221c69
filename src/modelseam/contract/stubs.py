"""The word that `init` writes where it cannot know a value. Sending it would pay for a reply that proves nothing."""

from collections.abc import Iterator
from typing import Any

from modelseam.jsondata import KeyPath

STUB = "TODO"


def stubs_in(value: Any, at: KeyPath = ()) -> Iterator[KeyPath]:
    """The path of each stub in a value."""
    if isinstance(value, str):
        if value == STUB:
            yield at
    elif isinstance(value, dict):
        for key, item in value.items():
            if key == STUB:
                yield (*at, key)
            else:
                yield from stubs_in(item, (*at, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from stubs_in(item, (*at, index))
