"""`history`: what the store holds."""

import click

from modelseam.cli.options import chosen_format, duration, project_command
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.past.summary import summary_of
from modelseam.reports.escape import safe_json
from modelseam.reports.history import render_history


@project_command("history", live=False, formats=("text", "json", "markdown"))
@click.option("--since", "window", default="24h", callback=duration, metavar="DURATION", show_default=True)
def command(project: Project, selection: Selection, window: float) -> str:
    """Show which models answered, how each prompt fared, and what it cost."""
    summary = summary_of(project, selection, window)
    if chosen_format() == "json":
        return safe_json(summary, indent=2) + "\n"
    return render_history(summary, as_markdown=chosen_format() == "markdown")
