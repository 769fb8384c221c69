"""Runs one question beside its reader, and relays its progress and then its outcome."""

import contextvars
import queue
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from typing import Any

from modelseam.calling.transport.deadline import Cancel
from modelseam.library.outcomes import Outcome, Status

OnStatus = Callable[[Status], object]


def relay(ask: Callable[[OnStatus, Cancel], Outcome[Any]]) -> Generator[Status | Outcome[Any], None, None]:
    """Asks in a thread, so that a slow reader does not add to the endpoint's latency."""
    events: queue.SimpleQueue[Status | Outcome[Any] | BaseException] = queue.SimpleQueue()
    cancel = Cancel()

    def run() -> None:
        try:
            events.put(ask(events.put, cancel))
        except BaseException as error:
            events.put(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], name="modelseam-ask", daemon=True).start()
    try:
        while isinstance(event := events.get(), Status):
            yield event
    finally:
        cancel.cancel()
    if isinstance(event, BaseException):
        raise event
    yield event


async def arelay(
    ask: Callable[[OnStatus], Coroutine[Any, Any, Outcome[Any]]],
) -> AsyncGenerator[Status | Outcome[Any], None]:
    """As `relay`, in a task of the running loop."""
    import asyncio  # programs that never await do not pay for it

    progress: asyncio.Queue[Status | None] = asyncio.Queue()
    asking = asyncio.create_task(ask(progress.put_nowait))
    asking.add_done_callback(lambda _: progress.put_nowait(None))
    try:
        while status := await progress.get():
            yield status
    finally:
        asking.cancel()
    yield asking.result()
