"""The GitHub workflow that `init` writes for the user."""

import json
import re
from collections.abc import Mapping, Sequence

CHECKOUT = "actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1"
REUSABLE_WORKFLOW = ".github/workflows/modelseam.yml"

_COMMIT_TRIGGERS = """\
name: modelseam

on:
  pull_request:
  push:
    branches: ["**"]
"""

_LIVE_TRIGGERS = """\
    tags: ["v*"]
  schedule:
    - cron: "17 3 * * *" # off the hour, when GitHub drops fewer runs
  workflow_dispatch:
"""

_JOBS = """
permissions:
  contents: read

jobs:
"""

_COMMIT_JOB = """\
  # Pins and goldens, against a local mock. It needs no key, so it also runs for forks.
  commit:
{condition}\
    runs-on: ubuntu-latest
    steps:
      - uses: {checkout}
        with:
          persist-credentials: false
{uses}\
        with:
          mode: check
{location}\
"""

_ON_COMMITS = (
    "    if: github.event_name == 'pull_request' || (github.event_name == 'push' && github.ref_type != 'tag')\n"
)

_LIVE_JOBS = """
  # Asks the real endpoint, compares with earlier nights, and keeps one issue open while it fails.
  nightly:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    permissions:
      contents: read
      issues: write # for the incident issue
{uses}\
    with:
      mode: probe
      issue: true
{location}\
{secrets}\

  # Fresh evidence from the real endpoint, before anything is published.
  release:
    if: github.event_name == 'push' && github.ref_type == 'tag'
{uses}\
    with:
      mode: gate
{location}\
{secrets}\

  # Put your publishing steps here, or give your own publishing job this `needs:`.
  publish:
    needs: release
    runs-on: ubuntu-latest
    steps:
      - run: echo "The gate passed for $GITHUB_REF_NAME."
"""

_WHY_NO_LIVE_JOBS = """
# There is no nightly or release job: the endpoint is on loopback, which a GitHub runner cannot reach.
"""


def workflow_text(
    *,
    action: str,
    working_directory: str,
    contract: str | None,
    variables: Sequence[str],
    live: bool,
    policy: str | None = None,
) -> str:
    """The workflow for `action` (OWNER/REPO@REF). `variables` reach the live jobs from secrets of the same names."""
    repository, _, ref = action.partition("@")
    location = {} if working_directory == "." else {"working-directory": working_directory}
    location |= {name: path for name, path in (("contract", contract), ("policy", policy)) if path}

    commit_job = _COMMIT_JOB.format(
        condition=_ON_COMMITS if live else "",
        checkout=CHECKOUT,
        uses=_uses("      - ", repository, ref),
        location=_inputs(location, indent=10),
    )
    if not live:
        return _COMMIT_TRIGGERS + _JOBS + commit_job + _WHY_NO_LIVE_JOBS
    live_jobs = _LIVE_JOBS.format(
        uses=_uses("    ", f"{repository}/{REUSABLE_WORKFLOW}", ref),
        location=_inputs(location, indent=6),
        secrets=_secrets(variables),
    )
    return _COMMIT_TRIGGERS + _LIVE_TRIGGERS + _JOBS + commit_job + live_jobs


def _uses(lead: str, path: str, ref: str) -> str:
    is_commit = re.fullmatch(r"[0-9a-f]{40}", ref)
    exception = "" if is_commit else " # zizmor: ignore[unpinned-uses] takes fixes; pin a commit to opt out"
    return f"{lead}uses: {path}@{ref}{exception}\n"


def _inputs(values: Mapping[str, str], *, indent: int) -> str:
    return "".join(f"{' ' * indent}{name}: {_literal(value)}\n" for name, value in values.items())


def _literal(text: str) -> str:
    # A JSON string is a YAML string, whatever the path holds. GitHub would evaluate `${{` even inside quotes.
    return json.dumps(text.replace("${{", "${{ '${{' }}"), ensure_ascii=False)


def _secrets(variables: Sequence[str]) -> str:
    lines = "".join(f"        {name}=${{{{ secrets.{name} }}}}\n" for name in dict.fromkeys(variables))
    return f"    secrets:\n      env: |\n{lines}" if lines else ""
