"""Drives one question to its end: it sends what `Attempts` asks for, and tells a listener how that goes."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from modelseam.calling.attempt import Attempt
from modelseam.calling.attempts import Attempts, Done, Rules, Send, Step, Wait
from modelseam.calling.breaker import Breakers
from modelseam.calling.client import Client
from modelseam.calling.ledger import Ledger
from modelseam.calling.transport.deadline import Cancel
from modelseam.calling.transport.targets import Target
from modelseam.calling.waiting import Waiter, run_blocking
from modelseam.contract.calls import Call
from modelseam.findings import Finding
from modelseam.signals import Signal


class Listener:
    """Hears of a question as it goes. Each method does nothing until a subclass gives it a job."""

    wants_progress = False

    def progress(self, phase: str, attempt: int, endpoint: str, bytes_received: int) -> None:
        pass

    def addressed(self, target: Target) -> None:
        """Called before each request, even one that a breaker then holds back."""

    async def attempted(self, attempt: Attempt, is_last: bool) -> int | None:
        """Returns the id of the attempt's row in the store, if it has one."""
        return None

    async def has_stale_answer(self, outage: Finding) -> bool:
        """Whether an earlier answer can stand in, so that an endpoint with an outage need not be asked."""
        return False


class Driver(NamedTuple):
    client: Client
    ledger: Ledger
    listener: Listener = Listener()
    cancel: Cancel | None = None
    wait_for_turn: Callable[[], None] | None = None  # paces the calls to an endpoint
    breakers: Breakers | None = None

    def run(self, call: Call, rules: Rules) -> Done:
        """Blocks until the question is finished."""
        return run_blocking(self.drive(call, rules, Waiter(self.cancel)))

    async def drive(self, call: Call, rules: Rules, waiter: Waiter) -> Done:
        attempts = Attempts(call, rules)
        step: Step = attempts.first
        while not isinstance(step, Done):
            step = await self._take(step, attempts, waiter)
        if not step.attempts:
            return step
        return step._replace(row_id=await self.listener.attempted(step.attempts[-1], is_last=True))

    async def _take(self, step: Send | Wait, attempts: Attempts, waiter: Waiter) -> Step:
        send = step.then if isinstance(step, Wait) else step
        target = await waiter.target(self.client, send.call.endpoint)
        if target is None:
            return attempts.stop()
        self.listener.addressed(target)
        breaker = self.breakers.of(send.call.endpoint.name, target.route) if self.breakers else None
        objection = breaker.objection(send.call, target.account) if breaker and send.is_first_to_endpoint else None
        # With neither a fallback nor a stale answer, asking anyway is better than certain failure.
        if objection and (attempts.can_fall_back or await self.listener.has_stale_answer(attempts.outage or objection)):
            return attempts.skip(objection)

        attempt = None
        try:
            if not self.ledger.refusal():
                self.listener.progress(send.phase, len(attempts.made) + 1, send.call.endpoint.name, 0)
                if isinstance(step, Wait):
                    await waiter.sleep(step.seconds)
                if self.wait_for_turn:
                    self.wait_for_turn()
            if waiter.cancelled:
                return attempts.stop()
            if refusal := self.ledger.take_call():
                return attempts.stop(Finding(Signal.BUDGET_EXHAUSTED, refusal))
            # Only now is it sure that the attempt before was not the last.
            if attempts.made:
                await self.listener.attempted(attempts.made[-1], is_last=False)
            attempt = await self._send(send.call, target, len(attempts.made) + 1, waiter)
            return attempts.next(attempt)
        finally:
            if breaker:
                breaker.learn_from(None if waiter.cancelled else attempt)

    async def _send(self, call: Call, target: Target, number: int, waiter: Waiter) -> Attempt:
        on_bytes = partial(self.listener.progress, "receiving", number, call.endpoint.name)
        reply = await waiter.post(self.client, call, target, on_bytes if self.listener.wants_progress else None)
        self.listener.progress("validating", number, call.endpoint.name, len(reply.body))
        judging = partial(self.client.judge, call, reply, target, budgeted=self.ledger.tokens is not None)
        attempt = await waiter.compute(judging, len(reply.body))
        self.ledger.add(attempt)
        return attempt
