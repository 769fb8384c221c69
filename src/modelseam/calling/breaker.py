"""Keeps calls away from an endpoint that is having an outage, and lets one through now and then to test it."""

import threading
import time

from modelseam.calling.attempt import Attempt
from modelseam.calling.transport.routes import Route
from modelseam.contract.calls import Call
from modelseam.contract.policy import BreakerRules
from modelseam.findings import Finding
from modelseam.signals import Signal

_OUTAGES_OF_ONE_KEY = (Signal.QUOTA, Signal.RATE_LIMIT, Signal.RATE_LIMIT_NO_RETRY_AFTER)


class Breaker:
    """The recent outages of one endpoint. Safe to share between threads and event loops."""

    def __init__(self, rules: BreakerRules) -> None:
        self._rules = rules
        self._outages = 0  # in a row
        self._last_outage: Finding | None = None
        self._last_account = ""
        self._longest_timeout = 0.0  # that ran out, among these outages
        self._paused_until = self._tested_until = 0.0
        self._lock = threading.Lock()

    def objection(self, call: Call, account: str) -> Finding | None:
        """Says why the endpoint should be left alone. After the pause, one caller is told None, and is the test."""
        if not self._rules.after or self._outages < self._rules.after:
            return None
        with self._lock:
            now, last = time.monotonic(), self._last_outage
            if last is None or not self._would_meet(last, call, account):
                return None
            if now >= max(self._paused_until, self._tested_until):
                self._tested_until = now + call.prompt.limits.timeout
                return None
            why = f"the breaker is open after {self._outages:,} outages in a row, so no request was sent"
            return last._replace(message=f"{why}; the last was: {last.message}")

    def learn_from(self, attempt: Attempt | None) -> None:
        """`attempt` is None for a call that was let through, and then cancelled or never sent."""
        with self._lock:
            self._tested_until = 0.0
            if attempt is None or _starved(attempt):
                return
            if attempt.judged.valid or not attempt.judged.findings[0].signal.is_outage:
                self._outages, self._last_outage, self._longest_timeout = 0, None, 0.0
                return
            self._outages += 1
            self._last_outage, self._last_account = attempt.judged.findings[0], attempt.account
            self._paused_until = time.monotonic() + self._rules.cool_down
            if self._last_outage.signal is Signal.TIMEOUT:
                self._longest_timeout = max(self._longest_timeout, attempt.call.prompt.limits.timeout)

    def _would_meet(self, outage: Finding, call: Call, account: str) -> bool:
        """One tenant's spent quota says nothing about another's key, nor a short timeout about a longer one."""
        if outage.signal in _OUTAGES_OF_ONE_KEY:
            return account == self._last_account
        if outage.signal is Signal.TIMEOUT:
            return call.prompt.limits.timeout <= self._longest_timeout
        return True


class Breakers:
    """One breaker for each endpoint and address, so that a mock's outage never counts against the real endpoint."""

    def __init__(self, rules: BreakerRules) -> None:
        self._rules = rules
        self._breakers: dict[tuple[str, Route], Breaker] = {}

    def of(self, endpoint: str, route: Route) -> Breaker:
        key = (endpoint, route)
        return self._breakers.get(key) or self._breakers.setdefault(key, Breaker(self._rules))


def _starved(attempt: Attempt) -> bool:
    """Whether a call spent most of its timeout waiting for a free connection, which says nothing of the endpoint."""
    broken, timeout_ms = attempt.reply.broken, attempt.call.prompt.limits.timeout * 1000
    return broken is not None and broken.signal is Signal.TIMEOUT and attempt.reply.latency_ms < timeout_ms / 2
