"""`mock`: serves the goldens, to whoever calls or to one command."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress

import click

from modelseam.cli.options import project_command
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.errors import some_of
from modelseam.faults.table import FAULTS
from modelseam.intercept.processes import WAKE_SECONDS
from modelseam.mock.mock import Mock
from modelseam.mock.program import host_warnings, run_program
from modelseam.mock.session import MockSession
from modelseam.reports.layout import Table
from modelseam.reports.report import Report
from modelseam.reports.text import table_lines
from modelseam.server.server import refusing_url
from modelseam.signals import Signal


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
    session = MockSession(project, selection, program=program)
    return run_under_mock(session, program, port, faults) if program else _serve(session, port, faults)


def run_under_mock(session: MockSession, program: Sequence[str], port: int = 0, faults: Sequence[str] = ()) -> Report:
    with session.open(port, faults) as mock:
        is_unreachable = list(faults) in (["unreachable"], [Signal.UNREACHABLE])
        status = run_program(program, mock, refusing_url() if is_unreachable else None)
    findings = session.findings(mock, must_be_used=not is_unreachable)
    return Report("mock", findings=findings, notes=_notes(mock), command_status=status)


def _serve(session: MockSession, port: int, faults: Sequence[str]) -> Report:
    with session.open(port, faults) as mock, suppress(KeyboardInterrupt):
        print(f"The mock is at {mock.url} (OpenAI SDKs add /v1). Ctrl-C stops it.", file=sys.stderr, flush=True)
        while True:
            time.sleep(WAKE_SECONDS)
    return Report("mock", findings=session.findings(mock, must_be_used=False), notes=_notes(mock))


def _notes(mock: Mock) -> list[str]:
    prompts = sorted({call.prompt for call in mock.calls if call.prompt})
    names = f", answered from {some_of(prompts, 10)}" if prompts else ""
    notes = [f"requests to the mock: {len(mock.calls):,}{names}"]
    if mock.not_applied:
        notes.append(f"a fault did not apply, so a good reply was sent: {mock.not_applied}")
    return notes + host_warnings(mock)
