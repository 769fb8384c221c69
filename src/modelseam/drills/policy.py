"""`drill` with no command: every fault through the real client, to show what this repository's policy would do."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from modelseam.calling.attempt import Attempt
from modelseam.calling.attempts import Attempts, Done, Rules, Wait, library_rules
from modelseam.calling.client import Client
from modelseam.contract.calls import Call
from modelseam.contract.policy import decide, with_any_model
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection, located
from modelseam.durations import show_duration
from modelseam.evidence.collection import Evidence
from modelseam.evidence.model import Pinned
from modelseam.faults.table import MockFault
from modelseam.mock.mock import Mock
from modelseam.mock.session import open_session
from modelseam.probing.samples import sample_of
from modelseam.reports.report import Drill, Report
from modelseam.server.server import refusing_url
from modelseam.signals import Action, Signal

# The limit that a fault is meant to pass is scaled down, so that nobody waits for the real one.
_SHORT_SECONDS = 0.005
_SMALL_BYTES = 64 * 1024
_PHASE_WORDS = {"retrying": "retries once", "repairing": "repairs once", "falling_back": "falls back"}


class _Trial(NamedTuple):
    attempt: Attempt
    not_applied: str | None  # why the fault could not be shown


def drill_policy(project: Project, selection: Selection, faults: Sequence[MockFault]) -> Report:
    session = open_session(project, selection)
    if not session.pinned:
        raise selection.nothing_to_do(project.contract)
    project = session.project
    findings = decide(session.golden_faults(list(session.evidence.goldens)), project.policy)
    if any(finding.fails for finding in findings):
        return Report("drill", findings=findings, notes=["drills start from current goldens, so none was run"])
    first_cases: dict[tuple[str, str], Pinned] = {}
    for case in session.pinned:
        first_cases.setdefault((case.call.prompt.name, case.call.endpoint.name), case)
    pinned = list(first_cases.values())

    healthy = [trial.attempt for trial in _trials(session.evidence, pinned, None)]
    results = [
        sample_of(attempt, located(attempt.judged.findings, project.contract, attempt.call)) for attempt in healthy
    ]
    if not all(result.accepted for result in results):
        return Report("drill", results, findings, notes=["a golden breaks the contract, so no drill was run"])
    drills = [
        _drill(project, fault, trial, good)
        for fault in faults
        for trial, good in zip(_trials(session.evidence, pinned, fault), healthy, strict=True)
    ]
    return Report("drill", results, findings, drills=drills)


def _trials(evidence: Evidence, pinned: list[Pinned], fault: MockFault | None) -> list[_Trial]:
    scaled = [Pinned(_scaled(call, fault), golden) for call, golden in pinned]
    trials = []
    with Mock(evidence, (), scaled) as mock:
        url = refusing_url() if fault and fault.signal is Signal.UNREACHABLE else mock.url
        client = Client(evidence.project, mock_url=lambda: url)
        for call, _ in scaled:
            mock.fail(*([fault.name] if fault else []))
            mock.faults.not_applied = None
            target = client.target(call.endpoint)
            # `ask` has no case, and so no `expect` for a fault to break.
            attempt = client.judge(call._replace(case=None) if fault else call, client.post(call, target), target)
            trials.append(_Trial(attempt, mock.not_applied))
        client.close()
    return trials


def _scaled(call: Call, fault: MockFault | None) -> Call:
    real, call = call.prompt.limits, call.untimed()
    limits = call.prompt.limits
    signal = fault.signal if fault else None
    if signal is Signal.TIMEOUT:
        limits = limits._replace(timeout=_SHORT_SECONDS)
    elif signal is Signal.SLOW:
        limits = limits._replace(
            latency=_SHORT_SECONDS if real.latency else None, first_token=_SHORT_SECONDS if real.first_token else None
        )
    elif signal is Signal.TOO_LARGE:
        limits = limits._replace(body_bytes=min(real.body_bytes, _SMALL_BYTES))
    elif signal is Signal.TOO_MANY_STEPS:
        limits = limits._replace(steps=0)
    return call._replace(prompt=call.prompt._replace(limits=limits))


def _drill(project: Project, fault: MockFault, trial: _Trial, healthy: Attempt) -> Drill:
    attempt = trial.attempt
    # A reply may also carry the warnings that its golden always has.
    usual = {finding.signal for finding in healthy.judged.findings} - {fault.signal}
    seen = [finding.signal for finding in attempt.judged.findings if finding.signal not in usual]
    signal: str
    if trial.not_applied:
        signal, outcome = fault.signal, f"does not apply: {trial.not_applied}"
    elif not seen:
        signal, outcome = "-", "accepts it: the contract has nothing against it"
    else:
        signal, outcome = seen[0], f"{_in_a_probe(project, attempt, seen[0])}; ask {_in_ask(project, attempt, seen[0])}"
    return Drill(attempt.call.prompt.name, attempt.call.endpoint.name, fault.name, signal, outcome)


def _in_a_probe(project: Project, attempt: Attempt, signal: Signal) -> str:
    action = project.policy.actions[signal]
    if action is Action.OPEN:
        return "probe warns"
    goes_stale = action is Action.STALE and attempt.call.prompt.stale_max_age
    return "probe fails without a stale answer" if goes_stale else "probe fails"


def _in_ask(project: Project, attempt: Attempt, signal: Signal) -> str:
    policy, max_age = with_any_model(project.policy), attempt.call.prompt.stale_max_age
    if attempt.judged.valid:
        return "warns" if policy.actions[signal] is Action.OPEN or signal is Signal.SLOW else "rejects"
    fallbacks = project.contract.with_fallbacks(attempt.call.endpoint.name)[1:]
    steps = list(dict.fromkeys(_second_chances(attempt, library_rules(policy, fallbacks))))
    if max_age and policy.actions[signal] is Action.STALE:
        steps.append(f"serves an answer up to {show_duration(max_age)} old")
    return ", else ".join([*steps, "rejects"])


def _second_chances(attempt: Attempt, rules: Rules) -> Iterator[str]:
    """What the library would try if every request met this same reply."""
    attempts = Attempts(attempt.call, rules)
    while not isinstance(step := attempts.next(attempt), Done):
        send = step.then if isinstance(step, Wait) else step
        yield _PHASE_WORDS[send.phase]
        attempt = attempt._replace(call=send.call)
