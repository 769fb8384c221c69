"""The GitHub workflow that `init` writes for the user. Each contract of a repository has its own."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from modelseam.errors import ConfigError
from modelseam.files.document import Document
from modelseam.jsondata import dig
from modelseam.reports.naming import contract_name

CHECKOUT = "actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1"
REUSABLE_WORKFLOW = ".github/workflows/modelseam.yml"
_FOLDER = ".github/workflows"

_COMMIT_TRIGGERS = """\
name: {name}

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
    inputs:
      compare:
        description: Models to compare with today's. Leave it empty to run the nightly probe.
        type: string
        default: ""
"""

_JOBS = """
permissions:
  contents: read

jobs:
"""

_COMMIT_JOB = """\
  # {purpose}
  # It needs no key, so it also runs for forks.
  commit:
{condition}\
    runs-on: ubuntu-latest
    timeout-minutes: {minutes}
    steps:
      - uses: {checkout}
        with:
          persist-credentials: false
{set_up}\
{uses}\
        with:
          mode: check
{inputs}\
"""

_SET_UP = """
      # ---- Your set-up steps go here ----
      # Install what the command below needs, as your own test job does. For example:
      # - run: pip install -r requirements.txt
      # - run: npm ci

"""

_ON_COMMITS = "github.event_name == 'pull_request' || (github.event_name == 'push' && github.ref_type != 'tag')"
_ON_COMMITS_AND_TAGS = "github.event_name == 'pull_request' || github.event_name == 'push'"

_LIVE_JOBS = """
  # Asks the real endpoint, compares with earlier nights, and keeps one issue open while it fails.
  nightly:
    if: github.event_name == 'schedule' || (github.event_name == 'workflow_dispatch' && !inputs.compare)
    permissions:
      contents: read
      issues: write # for the incident issue
{uses}\
    with:
      mode: probe
      issue: true
      timeout-minutes: 30
{location}\
{secrets}\

  # Run by hand, with a model's name: would that model keep the contract, and at what cost?
  compare:
    if: github.event_name == 'workflow_dispatch' && inputs.compare
{uses}\
    with:
      mode: compare
      model: ${{{{ inputs.compare }}}}
      timeout-minutes: 30
{location}\
{secrets}\

  # Fresh evidence from the real endpoint, before anything is published.
  release:
    if: github.event_name == 'push' && github.ref_type == 'tag'
{needs}\
{uses}\
    with:
      mode: gate
      timeout-minutes: 30
{location}\
{secrets}\

  # Put your publishing steps here, or give your own publishing job this `needs:`.
  publish:
    needs: release
    runs-on: ubuntu-latest
    timeout-minutes: 30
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
    command: Sequence[str] = (),
) -> str:
    """The workflow for `action` (OWNER/REPO@REF).

    `variables` reach the live jobs from secrets of the same names. A `command` is run under `check`, on every commit
    and before a release.
    """
    repository, _, ref = action.partition("@")
    location = {} if working_directory == "." else {"working-directory": working_directory}
    location |= {name: path for name, path in (("contract", contract), ("policy", policy)) if path}
    name = contract_name(working_directory, contract)
    head = _COMMIT_TRIGGERS.format(name=_quoted(f"modelseam {name}".replace("${{", "$ {{")) if name else "modelseam")

    commit_job = _commit_job(_uses("      - ", repository, ref), location, command, live)
    if not live:
        return head + _JOBS + commit_job + _WHY_NO_LIVE_JOBS
    live_jobs = _LIVE_JOBS.format(
        uses=_uses("    ", f"{repository}/{REUSABLE_WORKFLOW}", ref),
        needs="    needs: commit # the program must still send what was recorded\n" if command else "",
        location=_inputs(location, indent=6),
        secrets=_secrets(variables),
    )
    return head + _LIVE_TRIGGERS + _JOBS + commit_job + live_jobs


def _commit_job(uses: str, location: Mapping[str, str], command: Sequence[str], live: bool) -> str:
    if command:
        purpose = "Runs your program against its recordings, and fails if what it sends has changed."
        condition, inputs = _ON_COMMITS_AND_TAGS, {**location, "command": shlex.join(command)}
    else:
        purpose = "Pins and goldens, against a local mock."
        condition, inputs = _ON_COMMITS, dict(location)
    return _COMMIT_JOB.format(
        purpose=purpose,
        condition=f"    if: {condition}\n" if live else "",
        minutes=30 if command else 10,
        checkout=CHECKOUT,
        set_up=_SET_UP if command else "",
        uses=uses,
        inputs=_inputs(inputs, indent=10),
    )


def _uses(lead: str, path: str, ref: str) -> str:
    is_commit = re.fullmatch(r"[0-9a-f]{40}", ref)
    exception = "" if is_commit else " # zizmor: ignore[unpinned-uses] takes fixes; pin a commit to opt out"
    return f"{lead}uses: {path}@{ref}{exception}\n"


def _inputs(values: Mapping[str, str], *, indent: int) -> str:
    # GitHub would evaluate `${{` even inside quotes.
    literals = {name: _quoted(value.replace("${{", "${{ '${{' }}")) for name, value in values.items()}
    return "".join(f"{' ' * indent}{name}: {literal}\n" for name, literal in literals.items())


def _quoted(text: str) -> str:
    """A JSON string is also a YAML string, whatever it holds."""
    return json.dumps(text, ensure_ascii=False)


def _secrets(variables: Sequence[str]) -> str:
    lines = "".join(f"        {name}=${{{{ secrets.{name} }}}}\n" for name in dict.fromkeys(variables))
    return f"    secrets:\n      env: |\n{lines}" if lines else ""


def workflow_path(root: str, working_directory: str, contract: str | None) -> str:
    """Where a contract's workflow is, or should be written, relative to the repository's `root`.

    A workflow that already runs modelseam on this contract wins, so that a second `init` adds nothing.
    """
    name = contract_name(working_directory, contract)
    checked = {path.name: set(_contracts_checked_by(path)) for path in sorted(Path(root, _FOLDER).glob("*.y*ml"))}
    for file, contracts in checked.items():
        if name in contracts:
            return f"{_FOLDER}/{file}"
    # A modelseam.yml that names no contract is the user's own way of checking the one at the top.
    if "modelseam.yml" not in checked or not (name or checked["modelseam.yml"]):
        return f"{_FOLDER}/modelseam.yml"
    stem = "modelseam-" + ("-".join(re.findall(r"\w+", name.lower()))[:100] or "root")
    files = (f"{stem}.yml" if number == 1 else f"{stem}-{number}.yml" for number in count(1))
    return f"{_FOLDER}/{next(file for file in files if file not in checked)}"


def _contracts_checked_by(workflow: Path) -> Iterator[str]:
    """The names of the contracts that a workflow gives to the action or to the reusable workflow."""
    try:
        jobs = dig(Document(workflow.name, workflow.read_text("utf-8-sig")).data, "jobs")
    except (ConfigError, OSError, UnicodeError):
        return  # GitHub cannot run it either
    for caller in _jobs_and_steps(jobs):
        if "modelseam" in str(dig(caller, "uses")).lower() or dig(caller, "with", "mode") in ("check", "probe", "gate"):
            folder, contract = str(dig(caller, "with", "working-directory") or "."), dig(caller, "with", "contract")
            path = posixpath.join(folder, str(contract or ""))
            is_file = path.endswith((".yml", ".yaml", ".json"))
            yield contract_name(posixpath.dirname(path), posixpath.basename(path)) if is_file else contract_name(path)


def _jobs_and_steps(jobs: Any) -> Iterator[Any]:
    for job in jobs.values() if isinstance(jobs, dict) else ():
        yield job
        if isinstance(steps := dig(job, "steps"), list):
            yield from steps
