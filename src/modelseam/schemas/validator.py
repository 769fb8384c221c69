"""Holds a value to the user's JSON Schema."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import jsonschema_rs

from modelseam.findings import Finding
from modelseam.jsondata import show, show_path
from modelseam.signals import Signal

_SIGNALS = {"required": Signal.MISSING_FIELD, "type": Signal.WRONG_TYPE}
_ORDER = (Signal.MISSING_FIELD, Signal.WRONG_TYPE, Signal.INVALID)
_SHOWN, _READ = 5, 1000


class JsonSchema:
    """Raises jsonschema_rs.ValidationError if the schema itself is wrong. `retrieve` is its only way to other files."""

    def __init__(self, written: Any, base_uri: str, retrieve: Callable[[str], Any]) -> None:
        self._written, self._base_uri = written, base_uri
        self._retrieved: dict[str, Any] = {}

        def remember(uri: str) -> Any:
            self._retrieved[uri] = retrieve(uri)
            return self._retrieved[uri]

        self._validator = jsonschema_rs.validator_for(
            written, validate_formats=True, retriever=remember, base_uri=base_uri, mask="the value"
        )

    @cached_property
    def document(self) -> Any:
        if not self._retrieved:
            return self._written
        try:
            return jsonschema_rs.dereference(self._written, retriever=self._retrieved.get, base_uri=self._base_uri)
        except ValueError:  # too large once inlined
            return jsonschema_rs.bundle(self._written, retriever=self._retrieved.get, base_uri=self._base_uri)

    def breaches(self, value: Any) -> list[Finding]:
        if self._validator.is_valid(value):
            return []
        messages: dict[Signal, list[str]] = {signal: [] for signal in _ORDER}
        for signal, message in islice(_explained(self._validator.iter_errors(value)), _READ):
            messages[signal].append(message)
        return [Finding(signal, _joined(found)) for signal, found in messages.items() if found]


def _explained(errors: Iterable[jsonschema_rs.ValidationError]) -> Iterator[tuple[Signal, str]]:
    for error in errors:
        where, keyword = show_path(error.instance_path), error.kind.name
        branches = error.kind.value if keyword in ("anyOf", "oneOf") else None
        if branches and all(branches):
            # An optional field is a union with null: explain the one branch of the right type.
            fitting = [branch for branch in branches if not any(_is_type_error(each, error) for each in branch)]
            if len(fitting) == 1:
                yield from _explained(fitting[0])
                continue
            keyword = keyword if fitting else "type"
        if keyword == "required":
            present = list(error.instance) if isinstance(error.instance, dict) else []
            yield Signal.MISSING_FIELD, f"{where}.{error.kind.value} is missing, among the keys {show(present)}"
        else:
            yield _SIGNALS.get(keyword, Signal.INVALID), f"{where}: {error.message}, it is {show(error.instance)}"


def _is_type_error(error: jsonschema_rs.ValidationError, union: jsonschema_rs.ValidationError) -> bool:
    return error.kind.name == "type" and error.instance_path == union.instance_path


def _joined(messages: list[str]) -> str:
    more = len(messages) - _SHOWN
    return "; ".join(messages[:_SHOWN]) + (f"; and {more} more" if more > 0 else "")
