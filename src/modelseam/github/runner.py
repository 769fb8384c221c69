"""Talks to the runner: masks, the job summary, annotations and outputs."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from itertools import chain, zip_longest
from typing import Any

from modelseam.errors import ConfigError
from modelseam.files.paths import relative_path
from modelseam.github.context import in_actions, may_keep_content
from modelseam.reports.escape import for_log
from modelseam.reports.json_report import render_json
from modelseam.reports.layout import causes, place
from modelseam.reports.markdown import SUMMARY_BYTES, render_markdown
from modelseam.reports.report import Report

_MOST_ANNOTATIONS, _LONGEST_ANNOTATION = 10, 4000  # GitHub keeps ten of each level for a step
WARNING_NOTE = "warning: "  # a note that starts so is annotated too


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
    workspace = os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or ".")
    report = report._replace(folder=relative_path(os.path.realpath(report.folder), workspace))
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
        for level, annotations in _annotations(report).items():
            for message, properties in annotations[:_MOST_ANNOTATIONS]:
                getattr(toolkit, level)(for_log(message)[:_LONGEST_ANNOTATION], **properties)
        if os.environ.get("GITHUB_OUTPUT"):
            toolkit.set_output("verdict", report.verdict)
            toolkit.set_output("signals", json.dumps(report.signals))
            toolkit.set_output("report", _saved(report))


def _saved(report: Report) -> str:
    path = os.path.join(tempfile.mkdtemp(prefix="modelseam-", dir=os.environ.get("RUNNER_TEMP")), "report.json")
    with open(path, "wb") as file:
        file.write(render_json(report, with_content=may_keep_content()).encode())
    return path


def _annotations(report: Report) -> dict[str, list[tuple[str, dict[str, Any]]]]:
    def where(title: str, file: str | None, line: int | None) -> dict[str, Any]:
        at = {"file": for_log(place(report, file, None)), "start_line": line or 1} if file else {}
        return {"title": title} | at

    found = {
        "error": [(each.message, where("modelseam", each.file, each.line)) for each in report.errors],
        "warning": [
            (note.removeprefix(WARNING_NOTE), where("modelseam", None, None))
            for note in report.notes
            if note.startswith(WARNING_NOTE)
        ],
    }
    if report.command_status:
        found["error"].append((f"The command ended with status {report.command_status}.", {"title": "modelseam"}))
    # One of each cause before a second of any, so that the cap hides no cause.
    turns = zip_longest(*(cause.occurrences[:_MOST_ANNOTATIONS] for cause in causes(report)))
    for label, finding, _ in filter(None, chain.from_iterable(turns)):
        lines = [": ".join(filter(None, [label, finding.message])), finding.signal.cure, finding.fix]
        lines += [report.runbook if finding.fails else None, finding.diff]
        annotation = ("\n".join(filter(None, lines)), where(finding.signal.value, finding.file, finding.line))
        found["error" if finding.fails else "warning"].append(annotation)
    return found
