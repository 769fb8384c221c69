"""One run of the user's program in a drill, and what it is found to have done wrong."""

import os
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO, NamedTuple

from modelseam.bounds import MESSAGE_CHARS, MIB
from modelseam.drills.calls import DrilledCall, fingerprint_of, only
from modelseam.drills.crashes import crash_in
from modelseam.durations import show_duration
from modelseam.faults.good_reply import MARKER
from modelseam.faults.table import MockFault
from modelseam.intercept.environment import program_environment
from modelseam.intercept.processes import WAKE_SECONDS, running
from modelseam.mock.mock import Mock
from modelseam.mock.session import MockSession
from modelseam.redaction import Redactor
from modelseam.server.server import Incoming, Outgoing, refusing_url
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


class Run(NamedTuple):
    status: int | None  # None if it had to be stopped
    stdout: str
    stderr: str
    seconds: float


class HealthyRun(NamedTuple):
    run: Run
    mock: Mock
    requests: list[Incoming]


class Trial(NamedTuple):
    """One fault, to be shown to one call."""

    fault: MockFault
    call: DrilledCall


class Verdict(NamedTuple):
    outcome: str
    convictions: tuple[tuple[Signal, str], ...] = ()
    was_shown: bool = True  # whether the program met the fault


NOT_REACHED = Verdict("not tried: the program did not make this call again", was_shown=False)


class Runner:
    """Runs the command, each time against a mock of its own. It may be called from several threads."""

    def __init__(self, session: MockSession, command: Sequence[str], port: int) -> None:
        self._session = session
        self._command = command
        self._port = port
        self._usual_hosts: set[str] = set()  # the healthy run has told of these
        self.cancelled = threading.Event()

    def healthy(self, seconds: float) -> HealthyRun:
        requests = []
        with self._session.open(self._port) as mock:
            answer = mock.server.respond

            def keep_and_answer(request: Incoming) -> Outgoing:
                requests.append(request)
                return answer(request)

            mock.server.respond = keep_and_answer
            run = self._run(mock, None, seconds, None)
        self._usual_hosts.update(mock.other_hosts.tried)
        return HealthyRun(run, mock, requests)

    def not_applying(self, trials: Sequence[Trial], requests: Sequence[Incoming]) -> dict[Trial, Verdict]:
        """Finds the trials that need no run, by putting the healthy run's requests to a mock ourselves."""
        reasons: dict[tuple[MockFault, int], str] = {}
        with self._session.open() as mock:
            for fault in dict.fromkeys(trial.fault for trial in trials):
                for request in requests:
                    mock.fail(fault.name)
                    mock.faults.not_applied = None
                    mock.server.respond(request)
                    if mock.not_applied:
                        reasons[fault, fingerprint_of(mock.calls[-1])] = mock.not_applied
        found = {trial: reasons.get((trial.fault, trial.call.fingerprint)) for trial in trials}
        return {trial: _does_not_apply(reason) for trial, reason in found.items() if reason}

    def attempt(self, trial: Trial, healthy_calls: int, seconds: float) -> Verdict:
        fault, call = trial
        limit = self._limit_to_outlast(trial)
        too_long = limit > _LONGEST_SILENCE
        if too_long and fault.signal is Signal.SLOW:
            return Verdict(f"not tried: the limit is over {show_duration(_LONGEST_SILENCE)}", was_shown=False)
        most_calls = _STORM_FACTOR * healthy_calls
        # A dead port meets the first call alone. A later call is hung up on instead.
        url = refusing_url() if fault.signal is Signal.UNREACHABLE and call.is_first else None
        with self._session.open(self._port, [fault.name]) as mock:
            mock.may_fail = only(call)
            mock.faults.longest_stall = _TOKEN_SILENCE if too_long else limit + 1
            run = self._run(mock, url, seconds + (0 if too_long else limit * _STORM_FACTOR), most_calls)
        was_spoiled = any(served.fault for served in mock.calls)
        if mock.not_applied and not was_spoiled:
            return _does_not_apply(mock.not_applied)
        if url is None and not was_spoiled:
            return NOT_REACHED
        mock.other_hosts.tried -= self._usual_hosts
        if convictions := tuple(_convictions(run, mock, most_calls, self._crashed_test(run))):
            return Verdict(", ".join(signal for signal, _ in convictions), convictions)
        outcome = f"refused, status {run.status}" if run.status else "went on, status 0"
        if too_long:
            outcome += f"; its timeout was not tried, as the limit is over {show_duration(_LONGEST_SILENCE)}"
        return Verdict(outcome)

    def _crashed_test(self, run: Run) -> str | None:
        if not run.status:
            return None
        crashes = (crash_in(output, lambda: self._session.evidence.source.words) for output in (run.stdout, run.stderr))
        crash = next(filter(None, crashes), None)
        return crash and Redactor().line(f"{crash} (in a test)", MESSAGE_CHARS // 2)

    def _limit_to_outlast(self, trial: Trial) -> float:
        """The contract's own limit, in seconds, that this fault has to pass."""
        contract = self._session.project.contract
        prompt = contract.prompts.get(trial.call.prompt)
        limits = prompt.limits if prompt else contract.limits
        if trial.fault.signal is Signal.TIMEOUT:
            return limits.timeout
        if trial.fault.signal is Signal.SLOW:
            return limits.latency or limits.first_token or 0.0
        return 0.0

    def _run(self, mock: Mock, url: str | None, seconds: float, most_calls: int | None) -> Run:
        environ = {**os.environ, "MODELSEAM_STORE": "off"}  # a stale answer would hide the fault
        environ["COLUMNS"] = "500"  # or pytest would cut off why a test failed
        with (
            program_environment(mock.contract, mock.server, mock.other_hosts, environ, url) as environment,
            tempfile.TemporaryFile() as stdout,
            tempfile.TemporaryFile() as stderr,
        ):
            started = time.monotonic()

            def must_stop() -> bool:
                flooding = any(os.fstat(file.fileno()).st_size > _MOST_OUTPUT_BYTES for file in (stdout, stderr))
                storming = most_calls is not None and len(mock.calls) > most_calls
                is_late = mock.faults.outwaited or time.monotonic() - started > seconds
                return flooding or storming or is_late or self.cancelled.is_set()

            with running(self._command, environment, subprocess.DEVNULL, stdout, stderr) as process:
                while process.poll() is None and not must_stop():
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(WAKE_SECONDS)
                status = process.poll()
            return Run(status, _text(stdout), _text(stderr), time.monotonic() - started)


def _does_not_apply(reason: str) -> Verdict:
    return Verdict(f"does not apply: {reason}", was_shown=False)


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(_MOST_OUTPUT_BYTES).decode(errors="replace")


def _convictions(run: Run, mock: Mock, most_calls: int, crashed_test: str | None) -> Iterator[tuple[Signal, str]]:
    died = bool(run.status and (run.status < 0 or _UNHANDLED.search(run.stderr) or _UNHANDLED.search(run.stdout)))
    # A refusal may quote what it refuses, and so may a test runner, and a log on standard error.
    if MARKER in run.stdout and (died or not run.status):
        yield Signal.DRILL_LEAK, "the bad reply is in its standard output"
    if died:
        yield Signal.DRILL_CRASH, last_words(run.stderr) or f"it ended with status {run.status}"
    elif crashed_test:
        yield Signal.DRILL_CRASH, crashed_test
    for finding in mock.other_hosts.findings():  # a program may fall back on another provider
        yield finding.signal, finding.message
    if len(mock.calls) > most_calls:
        yield Signal.DRILL_RETRY_STORM, f"it made more than {most_calls} calls"
    elif mock.faults.outwaited:
        yield Signal.DRILL_HANG, "it was still waiting a second after the contract's timeout"
    elif run.status is None:
        yield Signal.DRILL_HANG, f"it was still running after {show_duration(round(run.seconds, 1))}"


def last_words(output: str) -> str:
    """Returns the line that best says why a program failed."""
    lines = [line for line in output[-20_000:].splitlines() if line.strip()]
    named = [line for line in lines if re.match(r"[\w.$]*(Error|Exception)\b|panic: ", line)]
    return Redactor().line((named or lines or [""])[-1], MESSAGE_CHARS // 2)
