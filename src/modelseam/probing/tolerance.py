"""Which failures of a live run only warn, and which fail whatever the policy says."""

from collections.abc import Sequence

from modelseam.contract.calls import Call
from modelseam.contract.policy import with_action, with_failing_root
from modelseam.probing.cases import is_chance
from modelseam.reports.report import Sample
from modelseam.reports.stats import by_prompt_and_endpoint
from modelseam.signals import Action


def tolerate(samples: Sequence[Sample], min_pass_rate: float) -> list[Sample]:
    """Where a prompt and endpoint reach the pass rate, their chance failures only warn."""
    groups = by_prompt_and_endpoint(samples)
    rates = {key: sum(sample.accepted for sample in group) / len(group) for key, group in groups.items()}
    too_low = {key for key, rate in rates.items() if not rate or rate < min_pass_rate}
    stopped = _stopped_endpoints(samples, too_low)
    good_enough = {(prompt, endpoint) for prompt, endpoint in groups.keys() - too_low if endpoint not in stopped}
    return [
        _as_warning(sample) if _key(sample) in good_enough and is_chance(sample.findings) else sample
        for sample in samples
    ]


def excuse_fallbacks(samples: Sequence[Sample], calls: Sequence[Call]) -> list[Sample]:
    """A fallback's outage only warns, for a prompt that passed on the endpoints that it names."""
    named = _on_named_endpoints(calls)
    on_named = [sample for sample in samples if _key(sample) in named]
    healthy = {sample.prompt for sample in on_named if sample.accepted}
    healthy -= {sample.prompt for sample in on_named if sample.fails}

    def is_excused(sample: Sample) -> bool:
        is_down = all(finding.signal.is_outage for finding in sample.findings if finding.fails)
        return is_down and sample.prompt in healthy and _key(sample) not in named

    return [_as_warning(sample) if is_excused(sample) else sample for sample in samples]


def demand_live_evidence(samples: Sequence[Sample], calls: Sequence[Call]) -> list[Sample]:
    """With no accepted sample of a prompt on an endpoint that it names, no policy can open the gate."""
    unproven = _on_named_endpoints(calls) - {_key(sample) for sample in samples if sample.accepted}
    stopped = _stopped_endpoints(samples, unproven)
    return [
        sample._replace(findings=with_failing_root(sample.findings))
        if sample.status == "rejected" and (_key(sample) in unproven or sample.endpoint in stopped)
        else sample
        for sample in samples
    ]


def _key(sample: Sample) -> tuple[str, str]:
    return sample.prompt, sample.endpoint


def _on_named_endpoints(calls: Sequence[Call]) -> set[tuple[str, str]]:
    return {(call.prompt.name, call.endpoint.name) for call in calls if call.endpoint.name in call.prompt.endpoints}


def _as_warning(sample: Sample) -> Sample:
    return sample._replace(findings=with_action(sample.findings, Action.OPEN))


def _stopped_endpoints(samples: Sequence[Sample], falling_short: set[tuple[str, str]]) -> set[str]:
    """A skipped sample has no finding of its own, so the failure that stopped its endpoint must stand for it."""
    return {sample.endpoint for sample in samples if sample.status == "skipped" and _key(sample) in falling_short}
