"""Finds what a schema would let through: a misspelt keyword, or damage done to a golden."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from modelseam.errors import closest
from modelseam.jsondata import KeyPath, dig, replaced, show, show_path
from modelseam.schemas.subschemas import HOLD_SCHEMAS, HOLD_SCHEMAS_BY_NAME, subschemas
from modelseam.schemas.validator import JsonSchema

_OTHER_KEYWORDS = (
    "$schema $id id $ref $anchor $dynamicRef $dynamicAnchor $recursiveRef $recursiveAnchor $vocabulary $comment "
    "type enum const multipleOf maximum exclusiveMaximum minimum exclusiveMinimum maxLength minLength pattern "
    "maxItems minItems uniqueItems maxContains minContains maxProperties minProperties required dependentRequired "
    "dependencies format contentEncoding contentMediaType contentSchema title description default deprecated "
    "readOnly writeOnly examples"
)
_KEYWORDS = HOLD_SCHEMAS | HOLD_SCHEMAS_BY_NAME | frozenset(_OTHER_KEYWORDS.split())
_NEAR_MISSES = {"min": "minimum", "max": "maximum", "regex": "pattern", "props": "properties"}
_HARMLESS = frozenset({"example", "propertyOrdering", "enumNames", "markdownDescription"})
# With any of these the author has said what a value may be, or which fields it needs.
_SAYS_TYPE = frozenset({"type", "enum", "const", "anyOf", "oneOf", "not", "if"})
_SAYS_FIELDS = frozenset({"required", "minProperties", "enum", "const", "anyOf", "oneOf", "if"})
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
_DEEPEST = 20
_DEEPEST_FOLD = 3


class Weakness(NamedTuple):
    path: KeyPath  # within the schema
    message: str


def misspellings(schema: JsonSchema) -> Iterator[Weakness]:
    for path, subschema in subschemas(schema.document):
        for word in sorted(subschema.keys() - _KEYWORDS - _HARMLESS):
            if not word.startswith("x-") and (meant := _NEAR_MISSES.get(word) or closest(word, _KEYWORDS, 0.75)):
                yield Weakness(
                    (*path, word), f'"{word}" is not a keyword, so it checks nothing; did you mean "{meant}"?'
                )


def accepted_damage(schema: JsonSchema, golden: Any) -> list[Weakness]:
    """Damages a valid answer in each way that the schema is silent on, and returns the ways that it accepts."""
    return list(_Damage(schema, golden).within(golden, (), schema.document, ()))


class _Damage:
    """Walks a golden beside its schema. Where the schema says nothing, it does the damage and asks the validator."""

    def __init__(self, schema: JsonSchema, golden: Any) -> None:
        self._schema, self._golden = schema, golden
        self._folded: dict[tuple[int, int], tuple[dict[str, Any], KeyPath | None]] = {}

    def within(self, value: Any, at: KeyPath, subschema: Any, path: KeyPath) -> Iterator[Weakness]:
        if len(at) > _DEEPEST:
            return
        rules, referred_path = self._rules(subschema, 0)
        path = referred_path or path
        if value is not None and _SAYS_TYPE.isdisjoint(rules):
            other, other_name = (7, "a number") if isinstance(value, str) else ("text", "a string")
            if self._accepts(at, other):
                yield _weakness(path, f"{show_path(at)} changed to {other_name}", f"type: {_TYPES[type(value)]}")
        if isinstance(value, dict) and value:
            yield from self._within_object(value, at, rules, path)
        elif isinstance(value, list) and value and "prefixItems" not in rules:
            if "items" in rules:
                yield from self.within(value[0], (*at, 0), rules["items"], (*path, "items"))
            elif isinstance(value[0], dict) and rules.get("type") == "array" and self._accepts((*at, 0), "text"):
                yield _weakness(path, f"{show_path((*at, 0))} changed to a string", "items: {type: object}")

    def _within_object(self, value: dict[str, Any], at: KeyPath, rules: Any, path: KeyPath) -> Iterator[Weakness]:
        described = rules.get("properties", {})
        is_map = not described and ("patternProperties" in rules or rules.get("additionalProperties"))
        if _SAYS_FIELDS.isdisjoint(rules) and not is_map:
            names = [name for name in value if name in described] or list(value)
            rest = {name: item for name, item in value.items() if name != names[0]}
            damages = {
                f"with {show(names[0])} dropped": rest,
                f"with {show(names[0])} renamed": rest | {f"{names[0]}_renamed": value[names[0]]},
                "emptied": {},
            }
            if passed := [what for what, damaged in damages.items() if self._accepts(at, damaged)]:
                yield _weakness(path, f"{show_path(at)} {', or '.join(passed)}", f"required: {show(names[:20])}")
        required = set(rules.get("required", ()))
        for name, item in value.items():
            if name in described or name in required:
                yield from self.within(item, (*at, name), described.get(name), (*path, "properties", name))

    def _rules(self, subschema: Any, depth: int) -> tuple[dict[str, Any], KeyPath | None]:
        """A subschema with its local `$ref` and its `allOf` folded in, and the path that its `$ref` leads to."""
        if not isinstance(subschema, dict):
            return {}, None
        if ("$ref" not in subschema and "allOf" not in subschema) or depth > _DEEPEST_FOLD:
            return subschema, None
        # Remembered, since many references may lead to one subschema, level after level.
        if (id(subschema), depth) not in self._folded:
            self._folded[id(subschema), depth] = self._fold(subschema, depth)
        return self._folded[id(subschema), depth]

    def _fold(self, subschema: dict[str, Any], depth: int) -> tuple[dict[str, Any], KeyPath | None]:
        parts = [self._rules(part, depth + 1)[0] for part in subschema.get("allOf", ())]
        path: KeyPath | None = None
        if str(reference := subschema.get("$ref", "")).startswith("#/"):
            steps = tuple(reference.split("/")[1:])
            target, further = self._rules(dig(self._schema.document, *steps), depth + 1)
            parts.append(target)
            path = further or steps
        rules: dict[str, Any] = {}
        properties: dict[str, Any] = {}
        for part in (*parts, subschema):
            rules |= part
            properties |= part.get("properties", {})
        return rules | {"properties": properties}, path

    def _accepts(self, at: KeyPath, replacement: Any) -> bool:
        return self._schema.accepts(replaced(self._golden, at, replacement))


def _weakness(path: KeyPath, damage: str, line: str) -> Weakness:
    return Weakness(path, f"the schema accepts {damage}; under {show_path(path, 'schema')} add the line `{line}`")
