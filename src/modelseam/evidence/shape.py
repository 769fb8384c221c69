"""The keys and types of recorded JSON, as a schema. It catches a renamed field where nobody wrote a schema.

The recorded value and the request's own schema are walked together, so each place has the rules that apply there.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from modelseam.apis.recorded import Json
from modelseam.evidence.matching.masking import Masks
from modelseam.schemas.subschemas import opened

_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
_DEEPEST, _MOST_KINDS = 20, 10
_SAYS_THE_TYPE = {"type", "enum", "const", "properties", "items"}


class Place(NamedTuple):
    """All that is known of one path in the answer."""

    examples: Sequence[Any]  # from replies to this very request
    others: Sequence[Any]  # from replies to others of its kind; they demand nothing, but show what else may be
    rules: Sequence[Any]  # of the request's own schema
    depth: int = 0


class Shaper:
    def __init__(self, masks: Masks, own_schema: Any) -> None:
        self._masks, self._root = masks, own_schema

    def shape_of(self, examples: Sequence[Any], others: Sequence[Any]) -> Json:
        """A schema that demands what all the examples have, and allows more keys."""
        return self._shape(Place(examples, others, [self._root]))

    def _shape(self, place: Place) -> Json:
        if all(example is None for example in place.examples) or place.depth > _DEEPEST:
            return {}  # a null says nothing of the type
        place = place._replace(rules=opened(place.rules, self._root))
        shape: Json = {}
        if not any(_SAYS_THE_TYPE & rule.keys() for rule in place.rules):
            types = {_TYPES.get(type(value), "null") for value in (*place.examples, *place.others)}
            types |= {"null"} if self._root else set()
            shape["type"] = sorted(types) if len(types) > 1 else types.pop()
        if objects := _of_type(dict, place.examples):
            shape |= self._of_objects(place._replace(examples=objects, others=_of_type(dict, place.others)))
        if items := _items(place.examples):
            rules = [rule.get("items") for rule in place.rules]
            rules += _items(rule.get("prefixItems") for rule in place.rules)
            shape["items"] = self._shape(Place(items, _items(place.others), rules, place.depth + 1))
        return shape

    def _of_objects(self, place: Place) -> Json:
        objects, properties = place.examples, _of_type(dict, [rule.get("properties") for rule in place.rules])
        named = {key for group in properties for key in group}
        # A key that holds a date, a UUID or other masked text is data.
        keys = [key for key in objects[0] if self._masks.text(key) == key and all(key in other for other in objects)]
        map_rules = _rules_for_any_key(place.rules)
        shape: Json = {}
        if map_rules or (not named and _looks_like_a_map(place)):
            keys = [key for key in keys if key in named]
            values, others = (
                [value for member in group for key, value in member.items() if key not in named]
                for group in (objects, place.others)
            )
            shape["additionalProperties"] = self._shape(Place(values, others, map_rules, place.depth + 1))
        else:
            shape["required"] = [key for key in keys if key not in named]
            shape |= {} if named else self._of_mixed_objects(place)
        if optional := [key for key in keys if key in named and not map_rules]:
            # The request's schema says whether these may be absent. But a gap beside an unknown key is a rename.
            shape["if"] = {"propertyNames": {"enum": sorted(named.union(*objects))}}
            shape["else"] = {"required": optional}
        shape["properties"] = {key: {} for key in named} | {
            key: self._shape(
                Place(_under(key, objects), _under(key, place.others), _under(key, properties), place.depth + 1)
            )
            for key in keys
        }
        return shape

    def _of_mixed_objects(self, place: Place) -> Json:
        """The items of a list may be of several kinds. One with an unknown key must have all the keys of some kind."""
        kinds = {tuple(sorted(key for key in found if self._masks.text(key) == key)) for found in place.examples}
        if not 1 < len(kinds) <= _MOST_KINDS:
            return {}
        known = sorted({key for found in (*place.examples, *place.others) for key in found})
        whole = [{"required": list(kind)} for kind in sorted(kinds)]
        return {"if": {"propertyNames": {"enum": known}}, "else": {"if": {"anyOf": whole}, "else": whole[0]}}


def _rules_for_any_key(rules: Sequence[Json]) -> list[Json]:
    """What the schema says of the values of a map. An object that only allows more keys is no map."""
    found = [rule.get("additionalProperties") for rule in rules]
    found += [
        value
        for rule in rules
        if type(rule.get("patternProperties")) is dict
        for value in rule["patternProperties"].values()
    ]
    return [rule for rule in _of_type(dict, found) if rule]


def _looks_like_a_map(place: Place) -> bool:
    """Whether the replies show that the keys are data: two share none, and all their values are of one type."""
    objects = [found for found in (*place.examples, *place.others) if found]
    if place.depth == 0 or not objects or all(objects[0].keys() & other.keys() for other in objects):
        return False
    return len({_TYPES.get(type(value)) for found in objects for value in found.values()}) == 1


def _of_type(kind: type, values: Iterable[Any]) -> list[Any]:
    return [value for value in values if type(value) is kind]


def _under(key: str, objects: Iterable[Json]) -> list[Any]:
    return [found[key] for found in objects if key in found]


def _items(values: Iterable[Any]) -> list[Any]:
    return [item for value in _of_type(list, values) for item in value]
