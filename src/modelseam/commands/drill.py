"""`drill`: every fault through the real client, to show what this repository's policy would do."""

from collections.abc import Iterator, Sequence

from modelseam.calling.client import Attempt, Client
from modelseam.commands.check import untimed
from modelseam.commands.mock_session import Stage
from modelseam.commands.selection import Selection, located, sample_of
from modelseam.contract.model import Call
from modelseam.contract.policy import decide
from modelseam.contract.project import Project
from modelseam.durations import show_duration
from modelseam.reports.report import Drill, Report
from modelseam.serving.faults import MockFault
from modelseam.serving.matching import Pinned
from modelseam.serving.mock import Mock
from modelseam.signals import Action, Signal

# The limit that a fault is meant to pass is scaled down, so that nobody waits for the real one.
_SHORT_SECONDS = 0.005
_SMALL_BYTES = 64 * 1024


def drill_policy(project: Project, selection: Selection, faults: Sequence[MockFault]) -> Report:
    stage = Stage(project, selection)
    findings = decide(stage.golden_faults([each.call.prompt.name for each in stage.pinned]), project.policy)
    if any(finding.fails for finding in findings):
        return Report("drill", findings=findings, notes=["drills start from current goldens, so none was run"])
    firsts = {(each.call.prompt.name, each.call.endpoint.name): each for each in reversed(stage.pinned)}
    pinned = list(reversed(firsts.values()))

    healthy = [attempt for attempt, _ in _attempts(project, pinned, None)]
    results = [sample_of(each, located(each.judged.findings, project.contract, each.call)) for each in healthy]
    if not all(result.accepted for result in results):
        return Report("drill", results, findings, notes=["a golden breaks the contract, so no drill was run"])
    drills = [
        _drill(project, fault, attempt, not_applied)
        for fault in faults
        for attempt, not_applied in _attempts(project, pinned, fault)
    ]
    return Report("drill", results, findings, drills=drills)


def _attempts(project: Project, pinned: list[Pinned], fault: MockFault | None) -> Iterator[tuple[Attempt, str | None]]:
    """Each with the reason, if the fault could not be shown."""
    scaled = [Pinned(_scaled(call, fault), golden) for call, golden in pinned]
    with Mock(project.contract, scaled) as mock:
        url = mock.unreachable_url if fault and fault.signal is Signal.UNREACHABLE else mock.url
        client = Client(project.contract, project.policy, mock_url=lambda: url)
        for call, _ in scaled:
            mock.fail(*([fault.name] if fault else []))
            mock.not_applied = None
            yield client.send(call), mock.not_applied
        client.close()


def _scaled(call: Call, fault: MockFault | None) -> Call:
    real, call = call.prompt.limits, untimed(call)
    limits, signal = call.prompt.limits, fault and fault.signal
    if signal is Signal.TIMEOUT:
        limits = limits._replace(timeout=_SHORT_SECONDS)
    elif signal is Signal.SLOW:
        limits = limits._replace(
            latency=real.latency and _SHORT_SECONDS, first_token=real.first_token and _SHORT_SECONDS
        )
    elif signal is Signal.TOO_LARGE:
        limits = limits._replace(body_bytes=min(real.body_bytes, _SMALL_BYTES))
    return call._replace(prompt=call.prompt._replace(limits=limits))


def _drill(project: Project, fault: MockFault, attempt: Attempt, not_applied: str | None) -> Drill:
    call, judged = attempt.call, attempt.judged
    # A valid reply may also carry the warnings that its golden always has.
    seen = [each.signal for each in judged.findings if not judged.valid or each.signal is fault.signal]
    if not_applied or not seen:
        outcome = f"does not apply: {not_applied}" if not_applied else "accepts it: the contract has nothing against it"
        return Drill(call.prompt.name, call.endpoint.name, fault.name, fault.signal if not_applied else "-", outcome)
    return Drill(call.prompt.name, call.endpoint.name, fault.name, seen[0], _consequence(project, attempt, seen[0]))


def _consequence(project: Project, attempt: Attempt, signal: Signal) -> str:
    prompt, policy = attempt.call.prompt, project.policy
    action = policy.actions[signal]
    goes_stale = action is Action.STALE and prompt.stale_max_age
    in_probe = "probe warns" if action is Action.OPEN else "probe fails" + " without a stale answer" * bool(goes_stale)
    if attempt.judged.valid:
        return f"{in_probe}; ask {'warns' if action is Action.OPEN or signal is Signal.SLOW else 'rejects'}"
    steps = [
        attempt.judged.retry_after is not None and policy.retry_max_wait and "retries once",
        signal.wants_repair and prompt.repair and "repairs once",
        signal.wants_fallback and attempt.call.endpoint.fallback and "falls back",
        goes_stale and f"serves an answer up to {show_duration(prompt.stale_max_age or 0)} old",
        "rejects",
    ]
    return f"{in_probe}; ask {', else '.join(step for step in steps if isinstance(step, str))}"
