"""The `modelseam` program. Ctrl-C at any moment ends it with status 130, and output that nobody reads is dropped."""

import atexit
import errno
import gc
import io
import os
import signal
import sys

TYPE_CHECKING = False  # `typing` is slow to import, and Ctrl-C is not yet handled
if TYPE_CHECKING:
    from typing import Any, TextIO

_INTERRUPTED = 130
_READER_IS_GONE = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE, errno.ECONNRESET)


def main(argv: list[str] | None = None) -> None:
    # Before the command starts and after it ends there is nothing to tidy, and an exception would show a traceback.
    _replace_ctrl_c_handler(signal.default_int_handler, _exit_at_once)
    _open_closed_descriptors()
    sys.stdout, sys.stderr = _forgiving(sys.stdout, 1), _forgiving(sys.stderr, 2)
    # A command builds many small objects that live until it ends. Searching them for cycles, as it runs and again
    # as it exits, would take a fifth of the time of a large `check`.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from modelseam.cli import main as cli

    try:
        try:
            _replace_ctrl_c_handler(_exit_at_once, signal.default_int_handler)
            cli.main(argv)
        finally:
            _replace_ctrl_c_handler(signal.default_int_handler, _exit_at_once)
    except BaseException as error:
        if _follows_ctrl_c(error):
            sys.exit(_INTERRUPTED)
        raise


def _replace_ctrl_c_handler(old: "Any", new: "Any") -> None:
    """Leaves any other handler in place: a background job ignores Ctrl-C on purpose."""
    if signal.getsignal(signal.SIGINT) is old:
        signal.signal(signal.SIGINT, new)


def _exit_at_once(number: int, frame: object) -> None:
    os._exit(_INTERRUPTED)


def _follows_ctrl_c(error: BaseException | None) -> bool:
    """A module that is being imported can turn a KeyboardInterrupt into another error."""
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None


def _open_closed_descriptors() -> None:
    """Points a closed standard stream at the null device, or the next file that we open would take its number."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    if sys.stdin is None:
        sys.stdin = io.TextIOWrapper(io.BytesIO())


class _Output(io.FileIO):
    """Drops what is written once the reader has gone, as `head` does, so that the exit status is still the verdict."""

    def write(self, data: "Any") -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in _READER_IS_GONE:
                raise
            return len(data)


def _forgiving(stream: "TextIO | None", descriptor: int) -> "TextIO":
    is_replaced = stream is not sys.__stdout__ and stream is not sys.__stderr__
    if stream and (is_replaced or stream.isatty()):
        return stream
    if stream:
        stream.flush()
    output = io.BufferedWriter(_Output(descriptor, "w", closefd=False))
    return io.TextIOWrapper(output, encoding="utf-8", errors="backslashreplace", line_buffering=True)


if __name__ == "__main__":
    main()
