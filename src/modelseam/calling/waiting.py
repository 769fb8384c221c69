"""The steps of a question that take time, done in the calling thread.

A question's flow is written once, as coroutines that wait only through a `Waiter`. This one blocks and never suspends,
so `run_blocking` can finish those coroutines with no event loop. `LoopWaiter` is the one for asyncio.
"""

import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from modelseam.calling.client import Client
from modelseam.calling.transport.deadline import Cancel
from modelseam.calling.transport.targets import Target
from modelseam.contract.calls import Call
from modelseam.contract.model import Endpoint
from modelseam.findings import Reply

T = TypeVar("T")
OnBytes = Callable[[int], object] | None


class Waiter:
    def __init__(self, cancel: Cancel | None = None) -> None:
        self.cancel = cancel

    @property
    def cancelled(self) -> bool:
        return self.cancel is not None and self.cancel.cancelled

    async def sleep(self, seconds: float) -> None:
        if self.cancel:
            self.cancel.sleep(seconds)
        else:
            time.sleep(seconds)

    async def target(self, client: Client, endpoint: Endpoint) -> Target | None:
        """Returns None if the question was cancelled meanwhile."""
        return client.target(endpoint)

    async def post(self, client: Client, call: Call, target: Target, on_bytes: OnBytes) -> Reply:
        return client.post(call, target, cancel=self.cancel, on_bytes=on_bytes)

    async def compute(self, work: Callable[[], T], size: int) -> T:
        """Does work whose time grows with `size`, the bytes of a reply."""
        return work()


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    raise RuntimeError("a blocking question awaited something that needs an event loop")
