"""Commands and their options. Each imports its run when it starts, so that none pays for the others."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, NoReturn

import click

from modelseam.commands.running import Invocation, finish, progress_bar, store_of
from modelseam.durations import parse_duration
from modelseam.errors import ConfigError
from modelseam.release import VERSION
from modelseam.reports.escape import for_log
from modelseam.reports.formats import RENDERERS
from modelseam.reports.report import Report

if TYPE_CHECKING:
    from modelseam.commands.selection import Selection
    from modelseam.contract.project import Project

Run = Callable[..., Report | str]


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="modelseam")
def cli() -> None:
    """Contract tests for the seam between a language model and your code.

    Exit status: 0 passed, 1 the contract is broken, 2 a mistake in the files, arguments or environment,
    3 only an outage.
    """


class _TakesProgram(click.Command):
    """Everything after `--` is another program's command line."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        if split == len(args) - 1:
            raise click.UsageError("there is no command after --", ctx)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["program"] = args[split + 1 :]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


def _duration(ctx: click.Context, param: click.Parameter, text: str) -> float:
    if not (seconds := parse_duration(text)):
        raise click.BadParameter("write a duration such as 30s, 24h or 7d")
    return seconds


def _file_options() -> list[click.Parameter]:
    return [
        click.Option(["--contract"], metavar="PATH", help="The contract, or its folder. Default: the nearest one."),
        click.Option(["--policy"], metavar="PATH", help="The policy. Default: the one beside the contract."),
    ]


def _command(
    *, formats: Sequence[str] = tuple(RENDERERS), selects: bool = True, takes_program: bool = False
) -> Callable[[Run], click.Command]:
    """Makes a command of a function that takes the project and, if it `selects`, the selection."""

    def decorate(run: Run) -> click.Command:
        @wraps(run)
        def invoke(contract: str, policy: str, output_format: str, **options: Any) -> NoReturn:
            from modelseam.commands.selection import Selection

            names, endpoints = options.pop("names", ()), tuple(filter(None, options.pop("endpoint", ())))
            selection = [Selection(names, endpoints)] if selects else []
            invocation = Invocation(run.__name__, contract, policy, output_format, endpoints, names)
            finish(invocation, lambda project: run(project, *selection, **options))

        params = _file_options()
        params.append(click.Option(["--format", "output_format"], type=click.Choice(formats), default="text"))
        if selects:
            params.append(click.Option(["--endpoint"], multiple=True, metavar="NAME", help="Only this endpoint."))
            params.append(click.Argument(["names"], nargs=-1, metavar="[PROMPT]..."))
        return cli.command(params=params, cls=_TakesProgram if takes_program else click.Command)(invoke)

    return decorate


@cli.command(params=_file_options())
@click.option(
    "--api", type=click.Choice(["openai-chat", "openai-responses", "anthropic", "gemini", "ollama", "custom"])
)
@click.option("--url", help="The endpoint's base URL.")
@click.option("--model", help="The model to ask for.")
@click.option("--key-env", metavar="NAME", help="The environment variable that holds the key.")
@click.option("--action", metavar="OWNER/REPO@REF", help="Where the workflow finds modelseam.")
def init(**options: str | None) -> None:
    """Write a contract, a policy and a workflow. Adopts your prompts, and overwrites nothing."""
    from modelseam.commands import init as runs

    try:
        for line in runs.init(runs.Options(**options)):
            print(for_log(line))
    except ConfigError as error:
        sys.stderr.write(RENDERERS["text"](Report("init", errors=error.mistakes)))
        sys.exit(2)


@_command(takes_program=True)
def check(project: "Project", selection: "Selection", program: list[str]) -> Report:
    """Enforce the pins and replay the goldens, offline. With a command, also run that under the mock."""
    if program:
        from modelseam.commands.mock import check_then_run

        return check_then_run(project, selection, program)
    from modelseam.commands import check as runs

    return runs.check(project, selection)


@_command()
@click.option("--all", "everything", is_flag=True, help="Record every golden, current ones too.")
def record(project: "Project", selection: "Selection", everything: bool) -> Report:
    """Get new goldens from the live endpoint. By default, the missing, outdated and carried ones."""
    from modelseam.commands import record as runs

    return runs.record(project, selection, progress_bar, everything=everything)


@_command()
@click.option("--reply", metavar="FILE", help="A reply that you wrote, or - for standard input.")
@click.option("--case", help="The case that the reply is for.")
@click.option("--keep-replies", is_flag=True, help="Carry the old replies over the change.")
def pin(project: "Project", selection: "Selection", reply: str | None, case: str | None, keep_replies: bool) -> Report:
    """Update a golden with no key."""
    from modelseam.commands import pin as runs

    if keep_replies and selection.prompt_names and reply is None and case is None:
        return runs.keep_replies(project, selection)
    if reply is None or keep_replies or len(selection.prompt_names) != 1:
        raise ConfigError("use `pin NAME --reply FILE [--case CASE]`, or `pin NAME... --keep-replies`")
    return runs.pin_reply(project, selection, case, runs.read_reply(reply))


@_command()
def probe(project: "Project", selection: "Selection") -> Report:
    """Call each endpoint with each case, and name what it does wrong."""
    from modelseam.commands import probe as runs

    with store_of(project) as store:
        return runs.probe(project, selection, store, progress_bar)


@_command()
def gate(project: "Project", selection: "Selection") -> Report:
    """Decide a release: check, a fresh probe, then the history."""
    from modelseam.commands import gate as runs

    with store_of(project) as store:
        return runs.gate(project, selection, store, progress_bar)


def _list_faults(ctx: click.Context, param: click.Parameter, wanted: bool) -> None:
    if wanted:
        from modelseam.reports.layout import Table
        from modelseam.reports.text import table_lines
        from modelseam.serving.faults import FAULTS

        print(
            *table_lines(Table(("Fault", "Signal", "What comes back"), [f[:3] for f in FAULTS.values()], 0)), sep="\n"
        )
        ctx.exit()


@_command(takes_program=True)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: a free one.")
@click.option("--fault", "faults", multiple=True, metavar="NAME", help="Several make a sequence, whose last repeats.")
@click.option(
    "--list-faults", is_flag=True, is_eager=True, expose_value=False, callback=_list_faults, help="Show them."
)
def mock(project: "Project", selection: "Selection", port: int, faults: tuple[str, ...], program: list[str]) -> Report:
    """Serve the goldens on every API, until Ctrl-C or for one command."""
    from modelseam.commands import mock as runs

    if program:
        return runs.run_under_mock(project, selection, program, port, faults)
    return runs.serve(project, selection, port, faults)


@_command(takes_program=True)
@click.option("--fault", "faults", multiple=True, metavar="NAME", help="Only this fault.")
@click.option(
    "--timeout", default="10s", callback=_duration, metavar="DURATION", help="When the command counts as hung."
)
def drill(
    project: "Project", selection: "Selection", faults: tuple[str, ...], timeout: float, program: list[str]
) -> Report:
    """Inject every fault. Shows what the policy does, or what a command does."""
    from modelseam.commands.drill import drill_policy
    from modelseam.commands.drill_command import drill_command
    from modelseam.serving.faults import FAULTS, read_script

    chosen = list(filter(None, read_script(faults))) or list(FAULTS.values())
    if program:
        return drill_command(project, selection, program, chosen, timeout, progress_bar)
    return drill_policy(project, selection, chosen)


@_command(formats=("text", "json"), selects=False)
@click.argument("name")
@click.option("--case", help="Default: the first.")
def render(project: "Project", name: str, case: str | None) -> str:
    """Print a prompt's messages and its prompt_sha."""
    from modelseam.commands import render as runs

    return runs.render(project, name, case, click.get_current_context().params["output_format"])


@_command(formats=("text", "json", "markdown"))
@click.option("--since", default="24h", callback=_duration, metavar="DURATION", show_default=True)
def history(project: "Project", selection: "Selection", since: float) -> str:
    """Show which models answered, and how each prompt fared."""
    from modelseam.commands import history as runs

    with store_of(project) as store:
        return runs.history(project, selection, store, since, click.get_current_context().params["output_format"])


@_command(selects=False)
@click.argument("row_id", metavar="ID", type=click.IntRange(1, 2**63 - 1))
def replay(project: "Project", row_id: int) -> Report:
    """Judge a kept raw reply again, under today's contract."""
    from modelseam.commands import replay as runs

    with store_of(project) as store:
        return runs.replay(project, store, row_id)


def main(argv: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # A cancelled job gets TERM, and a closed terminal HUP. Both should end as tidily as Ctrl-C.
    for name in ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ():
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        try:
            cli.main(argv, prog_name="modelseam", windows_expand_args=False)
        finally:
            sys.stdout.flush()
    except OSError as error:  # such as a full disk under the report; status 1 would blame the endpoint
        print(for_log(f"error: {error}"), file=sys.stderr, flush=True)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python tries the same write again as it exits
        sys.exit(2)
