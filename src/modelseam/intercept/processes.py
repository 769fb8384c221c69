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
# A signal that the system hands to another thread does not wake the main one, so that never waits for longer.
WAKE_SECONDS = 0.05
_GRACE_SECONDS = 2
_CREATE_SUSPENDED = 0x4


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
                    # On Windows it joins its job before it runs, or it could start another program outside it.
                    creationflags=_CREATE_SUSPENDED if sys.platform == "win32" else 0,
                )
            except OSError as error:
                raise ConfigError(f"cannot run {command[0]}: {error.strerror}") from None
            cleanup.enter_context(_ended_on_exit(process))
        yield process


def wait_for(process: subprocess.Popen[bytes]) -> int:
    """Returns its exit status as soon as it ends, and lets Ctrl-C through meanwhile."""
    ended = threading.Event()

    def wait() -> None:
        process.wait()
        ended.set()

    threading.Thread(target=wait, name="modelseam-waiter", daemon=True).start()
    while not ended.wait(WAKE_SECONDS):
        pass
    return process.returncode


@contextmanager
def _interrupts_held_back() -> Iterator[None]:
    arrived: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()
    candidates = signal.valid_signals() if in_main_thread else set()
    interrupts = [interrupt for interrupt in candidates if signal.getsignal(interrupt) is signal.default_int_handler]
    for interrupt in interrupts:
        signal.signal(interrupt, lambda number, frame: arrived.append(number))
    try:
        yield
    finally:
        for interrupt in interrupts:
            signal.signal(interrupt, signal.default_int_handler)
    if arrived:
        raise KeyboardInterrupt


if sys.platform == "win32":
    import ctypes
    from ctypes.wintypes import HANDLE

    @contextmanager
    def _ended_on_exit(process: subprocess.Popen[bytes]) -> Iterator[None]:
        """Puts the suspended process in a job object, which holds its descendants even after it has exited."""
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = HANDLE
        job = HANDLE(kernel.CreateJobObjectW(None, None))
        handle = HANDLE(process._handle)  # type: ignore[attr-defined]
        try:
            kernel.AssignProcessToJobObject(job, handle)
            ctypes.WinDLL("ntdll").NtResumeProcess(handle)
            yield
        finally:
            kernel.TerminateJobObject(job, 1)
            kernel.CloseHandle(job)
            with suppress(OSError, subprocess.TimeoutExpired):
                process.kill()  # in case Windows refused it the job
                process.wait(_GRACE_SECONDS)

else:

    @contextmanager
    def _ended_on_exit(process: subprocess.Popen[bytes]) -> Iterator[None]:
        """Asks the process's group to end, and then kills what is left of it."""
        try:
            yield
        finally:
            try:
                with suppress(OSError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, signal.SIGTERM)
                    process.wait(_GRACE_SECONDS)
            finally:
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.wait()
