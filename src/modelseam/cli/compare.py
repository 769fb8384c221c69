"""`compare`: can we change model, and what will it cost?"""

import click

from modelseam.cli.options import project_command
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.probing.compare import USUAL_SAMPLES, compare
from modelseam.probing.progress import progress_bar
from modelseam.reports.report import Report


@project_command("compare", live=True)
@click.option("--model", "models", multiple=True, metavar="NAME", help="A candidate model, on today's endpoints.")
@click.option("--with", "others", multiple=True, metavar="ENDPOINT", help="A candidate endpoint of the contract.")
@click.option(
    "--samples",
    type=click.IntRange(1, 100_000),
    help=f"Calls for each case and model. Default: {USUAL_SAMPLES}, or as many as the budget allows.",
)
def command(
    project: Project, selection: Selection, models: tuple[str, ...], others: tuple[str, ...], samples: int | None
) -> Report:
    """Send the same requests to today's model and to candidates. Fails if a candidate breaks the contract."""
    with progress_bar() as progress:
        return compare(project, selection, models, others, samples, progress)
