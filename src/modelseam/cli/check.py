"""`check`: everything that needs no key."""

from modelseam.checking.check import check
from modelseam.cli.options import project_command
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.mock.session import open_session
from modelseam.reports.report import Report


@project_command("check", live=False, takes_program=True)
def command(project: Project, selection: Selection, program: list[str]) -> Report:
    """Enforce the pins and replay the goldens, offline. With a command, also run that under the mock."""
    return check(open_session(project, selection, program), selection, program)
