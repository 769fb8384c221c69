"""A network namespace with nothing but loopback, since act cannot be told to stay off the network."""

import os
import socket
import subprocess
import sys

from real_parts import find_tool, unshare

# A socket stays in the namespace that made it, so the tests' own threads can serve on those made in there.
_KEEPER = """
import socket, subprocess, sys
subprocess.run([sys.argv[1], "link", "set", "lo", "up"], check=True)
tests = socket.socket(fileno=int(sys.argv[2]))
while tests.recv(1):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        socket.send_fds(tests, [b"."], [listener.fileno()])
"""


class LoopbackNetwork:
    def __init__(self):
        keeper = [*unshare("--map-root-user", "--net"), sys.executable, "-c", _KEEPER, find_tool("ip")]
        self._channel, far_end = socket.socketpair()
        with far_end:
            self._keeper = subprocess.Popen([*keeper, str(far_end.fileno())], pass_fds=[far_end.fileno()])
        self.listen().close()  # once it answers, the namespace is there
        assert os.readlink(f"/proc/{self._keeper.pid}/ns/net") != os.readlink("/proc/self/ns/net")

    def listen(self):
        self._channel.send(b".")
        _, (descriptor,), _, _ = socket.recv_fds(self._channel, 1, 1)
        return socket.socket(fileno=descriptor)

    def inside(self, *command):
        return [
            find_tool("nsenter"),
            f"--target={self._keeper.pid}",
            "--user",
            "--net",
            "--preserve-credentials",
            *command,
        ]

    def close(self):
        self._channel.close()
        self._keeper.wait()
