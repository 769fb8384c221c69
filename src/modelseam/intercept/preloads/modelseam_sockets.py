"""Steers the connections of a Python process, since some clients ignore the proxy variables.

A copy of this runs in the program's own Python, of whatever version, so it cannot import modelseam.
"""

from __future__ import annotations

import errno
import os
import socket

TYPE_CHECKING = False  # `typing` would slow the start of every program
if TYPE_CHECKING:
    from collections.abc import Callable, Container
    from typing import Any

_REFUSAL = "modelseam refused {}, which the contract does not name (mock.escaped)"


class Steering:
    """`caught` has each `host:port` that goes to our own port. Any other host is reached only if `admit` says so."""

    def __init__(self, our_port: int, caught: Container[str], admit: Callable[[str], bool]) -> None:
        self.is_exempt: Callable[[], bool] = lambda: False
        self._ours, self._caught, self._admit = ("127.0.0.1", our_port), caught, admit
        self._names: dict[str, str] = {}  # the host that each address was looked up for
        self._real_getaddrinfo = socket.getaddrinfo

    def install(self, put: Callable[[Any, str, Any], None] = setattr) -> None:
        real_connect, real_connect_ex = socket.socket.connect, socket.socket.connect_ex

        def connect(connection: socket.socket, address: Any) -> None:
            real_connect(connection, self._steered(connection, address))

        def connect_ex(connection: socket.socket, address: Any) -> int:
            try:
                return real_connect_ex(connection, self._steered(connection, address))
            except ConnectionRefusedError:
                return errno.ECONNREFUSED

        put(socket, "getaddrinfo", self._getaddrinfo)
        put(socket.socket, "connect", connect)
        put(socket.socket, "connect_ex", connect_ex)

    def _getaddrinfo(self, host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0) -> Any:
        name = _name_of(host)
        # Without a port this is only a lookup, and with AI_PASSIVE a server means to listen there.
        is_a_call = port and type in (0, socket.SOCK_STREAM) and not flags & socket.AI_PASSIVE and not self.is_exempt()
        if is_a_call and f"{name}:{port}" in self._caught:
            return self._real_getaddrinfo(*self._ours, socket.AF_INET, type, proto)
        if is_a_call and not self._admit(self._names.get(name, name)):
            raise socket.gaierror(socket.EAI_NONAME, _REFUSAL.format(name))
        found = self._real_getaddrinfo(host, port, family, type, proto, flags)
        for *_, address in found:
            if address[0] != name and not str(address[0]).startswith(("127.", "::1")):
                self._names[str(address[0])] = name
        return found

    def _steered(self, connection: socket.socket, address: Any) -> Any:
        """Some clients, as asyncio does, look up no address that is a number already."""
        is_tcp = connection.family in (socket.AF_INET, socket.AF_INET6) and connection.type == socket.SOCK_STREAM
        if is_tcp and not self.is_exempt():
            given = _name_of(address[0])
            name = self._names.get(given, given)
            is_caught = f"{given}:{address[1]}" in self._caught or f"{name}:{address[1]}" in self._caught
            if is_caught and connection.family == socket.AF_INET:
                address = self._ours
            elif not self._admit(name):
                raise ConnectionRefusedError(errno.ECONNREFUSED, _REFUSAL.format(name))
        return address


def _name_of(host: Any) -> str:
    name = host.decode("latin-1") if isinstance(host, bytes) else str(host or "localhost")
    return name.lower().rstrip(".")


def steer_as_the_environment_says() -> None:
    """proxy.py sets these variables."""
    port, *caught = os.environ.get("MODELSEAM_REDIRECT", "0").split(" ")
    admitted = os.environ.get("MODELSEAM_ADMITTED_HOSTS", ".*")
    log = os.environ.get("MODELSEAM_HOST_LOG", os.devnull)
    verdicts = {"127.0.0.1": True}

    def admit(host: str) -> bool:
        if host not in verdicts:
            import contextlib
            import re

            verdicts[host] = bool(re.fullmatch(admitted, host))
            # The program may outlive the run, and so the log's folder.
            with contextlib.suppress(OSError), open(log, "ab") as file:
                file.write(host.encode(errors="replace") + b"\n")
        return verdicts[host]

    Steering(int(port), caught, admit).install()
