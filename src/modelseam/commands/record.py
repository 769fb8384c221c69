"""`record`: new evidence from the live endpoint."""

import click

from modelseam.commands.options import project_command
from modelseam.commands.progress import progress_bar
from modelseam.commands.record_goldens import record_goldens
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.reports.report import Report


@project_command("record", live=True)
@click.option("--all", "everything", is_flag=True, help="Record every golden, current ones too.")
def command(project: Project, selection: Selection, everything: bool) -> Report:
    """Get new goldens from the live endpoint. By default, all but those that are recorded and current."""
    with progress_bar() as progress:
        return record_goldens(project, selection, progress, everything=everything)
