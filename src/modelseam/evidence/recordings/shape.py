"""The keys and types of recorded JSON, as a schema. It catches a renamed field where nobody wrote a schema."""

from collections.abc import Iterator, Sequence
from typing import Any

from modelseam.evidence.recordings.masking import Masks

_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
_DEEPEST = 20


def shape_of(examples: Sequence[Any], others: Sequence[Any], masks: Masks, own_schema: Any) -> Any:
    """A schema that demands what all the examples have, and allows more keys.

    `others` are replies to other requests of the kind. They demand nothing, but show which types a key may have.
    A key that holds a date, a UUID or other masked text is data, and is not demanded.

    `own_schema` is the request's, if it has one. It alone judges nulls, and the types of the keys that it names. Those
    keys may be absent too, unless a key that nobody knows has come with the gap, as it does when one is renamed.
    """
    named = set(_keys_named_in(own_schema))

    def shape(examples: Sequence[Any], others: Sequence[Any], depth: int, *, typed: bool) -> dict[str, Any]:
        present = [each for each in examples if each is not None]
        if not present or depth > _DEEPEST:  # a null says nothing of the type
            return {}
        rules: dict[str, Any] = {}
        if typed:
            types = {_TYPES.get(type(each), "null") for each in (*examples, *others)}
            types |= {"null"} if own_schema else set()
            rules["type"] = sorted(types) if len(types) > 1 else types.pop()
        if objects := [each for each in present if type(each) is dict]:
            keys = [key for key in objects[0] if masks.text(key) == key and all(key in each for each in objects)]
            rules["required"] = [key for key in keys if key not in named]
            if named.intersection(keys):
                rules["if"] = {"propertyNames": {"enum": sorted(named.union(*objects))}}
                rules["else"] = {"required": [key for key in keys if key in named]}
            rules["properties"] = {
                key: shape(_under(key, objects), _under(key, others), depth + 1, typed=key not in named) for key in keys
            }
        if items := _items(present):
            rules["items"] = shape(items, _items(others), depth + 1, typed=typed)
        return rules

    return shape(examples, others, 0, typed=True)


def _keys_named_in(schema: Any) -> Iterator[str]:
    waiting = [schema]
    while waiting:
        part = waiting.pop()
        if isinstance(part, dict):
            if isinstance(part.get("properties"), dict):
                yield from part["properties"]
            waiting += part.values()
        elif isinstance(part, list):
            waiting += part


def _under(key: str, values: Sequence[Any]) -> list[Any]:
    return [each[key] for each in values if type(each) is dict and key in each]


def _items(values: Sequence[Any]) -> list[Any]:
    return [item for each in values if type(each) is list for item in each]
