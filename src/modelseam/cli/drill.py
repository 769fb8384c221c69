"""`drill`: injects every fault, to show what the policy does, or what a program does."""

import click

from modelseam.cli.options import duration, project_command
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.drills.policy import drill_policy
from modelseam.drills.program import drill_command
from modelseam.errors import ConfigError
from modelseam.faults.table import FAULTS, read_script
from modelseam.reports.report import Report


@project_command("drill", live=False, takes_program=True)
@click.option("--fault", "faults", multiple=True, metavar="NAME", help="Only this fault.")
@click.option(
    "--timeout", default="10s", callback=duration, metavar="DURATION", help="When the command counts as hung."
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="The mock's, for a command that needs one. Default: any."
)
def command(
    project: Project, selection: Selection, faults: tuple[str, ...], timeout: float, port: int, program: list[str]
) -> Report:
    """Inject every fault. Shows what the policy does, or what a command does."""
    chosen = list(filter(None, read_script(faults))) or list(FAULTS.values())
    if program:
        return drill_command(project, selection, program, chosen, patience=timeout, port=port)
    if port:
        raise ConfigError("--port is for a drill of your own program; add `-- COMMAND`")
    return drill_policy(project, selection, chosen)
