"""Bounds the time spent on `pattern`s that look ahead, look behind or refer back.

All other patterns take time in proportion to the text. These need backtracking, on which a long string can take
minutes, and so can many short ones.
"""

import threading
import time
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import jsonschema_rs

from modelseam.schemas.subschemas import subschemas

PATTERN_SECONDS = 1.0  # of CPU, for all the strings of one value

_MOST_STEPS = 2**20  # of backtracking, for one string
# Without `^`, each step may start at another character and read on to the end. So a longer string gets fewer steps.
_MOST_CHARS_READ = 2**28


class PatternBudget(threading.local):
    """Give `keywords` to a validator, and call `start` before each value."""

    def __init__(self) -> None:
        self.start()

    def start(self) -> None:
        self.seconds_left = PATTERN_SECONDS
        self.gave_up_on: str | None = None  # with this pattern set, the validator's verdict means nothing

    @property
    def keywords(self) -> dict[str, Any]:
        budget = self

        class Pattern:
            def __init__(self, _schema: Any, pattern: str, _path: Any) -> None:
                self._pattern = pattern

            def validate(self, value: Any) -> None:
                if isinstance(value, str) and not budget.matches(self._pattern, value):
                    raise ValueError("no match")

        return {"pattern": Pattern}

    def matches(self, pattern: str, text: str) -> bool:
        if not _backtracks(pattern):
            return _matcher(pattern, _MOST_STEPS).is_valid(text)
        if self.gave_up_on or self.seconds_left <= 0:
            self.gave_up_on = self.gave_up_on or pattern
            return False
        steps = _MOST_STEPS if pattern.startswith("^") else min(_MOST_STEPS, _MOST_CHARS_READ >> len(text).bit_length())
        started = time.thread_time()
        error = next(_matcher(pattern, steps).iter_errors(text), None)
        self.seconds_left -= time.thread_time() - started
        if error and isinstance(error.kind, jsonschema_rs.ValidationErrorKind.BacktrackLimitExceeded):
            self.gave_up_on = pattern
        return error is None


def has_backtracking(documents: Iterable[Any]) -> bool:
    patterns = (subschema.get("pattern") for document in documents for _, subschema in subschemas(document))
    return any(_backtracks(pattern) for pattern in patterns if isinstance(pattern, str))


@lru_cache(maxsize=1024)
def _backtracks(pattern: str) -> bool:
    if "(?" not in pattern and "\\" not in pattern:
        return False
    try:
        jsonschema_rs.validator_for({"pattern": pattern}, pattern_options=jsonschema_rs.RegexOptions())
    except ValueError:  # the engine that never backtracks cannot compile it
        return True
    return False


@lru_cache(maxsize=1024)
def _matcher(pattern: str, steps: int) -> jsonschema_rs.Validator:
    options = jsonschema_rs.FancyRegexOptions(backtrack_limit=steps)
    return jsonschema_rs.validator_for({"pattern": pattern}, pattern_options=options)
