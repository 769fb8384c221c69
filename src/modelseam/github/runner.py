"""Talks to the runner: masks, the job summary, annotations and outputs."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from modelseam.errors import ConfigError, some_of
from modelseam.github.context import from_workspace, in_actions, may_keep_content, repository_name
from modelseam.reports.causes import Cause, Group, causes
from modelseam.reports.escape import for_log
from modelseam.reports.headline import headline
from modelseam.reports.json_report import render_json
from modelseam.reports.layout import place
from modelseam.reports.markdown import SUMMARY_BYTES, render_markdown
from modelseam.reports.report import Report
from modelseam.reports.text import group_lines

_MOST_ANNOTATIONS, _LONGEST_ANNOTATION = 10, 4000  # GitHub keeps ten of each level for a step
WARNING_NOTE = "warning: "  # a note that starts so is annotated too


class _Annotation(NamedTuple):
    level: str  # error | warning
    title: str
    message: str
    file: str = ""
    line: int | None = None


@contextmanager
def _toolkit() -> Iterator[Any]:
    """actions-toolkit's core, or None. It prints to standard output, which belongs to the report."""
    try:
        from actions_toolkit import core
    except ImportError:
        core = None
    with redirect_stdout(sys.stderr):
        yield core


def adopt_secret_lines() -> None:
    """Takes the `NAME=value` lines of MODELSEAM_ENV into this process alone, and masks each value."""
    lines = os.environ.pop("MODELSEAM_ENV", "").splitlines()
    if not lines:
        return
    with _toolkit() as toolkit:
        for number, line in enumerate(map(str.strip, lines), 1):
            if not line or line.startswith("#"):
                continue
            found = re.fullmatch(r"(?:export +)?([A-Za-z_][A-Za-z0-9_]*) *= *([\"']?)(.*)\2", line)
            if not found:
                raise ConfigError(f"line {number} of the secret `env` is not NAME=value")
            if found[3] and toolkit and in_actions():
                toolkit.set_secret(found[3])
            os.environ[found[1]] = found[3]


def publish(report: Report) -> None:
    report = report._replace(folder=from_workspace(report.folder))
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(summary, "ab") as file:
            file.write(render_markdown(report, SUMMARY_BYTES - file.tell()).encode() + b"\n")
    with _toolkit() as toolkit:
        if toolkit is None:
            print(
                "modelseam: annotations and outputs need actions-toolkit; install the `action` extra", file=sys.stderr
            )
            return
        print()  # a workflow command must start its line, and the user's program may have left one open
        annotations = list(_annotations(report))
        for level in ("error", "warning"):
            for each in [each for each in annotations if each.level == level][:_MOST_ANNOTATIONS]:
                where = {"file": for_log(each.file), "start_line": each.line or 1} if each.file else {}
                getattr(toolkit, level)(for_log(each.message)[:_LONGEST_ANNOTATION], title=each.title, **where)
        if os.environ.get("GITHUB_OUTPUT"):
            toolkit.set_output("verdict", report.verdict)
            toolkit.set_output("signals", json.dumps(report.signals))
            toolkit.set_output("headline", headline(report, repository_name()))
            toolkit.set_output("changed", json.dumps(_state_has_changed(report)))
            toolkit.set_output("report", _saved(report))


def _state_has_changed(report: Report) -> bool:
    """The issues and the history each remember the last probe. With neither, every failure is news."""
    is_failing = report.exit_status != 0
    if report.command != "probe" or (report.issues_changed is None and report.was_failing is None):
        return is_failing
    return bool(report.issues_changed) or report.was_failing not in (None, is_failing)


def _saved(report: Report) -> str:
    path = os.path.join(tempfile.mkdtemp(prefix="modelseam-", dir=os.environ.get("RUNNER_TEMP")), "report.json")
    with open(path, "wb") as file:
        file.write(render_json(report, with_content=may_keep_content()).encode())
    return path


def _annotations(report: Report) -> Iterator[_Annotation]:
    for mistake in report.errors:
        yield _Annotation("error", "modelseam", mistake.message, place(report, mistake.file, None), mistake.line)
    if report.command_status:
        yield _Annotation("error", "modelseam", f"The command ended with status {report.command_status}.")
    for note in report.notes:
        if note.startswith(WARNING_NOTE):
            yield _Annotation("warning", "modelseam", note.removeprefix(WARNING_NOTE))
    for failure in report.comparison.failures if report.comparison else ():
        if failure.is_new:
            message = f"{failure.model} breaks {some_of(failure.prompts)}: {failure.message}"
            yield _Annotation("error", failure.signal.value, message)
    # One of each cause before a second of any, so that the cap hides no cause.
    turns = zip_longest(*(_cause_annotations(cause, report) for cause in causes(report)))
    yield from filter(None, chain.from_iterable(turns))


def _cause_annotations(cause: Cause, report: Report) -> Iterator[_Annotation]:
    """One for all the calls that failed alike, and one for each file at fault, where a reviewer will see it."""
    for group in cause.groups:
        parts = [group] if group.prompts else [Group(occurrences) for occurrences in group.subjects.values()]
        for part in parts:
            finding = part.example.finding
            lines = [*group_lines(part, report), finding.signal.cure, finding.fix]
            lines += [report.runbook if cause.fails else None, finding.diff]
            yield _Annotation(
                level="error" if cause.fails else "warning",
                title=finding.signal.value,
                message="\n".join(filter(None, lines)),
                file=place(report, finding.file, None),
                line=finding.line,
            )
