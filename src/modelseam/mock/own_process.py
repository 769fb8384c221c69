"""Catches the calls of this very process, for a test whose client was made before the environment was changed.

Such a client has the endpoint's real URL, its real key, and its own list of certificate authorities.
"""

import gc
import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from modelseam.calling.transport.routes import is_loopback
from modelseam.intercept.authority import Authority
from modelseam.intercept.origins import Origin
from modelseam.intercept.preloads.modelseam_sockets import Steering
from modelseam.intercept.proxy import Interceptor
from modelseam.mock.mock import Mock

Put = Callable[[Any, str, Any], None]  # as `setattr`, by one who will undo it


def catch_own_calls(mock: Mock, put: Put) -> None:
    """The mock must be intercepting already."""
    proxy = mock.server.proxy
    assert isinstance(proxy, Interceptor)
    # The client may have taken the user's proxy from the environment too, and the mock is a proxy as well.
    caught = proxy.origins | proxy.forwarder.users_proxies
    steering = Steering(mock.server.port, {f"{origin.host}:{origin.port}" for origin in caught}, mock.other_hosts.admit)
    steering.is_exempt = lambda: threading.current_thread().name.startswith("modelseam")
    steering.install(put)
    if proxy.authority:
        _trust(proxy.authority, put)
    _end_open_connections(caught)


def _trust(authority: Authority, put: Put) -> None:
    def trusting(wrap: Callable[..., Any]) -> Callable[..., Any]:
        def wrap_and_trust(context: ssl.SSLContext, *arguments: Any, **options: Any) -> Any:
            if context is not authority.server_context:
                context.load_verify_locations(cadata=authority.certificate.decode())
            return wrap(context, *arguments, **options)

        return wrap_and_trust

    put(ssl.SSLContext, "wrap_socket", trusting(ssl.SSLContext.wrap_socket))
    put(ssl.SSLContext, "wrap_bio", trusting(ssl.SSLContext.wrap_bio))


def _end_open_connections(origins: set[Origin]) -> None:
    """An earlier test may have left a live connection in the client's pool. The client now opens a new one."""
    places = {(is_loopback(origin.host), origin.port) for origin in origins}
    for found in gc.get_referrers(socket.socket, ssl.SSLSocket):
        if type(found) in (socket.socket, ssl.SSLSocket) and found.family in (socket.AF_INET, socket.AF_INET6):
            with suppress(OSError):
                address, port, *_ = found.getpeername()
                if (is_loopback(address), port) in places:
                    socket.socket.shutdown(found, socket.SHUT_RDWR)
