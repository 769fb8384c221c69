"""Where a run is on GitHub, and what its workflow allows: which events may spend a key, and what may be kept."""

import os

from modelseam.errors import ConfigError
from modelseam.files.paths import relative_path

_LIVE_EVENTS = ("schedule", "release", "workflow_dispatch")
_ADDABLE_EVENTS = ("push", "repository_dispatch")


def is_on(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() == "true"


def in_actions() -> bool:
    return is_on("GITHUB_ACTIONS")


def may_keep_content() -> bool:
    """Caches, artifacts and issues are not masked, and forks can read them."""
    return not in_actions() or is_on("MODELSEAM_INCLUDE_CONTENT")


def repository_name() -> str:
    return os.environ.get("GITHUB_REPOSITORY", "").rpartition("/")[2] or "modelseam"


def from_workspace(path: str) -> str:
    """A path as GitHub names it: from the top of the checkout."""
    return relative_path(os.path.realpath(path), os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or "."))


def run_link() -> str:
    """A sentence in Markdown, or nothing where the run has no address."""
    server, repository, run = (os.environ.get(f"GITHUB_{name}") for name in ("SERVER_URL", "REPOSITORY", "RUN_ID"))
    if not (server and repository and run):
        return ""
    return f"[The run]({server}/{repository}/actions/runs/{run}) has the details."


def refuse_commit_events(command: str) -> None:
    """On a commit event, whoever wrote the commit would choose where the key is sent."""
    if not in_actions():
        return
    added = os.environ.get("MODELSEAM_ALLOW_EVENTS", "").replace(",", " ").split()
    if others := [event for event in added if event not in _ADDABLE_EVENTS + _LIVE_EVENTS]:
        raise ConfigError(f"allow-events can add only push and repository_dispatch, not {', '.join(others)}")
    event = os.environ.get("GITHUB_EVENT_NAME") or "unknown"
    is_tag_push = event == "push" and os.environ.get("GITHUB_REF", "").startswith("refs/tags/")
    if event not in (*_LIVE_EVENTS, *added) and not is_tag_push:
        way = f", or for a release from a branch set `allow-events: {event}`" if event in _ADDABLE_EVENTS else ""
        raise ConfigError(
            f"{command} calls the live endpoint, so it is refused on a {event} event, and nothing was sent. "
            f"It runs on schedule, release, workflow_dispatch and a tag push. Use `mode: check` here{way}"
        )
