"""How every command ends: the report on standard output, the runner told, and the exit status."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from modelseam.errors import ConfigError, Mistake
from modelseam.files.paths import relative_path
from modelseam.github.context import in_actions, is_on, refuse_commit_events
from modelseam.reports.escape import for_log
from modelseam.reports.formats import RENDERERS
from modelseam.reports.report import Report

if TYPE_CHECKING:
    from modelseam.contract.project import Project
    from modelseam.history.store import Store

_LIVE_COMMANDS = ("record", "probe", "gate")


class Invocation(NamedTuple):
    command: str
    contract: str | None
    policy: str | None
    output_format: str = "text"
    endpoints: tuple[str, ...] = ()
    names: tuple[str, ...] = ()


def finish(invocation: Invocation, run: "Callable[[Project], Report | str]") -> NoReturn:
    """Runs a command on the project. A command that only shows something returns its text."""
    from modelseam.contract.project import find_files, read_project  # not for --help

    command = invocation.command
    folder, runbook, allowed = ".", None, False
    try:
        if command in _LIVE_COMMANDS:
            refuse_commit_events(command)
            allowed = True
            if "MODELSEAM_ENV" in os.environ:
                from modelseam.github.runner import adopt_secret_lines

                adopt_secret_lines()
        files = find_files(invocation.contract, invocation.policy, os.environ)
        folder = relative_path(files.folder.path)
        project = read_project(files)
        runbook = project.policy.runbook
        report = run(project)
    except ConfigError as error:
        report = Report(command, errors=error.mistakes)
    except KeyboardInterrupt:
        report = Report(command, interrupted=True)
    if isinstance(report, str):
        sys.stdout.write(report)
        sys.exit(0)

    report = report._replace(folder=folder, runbook=runbook)
    if report.interrupted:
        report = report._replace(errors=[Mistake("interrupted: this report has only what was done by then")])
    elif command == "probe" and allowed and in_actions() and is_on("MODELSEAM_ISSUE"):
        report = _with_incident(report, invocation)
    _show(report, invocation)
    sys.exit(report.exit_status)


def _show(report: Report, invocation: Invocation) -> None:
    is_reporting = invocation.command not in ("render", "history")
    if is_reporting and in_actions():
        from modelseam.github.runner import publish

        try:
            publish(report)
        except OSError as error:
            print(for_log(f"modelseam: cannot write the summary or the outputs: {error}"), file=sys.stderr)
    if is_reporting:
        sys.stdout.write(RENDERERS[invocation.output_format](report))
    if report.errors and (invocation.output_format != "text" or not is_reporting):
        sys.stderr.write(RENDERERS["text"](Report(report.command, errors=report.errors, folder=report.folder)))


def _with_incident(report: Report, invocation: Invocation) -> Report:
    from modelseam.github.incident import keep_incident

    workspace = os.environ.get("GITHUB_WORKSPACE") or "."
    place = relative_path(invocation.contract or ".", workspace)
    place = "this repository" if place == "." else place
    note = keep_incident(report, " ".join([place, *invocation.names, *(f"@ {name}" for name in invocation.endpoints)]))
    return report._replace(notes=[*report.notes, note]) if note else report


@contextmanager
def store_of(project: "Project") -> "Iterator[Store | None]":
    from modelseam.history.store import open_store

    store = open_store(project.files.folder.path)
    try:
        yield store
    finally:
        if store:
            store.close()


def progress_bar(done: int, total: int) -> None:
    if sys.stderr.isatty() and not in_actions():
        filled = 30 * done // total
        bar = f"[{'#' * filled}{'-' * (30 - filled)}] {done}/{total}"
        sys.stderr.write(f"\r{bar}" if done < total else f"\r{' ' * len(bar)}\r")
        sys.stderr.flush()
