"""Runs one blocking question in a thread and relays its events, so that every form of `ask` shares one logic."""

import contextvars
import queue
import threading
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from modelseam.calling.transport.deadline import Cancel
from modelseam.library.outcomes import Outcome, Status

Event = Status | Outcome[Any]
Work = Callable[[Cancel, Callable[[Status], object]], Outcome[Any]]


def _start(work: Work, deliver: Callable[[Event | BaseException], object]) -> Cancel:
    """A thread of its own: a shared pool would queue slow calls behind each other, on the caller's clock."""
    cancel = Cancel()

    def run() -> None:
        try:
            deliver(work(cancel, deliver))
        except BaseException as error:
            deliver(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], name="modelseam-ask", daemon=True).start()
    return cancel


def _ending(event: Outcome[Any] | BaseException) -> Outcome[Any]:
    if isinstance(event, BaseException):
        raise event
    return event


def relay(work: Work) -> Generator[Event, None, None]:
    events: queue.SimpleQueue[Event | BaseException] = queue.SimpleQueue()
    cancel = _start(work, events.put)
    try:
        while isinstance(event := events.get(), Status):
            yield event
    finally:
        cancel.cancel()
    yield _ending(event)


async def arelay(work: Work) -> AsyncGenerator[Event, None]:
    import asyncio  # programs that never await do not pay for it

    loop = asyncio.get_running_loop()
    events: asyncio.Queue[Event | BaseException] = asyncio.Queue()

    def deliver(event: Event | BaseException) -> None:
        try:
            loop.call_soon_threadsafe(events.put_nowait, event)
        except RuntimeError:  # the loop has closed, so nobody is listening
            return

    cancel = _start(work, deliver)
    try:
        while isinstance(event := await events.get(), Status):
            yield event
    finally:
        cancel.cancel()
    yield _ending(event)
