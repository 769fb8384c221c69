"""`record`: new evidence from the live endpoint."""

import click

from modelseam.cli.options import project_command
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.errors import ConfigError, suggest
from modelseam.evidence.collection import Recordings
from modelseam.findings import Spent
from modelseam.github.runner import WARNING_NOTE
from modelseam.probing.progress import progress_bar
from modelseam.recording.declared import record_goldens
from modelseam.recording.program import record_program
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
    has_recordings = bool(project.contract.recordings.names)
    removed = Recordings(project, Selection()).remove_secrets() if has_recordings and not program else None
    goldens = Report("record")
    if not (program or removed) or selection.golden_prompts(project.contract, may_be_none=True):
        with progress_bar() as progress:
            goldens = record_goldens(project, selection, progress, everything=everything)
    if not program:
        return goldens._replace(notes=[*goldens.notes, WARNING_NOTE + removed]) if removed else goldens
    if goldens.exit_status:
        return goldens._replace(notes=[*goldens.notes, "a golden was not recorded, so the command was not run"])
    ran = record_program(project, selection, program, everything=everything, prune=prune, force=force, allow=allow)
    return ran._replace(
        results=[*goldens.results, *ran.results],
        findings=[*goldens.findings, *ran.findings],
        notes=[*goldens.notes, *ran.notes],
        spent=_together(goldens.spent, ran.spent),
    )


def _together(first: Spent, second: Spent) -> Spent:
    costs = [each.cost for each in (first, second) if each.calls]
    cost = None if not costs or None in costs else sum(filter(None, costs))
    return Spent(first.calls + second.calls, first.tokens + second.tokens, cost)
