"""`drill -- COMMAND`: the user's own program, once for each fault in each of its calls."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

from modelseam.contract.policy import decide
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.drills.calls import DrilledCall, distinct_calls
from modelseam.drills.runs import NOT_REACHED, Run, Runner, Trial, Verdict, last_words
from modelseam.errors import ConfigError, some_of, suggest
from modelseam.faults.table import MockFault
from modelseam.findings import Finding
from modelseam.intercept.processes import WAKE_SECONDS
from modelseam.mock.session import open_session
from modelseam.probing.progress import progress_bar
from modelseam.reports.report import Drill, Report
from modelseam.signals import Signal

_Result = TypeVar("_Result")
_RUNS_FOR_EACH_CORE = 3  # a run spends much of its time waiting to retry
_MOST_AT_ONCE = 24
_HEALTHY_PATIENCE = 30  # times `--timeout`, since nothing is known yet of how long the command takes


def drill_command(
    project: Project,
    selection: Selection,
    command: Sequence[str],
    faults: Sequence[MockFault],
    *,
    patience: float,
    port: int = 0,
) -> Report:
    # The selection narrows which calls are spoiled. All are still answered, or the program could not run.
    session = open_session(project, Selection(), command)
    runner = Runner(session, command, port)
    healthy, mock, requests = runner.healthy(patience * _HEALTHY_PATIENCE)
    findings = session.findings(mock, must_be_used=True)
    if healthy.status != 0 or not mock.calls or any(finding.fails for finding in findings):
        return _not_drilled(healthy, findings, made_calls=bool(mock.calls))

    chosen = _chosen(distinct_calls(mock.calls), selection)
    trials = [Trial(fault, call) for call in chosen for fault in faults]
    drill = _Drill(runner, healthy, len(mock.calls), patience)
    needless = runner.not_applying(trials, requests)
    interrupted = False
    try:
        at_once = 1 if port else _RUNS_FOR_EACH_CORE * (os.cpu_count() or 1)
        drill.run([trial for trial in trials if trial not in needless], at_once)
    except KeyboardInterrupt:
        interrupted = True
    results = needless | drill.verdicts
    by_fault: dict[MockFault, dict[DrilledCall, Verdict]] = {}
    for trial in trials:
        if trial in results:
            by_fault.setdefault(trial.fault, {})[trial.call] = results[trial]
    rows = [Drill(None, None, fault.name, fault.signal, _outcome(verdicts)) for fault, verdicts in by_fault.items()]
    if not interrupted:
        _refuse_if_nothing_was_proved(results, rows)
    found = [finding for fault, verdicts in by_fault.items() for finding in _findings(fault, verdicts)]
    return Report(
        "drill",
        findings=(*findings, *decide(found, project.policy)),
        notes=[f"calls drilled: {some_of([call.label for call in chosen], 10)}", *drill.notes],
        drills=rows,
        interrupted=interrupted,
    )


class _Drill:
    """Runs the trials side by side, unless the program's copies get in each other's way."""

    def __init__(self, runner: Runner, healthy: Run, healthy_calls: int, patience: float) -> None:
        self.verdicts: dict[Trial, Verdict] = {}
        self.notes: list[str] = []
        self._runner = runner
        self._healthy_calls = healthy_calls
        self._healthy_seconds = healthy.seconds
        self._patience = patience

    def run(self, trials: Sequence[Trial], at_once: int) -> None:
        at_once = min(at_once, len(trials), _MOST_AT_ONCE)
        if at_once > 1 and self._succeeds_side_by_side(at_once):
            self._run_all(trials, at_once)
            if self._holds_alone():
                return
        if at_once > 1:
            self.notes.append("copies of the command get in each other's way, so the runs were made one at a time")
            self.verdicts.clear()
        if trials:
            self._run_all(trials, 1)

    def _succeeds_side_by_side(self, at_once: int) -> bool:
        seconds = self._patience + 3 * at_once * self._healthy_seconds
        with self._pool(at_once) as pool:
            started = [pool.submit(self._runner.healthy, seconds) for _ in range(at_once)]
            runs = [finished.result() for finished in _as_they_finish(started)]
        if any(
            run.status != 0 or mock.findings or mock.misses() or len(mock.calls) != self._healthy_calls
            for run, mock, _ in runs
        ):
            return False
        self._healthy_seconds = max(result.run.seconds for result in runs)  # a busy machine is not a hang
        return True

    def _run_all(self, trials: Sequence[Trial], at_once: int) -> None:
        print(f"Runs of the command to make: {len(trials):,}, {at_once} at a time.", file=sys.stderr, flush=True)
        with progress_bar() as progress, self._pool(at_once) as pool:
            started = {pool.submit(self._attempt, trial): trial for trial in trials}
            for finished in _as_they_finish(started):
                self.verdicts[started[finished]] = finished.result()
                progress(len(self.verdicts), len(trials))

    def _holds_alone(self) -> bool:
        """Repeats one trial for each kind of bad result, with nothing beside it. A clash may be too rare to foresee."""
        examples: dict[tuple[str, ...], Trial] = {}
        for trial, verdict in self.verdicts.items():
            if verdict.convictions or verdict == NOT_REACHED:
                # The name of an exception tells one crash from another, and the rest of its line does not.
                crashes = [
                    what.partition(":")[0] for signal, what in verdict.convictions if signal is Signal.DRILL_CRASH
                ]
                examples.setdefault((verdict.outcome, *crashes), trial)
        return all(self._attempt(trial).outcome == self.verdicts[trial].outcome for trial in examples.values())

    def _attempt(self, trial: Trial) -> Verdict:
        return self._runner.attempt(trial, self._healthy_calls, self._patience + 3 * self._healthy_seconds)

    @contextmanager
    def _pool(self, at_once: int) -> Iterator[ThreadPoolExecutor]:
        """On Ctrl-C, the runs under way are ended, and no more are started."""
        with ThreadPoolExecutor(at_once, "modelseam-drill") as pool:
            try:
                yield pool
            except BaseException:
                self._runner.cancelled.set()
                pool.shutdown(cancel_futures=True)
                raise


def _as_they_finish(started: Iterable[Future[_Result]]) -> Iterator[Future[_Result]]:
    waiting = set(started)
    while waiting:
        finished, waiting = wait(waiting, WAKE_SECONDS, FIRST_COMPLETED)
        yield from finished


def _not_drilled(healthy: Run, findings: Sequence[Finding], *, made_calls: bool) -> Report:
    notes = ["the command must first succeed against good replies, so no drill was run"]
    if healthy.status is None:
        notes.append(f"it was stopped after {healthy.seconds:.0f}s; if it needs longer, raise --timeout")
    if healthy.stderr.strip():
        notes.append(f"it said: {last_words(healthy.stderr)}")
    # A run that drilled nothing fails even where the policy lets `mock.unused` pass.
    status = 1 if healthy.status is None or (healthy.status == 0 and not made_calls) else healthy.status
    return Report("drill", findings=findings, notes=notes, command_status=status)


def _chosen(calls: list[DrilledCall], selection: Selection) -> list[DrilledCall]:
    sent = list(dict.fromkeys(call.prompt for call in calls))
    if unsent := [name for name in selection.prompt_names if name not in sent]:
        raise ConfigError(*(f'the command sent no prompt "{name}"; {suggest(name, sent)}' for name in unsent))
    names = selection.prompt_names or sent
    chosen = [call for call in calls if call.prompt in names and selection.takes(call.endpoint)]
    if not chosen:
        raise ConfigError(f"the command made no call to {' or '.join(selection.endpoint_names)}; nothing was drilled")
    return chosen


def _refuse_if_nothing_was_proved(verdicts: dict[Trial, Verdict], rows: Sequence[Drill]) -> None:
    if not any(verdict.was_shown for verdict in verdicts.values()):
        raise ConfigError(*(f"nothing was drilled; {row.fault} {row.outcome}" for row in rows))
    # `unreachable` counts as shown with no request at all, so it cannot tell whether the call was made.
    told = [(trial, verdict) for trial, verdict in verdicts.items() if trial.fault.signal is not Signal.UNREACHABLE]
    reached = {trial.call for trial, verdict in told if verdict.was_shown}
    missed = [trial.call.label for trial, verdict in told if verdict == NOT_REACHED and trial.call not in reached]
    if missed := list(dict.fromkeys(missed)):
        raise ConfigError(f"the command called {some_of(missed)} only on its first run; turn off any cache of replies")


def _outcome(verdicts: dict[DrilledCall, Verdict]) -> str:
    """What the program did with one fault. The calls are named only where they fared differently."""
    shown = {call: verdict for call, verdict in verdicts.items() if verdict.was_shown or verdict == NOT_REACHED}
    labels: dict[str, list[str]] = {}
    for call, verdict in (shown or verdicts).items():
        labels.setdefault(verdict.outcome, []).append(call.label)
    if len(labels) == 1 or not shown:
        return next(iter(labels))
    return "; ".join(f"{outcome} in {some_of(names, 2)}" for outcome, names in labels.items())


def _findings(fault: MockFault, verdicts: dict[DrilledCall, Verdict]) -> Iterator[Finding]:
    convicted: dict[Signal, list[tuple[str, str]]] = {}
    for call, verdict in verdicts.items():
        for signal, what in verdict.convictions:
            convicted.setdefault(signal, []).append((call.label, what))
    for signal, calls in convicted.items():
        where = some_of([label for label, _ in calls], 3)
        _, first_evidence = calls[0]
        yield Finding(signal, f"{fault.name} ({fault.about}) in {where}: {first_evidence}")
