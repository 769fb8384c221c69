"""`mock`: serves the goldens, to whoever calls or to one command."""

import click

from modelseam.cli.options import project_command
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.faults.table import FAULTS
from modelseam.mock.program import run_under_mock, serve
from modelseam.mock.session import open_session
from modelseam.reports.layout import Table
from modelseam.reports.report import Report
from modelseam.reports.text import table_lines


def _list_faults(ctx: click.Context, param: click.Parameter, wanted: bool) -> None:
    if wanted:
        rows = [(fault.name, fault.signal, fault.about) for fault in FAULTS.values()]
        print(*table_lines(Table(("Fault", "Signal", "What comes back"), rows, 0)), sep="\n")
        ctx.exit()


@project_command("mock", live=False, takes_program=True)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: a free one.")
@click.option("--fault", "faults", multiple=True, metavar="NAME", help="Several make a sequence, whose last repeats.")
@click.option(
    "--list-faults", is_flag=True, is_eager=True, expose_value=False, callback=_list_faults, help="Show them."
)
def command(project: Project, selection: Selection, port: int, faults: tuple[str, ...], program: list[str]) -> Report:
    """Serve the goldens on every API, until Ctrl-C or for one command."""
    session = open_session(project, selection, program)
    return run_under_mock(session, program, port, faults) if program else serve(session, port, faults)
