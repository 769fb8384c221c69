"""`mock`: serves the goldens, to whoever calls or to one command."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from modelseam.commands.check import check
from modelseam.commands.mock_session import Stage
from modelseam.commands.selection import Selection
from modelseam.contract.project import Project
from modelseam.errors import some_of
from modelseam.github.context import in_actions
from modelseam.reports.report import Report
from modelseam.serving.mock import Mock
from modelseam.serving.processes import running
from modelseam.signals import Signal


def _served_note(mock: Mock) -> list[str]:
    prompts = sorted({call.prompt for call in mock.calls if call.prompt})
    names = f" for {some_of(prompts, 10)}" if prompts else ""
    skipped = [f"a fault did not apply, so a good reply was sent: {mock.not_applied}"] if mock.not_applied else []
    return [f"requests to the mock: {len(mock.calls):,}{names}", *skipped]


def run_under_mock(
    project: Project, selection: Selection, command: Sequence[str], port: int, faults: Sequence[str]
) -> Report:
    stage = Stage(project, selection)
    with stage.open(port, faults) as mock:
        is_unreachable = list(faults) in (["unreachable"], [Signal.UNREACHABLE])
        environment = stage.environment(mock.unreachable_url if is_unreachable else mock.url)
        # Standard output belongs to the report, so the command writes to standard error.
        with _workflow_commands_paused(), running(command, environment, None, 2, 2) as process:
            status = process.wait()
    findings = stage.findings(mock, must_be_used=not is_unreachable)
    return Report("mock", findings=findings, notes=_served_note(mock), command_status=status)


def check_then_run(project: Project, selection: Selection, command: Sequence[str]) -> Report:
    """One report for both, as the action's `command` input needs."""
    checked = check(project, selection)
    if checked.exit_status:
        return checked._replace(notes=["the check failed, so the command was not run"])
    ran = run_under_mock(project, selection, command, 0, ())
    findings = list(dict.fromkeys([*checked.findings, *ran.findings]))
    return checked._replace(findings=findings, notes=ran.notes, command_status=ran.command_status)


def serve(project: Project, selection: Selection, port: int, faults: Sequence[str]) -> Report:
    stage = Stage(project, selection)
    with stage.open(port, faults) as mock, suppress(KeyboardInterrupt):
        print(f"The mock is at {mock.url} (OpenAI SDKs add /v1). Ctrl-C stops it.", file=sys.stderr, flush=True)
        while True:
            time.sleep(3600)
    return Report("mock", findings=stage.findings(mock, must_be_used=False), notes=_served_note(mock))


@contextmanager
def _workflow_commands_paused() -> Iterator[None]:
    """The command may print a golden, and a golden is a stranger's text."""
    token = os.urandom(16).hex() if in_actions() else None
    if token:
        print(f"::stop-commands::{token}", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        if token:
            print(f"\n::{token}::", file=sys.stderr, flush=True)
