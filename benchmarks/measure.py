"""Runs processes and says what they cost. A run that did not do its job raises, so it never becomes a figure."""

import os
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
MODELSEAM = Path(sysconfig.get_path("scripts"), "modelseam")
OFFLINE_PORT = 8642  # always free, since the namespace is new
Command = Sequence[str | Path]


class Failed(Exception):
    pass


class Run(NamedTuple):
    wall: float
    cpu: float
    mib: float
    output: str


def expect(holds: object, complaint: str) -> None:
    if not holds:
        raise Failed(complaint)


def environment(**extra: str) -> dict[str, str]:
    """Next to none of the caller's: no keys, proxies, CI variables or PYTHONDONTWRITEBYTECODE."""
    return {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "NO_COLOR": "1", **extra}


def run(command: Command, folder: Path, env: Mapping[str, str], *, offline: bool = False, status: int = 0) -> Run:
    with tempfile.NamedTemporaryFile("r") as cost:
        namespace: Command = ["unshare", "-rn", sys.executable, HERE / "offline.py"] if offline else []
        timed = [*namespace, sys.executable, "-S", HERE / "stopwatch.py", cost.name, *command]
        done = subprocess.run(timed, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        said = f"{done.stdout[-1500:]}{done.stderr[-1500:]}"
        expect(done.returncode == status, f"`{' '.join(map(str, command))}` exited with {done.returncode}:\n{said}")
        wall, cpu, mib = map(float, cost.read().split())
    return Run(wall, cpu, mib, done.stdout)


@contextmanager
def background(command: Command, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def serving(port: int = 0) -> Iterator[str]:
    """The URL of server.py, in a process of its own so that its CPU is counted on neither side."""
    with background([sys.executable, HERE / "server.py", str(port)], stdout=subprocess.PIPE) as server:
        assert server.stdout
        yield f"http://127.0.0.1:{int(server.stdout.readline())}"
