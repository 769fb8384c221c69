"""`mock`: serves the goldens, to whoever calls or to one command."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from modelseam.core.pins import reply_key
from modelseam.core.policy import decide
from modelseam.edges.config.goldens import read_goldens
from modelseam.edges.config.project import Project
from modelseam.edges.github.context import in_actions
from modelseam.edges.mock.environment import mock_environment
from modelseam.edges.mock.matching import Pinned
from modelseam.edges.mock.mock import Mock
from modelseam.edges.processes import running
from modelseam.records.calls import Finding
from modelseam.records.report import Report
from modelseam.records.signals import Signal
from modelseam.runs.check import pin_findings
from modelseam.runs.selection import Selection


class Stage:
    """The goldens that a mock serves. An outdated one is served too, and reported if it was used."""

    def __init__(self, project: Project, selection: Selection) -> None:
        self.project = project
        self._calls = selection.golden_calls(project.contract)
        self._goldens = read_goldens(project.files.folder, (project.contract.prompts[name] for name in self._calls))
        self.pinned = [
            Pinned(call, golden.replies.get(reply_key(call)) if golden else None)
            for name, (_, golden) in self._goldens.items()
            for call in self._calls[name]
        ]

    def open(self, port: int = 0, faults: Sequence[str] = ()) -> Mock:
        mock = Mock(self.project.contract, self.pinned, port)
        try:
            if faults:
                mock.fail(*faults)
        except BaseException:
            mock.close()
            raise
        return mock

    def environment(self, url: str) -> dict[str, str]:
        # A test's calls do not belong in the history, unless the caller names a store for them.
        return {"MODELSEAM_STORE": "off", **os.environ, **mock_environment(self.project.contract, url, os.environ)}

    def pin_faults(self, prompts: Sequence[str | None]) -> list[Finding]:
        goldens = {name: self._goldens[name] for name in prompts if name}
        findings, _ = pin_findings(self.project, self._calls, goldens)
        return [finding for finding in findings if finding.signal is not Signal.GOLDEN_ORPHAN]

    def findings(self, mock: Mock, *, must_be_used: bool) -> tuple[Finding, ...]:
        findings = [*mock.findings, *self.pin_faults([call.prompt for call in mock.calls])]
        if must_be_used and not mock.calls and not mock.findings:
            findings.append(Finding(Signal.MOCK_UNUSED, "no request came, so nothing about the prompts was proved"))
        return decide(findings, self.project.policy)


def served_note(mock: Mock) -> list[str]:
    prompts = sorted({call.prompt for call in mock.calls if call.prompt})
    names = f" for {', '.join(prompts[:10])}{', …' * (len(prompts) > 10)}" if prompts else ""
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
    return Report("mock", findings=findings, notes=served_note(mock), command_status=status)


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
