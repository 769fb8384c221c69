"""Relays a command's output to a workflow's log.

The command may print a recorded reply, which is a stranger's text, so its workflow commands are defused. Its masks
must still reach the runner, or its secrets would be printed; `::stop-commands::` would turn those off too.
"""

import codecs
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from modelseam.bounds import MIB

_MASK = re.compile(r"[ \t]*(::add-mask::|##\[add-mask\])", re.IGNORECASE)
_COMMAND_START = re.compile(r"^([^!-~]*)::")  # the runner skips white space first, Unicode's too
_LINE = re.compile(r"[^\r\n]*[\r\n]")
_LONGEST_HELD_LINE = MIB
_LAST_OUTPUT_SECONDS = 2
_STANDARD_ERROR = 2


class Defuser:
    """Makes one stream safe. It works on whole lines, as the runner does, since a command may span two chunks."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._held = ""
        self._is_mid_line = False  # the start of the held line is passed on already

    def feed(self, chunk: bytes) -> bytes:
        text = self._held + self._decoder.decode(chunk)
        end = max(text.rfind("\n"), text.rfind("\r")) + 1
        safe = "".join(map(self._safe_line, _LINE.findall(text[:end])))
        self._held = text[end:]
        if len(self._held) > _LONGEST_HELD_LINE and not _MASK.match(self._held):
            start = _defused(self._held)
            safe, self._held, self._is_mid_line = safe + start[:-2], start[-2:], True  # `##` may be followed by `[`
        return safe.encode("utf-8", "surrogateescape")

    def finish(self) -> bytes:
        """Ends an open line, so that whatever is printed next starts its own."""
        has_open_line = self._held or self._decoder.getstate()[0]
        return self.feed(b"\n") if has_open_line else b""

    def _safe_line(self, line: str) -> str:
        is_mask = _MASK.match(line) and not self._is_mid_line
        self._is_mid_line = False
        return line if is_mask else _defused(line)


def _defused(line: str) -> str:
    return _COMMAND_START.sub(r"\1: :", line).replace("##[", "## [")


@contextmanager
def relayed_output() -> Iterator[tuple[int, int]]:
    """Gives two file descriptors, for a command's standard output and error. Both end up on our standard error.

    They are kept apart so that a mask on one cannot land in the middle of the other's line.
    """
    lock = threading.Lock()

    def write(data: bytes) -> None:
        with lock, suppress(OSError), open(_STANDARD_ERROR, "wb", closefd=False) as log:
            log.write(data)

    with _pipe_into(write) as stdout, _pipe_into(write) as stderr:
        yield stdout, stderr


@contextmanager
def _pipe_into(write: Callable[[bytes], None]) -> Iterator[int]:
    def relay() -> None:
        defuser = Defuser()
        while chunk := os.read(reading_end, 64 * 1024):
            write(defuser.feed(chunk))
        write(defuser.finish())
        os.close(reading_end)

    reading_end, writing_end = os.pipe()
    thread = threading.Thread(target=relay, name="modelseam-relay", daemon=True)
    thread.start()
    try:
        yield writing_end
    finally:
        os.close(writing_end)
        thread.join(_LAST_OUTPUT_SECONDS)  # a daemon that the command left behind may hold the pipe open for ever
