"""Finds where and why a value breaks a schema, within a fixed amount of CPU time.

jsonschema walks the schema and gives its errors one at a time, so the walk can stop anywhere. jsonschema-rs cannot do
that: it builds every error first, and a short reply can have billions. But its yes or no is quick and exact, so the
walk enters only the subschemas to which it says no, and asks it about the keywords that jsonschema misjudges.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Any, NamedTuple

import jsonschema_rs

from modelseam.jsondata import KeyPath
from modelseam.schemas.patterns import PatternBudget

_URI = "urn:modelseam:explained"
# jsonschema misjudges the first three, and takes quadratic time over the last.
_ASKED_OF_RUST = ("pattern", "multipleOf", "format", "uniqueItems")
_SHALLOW_ERRORS = 100


class Breach(NamedTuple):
    path: KeyPath  # within the value. For a key that is missing or not allowed, it ends with that key
    keyword: str  # empty where no single keyword can be named
    rule: Any  # the keyword's value
    schema: Any  # the subschema that holds the keyword
    value: Any  # what the subschema was applied to


class Explanation(NamedTuple):
    breaches: list[Breach]  # never empty
    is_complete: bool


class _OutOfTime(Exception):
    pass


class Explainer:
    """`schema` must hold everything that it refers to: nothing is fetched."""

    def __init__(self, schema: Any, patterns: PatternBudget | None = None) -> None:
        # These take 45 ms to import, and a run in which everything is valid never needs them.
        import attrs
        import jsonschema
        import referencing

        self._schema, self._patterns = schema, patterns
        self._pointers = _pointers(schema)
        self._registry = jsonschema_rs.Registry([(_URI, schema)])
        self._checkers: dict[str, jsonschema_rs.Validator] = {}
        self._clock = threading.local()
        self._error = partial(jsonschema.ValidationError, "")  # the words are ours, and come later

        draft = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
        walker: Any = jsonschema.validators.extend(draft, self._keywords(draft.VALIDATORS))  # type: ignore[no-untyped-call]
        self._stock_descend = walker.descend
        walker.descend = lambda *arguments, **options: self._descend(*arguments, **options)
        walker.is_valid = lambda validator, value: self._holds(validator.schema, value)
        walker.evolve = attrs.evolve  # its own goes back to the stock class wherever it meets `$schema`
        self._walker = walker(schema, registry=referencing.Registry())

    def explain(self, value: Any, *, most: int, seconds: float) -> Explanation:
        """Returns up to `most` breaches of a value that is known to be invalid."""
        self._clock.deadline = time.thread_time() + seconds
        found: dict[tuple[KeyPath, str, int], Breach] = {}
        try:
            for error in self._walker.iter_errors(value):
                breach = Breach(
                    tuple(error.path), error.validator or "", error.validator_value, error.schema, error.instance
                )
                found.setdefault((breach.path, breach.keyword, id(breach.schema)), breach)
                if len(found) == most:
                    break
            is_complete = 0 < len(found) < most
        except Exception:
            # Out of time, out of stack, or a schema that jsonschema cannot follow. The verdict stands regardless.
            is_complete = False
        return Explanation(list(found.values()) or [Breach((), "", None, self._schema, value)], is_complete)

    def _keywords(self, stock: Any) -> dict[str, Callable[..., Any]]:
        keywords: dict[str, Callable[..., Any]] = {
            **{keyword: partial(self._asked_of_rust, keyword) for keyword in _ASKED_OF_RUST},
            "required": self._required,
            "propertyNames": self._property_names,
            "patternProperties": self._pattern_properties,
            "additionalProperties": self._additional_properties,
            "anyOf": partial(self._union, math.inf),
            "oneOf": partial(self._union, 1),
        }
        if any(pointer.endswith("/patternProperties") for pointer in self._pointers.values()):
            # jsonschema would run those patterns through Python's `re`, which can take exponential time.
            keywords["unevaluatedProperties"] = lambda *_: ()
        return {keyword: check for keyword, check in keywords.items() if keyword in stock}

    def _spend(self) -> None:
        if time.thread_time() > self._clock.deadline or (self._patterns and self._patterns.gave_up_on):
            raise _OutOfTime

    def _holds(self, subschema: Any, value: Any) -> bool:
        self._spend()
        if isinstance(subschema, bool):
            return subschema
        pointer = self._pointers.get(id(subschema))
        if pointer is None:  # part of a metaschema, so the subschema that refers to it takes the blame
            return True
        if pointer not in self._checkers:
            keywords = self._patterns.keywords if self._patterns else None
            self._checkers[pointer] = jsonschema_rs.validator_at(
                _URI, pointer, registry=self._registry, validate_formats=True, offline=True, keywords=keywords
            )
        return self._checkers[pointer].is_valid(value)

    def _descend(self, walker: Any, instance: Any, schema: Any, path: Any = None, **options: Any) -> Iterator[Any]:
        if self._holds(schema, instance):
            return
        is_explained = False
        if schema is not False:
            for error in self._stock_descend(walker, instance, schema, path, **options):
                is_explained = True
                yield error
        if not is_explained:
            steps = [] if path is None else [path]
            yield self._error(validator="", validator_value=None, instance=instance, schema=schema, path=steps)

    def _asked_of_rust(self, keyword: str, _walker: Any, rule: Any, value: Any, _schema: Any) -> Iterator[Any]:
        is_a_pattern = keyword == "pattern" and isinstance(value, str)
        if not (self._matches(rule, value) if is_a_pattern else _single_rule(keyword, rule).is_valid(value)):
            yield self._error()

    def _required(self, _walker: Any, names: list[str], value: Any, _schema: Any) -> Iterator[Any]:
        if isinstance(value, dict):
            yield from (self._error(path=[name]) for name in names if name not in value)

    def _property_names(self, _walker: Any, rule: Any, value: Any, _schema: Any) -> Iterator[Any]:
        if isinstance(value, dict):
            yield from (self._error(path=[name]) for name in value if not self._holds(rule, name))

    def _pattern_properties(self, walker: Any, rules: dict[str, Any], value: Any, _schema: Any) -> Iterator[Any]:
        for name in value if isinstance(value, dict) else ():
            for pattern, rule in rules.items():
                if self._matches(pattern, name):
                    yield from walker.descend(value[name], rule, path=name)

    def _additional_properties(self, walker: Any, rule: Any, value: Any, schema: Any) -> Iterator[Any]:
        described, patterns = schema.get("properties", {}), schema.get("patternProperties", {})
        for name in value if isinstance(value, dict) else ():
            if name in described or any(self._matches(pattern, name) for pattern in patterns):
                continue
            if rule is False:
                yield self._error(path=[name])
            else:
                yield from walker.descend(value[name], rule, path=name)

    def _matches(self, pattern: str, text: str) -> bool:
        self._spend()
        return (
            self._patterns.matches(pattern, text) if self._patterns else _single_rule("pattern", pattern).is_valid(text)
        )

    def _union(self, most_holding: float, walker: Any, branches: list[Any], value: Any, _schema: Any) -> Iterator[Any]:
        holding = sum(self._holds(branch, value) for branch in branches)
        if holding == 0:
            yield from self._meant_branch(walker, branches, value)
        elif holding > most_holding:
            yield self._error(validator="oneOf")

    def _meant_branch(self, walker: Any, branches: list[Any], value: Any) -> Iterator[Any]:
        """Explains the one branch that the value was meant for, going by its type, then its tag, then its keys."""
        outline = _outline(value)
        errors = [list(islice(walker.descend(outline, branch), _SHALLOW_ERRORS)) for branch in branches]
        candidates = list(range(len(branches)))
        for rules_out in (_is_other_type, _is_other_tag, _has_other_keys):
            reasons = {index: next(filter(rules_out, errors[index]), None) for index in candidates}
            candidates = [index for index, reason in reasons.items() if reason is None]
            if len(candidates) == 1:
                yield from walker.descend(value, branches[candidates[0]])
                return
            if not candidates:
                yield self._none_fits(list(reasons.values()))
                return
        yield self._error(validator="anyOf")

    def _none_fits(self, reasons: list[Any]) -> Any:
        """One error for a union, from the error that ruled out each of its branches."""
        first = reasons[0]
        if _is_other_type(first):
            types = [name for reason in reasons for name in as_list(reason.validator_value)]
            return self._error(validator="type", validator_value=list(dict.fromkeys(types)))
        if _is_other_tag(first) and all(reason.path == first.path for reason in reasons):
            tags: list[Any] = []
            for reason in reasons:
                tags += reason.validator_value if reason.validator == "enum" else [reason.validator_value]
            return self._error(validator="enum", validator_value=tags, instance=first.instance, path=first.path)
        return self._error(validator="anyOf")


def as_list(types: str | list[str]) -> list[str]:
    return [types] if isinstance(types, str) else types


def _outline(value: Any) -> Any:
    """The value with everything below its first level emptied, so that trying a branch on it costs little."""
    if isinstance(value, dict):
        return {name: type(item)() if isinstance(item, dict | list) else item for name, item in value.items()}
    return [] if isinstance(value, list) else value


def _is_other_type(error: Any) -> bool:
    return error.validator == "type" and not error.path


def _is_other_tag(error: Any) -> bool:
    return error.validator in ("const", "enum") and not isinstance(error.instance, dict | list)


def _has_other_keys(error: Any) -> bool:
    return error.validator in ("required", "additionalProperties") and len(error.path) == 1


@lru_cache(maxsize=1024)
def _single_rule(keyword: str, rule: str | float | bool) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for({keyword: rule}, validate_formats=True, offline=True)


def _pointers(schema: Any) -> dict[int, str]:
    """The JSON Pointer of every object in a schema, by its `id`. A `$ref` may point at any of them."""
    pointers: dict[int, str] = {}
    pending = [(schema, "")]
    while pending:
        node, pointer = pending.pop()
        if isinstance(node, dict | list) and id(node) not in pointers:
            pointers[id(node)] = pointer
            for step, child in node.items() if isinstance(node, dict) else enumerate(node):
                pending.append((child, pointer + "/" + str(step).replace("~", "~0").replace("/", "~1")))
    return pointers
