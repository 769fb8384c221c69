"""The keys and types of recorded JSON, as a schema. It catches a renamed field where nobody wrote a schema."""

from collections.abc import Sequence
from typing import Any

from modelseam.evidence.recordings.masking import Masks

_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
_DEEPEST = 20


def shape_of(examples: Sequence[Any], others: Sequence[Any], masks: Masks, *, nullable: bool, depth: int = 0) -> Any:
    """A schema that demands what all the examples have, and allows more keys.

    `others` are replies to other requests of the kind. They demand nothing, but show which types a key may have.
    A key that holds a date, a UUID or other masked text is data, and is not demanded.
    """
    present = [each for each in examples if each is not None]
    if not present or depth > _DEEPEST:  # a null says nothing of the type
        return {}
    types = {_TYPES.get(type(each), "null") for each in (*examples, *others)} | ({"null"} if nullable else set())
    shape: dict[str, Any] = {"type": sorted(types) if len(types) > 1 else types.pop()}

    def inner(own: list[Any], more: list[Any]) -> Any:
        return shape_of(own, more, masks, nullable=nullable, depth=depth + 1)

    if objects := [each for each in present if type(each) is dict]:
        fields = [key for key in objects[0] if masks.text(key) == key]
        shape["required"] = [key for key in fields if all(key in each for each in objects)]
        shape["properties"] = {key: inner(_under(key, objects), _under(key, others)) for key in shape["required"]}
    if items := _items(present):
        shape["items"] = inner(items, _items(others))
    return shape


def _under(key: str, values: Sequence[Any]) -> list[Any]:
    return [each[key] for each in values if type(each) is dict and key in each]


def _items(values: Sequence[Any]) -> list[Any]:
    return [item for each in values if type(each) is list for item in each]
