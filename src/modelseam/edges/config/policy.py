"""Reads the policy."""

from fnmatch import fnmatchcase
from typing import Any

from modelseam.core.policy import governed_by, resolve_actions
from modelseam.edges.config.document import Document
from modelseam.edges.config.folder import Folder
from modelseam.edges.config.validation import validate
from modelseam.records.durations import parse_duration
from modelseam.records.errors import suggest
from modelseam.records.policy import GateRules, Policy, ProbeRules
from modelseam.records.signals import Action, Signal

_DURATIONS = ("retry_max_wait", "keep_raw", "window")
_COUNTS = ("samples", "confirm", "min_runs", "budget_calls", "budget_tokens")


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
        probe=ProbeRules(**_typed(probe)),
        gate=GateRules(**_typed(data["gate"] or {})) if "gate" in data else None,
        **_typed({key: data[key] for key in ("runbook", "retry_max_wait", "keep_raw") if key in data}),
    )


def _typed(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        key: parse_duration(value) if key in _DURATIONS else int(value) if key in _COUNTS else value
        for key, value in fields.items()
    }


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
