"""The steps of a question that take time, done on an asyncio event loop. Only the async calls import this."""

import asyncio
import contextvars
import os
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import TracebackType
from typing import Self

from modelseam.calling.client import Client, outgoing
from modelseam.calling.transport.deadline import Cancel
from modelseam.calling.transport.exchange import CANCELLED
from modelseam.calling.transport.targets import Target
from modelseam.calling.waiting import OnBytes, T, Waiter
from modelseam.contract.calls import Call
from modelseam.contract.model import Endpoint
from modelseam.findings import Reply

_LARGE_REPLY_BYTES = 128 * 1024  # judging less takes a few milliseconds at most


class LoopWaiter(Waiter):
    """Use it in a `with` block. A cancellation is held until the block ends, so that the last row is still written."""

    cancel: Cancel

    def __init__(self, *, is_first_call: bool) -> None:
        """Judging an endpoint's first reply may load slow modules, such as the price list, whatever its size."""
        super().__init__(Cancel())
        self._is_first_call = is_first_call
        self._cancellation: asyncio.CancelledError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._cancellation and error is None:
            raise self._cancellation

    async def unless_cancelled(self, step: Awaitable[T]) -> T | None:
        """Returns the result of `step`, or None once the task is cancelled. A future is then left to finish alone."""
        if self._cancellation is None:
            try:
                return await step
            except asyncio.CancelledError as cancellation:
                self._hold(cancellation)
        elif asyncio.iscoroutine(step):
            step.close()
        return None

    def _hold(self, cancellation: asyncio.CancelledError) -> None:
        self._cancellation = cancellation
        self.cancel.cancel()

    async def sleep(self, seconds: float) -> None:
        await self.unless_cancelled(asyncio.sleep(seconds))

    async def target(self, client: Client, endpoint: Endpoint) -> Target | None:
        if client.may_block_for_key(endpoint):
            return await self.unless_cancelled(asyncio.to_thread(client.target, endpoint))
        return client.target(endpoint)

    async def post(self, client: Client, call: Call, target: Target, on_bytes: OnBytes) -> Reply:
        from modelseam.calling.transport import async_http  # `load_transport` has done the slow import

        target, body = outgoing(call, target)
        sending = async_http.post(target, body, call.prompt.limits, headers=target.headers, on_bytes=on_bytes)
        return await self.unless_cancelled(sending) or Reply(broken=CANCELLED)

    async def compute(self, work: Callable[[], T], size: int) -> T:
        if size < _LARGE_REPLY_BYTES and not self._is_first_call:
            return work()
        working = off_the_loop(work)
        while not working.done():
            try:
                await asyncio.wait([working])
            except asyncio.CancelledError as cancellation:  # the reply is paid for, so it still gets its row
                self._hold(cancellation)
        return working.result()


def off_the_loop(work: Callable[[], T]) -> "asyncio.Future[T]":
    return asyncio.wrap_future(_worker(os.getpid()).submit(contextvars.copy_context().run, work))


@cache
def _worker(process: int) -> ThreadPoolExecutor:
    """One thread, since more would only compete with the loop for the interpreter. A forked child needs its own."""
    return ThreadPoolExecutor(1, "modelseam-work")


def load_transport() -> Callable[[], None]:
    """Imports aiohttp, which is too slow to do on the loop. Returns the function that closes idle connections."""
    from modelseam.calling.transport import async_http, async_pool  # noqa: F401

    return async_pool.close_unused_pools
