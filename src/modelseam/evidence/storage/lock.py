"""Lets one process at a time change the recordings, and undoes an append that a kill cut short.

The lock is a file that exists only while it is held, or after its holder was killed. The system frees the lock itself
when a process dies, and what the file then holds says which append was under way.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from modelseam.contract.recordings import FOLDER
from modelseam.errors import ConfigError, Mistake
from modelseam.evidence.requests import path_of
from modelseam.files.folder import Folder

LOCK_PATH = f"{FOLDER}/.lock"
_BINARY = getattr(os, "O_BINARY", 0)
_NOTE = re.compile(rb"([\w.-]+) (\d{1,12}) (\d{1,12})\n")

if sys.platform == "win32":
    import msvcrt
    import time

    def _wait_for(descriptor: int) -> None:
        while True:
            with suppress(PermissionError):
                return msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            time.sleep(0.005)

    def _release(descriptor: int, path: str) -> None:
        os.lseek(descriptor, 0, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
        os.close(descriptor)
        with suppress(OSError):  # another process has it open, and will remove it in its turn
            os.unlink(path)
else:
    import fcntl

    def _wait_for(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX)

    def _release(descriptor: int, path: str) -> None:
        with suppress(OSError):
            os.unlink(path)
        os.close(descriptor)


class Lock:
    def __init__(self, folder: Folder, descriptor: int) -> None:
        self._folder, self._descriptor = folder, descriptor

    def append(self, name: str, data: bytes) -> None:
        """Adds to the end of a recording, all or nothing."""
        with open(self._folder.real_path(path_of(name)), "ab", buffering=0) as file:
            size = file.tell()
            self._note(f"{name} {size} {size + len(data)}\n".encode())
            try:
                written = 0
                while written < len(data):
                    written += file.write(data[written:])
            except BaseException:
                file.truncate(size)
                raise
        self._note(b"")

    def undo_cut_append(self) -> None:
        if note := _NOTE.fullmatch(os.read(self._descriptor, 512)):
            path = os.path.join(self._folder.real_path(FOLDER), f"{note[1].decode()}.yml")
            before, after = int(note[2]), int(note[3])
            if os.path.isfile(path) and not os.path.islink(path) and before < os.path.getsize(path) < after:
                os.truncate(path, before)
            self._note(b"")

    def _note(self, text: bytes) -> None:
        os.lseek(self._descriptor, 0, os.SEEK_SET)
        os.write(self._descriptor, text)
        os.ftruncate(self._descriptor, len(text))


@contextmanager
def locked(folder: Folder) -> Iterator[Lock]:
    path = os.path.join(folder.real_path(FOLDER), ".lock")
    try:
        descriptor = _acquire(path)
        try:
            lock = Lock(folder, descriptor)
            lock.undo_cut_append()
            yield lock
        finally:
            _release(descriptor, path)
    except OSError as error:
        raise ConfigError(Mistake(f"cannot write the recordings: {error.strerror}", FOLDER)) from None


def _acquire(path: str) -> int:
    if os.path.islink(path):
        raise ConfigError(Mistake("this is a link; delete it", LOCK_PATH))
    os.makedirs(os.path.dirname(path), exist_ok=True)
    while True:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | _BINARY, 0o666)
        _wait_for(descriptor)
        # The last holder has removed the file that we waited for, and another process may hold its successor.
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), os.stat(path)):
                return descriptor
        os.close(descriptor)


def recover(folder: Folder) -> None:
    """Waits for a writer, or tidies up after one that was killed."""
    if folder.exists(LOCK_PATH):
        with locked(folder):
            pass
