"""Keeps one issue open while the probe fails. The issue holds signals and counts, and no content unless asked."""

import os
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import Any
from urllib.parse import urlsplit

import requests

from modelseam.calling.transport.routes import is_loopback
from modelseam.contract.calls import sha256
from modelseam.github.context import may_keep_content
from modelseam.github.runner import WARNING_NOTE
from modelseam.reports.escape import code
from modelseam.reports.layout import causes, docs_link
from modelseam.reports.markdown import render_markdown, runbook_link
from modelseam.reports.report import Report

_LABEL, _AUTHOR = "modelseam", "github-actions[bot]"
_MOST_PAGES, _MOST_LISTED, _LONGEST_BODY = 20, 10, 50_000


class _Refusal(Exception):
    pass


def keep_incident(report: Report, scope: str) -> str | None:
    """Opens, updates or closes the issue of a scope, and says what it did. It never raises."""
    try:
        return _Issues(f"<!-- modelseam incident {sha256(scope)[:16]} -->").sync(report, scope)
    except _Refusal as refusal:
        problem = str(refusal)
    except (requests.RequestException, ValueError, LookupError, TypeError, AttributeError) as error:
        problem = f"the GitHub API could not be used ({type(error).__name__})"
    return f"{WARNING_NOTE}the incident issue is not up to date: {problem}"


class _Issues:
    def __init__(self, marker: str) -> None:
        self._marker = marker
        token = os.environ.get("MODELSEAM_GITHUB_TOKEN") or os.environ.get("GITHUB_TOKEN")
        if not token or not os.environ.get("GITHUB_REPOSITORY"):
            raise _Refusal("there is no token or no repository in the environment")
        api = os.environ.get("GITHUB_API_URL") or "https://api.github.com"
        self._url = f"{api.rstrip('/')}/repos/{os.environ['GITHUB_REPOSITORY']}/issues"
        self._session = requests.Session()
        self._session.trust_env = not is_loopback(urlsplit(api).hostname or "")
        self._session.headers.update({"accept": "application/vnd.github+json", "authorization": f"Bearer {token}"})
        self._session.auth = lambda request: request  # or .netrc would replace the token

    def sync(self, report: Report, scope: str) -> str | None:
        issue = next(self._open_incidents(), None)
        if report.verdict in ("pass", "warn"):
            if issue is None:
                return None
            self._send("PATCH", f"/{issue['number']:d}", state="closed", state_reason="completed")
            self._send("POST", f"/{issue['number']:d}/comments", body=f"The probe passes again. {_run_link()}")
            return f"closed incident issue {issue['number']}"

        failing = sorted({(f.signal.value, s.endpoint if s else "") for s, f in report.every_finding() if f.fails})
        fingerprint = f"<!-- causes {sha256(repr([failing, bool(report.errors)]))[:16]} -->"
        names = ", ".join(dict.fromkeys(signal for signal, _ in failing)) or "the probe cannot run"
        content = {
            "title": f"modelseam: {names}"[:200],
            "body": f"{self._marker}\n{fingerprint}\n{_body(report, scope)}",
        }
        if issue is None:
            return f"opened incident issue {self._send('POST', '', labels=[_LABEL], **content).json()['number']:d}"
        if fingerprint in issue["body"]:
            return f"incident issue {issue['number']:d} is still open, with the same causes"
        self._send("PATCH", f"/{issue['number']:d}", **content)
        self._send("POST", f"/{issue['number']:d}/comments", body=f"The causes are now: {names}. {_run_link()}")
        return f"updated incident issue {issue['number']}"

    def _open_incidents(self) -> Iterator[dict[str, Any]]:
        for narrowed_by in ({"labels": _LABEL}, {"creator": _AUTHOR}):
            for page in range(1, _MOST_PAGES + 1):
                response = self._send("GET", "", state="open", per_page=100, page=page, **narrowed_by)
                yield from filter(self._is_ours, response.json())
                if "next" not in response.links:
                    break

    def _is_ours(self, issue: dict[str, Any]) -> bool:
        """Anyone can open an issue with our marker in it, but not as our author or with a label."""
        labels = [label["name"] if isinstance(label, dict) else label for label in issue.get("labels") or ()]
        trusted = _LABEL in labels or (issue.get("user") or {}).get("login") == _AUTHOR
        is_open_issue = "pull_request" not in issue and issue.get("state", "open") == "open"
        return trusted and is_open_issue and (issue.get("body") or "").startswith(self._marker)

    def _send(self, method: str, path: str, **fields: Any) -> requests.Response:
        where: Any = {"params" if method == "GET" else "json": fields}
        response = self._session.request(method, self._url + path, timeout=15, allow_redirects=False, **where)
        if response.status_code >= 300:
            hints = {403: "; grant the job `issues: write`", 410: "; issues are turned off in this repository"}
            raise _Refusal(f"the GitHub API answered HTTP {response.status_code}{hints.get(response.status_code, '')}")
        return response


def _run_link() -> str:
    parts = [os.environ.get(f"GITHUB_{name}") for name in ("SERVER_URL", "REPOSITORY", "RUN_ID")]
    return "[The run]({}/{}/actions/runs/{}) has the details.".format(*parts) if all(parts) else ""


def _that_fit(lines: list[str]) -> list[str]:
    """GitHub refuses a long body. Whole lines are left out, since half a code span would be read as markup."""
    fitting = sum(length <= _LONGEST_BODY for length in accumulate(len(line) + 1 for line in lines))
    return lines if fitting == len(lines) else [*lines[:fitting], "", "_The rest is left out here._"]


def _body(report: Report, scope: str) -> str:
    lines = [f"The live probe of {code(scope)} is failing. {_run_link()}", ""]
    if may_keep_content():
        lines.append(render_markdown(report, _LONGEST_BODY))
    else:
        lines += [f"- {code(str(mistake))}" for mistake in report.errors[:_MOST_LISTED]]
        for cause in (cause for cause in causes(report) if cause.fails):
            counts: Counter[str] = Counter()
            for label, _, times in cause.occurrences:
                counts[label] += times
            lines.append(f"- [`{cause.signal}`]({docs_link(cause.signal)}): {cause.signal.meaning} {cause.signal.cure}")
            lines += [f"  - {code(label[:100])}: {n:,}" for label, n in counts.most_common(_MOST_LISTED) if label]
        lines = _that_fit(lines)
        if report.runbook:
            lines += ["", runbook_link(report.runbook)]
    return "\n".join([*lines, "", "This issue changes only when the causes do, and closes when the probe passes."])
