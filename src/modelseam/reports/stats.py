"""Pass rates, percentiles and costs of samples."""

import math
from collections.abc import Iterable, Sequence

from modelseam.reports.report import Sample, Stats

_Z_95 = 1.96


def wilson_interval(passed: int, total: int) -> tuple[float, float]:
    """The 95% interval. Unlike the textbook one, it is honest about 10 out of 10."""
    if not total:
        return 0.0, 1.0
    middle = passed + _Z_95**2 / 2
    spread = _Z_95 * math.sqrt(passed * (total - passed) / total + _Z_95**2 / 4)
    return max(0.0, (middle - spread) / (total + _Z_95**2)), min(1.0, (middle + spread) / (total + _Z_95**2))


def percentile(counted: Iterable[tuple[float, int]], share: float) -> float | None:
    """The nearest-rank percentile of (value, how many) pairs."""
    ordered = sorted(counted)
    remaining = share * sum(count for _, count in ordered)
    for value, count in ordered:
        remaining -= count
        if remaining <= 1e-9:
            return round(value, 1)
    return None


def latency_percentile(samples: Iterable[Sample], share: float) -> float | None:
    """Of accepted samples only: a fast error would flatter the endpoint."""
    return percentile([(s.latency_ms, 1) for s in samples if s.accepted and s.latency_ms is not None], share)


def by_prompt_and_endpoint(samples: Iterable[Sample]) -> dict[tuple[str, str], list[Sample]]:
    groups: dict[tuple[str, str], list[Sample]] = {}
    for sample in samples:
        groups.setdefault((sample.prompt, sample.endpoint), []).append(sample)
    return groups


def summarize(samples: Sequence[Sample]) -> Stats:
    made = [sample for sample in samples if sample.status != "skipped"]
    accepted = sum(sample.accepted for sample in made)
    low, high = wilson_interval(accepted, len(made))
    tokens = [sample.usage.total_tokens for sample in made if sample.usage and sample.usage.total_tokens]
    return Stats(
        prompt=samples[0].prompt,
        endpoint=samples[0].endpoint,
        samples=len(made),
        accepted=accepted,
        pass_rate_low=round(low, 4),
        pass_rate_high=round(high, 4),
        p50_ms=latency_percentile(made, 0.5),
        p95_ms=latency_percentile(made, 0.95),
        mean_tokens=round(sum(tokens) / len(tokens), 1) if tokens else None,
        models=tuple(sorted({sample.model_id for sample in made})),
        mean_cost=_mean_cost(made),
    )


def _mean_cost(samples: Sequence[Sample]) -> float | None:
    """Of the calls that were answered. One unknown cost makes the mean unknown."""
    costs = [sample.cost for sample in samples if sample.accepted or sample.usage or sample.cost is not None]
    known = [cost for cost in costs if cost is not None]
    return sum(known) / len(known) if known and len(known) == len(costs) else None
