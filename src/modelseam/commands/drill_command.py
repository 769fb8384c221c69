"""`drill -- COMMAND`: the user's own program, once for each fault."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO, NamedTuple

from modelseam.bounds import MESSAGE_CHARS, MIB
from modelseam.calling.scheduler import Progress
from modelseam.contract.policy import decide
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.durations import show_duration
from modelseam.errors import ConfigError
from modelseam.findings import Finding
from modelseam.redaction import Redactor
from modelseam.reports.report import Drill, Report
from modelseam.serving.faults import MockFault
from modelseam.serving.good_reply import MARKER
from modelseam.serving.mock import Mock
from modelseam.serving.processes import running
from modelseam.serving.server import refusing_url
from modelseam.serving.session import MockSession
from modelseam.signals import Signal

# How Python, Node, Go, the JVM, Rust, Ruby, PHP and .NET report what nobody caught. A Python traceback that
# starts below the module's own frame was caught and logged.
_UNHANDLED = re.compile(
    r'Traceback \(most recent call last\):\r?\n[ |]+File "[^\n]*, in (<module>|_run_module_as_main)'
    r"|^Node\.js v\d|^panic: |^Exception in thread |^thread '[^\n]*panicked at|from [^\n]*:in [`']<main>'"
    r"|Fatal error: +Uncaught |^Unhandled exception",
    re.M,
)
_STORM_FACTOR = 10  # an SDK's three tries inside a program's three are still nine
_LONGEST_SILENCE, _TOKEN_SILENCE = 10.0, 0.2
_MOST_OUTPUT_BYTES = 16 * MIB


class _Run(NamedTuple):
    status: int | None  # None if it had to be stopped
    stdout: str
    stderr: str
    seconds: float


def drill_command(
    project: Project,
    selection: Selection,
    command: Sequence[str],
    faults: Sequence[MockFault],
    patience: float,
    progress: Progress,
) -> Report:
    session = MockSession(project, selection)
    with session.open() as mock:
        healthy = _run(command, session, mock, mock.url, patience * 6, None)
    findings = session.findings(mock, must_be_used=True)
    if healthy.status != 0 or not mock.calls or any(finding.fails for finding in findings):
        said = [f"it said: {_last_words(healthy.stderr)}"] if healthy.stderr.strip() else []
        notes = ["the command must first succeed against good replies, so no drill was run", *said]
        status = 1 if healthy.status is None or not (healthy.status or mock.calls) else healthy.status
        return Report("drill", findings=findings, notes=notes, command_status=status)

    most_calls, allowed = _STORM_FACTOR * len(mock.calls), patience + 3 * healthy.seconds
    limits = [project.contract.prompts[name].limits for name in {call.prompt for call in mock.calls} if name]
    longest_limit = {
        Signal.TIMEOUT: max((each.timeout for each in limits), default=0.0),
        Signal.SLOW: max((each.latency or each.first_token or 0.0 for each in limits), default=0.0),
    }
    drills, found, interrupted = [], list[Finding](), False
    try:
        for done, fault in enumerate(faults):
            progress(done, len(faults))
            wait = longest_limit.get(fault.signal, 0.0)
            outcome, convictions = _try_fault(command, session, fault, allowed, most_calls, wait)
            drills.append(Drill(None, None, fault.name, fault.signal, outcome))
            found += convictions
        progress(len(faults), len(faults))
    except KeyboardInterrupt:
        interrupted = True
    if not interrupted and all(drill.outcome.startswith(("does not apply", "not tried")) for drill in drills):
        raise ConfigError(*(f"nothing was drilled; {drill.fault} {drill.outcome}" for drill in drills))
    return Report("drill", findings=(*findings, *decide(found, project.policy)), drills=drills, interrupted=interrupted)


def _try_fault(
    command: Sequence[str], session: MockSession, fault: MockFault, allowed: float, most_calls: int, wait: float
) -> tuple[str, list[Finding]]:
    """`wait` is the contract's own limit that this fault has to outlast."""
    too_long = wait > _LONGEST_SILENCE
    if too_long and fault.signal is Signal.SLOW:
        return f"not tried: the limit is over {show_duration(_LONGEST_SILENCE)}", []
    with session.open(faults=[fault.name]) as mock:
        mock.longest_stall = _TOKEN_SILENCE if too_long else wait + 1
        url = refusing_url() if fault.signal is Signal.UNREACHABLE else mock.url
        run = _run(
            command, session, mock, url, allowed + (0 if too_long else wait * most_calls / _STORM_FACTOR), most_calls
        )
    if mock.calls and not any(call.fault for call in mock.calls):
        return f"does not apply: {mock.not_applied}", []
    findings = [
        Finding(signal, f"{fault.name} ({fault.about}): {what}") for signal, what in _convictions(run, mock, most_calls)
    ]
    if findings:
        return ", ".join(finding.signal for finding in findings), findings
    outcome = f"refused, status {run.status}" if run.status else "went on, status 0"
    shortened = f"; its timeout was not tried, as the limit is over {show_duration(_LONGEST_SILENCE)}"
    return outcome + shortened * too_long, []


def _run(
    command: Sequence[str], session: MockSession, mock: Mock, url: str, seconds: float, most_calls: int | None
) -> _Run:
    environment = session.environment(url) | {"MODELSEAM_STORE": "off"}  # a stale answer would hide the fault
    started = time.monotonic()
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:

        def must_stop() -> bool:
            flooding = any(os.fstat(file.fileno()).st_size > _MOST_OUTPUT_BYTES for file in (stdout, stderr))
            storming = most_calls is not None and len(mock.calls) > most_calls
            return flooding or storming or mock.outwaited or time.monotonic() - started > seconds

        with running(command, environment, subprocess.DEVNULL, stdout, stderr) as process:
            while process.poll() is None and not must_stop():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.02)
            status = process.poll()
        return _Run(status, _text(stdout), _text(stderr), time.monotonic() - started)


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(_MOST_OUTPUT_BYTES).decode(errors="replace")


def _convictions(run: _Run, mock: Mock, most_calls: int) -> Iterator[tuple[Signal, str]]:
    crashed = bool(run.status and (run.status < 0 or _UNHANDLED.search(run.stderr) or _UNHANDLED.search(run.stdout)))
    refused_cleanly = run.status and not crashed
    # A refusal may quote what it refuses, and so may a log on standard error.
    if MARKER in run.stdout and not refused_cleanly:
        yield Signal.DRILL_LEAK, "the bad reply is in its standard output"
    if crashed:
        yield Signal.DRILL_CRASH, _last_words(run.stderr) or f"it ended with status {run.status}"
    if len(mock.calls) > most_calls:
        yield Signal.DRILL_RETRY_STORM, f"it made more than {most_calls} calls"
    elif mock.outwaited:
        yield Signal.DRILL_HANG, "it was still waiting a second after the contract's timeout"
    elif run.status is None:
        yield Signal.DRILL_HANG, f"it was still running after {show_duration(round(run.seconds, 1))}"


def _last_words(output: str) -> str:
    lines = [line for line in output[-20_000:].splitlines() if line.strip()]
    named = [line for line in lines if re.match(r"[\w.$]*(Error|Exception)\b|panic: ", line)]
    return Redactor().line((named or lines or [""])[-1], MESSAGE_CHARS // 2)
