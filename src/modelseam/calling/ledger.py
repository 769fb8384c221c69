"""Counts what is spent, and refuses the call that would be one too many."""

import threading

from modelseam.errors import ConfigError
from modelseam.findings import Spent


class Ledger:
    """A budget of requests and tokens, exact under threads. Either limit may be left out.

    Tokens are known only once they are spent, so the last call allowed may take the total past the limit.
    """

    def __init__(self, calls: int | None = None, tokens: int | None = None) -> None:
        if any(limit is not None and (type(limit) is not int or limit < 0) for limit in (calls, tokens)):
            raise ConfigError("a ledger's limits must be whole numbers, zero or more")
        self.calls, self.tokens = calls, tokens
        self._spent = Spent()
        self._lock = threading.Lock()

    @property
    def spent(self) -> Spent:
        return self._spent

    def refusal(self) -> str | None:
        """Why no further call is allowed, if none is."""
        calls, tokens = self._spent
        if self.calls is not None and calls >= self.calls:
            return f"calls spent: {calls:,} of {self.calls:,}"
        if self.tokens is not None and tokens >= self.tokens:
            return f"tokens spent: {tokens:,} of {self.tokens:,}"
        return None

    def take_call(self) -> str | None:
        """Counts one request, or says why not."""
        with self._lock:
            if refusal := self.refusal():
                return refusal
            self._spent = Spent(self._spent.calls + 1, self._spent.tokens)
            return None

    def add_tokens(self, tokens: int) -> None:
        with self._lock:
            self._spent = Spent(self._spent.calls, self._spent.tokens + tokens)

    def __repr__(self) -> str:
        return f"Ledger(calls={self.calls}, tokens={self.tokens}, spent={self._spent})"
