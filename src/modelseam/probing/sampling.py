"""What a probe's samples mean together: tolerance, and the gate's own demand."""

from collections.abc import Sequence

from modelseam.contract.model import Contract
from modelseam.contract.policy import with_action, with_failing_root
from modelseam.findings import Finding
from modelseam.reports.report import Sample
from modelseam.reports.stats import by_prompt_and_endpoint
from modelseam.signals import Action


def is_chance(findings: Sequence[Finding]) -> bool:
    """Whether another sample might well pass: outages and bad output are chance, a refused key is not."""
    return all(finding.signal.is_outage or finding.signal.is_output for finding in findings if finding.fails)


def tolerate(samples: Sequence[Sample], min_pass_rate: float) -> list[Sample]:
    """Where a prompt and endpoint reach the pass rate, their chance failures only warn."""
    groups = by_prompt_and_endpoint(samples)
    rates = {key: sum(sample.accepted for sample in group) / len(group) for key, group in groups.items()}
    too_low = {key for key, rate in rates.items() if not rate or rate < min_pass_rate}
    stopped = _stopped_endpoints(samples, too_low)
    good_enough = {key for key in groups.keys() - too_low if key[1] not in stopped}
    return [
        sample._replace(findings=with_action(sample.findings, Action.OPEN))
        if (sample.prompt, sample.endpoint) in good_enough and is_chance(sample.findings)
        else sample
        for sample in samples
    ]


def demand_live_evidence(samples: Sequence[Sample], contract: Contract) -> list[Sample]:
    """With no accepted sample of a prompt on an endpoint that it names, no policy can open the gate."""
    proven = {(sample.prompt, sample.endpoint) for sample in samples if sample.accepted}
    unproven = {(prompt.name, name) for prompt in contract.prompts.values() for name in prompt.endpoints} - proven
    stopped = _stopped_endpoints(samples, unproven)
    return [
        sample._replace(findings=with_failing_root(sample.findings))
        if sample.status == "rejected" and ((sample.prompt, sample.endpoint) in unproven or sample.endpoint in stopped)
        else sample
        for sample in samples
    ]


def _stopped_endpoints(samples: Sequence[Sample], falling_short: set[tuple[str, str]]) -> set[str]:
    """A skipped sample has no finding of its own, so the failure that stopped its endpoint must stand for it."""
    return {s.endpoint for s in samples if s.status == "skipped" and (s.prompt, s.endpoint) in falling_short}
