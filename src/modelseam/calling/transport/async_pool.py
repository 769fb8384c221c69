"""The asyncio transport's connections. Each event loop has one pool, which all its calls share."""

import asyncio
import concurrent.futures
import os
import socket
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from aiohttp.connector import Connection

from modelseam.calling.transport.exchange import IDLE_SECONDS, Exchange, connection_limit
from modelseam.calling.transport.routes import Route

# The exchange that the running task is connecting for. aiohttp has no argument that would carry it to the connector.
connecting_for: ContextVar[Exchange] = ContextVar("connecting_for")

_LONGEST_HEADER = 65_536  # as in http.client
_SURPLUS_SECONDS = 0.5


class _Resolver(AbstractResolver):
    """Looks a name up in a thread that can be left behind. In the loop's executor, it could stop the loop closing."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        found: concurrent.futures.Future[list[Any]] = concurrent.futures.Future()
        found.set_running_or_notify_cancel()

        def look_up() -> None:
            try:
                found.set_result(socket.getaddrinfo(host, port, family, socket.SOCK_STREAM))
            except Exception as error:
                found.set_exception(error if isinstance(error, OSError) else OSError(str(error)))

        threading.Thread(target=look_up, name="modelseam-look-up", daemon=True).start()
        flags = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV
        return [
            ResolveResult(hostname=host, host=address[0], port=address[1], family=kind, proto=protocol, flags=flags)
            for kind, _, protocol, _, address in await asyncio.wrap_future(found)
        ]

    async def close(self) -> None:
        pass


class _Connector(aiohttp.TCPConnector):
    """Tells the exchange whether its connection is a reused one, and closes those left over from a burst."""

    def __init__(self, **options: Any) -> None:
        super().__init__(limit=0, resolver=_Resolver(), **options)
        self._idle_since: weakref.WeakKeyDictionary[Any, float] = weakref.WeakKeyDictionary()
        self._last_release: dict[object, float] = {}

    async def connect(self, req: aiohttp.ClientRequest, *args: Any, **options: Any) -> Connection:
        server = req.connection_key
        while True:
            connection = await super().connect(req, *args, **options)
            idle_since = self._idle_since.get(connection.protocol)
            # aiohttp hands out the longest idle first, so steady traffic would keep every one of a burst's alive.
            if idle_since is None or self._last_release[server] - idle_since < _SURPLUS_SECONDS:
                break
            connection.close()
        connection.add_callback(partial(self._released, server, connection.protocol))
        exchange = connecting_for.get()
        exchange.connected, exchange.reused = True, idle_since is not None
        return connection

    def _released(self, server: object, protocol: object) -> None:
        self._idle_since[protocol] = self._last_release[server] = time.monotonic()

    def __del__(self, _warnings: Any = None) -> None:
        """aiohttp would close the connections here. In a forked child, that would deafen the parent's loop to them."""


def _new_session(connector: _Connector) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),  # none: the call keeps its own deadline
        max_line_size=_LONGEST_HEADER,
        max_field_size=_LONGEST_HEADER,
    )


class AsyncPool:
    def __init__(self) -> None:
        self.loop, self.process = asyncio.get_running_loop(), os.getpid()
        self.session = _new_session(_Connector(keepalive_timeout=IDLE_SECONDS))
        self.session_without_reuse = _new_session(_Connector(force_close=True))
        self.turns: dict[Route, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(connection_limit()))
        self.calls = 0
        self._lifetime = self._open_until_loop_ends()
        # A loop that is closed without `shutdown_asyncgens` leaves the sessions open, and aiohttp would complain.
        weakref.finalize(self, self.session.detach)
        weakref.finalize(self, self.session_without_reuse.detach)

    async def _open_until_loop_ends(self) -> AsyncGenerator[None, None]:
        """A loop has no hook for its end, but `asyncio.run` closes the generators that are still suspended."""
        try:
            yield
        finally:
            if self.process == os.getpid():
                if _pools.get(self.loop) is self:
                    del _pools[self.loop]
                await self.session.close()
                await self.session_without_reuse.close()

    def _close_if_unused(self) -> None:
        if not self.calls and _pools.get(self.loop) is self:
            del _pools[self.loop]
            self._closing = asyncio.ensure_future(self._lifetime.aclose())


async def pool_of_running_loop() -> AsyncPool:
    loop = asyncio.get_running_loop()
    pool = _pools.get(loop)
    if pool is None:
        for other in list(_pools):
            if other.is_closed():
                _pools.pop(other, None)
        pool = _pools[loop] = AsyncPool()
        await anext(pool._lifetime)
    return pool


def close_unused_pools() -> None:
    """Closes the connections of each loop that has no call under way. Any thread may call this."""
    for loop, pool in list(_pools.items()):
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(pool._close_if_unused)


def _forget_parent() -> None:
    _parents_pools.extend(_pools.values())
    _pools.clear()


_pools: dict[asyncio.AbstractEventLoop, AsyncPool] = {}
_parents_pools: list[AsyncPool] = []  # a forked child neither uses these nor lets them be collected
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
