"""Brings the repository's issues up to date after a probe."""

import requests

from modelseam.github.context import from_workspace, may_keep_content
from modelseam.github.incident import Incident
from modelseam.github.issues_api import IssuesApi, Refusal, Update
from modelseam.github.notices import keep_notices
from modelseam.github.runner import WARNING_NOTE
from modelseam.reports.public import without_content
from modelseam.reports.report import Report


def keep_issues(report: Report, scope: str) -> Report:
    """Returns the report with notes on what was done. Trouble with GitHub is a warning, and never hides the verdict.

    `scope` names what was probed. Each scope has issues of its own.
    """
    updates: list[Update] = []
    problem = None
    try:
        api = IssuesApi()
        incident = Incident(api, scope)
        if report.exit_status:
            report = report._replace(failing_since=incident.failing_since(report))
            updates.append(incident.keep_open(_for_an_issue(report)))
        elif incident.issue:
            report = report._replace(was_failing=True)
            updates.append(incident.close(incident.issue, _for_an_issue(report)))
        updates.extend(keep_notices(api, _for_an_issue(report), scope))
    except Refusal as refusal:
        problem = str(refusal)
    except (requests.RequestException, ValueError, LookupError, TypeError, AttributeError) as error:
        problem = f"the GitHub API could not be used ({type(error).__name__})"

    notes = [*report.notes, *(update.note for update in updates)]
    if problem:
        notes.append(f"{WARNING_NOTE}the issues are not up to date: {problem}")
    is_unknown = problem is not None and not updates
    return report._replace(notes=notes, issues_changed=None if is_unknown else any(each.is_news for each in updates))


def _for_an_issue(report: Report) -> Report:
    report = report._replace(folder=from_workspace(report.folder))
    return report if may_keep_content() else without_content(report)
