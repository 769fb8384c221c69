"""`gate`: decides a release."""

from modelseam.checking.gate import gate
from modelseam.cli.options import project_command
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.history.opening import store_of
from modelseam.reports.report import Report


@project_command("gate", live=True)
def command(project: Project, selection: Selection) -> Report:
    """Decide a release: check, a fresh probe, then the history."""
    with store_of(project) as store:
        return gate(project, selection, store)
