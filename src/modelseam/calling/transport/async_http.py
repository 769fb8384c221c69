"""The asyncio transport. It gives the same replies as the blocking one, and only the async calls import it."""

import asyncio
import io
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import aiohttp
from aiohttp.http_exceptions import ContentEncodingError, HttpProcessingError
from yarl import URL

from modelseam.bounds import MIB
from modelseam.calling.transport.async_pool import AsyncPool, connecting_for, pool_of_running_loop
from modelseam.calling.transport.exchange import DESCRIPTOR_WAIT_SECONDS, Exchange, Listeners, is_out_of_descriptors
from modelseam.calling.transport.routes import Route
from modelseam.calling.transport.targets import Target
from modelseam.contract.model import Limits
from modelseam.findings import Reply

_NETWORK_ERRORS = (aiohttp.ClientError, HttpProcessingError, OSError)
_LARGE_CHUNK_BYTES = 32 * 1024


async def post(
    target: Target,
    body: bytes,
    limits: Limits,
    *,
    headers: Mapping[str, str],
    on_bytes: Callable[[int], object] | None = None,
) -> Reply:
    """Sends a request, as `Transport.post` does. To stop it, cancel the task."""
    exchange = Exchange(limits, Listeners(on_bytes=on_bytes))
    pool = await pool_of_running_loop()
    pool.calls += 1
    token = connecting_for.set(exchange)
    try:
        async with asyncio.timeout(limits.timeout) as deadline, pool.turns[target.route]:
            await _send(pool, target, headers, body, exchange)
    except TimeoutError:
        if not deadline.expired():
            raise
        exchange.time_out()
    finally:
        pool.calls -= 1
        connecting_for.reset(token)
    return exchange.reply()


async def _send(pool: AsyncPool, target: Target, headers: Mapping[str, str], body: bytes, exchange: Exchange) -> None:
    session = pool.session
    while True:
        exchange.start()
        try:
            # aiohttp writes bytes in one go, and a file in pieces.
            data = io.BytesIO(body) if len(body) >= MIB else body
            response = await session.post(headers=headers, data=data, **_address(target.route, target.path))
            await _read_reply(response, exchange)
        except _NETWORK_ERRORS as error:
            if error is exchange.listener_error:
                raise
            if is_out_of_descriptors(error):
                exchange.queued = True
                await asyncio.sleep(DESCRIPTOR_WAIT_SECONDS)
                continue
            exchange.heard = exchange.heard or _came_with_bytes(error)
            if exchange.met_closed_connection() and not target.is_mock:
                session = pool.session_without_reuse
                continue
            _fail(exchange, error)
        return


@lru_cache(maxsize=256)
def _address(route: Route, path: str) -> dict[str, Any]:
    """aiohttp's arguments for where a request goes. A path that is forwarded by a proxy is already a whole URL."""
    host = f"[{route.host}]" if ":" in route.host else route.host
    url = path if route.is_forwarded else f"{'https' if route.secure else 'http'}://{host}:{route.port}{path}"
    options: dict[str, Any] = {"url": URL(url, encoded=True), "allow_redirects": False, "ssl": route.trust or True}
    if route.proxy:
        options["proxy"] = f"{route.proxy.scheme}://{route.proxy.netloc.rpartition('@')[2]}"
        options["proxy_headers"] = route.proxy_headers()
    return options


async def _read_reply(response: aiohttp.ClientResponse, exchange: Exchange) -> None:
    try:
        headers = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in response.raw_headers]
        if not exchange.add_head(response.status, headers):
            return
        while chunk := await response.content.readany():
            if not exchange.add_chunk(chunk):
                return
            if len(chunk) >= _LARGE_CHUNK_BYTES:
                await asyncio.sleep(0)  # decompressing waits for no socket, so the loop would get no turn
        exchange.finished = True
    finally:
        if exchange.finished:
            response.release()
        else:
            response.close()


def _came_with_bytes(error: Exception) -> bool:
    """Whether the server sent something before the error: bytes that are not HTTP, or a part of its headers."""
    if isinstance(error, aiohttp.ServerDisconnectedError):
        return not isinstance(error.message, str)
    return isinstance(error, aiohttp.ClientResponseError)


def _fail(exchange: Exchange, error: BaseException) -> None:
    """aiohttp's own messages quote the URL, which may come from the environment, so they are not passed on."""
    causes = [error]
    while causes[-1].__cause__:
        causes.append(causes[-1].__cause__)
    if any(isinstance(cause, ContentEncodingError) for cause in causes):
        exchange.fail_to_decompress()
    elif isinstance(error, aiohttp.ClientHttpProxyError):
        exchange.fail(OSError(f"Tunnel connection failed: {error.status} {error.message}"))
    elif isinstance(error, aiohttp.ClientResponseError):
        exchange.fail(OSError("what came is not HTTP"))
    elif isinstance(error, aiohttp.ServerDisconnectedError):
        exchange.fail(OSError("Remote end closed connection without response"))
    else:
        exchange.fail(error)
