"""The little of GitHub's Issues API that modelseam uses."""

import os
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests

from modelseam.calling.transport.routes import is_loopback

LONGEST_BODY = 50_000  # GitHub refuses more than 65,536 characters
_LABEL, _AUTHOR = "modelseam", "github-actions[bot]"
_MOST_PAGES = 20
_HINTS = {403: "; grant the job `issues: write`", 410: "; issues are turned off in this repository"}


class Refusal(Exception):
    """GitHub cannot be asked, or said no."""


class Issue(NamedTuple):
    number: int
    body: str
    is_open: bool
    created_at: float


class Update(NamedTuple):
    """What was done to an issue."""

    note: str
    is_news: bool  # whether people were notified


class IssuesApi:
    def __init__(self) -> None:
        token = os.environ.get("MODELSEAM_GITHUB_TOKEN") or os.environ.get("GITHUB_TOKEN")
        if not token or not os.environ.get("GITHUB_REPOSITORY"):
            raise Refusal("there is no token or no repository in the environment")
        api = os.environ.get("GITHUB_API_URL") or "https://api.github.com"
        self._url = f"{api.rstrip('/')}/repos/{os.environ['GITHUB_REPOSITORY']}/issues"
        self._session = requests.Session()
        self._session.trust_env = not is_loopback(urlsplit(api).hostname or "")
        self._session.headers.update({"accept": "application/vnd.github+json", "authorization": f"Bearer {token}"})
        self._session.auth = lambda request: request  # or .netrc would replace the token

    def ours(self, marker: str, *, state: str) -> Iterator[Issue]:
        """Our issues whose body starts with `marker`, the newest first. `state` is open or all."""
        seen: set[int] = set()
        # Someone may have removed the label, and with a personal token the author is a person.
        for narrowed_by in ({"labels": _LABEL}, {"creator": _AUTHOR}):
            for page in range(1, _MOST_PAGES + 1):
                response = self._send("GET", "", state=state, per_page=100, page=page, **narrowed_by)
                for fields in response.json():
                    if _is_ours(fields, marker) and fields["number"] not in seen:
                        seen.add(fields["number"])
                        yield _issue(fields)
                if "next" not in response.links:
                    break

    def open(self, title: str, body: str) -> int:
        return int(self._send("POST", "", title=title, body=body, labels=[_LABEL]).json()["number"])

    def edit(self, issue: Issue, **fields: str) -> None:
        """An edit of the title or the body notifies nobody."""
        self._send("PATCH", f"/{issue.number}", **fields)

    def comment(self, issue: Issue, text: str) -> None:
        self._send("POST", f"/{issue.number}/comments", body=text)

    def _send(self, method: str, path: str, **fields: Any) -> requests.Response:
        where: Any = {"params" if method == "GET" else "json": fields}
        response = self._session.request(method, self._url + path, timeout=15, allow_redirects=False, **where)
        if response.status_code >= 300:
            raise Refusal(f"the GitHub API answered HTTP {response.status_code}{_HINTS.get(response.status_code, '')}")
        return response


def _is_ours(fields: dict[str, Any], marker: str) -> bool:
    """Anyone can open an issue with our marker in it, but not as our author or with a label."""
    labels = [label["name"] if isinstance(label, dict) else label for label in fields.get("labels") or ()]
    is_trusted = _LABEL in labels or (fields.get("user") or {}).get("login") == _AUTHOR
    return is_trusted and "pull_request" not in fields and (fields.get("body") or "").startswith(marker)


def _issue(fields: dict[str, Any]) -> Issue:
    created_at = datetime.fromisoformat(fields["created_at"]) if "created_at" in fields else datetime.now()
    is_open = fields.get("state", "open") == "open"
    return Issue(number=int(fields["number"]), body=fields["body"], is_open=is_open, created_at=created_at.timestamp())
