"""Counts what is spent, and refuses the call that would be one too many."""

import math
import threading

from modelseam.calling.attempt import Attempt
from modelseam.errors import ConfigError
from modelseam.findings import Spent


class Ledger:
    """A budget of requests, tokens and US dollars, exact under threads. Any limit may be left out.

    Tokens and cost are known only once they are spent, so the last call allowed may take the total past its limit.
    """

    def __init__(self, calls: int | None = None, tokens: int | None = None, cost: float | None = None) -> None:
        if any(limit is not None and (type(limit) is not int or limit < 0) for limit in (calls, tokens)):
            raise ConfigError("a ledger's limits must be whole numbers, zero or more")
        if cost is not None and (type(cost) not in (int, float) or not 0 <= cost < math.inf):
            raise ConfigError("a ledger's cost must be a number of US dollars, zero or more")
        self.calls, self.tokens, self.cost = calls, tokens, cost
        self._calls = self._tokens = 0
        self._cost: float | None = None
        self._has_unknown_cost = False
        self._lock = threading.Lock()

    @property
    def spent(self) -> Spent:
        return Spent(self._calls, self._tokens, None if self._has_unknown_cost else self._cost)

    def refusal(self) -> str | None:
        """Why no further call is allowed, if none is."""
        if self.calls is not None and self._calls >= self.calls:
            return f"calls spent: {self._calls:,} of {self.calls:,}"
        if self.tokens is not None and self._tokens >= self.tokens:
            return f"tokens spent: {self._tokens:,} of {self.tokens:,}"
        if self.cost is not None and self._has_unknown_cost:
            return (
                f"a call's cost is unknown, so the budget of ${self.cost:g} cannot be kept; give the endpoint a `price`"
            )
        if self.cost is not None and (self._cost or 0) >= self.cost:
            return f"dollars spent: {self._cost or 0:.6g} of {self.cost:g}"
        return None

    def take_call(self) -> str | None:
        """Counts one request, or says why not."""
        with self._lock:
            refusal = self.refusal()
            if refusal is None:
                self._calls += 1
            return refusal

    def add(self, attempt: Attempt) -> None:
        """Counts what a request turned out to cost. An error that reports no tokens is taken to be free."""
        usage = attempt.judged.usage
        with self._lock:
            if usage:
                self._tokens += usage.total_tokens or 0
            if attempt.cost is not None:
                self._cost = (self._cost or 0.0) + attempt.cost
            elif (usage or attempt.judged.valid) and not attempt.offline:
                self._has_unknown_cost = True

    def __repr__(self) -> str:
        return f"Ledger(calls={self.calls}, tokens={self.tokens}, cost={self.cost}, spent={self.spent})"
