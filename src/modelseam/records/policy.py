"""The policy, once read. Every default lives here."""

from collections.abc import Mapping
from typing import NamedTuple

from modelseam.records.signals import Action, Signal

_DEFAULT_ACTIONS = {signal: signal.default for signal in Signal}


class ProbeRules(NamedTuple):
    samples: int = 1
    min_pass_rate: float = 1.0
    confirm: int = 0
    repair: bool = False
    budget_calls: int = 500
    budget_tokens: int | None = None


class GateRules(NamedTuple):
    window: float = 7 * 86400.0
    min_runs: int = 3
    min_pass_rate: float = 0.95


class Policy(NamedTuple):
    actions: Mapping[Signal, Action] = _DEFAULT_ACTIONS
    runbook: str | None = None
    retry_max_wait: float = 10.0
    keep_raw: float = 86400.0
    probe: ProbeRules = ProbeRules()
    gate: GateRules | None = None
