"""`probe`: each case on each endpoint and fallback, live."""

from modelseam.cli.options import project_command
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.history.opening import store_of
from modelseam.probing.plan import plan_of
from modelseam.probing.probe import probe
from modelseam.probing.progress import progress_bar
from modelseam.reports.report import Report


@project_command("probe", live=True)
def command(project: Project, selection: Selection) -> Report:
    """Call each endpoint with each case, and name what it does wrong."""
    plan = plan_of(project, selection)
    with store_of(project) as store, progress_bar() as progress:
        report = probe(project, plan.calls, store, progress)
    return report._replace(notes=[*plan.notes, *report.notes])
