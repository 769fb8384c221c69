"""`gate`: `check`, then a fresh probe, then what the nightly history must show."""

from modelseam.checking.check import check_files
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.history.store import Store
from modelseam.mock.session import open_session
from modelseam.probing.plan import plan_of
from modelseam.probing.probe import probe_for_release
from modelseam.probing.progress import progress_bar
from modelseam.reports.report import Report
from modelseam.signals import Action, Signal


def gate(project: Project, selection: Selection, store: Store | None) -> Report:
    calls, notes = plan_of(project, selection)
    report = Report("gate", notes=notes)
    if project.contract.prompts or any(call.recorded for call in calls):  # the built-in ping has no evidence
        # A fallback has no goldens, so with only that chosen the prompts are checked on their own endpoints.
        only_fallbacks = all(call.endpoint.name not in call.prompt.endpoints for call in calls)
        to_check = Selection(selection.prompt_names) if only_fallbacks else selection
        # A policy may let carried replies through a pull request, but no release rests on them.
        policy = project.policy._replace(actions={**project.policy.actions, Signal.GOLDEN_CARRIED: Action.CLOSED})
        checked = check_files(open_session(project._replace(policy=policy), to_check), to_check)
        if checked.exit_status:
            return checked._replace(command="gate", notes=["the check failed, so no live call was made"])
        report = report._replace(findings=checked.findings)
    with progress_bar() as progress:
        return report.followed_by(probe_for_release(project, calls, store, progress))
