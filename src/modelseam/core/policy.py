"""Decides what each signal does."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from modelseam.records.calls import Finding
from modelseam.records.policy import Policy
from modelseam.records.signals import Action, Signal


def governed_by(pattern: str, action: Action) -> list[Signal]:
    """The signals that a rule changes: never a fixed one, and only outages go stale."""
    return [
        signal
        for signal in Signal
        if fnmatchcase(signal, pattern) and not signal.fixed and (action is not Action.STALE or signal.is_outage)
    ]


def resolve_actions(rules: Mapping[str, Action]) -> dict[Signal, Action]:
    """The most specific rule wins: a plain name, then the glob with most letters, then the later one."""
    actions = dict(Policy().actions)
    for pattern in sorted(rules, key=_specificity):
        actions |= dict.fromkeys(governed_by(pattern, rules[pattern]), rules[pattern])
    return actions


def _specificity(pattern: str) -> tuple[bool, int]:
    letters = sum(char not in "*?[]" for char in pattern)
    return letters == len(pattern), letters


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
