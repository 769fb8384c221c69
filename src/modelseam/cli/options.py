"""The options that commands share, and the decorator that makes a command of a function."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, NoReturn

import click

from modelseam.cli.running import Invocation, run_command
from modelseam.contract.selection import Selection
from modelseam.durations import parse_duration
from modelseam.reports.formats import RENDERERS
from modelseam.reports.report import Report

Run = Callable[..., Report | str]


class TakesProgram(click.Command):
    """Everything after `--` is another program's command line, which the command gets as `program`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        if split == len(args) - 1:
            raise click.UsageError("there is no command after --", ctx)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["program"] = args[split + 1 :]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


def duration(ctx: click.Context, param: click.Parameter, text: str) -> float:
    if not (seconds := parse_duration(text)):
        raise click.BadParameter("write a duration such as 30s, 24h or 7d")
    return seconds


def file_options() -> list[click.Parameter]:
    return [
        click.Option(["--contract"], metavar="PATH", help="The contract, or its folder. Default: the nearest one."),
        click.Option(["--policy"], metavar="PATH", help="The policy. Default: the one beside the contract."),
    ]


def chosen_format() -> str:
    """The `--format` of the running command."""
    return str(click.get_current_context().params["output_format"])


def project_command(
    name: str,
    *,
    live: bool,
    formats: Sequence[str] = tuple(RENDERERS),
    selects: bool = True,
    takes_program: bool = False,
) -> Callable[[Run], click.Command]:
    """Makes a command of a function that takes the project and, if it `selects`, the selection.

    A `live` command is refused on GitHub's commit events. Any other cannot reach an endpoint at all.
    """

    def decorate(run: Run) -> click.Command:
        @wraps(run)
        def invoke(contract: str | None, policy: str | None, output_format: str, **options: Any) -> NoReturn:
            selection = Selection(options.pop("names", ()), tuple(filter(None, options.pop("endpoint", ()))))
            arguments = [selection] if selects else []
            invocation = Invocation(name, live, contract, policy, output_format, selection)
            run_command(invocation, lambda project: run(project, *arguments, **options))

        params = file_options()
        params.append(click.Option(["--format", "output_format"], type=click.Choice(formats), default="text"))
        if selects:
            params.append(click.Option(["--endpoint"], multiple=True, metavar="NAME", help="Only this endpoint."))
            params.append(click.Argument(["names"], nargs=-1, metavar="[PROMPT]..."))
        return click.command(name, params=params, cls=TakesProgram if takes_program else click.Command)(invoke)

    return decorate
