"""The policy: its defaults, how its file is read, and what it makes of each signal."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from modelseam.durations import parse_duration
from modelseam.errors import suggest
from modelseam.files.document import Document
from modelseam.files.folder import Folder
from modelseam.files.validation import validate
from modelseam.findings import Finding
from modelseam.signals import Action, Signal

_DEFAULT_ACTIONS = {signal: signal.default for signal in Signal}


class ProbeRules(NamedTuple):
    samples: int = 1
    min_pass_rate: float | None = None
    confirm: int | None = None
    repair: bool = False
    per_recording: int = 2
    budget_calls: int = 500
    budget_tokens: int | None = None
    budget_cost: float | None = None

    @property
    def is_sequential(self) -> bool:
        """Whether a failure leads to more samples, as it does unless the policy says how to judge one."""
        return self.confirm is None and self.min_pass_rate is None


class GateRules(NamedTuple):
    window: float = 7 * 86400.0
    min_runs: int = 3
    min_pass_rate: float | None = None


class BreakerRules(NamedTuple):
    after: int = 3  # outages in a row; 0 turns the breaker off
    cool_down: float = 30.0


class Policy(NamedTuple):
    """Each field but the first two is a key of the policy's file, under the same name."""

    actions: Mapping[Signal, Action] = _DEFAULT_ACTIONS
    named_signals: frozenset[Signal] = frozenset()  # those that a rule of the file governs
    runbook: str | None = None
    retry_max_wait: float = 10.0
    keep_raw: float = 86400.0
    probe: ProbeRules = ProbeRules()
    gate: GateRules | None = None
    breaker: BreakerRules = BreakerRules()


_READ_APART = ("$schema", "version", "signals", "probe", "gate", "breaker")
_DURATIONS = ("retry_max_wait", "keep_raw", "window", "cool_down")
_COUNTS = ("samples", "confirm", "per_recording", "min_runs", "budget_calls", "budget_tokens", "after")


def read_policy(folder: Folder, file: str) -> Policy:
    document = Document(file, folder.read(file))
    validate(document, "policy")
    data = document.data
    rules = {pattern: Action(action) for pattern, action in (data.get("signals") or {}).items()}
    for pattern, action in rules.items():
        if problem := _rule_mistake(pattern, action):
            document.note(("signals", pattern), problem)
    document.raise_any()

    probe = dict(data.get("probe") or {})
    probe |= {f"budget_{unit}": amount for unit, amount in probe.pop("budget", {}).items()}
    return Policy(
        actions=resolve_actions(rules),
        named_signals=frozenset(each for pattern, action in rules.items() for each in governed_by(pattern, action)),
        probe=ProbeRules(**_typed(probe)),
        gate=GateRules(**_typed(data["gate"] or {})) if "gate" in data else None,
        breaker=BreakerRules(**_typed(data.get("breaker") or {})),
        # A key that the schema has and Policy lacks raises here, and is never ignored.
        **_typed({key: value for key, value in data.items() if key not in _READ_APART and not key.startswith("x-")}),
    )


def _typed(fields: dict[str, Any]) -> dict[str, Any]:
    """Durations become seconds, and a count that was written as 3.0 becomes 3."""
    durations = {key: parse_duration(value) for key, value in fields.items() if key in _DURATIONS}
    counts = {key: int(value) for key, value in fields.items() if key in _COUNTS}
    return fields | durations | counts


def _rule_mistake(pattern: str, action: Action) -> str | None:
    matched = [signal for signal in Signal if fnmatchcase(signal, pattern)]
    if not matched:
        return f'"{pattern}" matches no signal; {suggest(pattern, [signal.value for signal in Signal])}'
    if matched == [pattern] and matched[0].fixed:
        return f"{pattern} always fails, so the policy cannot name it; remove this line"
    if action is Action.STALE and not governed_by(pattern, action):
        outages = ", ".join(signal for signal in Signal if signal.is_outage)
        return f"{pattern} cannot be stale; use open or closed. Only outages can: {outages}"
    return None


def governed_by(pattern: str, action: Action) -> list[Signal]:
    """The signals that a rule changes: never a fixed one, and only outages go stale."""
    matched = [signal for signal in Signal if fnmatchcase(signal, pattern)]
    # Every answer in a test has `mock.answered`, so a strict glob would leave the library with none there.
    matched = [signal for signal in matched if signal is not Signal.MOCK_ANSWERED or pattern == signal]
    return [signal for signal in matched if not signal.fixed and (action is not Action.STALE or signal.is_outage)]


def resolve_actions(rules: Mapping[str, Action]) -> dict[Signal, Action]:
    """The most specific rule wins: a plain name, then the glob with most letters, then the later one."""
    actions = dict(Policy().actions)
    for pattern in sorted(rules, key=_specificity):
        actions |= dict.fromkeys(governed_by(pattern, rules[pattern]), rules[pattern])
    return actions


def _specificity(pattern: str) -> tuple[bool, int]:
    letters = sum(char not in "*?[]" for char in pattern)
    return letters == len(pattern), letters


def with_any_model(policy: Policy) -> Policy:
    """For where an answer from another model only warns, unless the policy itself names that signal."""
    if Signal.MODEL_UNEXPECTED in policy.named_signals:
        return policy
    return policy._replace(actions={**policy.actions, Signal.MODEL_UNEXPECTED: Action.OPEN})


def decide(findings: Iterable[Finding], policy: Policy) -> tuple[Finding, ...]:
    """Gives each finding its action. `stale` is `closed` until someone finds a stale answer."""
    return tuple(
        finding._replace(action=Action.OPEN if policy.actions[finding.signal] is Action.OPEN else Action.CLOSED)
        for finding in findings
    )


def failures_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """For a valid reply, whose root cause is whatever the policy closed."""
    return tuple(sorted(findings, key=lambda finding: not finding.fails))


def with_failing_root(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """For where no policy can make up for the lack of an answer."""
    return findings[0]._replace(action=Action.CLOSED), *findings[1:]


def with_action(findings: Iterable[Finding], action: Action) -> tuple[Finding, ...]:
    """Overrules the findings that fail."""
    return tuple(finding._replace(action=action) if finding.fails else finding for finding in findings)
