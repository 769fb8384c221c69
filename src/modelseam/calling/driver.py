"""Drives one question to its end, in the calling thread."""

import time
from collections.abc import Callable
from typing import NamedTuple

from modelseam.calling.attempt import Attempt
from modelseam.calling.attempts import Attempts, Done, Rules, Send, Wait
from modelseam.calling.client import Client
from modelseam.calling.ledger import Ledger
from modelseam.calling.transport.deadline import Cancel
from modelseam.contract.calls import Call
from modelseam.findings import Finding
from modelseam.signals import Signal


class Listener:
    """Hears of a question as it goes. Each method does nothing until a subclass gives it a job."""

    wants_progress = False

    def progress(self, phase: str, attempt: int, endpoint: str, bytes_received: int) -> None:
        pass

    def attempted(self, attempt: Attempt, is_last: bool) -> int | None:
        """Returns the id of the attempt's row in the store, if it has one."""
        return None


class Driver(NamedTuple):
    client: Client
    ledger: Ledger
    listener: Listener = Listener()
    cancel: Cancel | None = None
    wait_for_turn: Callable[[], None] | None = None  # paces the calls to an endpoint

    def run(self, call: Call, rules: Rules) -> Done:
        attempts = Attempts(call, rules)
        step: Send | Wait | Done = attempts.first
        while not isinstance(step, Done):
            step = self._take(step, attempts)
        if not step.attempts:
            return step
        return step._replace(row_id=self.listener.attempted(step.attempts[-1], is_last=True))

    def _take(self, step: Send | Wait, attempts: Attempts) -> Send | Wait | Done:
        send = step.then if isinstance(step, Wait) else step
        number, endpoint = len(attempts.made) + 1, send.call.endpoint.name
        target = self.client.target(send.call.endpoint)
        if not self.ledger.refusal():
            self.listener.progress(send.phase, number, endpoint, 0)
            self._wait(step.seconds if isinstance(step, Wait) else 0.0)
        if self.cancel and self.cancel.cancelled:
            return attempts.stop()
        if refusal := self.ledger.take_call():
            return attempts.stop(Finding(Signal.BUDGET_EXHAUSTED, refusal))
        # Only now is it sure that the attempt before was not the last.
        if attempts.made:
            self.listener.attempted(attempts.made[-1], is_last=False)

        def received(size: int) -> None:
            self.listener.progress("receiving", number, endpoint, size)

        on_bytes = received if self.listener.wants_progress else None
        reply = self.client.post(send.call, target, cancel=self.cancel, on_bytes=on_bytes)
        self.listener.progress("validating", number, endpoint, len(reply.body))
        attempt = self.client.judge(send.call, reply, target, budgeted=self.ledger.tokens is not None)
        self.ledger.add(attempt)
        return attempts.next(attempt)

    def _wait(self, seconds: float) -> None:
        if seconds and self.cancel:
            self.cancel.sleep(seconds)
        elif seconds:
            time.sleep(seconds)
        if self.wait_for_turn:
            self.wait_for_turn()
