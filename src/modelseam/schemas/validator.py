"""Holds a value to the user's JSON Schema."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import jsonschema_rs

from modelseam.findings import Finding
from modelseam.jsondata import compact, show, show_path
from modelseam.schemas.explainer import Breach, Explainer
from modelseam.schemas.guards import inlines_within, refuse_nested_unevaluated
from modelseam.schemas.openapi import as_json_schema
from modelseam.schemas.patterns import PatternBudget, has_backtracking
from modelseam.schemas.wording import broken_rule
from modelseam.signals import Signal

EXPLAINING_SECONDS = 0.2  # of CPU, for one value
INLINED_CHARS = 500_000  # past this, other files go under `$defs`, each of them once

_SIGNALS = {"required": Signal.MISSING_FIELD, "type": Signal.WRONG_TYPE}
_ORDER = (Signal.MISSING_FIELD, Signal.WRONG_TYPE, Signal.INVALID)
_SHOWN, _READ = 5, 100


class JsonSchema:
    """Raises ValueError if the schema itself is wrong. `retrieve` is its only way to other files."""

    def __init__(self, written: Any, base_uri: str, retrieve: Callable[[str], Any]) -> None:
        self._written, self._base_uri = written, base_uri
        self._retrieved: dict[str, Any] = {}

        def remember(uri: str) -> Any:
            self._retrieved[uri] = retrieve(uri)
            return self._retrieved[uri]

        def compiled(keywords: dict[str, Any] | None = None) -> jsonschema_rs.Validator:
            return jsonschema_rs.validator_for(
                written,
                validate_formats=True,
                retriever=remember,
                base_uri=base_uri,
                mask="the value",
                keywords=keywords,
            )

        self._validator = compiled()
        for document in (written, *self._retrieved.values()):
            refuse_nested_unevaluated(document)
        self._patterns: PatternBudget | None = None
        if has_backtracking([written, *self._retrieved.values()]):
            self._patterns = PatternBudget()
            self._validator = compiled(self._patterns.keywords)

    @cached_property
    def document(self) -> Any:
        """The schema as one document, with the other files that it refers to written in."""
        if not self._retrieved:
            return self._written
        with suppress(ValueError, RecursionError, jsonschema_rs.ReferencingError):
            if inlines_within(self._bundled(), INLINED_CHARS):
                return jsonschema_rs.dereference(self._written, retriever=self._retrieved.get, base_uri=self._base_uri)
        return self._bundled()

    def accepts(self, value: Any) -> bool:
        """Use this where the reason does not matter: finding one imports jsonschema."""
        if self._patterns is None:
            return self._validator.is_valid(value)
        self._patterns.start()
        return self._validator.is_valid(value) and not self._patterns.gave_up_on

    def breaches(self, value: Any) -> list[Finding]:
        """One finding for each kind of breach. It is empty only for a valid value."""
        if self.accepts(value):
            return []
        if self._patterns and self._patterns.gave_up_on:
            advice = "start it with ^, or write it without lookarounds and backreferences"
            pattern = show(self._patterns.gave_up_on)
            return [Finding(Signal.INVALID, f"a pattern takes too long on this answer; {advice}: {pattern}")]
        explanation = self._explainer.explain(value, most=_READ, seconds=EXPLAINING_SECONDS)
        findings = []
        for signal in _ORDER:
            found = [each for each in explanation.breaches if _SIGNALS.get(each.keyword, Signal.INVALID) is signal]
            if found:
                findings.append(Finding(signal, _listed(found, explanation.is_complete)))
        return findings

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._bundled(), self._patterns)

    def _bundled(self) -> Any:
        return jsonschema_rs.bundle(self._written, retriever=self._retrieved.get, base_uri=self._base_uri)


def sent_schema(document: Any) -> JsonSchema | None:
    """Compiles a schema that came in a program's request. None if it is not a schema that we can hold a reply to."""
    if not isinstance(document, dict | bool):
        return None
    try:
        return _compile_sent(compact(document))
    except (ValueError, RecursionError):
        return None


@lru_cache(maxsize=256)
def _compile_sent(text: str) -> JsonSchema | None:
    try:
        return JsonSchema(as_json_schema(json.loads(text)), "file:///request", _refuse_to_fetch)
    except (ValueError, jsonschema_rs.ReferencingError):
        return None


def _refuse_to_fetch(uri: str) -> Any:
    raise LookupError(f"{uri} is outside the request")


def _listed(breaches: list[Breach], is_complete: bool) -> str:
    text = "; ".join(_sentence(breach) for breach in breaches[:_SHOWN])
    more = len(breaches) - _SHOWN
    if more <= 0:
        return text
    return f"{text}; and {more} more" if is_complete else f"{text}; and at least {more} more"


def _sentence(breach: Breach) -> str:
    where = show_path(breach.path)
    if breach.keyword == "required":
        return f"{where} is missing, among the keys {show(list(breach.value))}"
    if breach.keyword in ("additionalProperties", "propertyNames"):
        return f"{show_path(breach.path[:-1])}: the schema does not allow the key {show(breach.path[-1])}"
    return f"{where}: the value {broken_rule(breach)}, it is {show(breach.value)}"
