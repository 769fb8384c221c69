"""`gate`: `check`, then a fresh probe, then what the nightly history must show."""

from modelseam.cli.check import check
from modelseam.cli.options import project_command
from modelseam.cli.stores import store_of
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.mock.session import MockSession
from modelseam.probing.plan import plan_of
from modelseam.probing.probe import probe_for_release
from modelseam.probing.progress import progress_bar
from modelseam.reports.report import Report


@project_command("gate", live=True)
def command(project: Project, selection: Selection) -> Report:
    """Decide a release: check, a fresh probe, then the history."""
    calls, notes = plan_of(project, selection)
    # A fallback has no goldens, so with only that chosen the prompts are checked on their own endpoints.
    only_fallbacks = all(call.endpoint.name not in call.prompt.endpoints for call in calls)
    to_check = Selection(selection.prompt_names) if only_fallbacks else selection
    has_evidence = project.contract.prompts or any(call.recorded for call in calls)  # the built-in ping has none
    checked = check(MockSession(project, to_check), to_check) if has_evidence else Report("check")
    if checked.exit_status:
        return checked._replace(command="gate", notes=["the check failed, so no live call was made"])

    with store_of(project) as store, progress_bar() as progress:
        report = probe_for_release(project, calls, store, progress)
    return report._replace(findings=[*checked.findings, *report.findings], notes=[*notes, *report.notes])
