"""The `modelseam` program: it chooses a command, and imports that one alone."""

import importlib
import os
import signal
import sys
import threading

import click

from modelseam.release import VERSION
from modelseam.reports.escape import for_log

# Each is a module of this folder that has a click command named `command`.
COMMANDS = (
    "init",
    "check",
    "record",
    "pin",
    "probe",
    "gate",
    "compare",
    "mock",
    "drill",
    "render",
    "history",
    "replay",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"modelseam.cli.{cmd_name}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="modelseam")
def cli() -> None:
    """Contract tests for the seam between a language model and your code.

    Exit status: 0 passed, 1 the contract is broken, 2 a mistake in the files, arguments or environment,
    3 only an outage.
    """


def main(argv: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    _end_tidily_when_cancelled()
    try:
        try:
            # click's own handling would give Ctrl-C and a closed pipe the status 1, which blames the endpoint.
            sys.exit(cli.main(argv, prog_name="modelseam", windows_expand_args=False, standalone_mode=False) or 0)
        except click.Abort:
            sys.exit(130)
        except click.ClickException as error:
            error.show()
            sys.exit(error.exit_code)
        finally:
            sys.stdout.flush()
    except OSError as error:  # such as a full disk under the report
        print(for_log(f"error: {error}"), file=sys.stderr, flush=True)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python tries the same write again as it exits
        sys.exit(2)


def _end_tidily_when_cancelled() -> None:
    """A cancelled job gets TERM, and a closed terminal HUP. Both are treated as Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():
        return
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
