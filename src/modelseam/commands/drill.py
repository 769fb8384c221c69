"""`drill`: injects every fault, to show what the policy does, or what a program does."""

import click

from modelseam.commands.drill_command import drill_command
from modelseam.commands.drill_policy import drill_policy
from modelseam.commands.options import duration, project_command
from modelseam.commands.progress import progress_bar
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.reports.report import Report
from modelseam.serving.faults import FAULTS, read_script


@project_command("drill", live=False, takes_program=True)
@click.option("--fault", "faults", multiple=True, metavar="NAME", help="Only this fault.")
@click.option(
    "--timeout", default="10s", callback=duration, metavar="DURATION", help="When the command counts as hung."
)
def command(
    project: Project, selection: Selection, faults: tuple[str, ...], timeout: float, program: list[str]
) -> Report:
    """Inject every fault. Shows what the policy does, or what a command does."""
    chosen = list(filter(None, read_script(faults))) or list(FAULTS.values())
    if not program:
        return drill_policy(project, selection, chosen)
    with progress_bar() as progress:
        return drill_command(project, selection, program, chosen, timeout, progress)
