"""`modelseam mock` beside llmock."""

import json
import re
import socket
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from subprocess import DEVNULL

import peers
from bench import Bench, Cost, Line, Project
from measure import MODELSEAM, Command, background, expect
from server import MODEL

SIDES: tuple[Command, ...] = (
    [MODELSEAM, "mock"],
    [peers.LLMOCK, "serve", "--host", "127.0.0.1", "--log-level", "warning"],  # its access log would slow it
)
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def _requests(project: Project) -> list[bytes]:
    head = b"POST /v1/chat/completions HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    texts = [each.text.replace("{{ question }}", each.cases[0]["question"]) for each in project.workload.prompts]
    bodies = [json.dumps({"model": MODEL, "messages": [{"role": "user", "content": text}]}).encode() for text in texts]
    return [b"%bContent-Length: %d\r\n\r\n%b" % (head, len(body), body) for body in bodies]


def _send(port: int, requests: list[bytes], count: int) -> None:
    """On a bare socket, kept alive: an HTTP client would cost as much as the servers that it compares."""
    with socket.create_connection(("127.0.0.1", port), timeout=30) as connection, connection.makefile("rb") as replies:
        for request in islice(cycle(requests), count):
            connection.sendall(request)
            status, length = replies.readline(), 0
            while (header := replies.readline()).strip():
                length = int(found[1]) if (found := _LENGTH.match(header)) else length
            body = replies.read(length)
            expect(b" 200 " in status and b'"choices"' in body, f"the mock answered {status!r} {body[:500]!r}")


@contextmanager
def _started(bench: Bench, project: Project, command: Command, request: bytes) -> Iterator[tuple[int, float]]:
    """The port, and the seconds from the start of the process to its first good answer."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    began = time.perf_counter()
    options = {"cwd": project.folder, "env": bench.env(), "stdout": DEVNULL, "stderr": DEVNULL}
    with background([*command, "--port", str(port)], **options) as process:
        while True:
            try:
                _send(port, [request], 1)
                break
            except ConnectionRefusedError:
                expect(process.poll() is None and time.perf_counter() < began + 60, f"{command[0]} did not start")
                time.sleep(0.002)
        yield port, time.perf_counter() - began


def mock(bench: Bench) -> Iterator[Line]:
    project = bench.recorded("plain", 100)
    requests, count = _requests(project), bench.sized(2400)

    def ready(command: Command) -> Cost:
        with _started(bench, project, command, requests[0]) as (_, seconds):
            return Cost(seconds)

    def loaded(command: Command, connections: int) -> Cost:
        with _started(bench, project, command, requests[0]) as (port, _), ThreadPoolExecutor(connections) as pool:
            began = time.perf_counter()
            list(pool.map(partial(_send, port, requests), [count // connections] * connections))
            return Cost(time.perf_counter() - began)

    ours, theirs = bench.medians(*(partial(ready, command) for command in SIDES))
    yield Line("`mock`, 100 prompts: to the first answer", ours.wall, "s", "llmock", theirs.wall, at_least=2)
    for connections, what in {1: "one connection", 8: "8 connections"}.items():
        ours, theirs = bench.medians(*(partial(loaded, command, connections) for command in SIDES), slow=True)
        yield Line(f"`mock`, {what}: requests", count / ours.wall, "/s", "llmock", count / theirs.wall, at_least=2)
