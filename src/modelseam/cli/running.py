"""How every command starts and ends: the project read, the report shown, the runner told, and the exit status."""

import os
import sys
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from modelseam.contract.project import Project, find_files, read_project
from modelseam.contract.selection import Selection
from modelseam.errors import ConfigError, Mistake
from modelseam.files.paths import relative_path
from modelseam.github.context import in_actions, is_on, refuse_commit_events
from modelseam.github.runner import adopt_secret_lines, publish
from modelseam.reports.escape import for_log
from modelseam.reports.formats import RENDERERS
from modelseam.reports.report import Report

_ONLY_SHOW = ("render", "history")  # they print a text, and have no report


class Invocation(NamedTuple):
    command: str
    live: bool
    contract: str | None
    policy: str | None
    output_format: str = "text"
    selection: Selection = Selection()


def run_command(invocation: Invocation, run: Callable[[Project], Report | str]) -> NoReturn:
    """Runs a command on the project. A command that only shows something returns its text."""
    command = invocation.command
    folder, contract, runbook, was_allowed = ".", None, None, False
    try:
        if invocation.live:
            refuse_commit_events(command)
            was_allowed = True
            adopt_secret_lines()
        files = find_files(invocation.contract, invocation.policy, os.environ)
        folder, contract = relative_path(files.folder.path), files.contract
        project = read_project(files)._replace(may_call_live=invocation.live)
        runbook = project.policy.runbook
        report = run(project)
    except ConfigError as error:
        report = Report(command, errors=error.mistakes)
    except KeyboardInterrupt:
        report = Report(command, interrupted=True)
    if isinstance(report, str):
        sys.stdout.write(report)
        sys.exit(0)

    report = report._replace(folder=folder, contract=contract, runbook=runbook)
    if report.interrupted:
        report = report._replace(errors=[Mistake("interrupted: this report has only what was done by then")])
    elif command == "probe" and was_allowed and in_actions() and is_on("MODELSEAM_ISSUE"):
        report = _with_issues(report, invocation)
    _show(report, invocation)
    sys.exit(report.exit_status)


def _show(report: Report, invocation: Invocation) -> None:
    is_reporting = invocation.command not in _ONLY_SHOW
    if is_reporting and in_actions():
        try:
            publish(report)
        except OSError as error:
            print(for_log(f"modelseam: cannot write the summary or the outputs: {error}"), file=sys.stderr)
    if is_reporting:
        sys.stdout.write(RENDERERS[invocation.output_format](report))
    if report.errors and (invocation.output_format != "text" or not is_reporting):
        sys.stderr.write(RENDERERS["text"](Report(report.command, errors=report.errors, folder=report.folder)))


def _with_issues(report: Report, invocation: Invocation) -> Report:
    from modelseam.github.issues import keep_issues  # it imports requests, which only a probe may pay for

    # Open issues are found by a hash of this text, so it must stay the same from release to release.
    place = relative_path(invocation.contract or ".", os.environ.get("GITHUB_WORKSPACE") or ".")
    names, endpoints = invocation.selection
    scope = ["this repository" if place == "." else place, *names, *(f"@ {name}" for name in endpoints)]
    return keep_issues(report, " ".join(scope))
