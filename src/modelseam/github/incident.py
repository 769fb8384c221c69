"""Keeps one issue open, and current, while the probe fails."""

import time

from modelseam.contract.calls import sha256
from modelseam.github.context import repository_name, run_link
from modelseam.github.issues_api import LONGEST_BODY, Issue, IssuesApi, Update
from modelseam.reports.escape import code
from modelseam.reports.headline import headline
from modelseam.reports.layout import moment
from modelseam.reports.markdown import render_failure
from modelseam.reports.naming import contract_name
from modelseam.reports.report import Report


class Incident:
    def __init__(self, api: IssuesApi, scope: str) -> None:
        self._api = api
        self._marker = f"<!-- modelseam incident {sha256(scope)[:16]} -->"
        self.issue = next(api.ours(self._marker, state="open"), None)

    def failing_since(self, report: Report) -> float:
        """The history can be lost, and lacks the runs that could not start, so the issue's age counts too."""
        known = [report.failing_since, self.issue.created_at if self.issue else None]
        return min(filter(None, known), default=time.time())

    def close(self, issue: Issue, report: Report) -> Update:
        self._api.edit(issue, state="closed", state_reason="completed")
        self._api.comment(issue, f"The probe passes again: {_headline_as_code(report)}. {run_link()}")
        return Update(f"closed incident issue {issue.number}", is_news=True)

    def keep_open(self, report: Report) -> Update:
        """The title and body follow every run. Only a change of causes gets a comment, since that notifies people."""
        fingerprint = _fingerprint(report)
        title, body = headline(report, repository_name()), f"{self._marker}\n{fingerprint}\n{_body(report)}"
        if self.issue is None:
            return Update(f"opened incident issue {self._api.open(title, body)}", is_news=True)
        self._api.edit(self.issue, title=title, body=body)
        if fingerprint in self.issue.body:
            return Update(f"incident issue {self.issue.number} is still open, with the same causes", is_news=False)
        self._api.comment(self.issue, f"The causes have changed: {_headline_as_code(report)}. {run_link()}")
        return Update(f"updated incident issue {self.issue.number}", is_news=True)


def _headline_as_code(report: Report) -> str:
    return code(headline(report, repository_name()))


def _fingerprint(report: Report) -> str:
    failing = {(f.signal.value, sample.endpoint if sample else "") for sample, f in report.every_finding() if f.fails}
    return f"<!-- causes {sha256(repr([sorted(failing), bool(report.errors)]))[:16]} -->"


def _body(report: Report) -> str:
    state = "cannot run" if report.errors else "is failing"
    return (
        f"The live probe of {contract_as_code(report)} {state}. {run_link()}\n\n"
        f"{render_failure(report, LONGEST_BODY)}\n"
        f"---\n\nEach probe updates this issue, last on {moment(time.time())}. The first that passes closes it.\n"
    )


def contract_as_code(report: Report) -> str:
    name = contract_name(report.folder, report.contract) or report.contract
    return code(name) if name else "this repository"
