"""`record`: new evidence from the live endpoint."""

import click

from modelseam.cli.options import project_command
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.errors import ConfigError, suggest
from modelseam.recording.record import record
from modelseam.reports.report import Report
from modelseam.signals import Signal


def _signals(ctx: click.Context, param: click.Parameter, names: tuple[str, ...]) -> tuple[str, ...]:
    known = [signal.value for signal in Signal]
    for name in names:
        if name not in known:
            raise click.BadParameter(f'there is no signal "{name}"; {suggest(name, known)}')
    return names


@project_command("record", live=True, takes_program=True)
@click.option("--all", "everything", is_flag=True, help="Record everything anew, current evidence too.")
@click.option("--prune", is_flag=True, help="If the command succeeds, delete the exchanges that the source has lost.")
@click.option("--force", is_flag=True, help="With --prune, delete all that the command did not send.")
@click.option(
    "--allow", multiple=True, metavar="SIGNAL", callback=_signals, help="Save the command's replies that have this."
)
def command(
    project: Project,
    selection: Selection,
    everything: bool,
    prune: bool,
    force: bool,
    allow: tuple[str, ...],
    program: list[str],
) -> Report:
    """Get new evidence from the live endpoint: the goldens that are due, and with a command, what it sends."""
    if force and not prune:
        raise ConfigError("--force is for --prune; give both, or neither")
    if not program and (prune or allow):
        option = "--prune" if prune else "--allow"
        raise ConfigError(f"{option} is about a program's requests; put its command after --")
    return record(project, selection, program, everything=everything, prune=prune, force=force, allow=allow)
