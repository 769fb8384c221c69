"""Runs a user's program so that nothing of it is left behind."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

from modelseam.errors import ConfigError

Stream = IO[bytes] | int | None
_GRACE_SECONDS = 2


@contextmanager
def running(
    command: Sequence[str], environ: Mapping[str, str], stdin: Stream, stdout: Stream, stderr: Stream
) -> Iterator[subprocess.Popen[bytes]]:
    """On the way out, however that comes, the program and all that it started are ended."""
    program = shutil.which(command[0]) or command[0]  # on Windows this finds npm.cmd for npm
    with ExitStack() as cleanup:
        with _interrupts_held_back():  # or Ctrl-C could come between starting it and knowing its id
            try:
                process = subprocess.Popen(
                    [program, *command[1:]],
                    env=environ,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                )
            except OSError as error:
                raise ConfigError(f"cannot run {command[0]}: {error.strerror}") from None
            cleanup.callback(_end, process)
        yield process


@contextmanager
def _interrupts_held_back() -> Iterator[None]:
    arrived: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()
    interrupts = [s for s in signal.Signals if in_main_thread and signal.getsignal(s) is signal.default_int_handler]
    for each in interrupts:
        signal.signal(each, lambda number, frame: arrived.append(number))
    try:
        yield
    finally:
        for each in interrupts:
            signal.signal(each, signal.default_int_handler)
    if arrived:
        raise KeyboardInterrupt


def _end(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        if process.poll() is None:
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True, check=False)
    else:
        try:
            with suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(_GRACE_SECONDS)
        finally:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
    process.wait()
