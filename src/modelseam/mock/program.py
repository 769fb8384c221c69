"""Runs the user's program against a mock, or serves whoever calls."""

import os
import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress

from modelseam.errors import some_of
from modelseam.github.context import in_actions
from modelseam.github.relay import relayed_output
from modelseam.github.runner import WARNING_NOTE
from modelseam.intercept.environment import program_environment
from modelseam.intercept.processes import WAKE_SECONDS, running, wait_for
from modelseam.mock.mock import Mock
from modelseam.mock.session import MockSession
from modelseam.reports.report import Report
from modelseam.server.server import refusing_url
from modelseam.signals import Signal

_STANDARD_ERROR = 2


def run_program(command: Sequence[str], mock: Mock, url: str | None = None) -> int:
    """Returns the command's exit status. It writes to standard error, since standard output belongs to the report.

    `url` is what its base-URL variables point at, if not the mock.
    """
    output = relayed_output() if in_actions() else nullcontext((_STANDARD_ERROR, _STANDARD_ERROR))
    with (
        program_environment(mock.contract, mock.server, mock.other_hosts, os.environ, url) as environment,
        output as (stdout, stderr),
        running(command, environment, None, stdout, stderr) as process,
    ):
        try:
            return wait_for(process)
        except KeyboardInterrupt:
            mock.close()  # the program gets a moment to end, and must not spend it on more calls
            raise


def host_warnings(mock: Mock) -> list[str]:
    return [WARNING_NOTE + warning for warning in mock.other_hosts.warnings()]


def run_under_mock(session: MockSession, program: Sequence[str], port: int = 0, faults: Sequence[str] = ()) -> Report:
    with session.open(port, faults) as mock:
        is_unreachable = list(faults) in (["unreachable"], [Signal.UNREACHABLE])
        status = run_program(program, mock, refusing_url() if is_unreachable else None)
    findings = session.findings(mock, must_be_used=not is_unreachable)
    return Report("mock", findings=findings, notes=_notes(mock), command_status=status)


def serve(session: MockSession, port: int, faults: Sequence[str]) -> Report:
    with session.open(port, faults) as mock, suppress(KeyboardInterrupt):
        print(f"The mock is at {mock.url} (OpenAI SDKs add /v1). Ctrl-C stops it.", file=sys.stderr, flush=True)
        while True:
            time.sleep(WAKE_SECONDS)
    return Report("mock", findings=session.findings(mock, must_be_used=False), notes=_notes(mock))


def _notes(mock: Mock) -> list[str]:
    prompts = sorted({call.prompt for call in mock.calls if call.prompt})
    names = f", answered from {some_of(prompts, 10)}" if prompts else ""
    notes = [f"requests to the mock: {len(mock.calls):,}{names}"]
    if mock.not_applied:
        notes.append(f"a fault did not apply, so a good reply was sent: {mock.not_applied}")
    return notes + host_warnings(mock)
