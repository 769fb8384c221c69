"""Compares one run with the earlier runs of the same requests. docs/policy.md gives the method and its figures."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, pairwise
from statistics import fmean, median
from typing import Any, NamedTuple

from modelseam.durations import show_duration
from modelseam.findings import Finding
from modelseam.history.rows import Observation
from modelseam.jsondata import show
from modelseam.signals import Signal

Run = Sequence[Observation]

BASELINE_RUNS = 30
_FEWEST_RUNS = 3
_LONGEST_STREAK = 3  # how many of the newest runs may be pooled against those before them
_SLOWER_BY_FACTOR, _SLOWER_BY_MS = 1.75, 30.0
_SLOWER_BY_SIGMAS = {1: 3.5, 2: 2.8, 3: 2.2}  # by streak: several slow runs in a row are evidence in themselves
_LEAST_SPREAD = 0.05
_LEAST_DROP, _BY_CHANCE = 0.1, 0.002


class Peers(NamedTuple):
    """The prompts that are judged together on one endpoint. Among many, one will look slow by chance."""

    prompts: int = 1
    spread: float = _LEAST_SPREAD  # how much their latency usually varies between runs


_ALONE = Peers()


def peers_of(runs_of_each_prompt: Collection[Sequence[Run]]) -> Peers:
    baselines = [_log_medians(runs[:-1]) for runs in runs_of_each_prompt]
    spreads = [_spread(baseline) for baseline in baselines if len(baseline) >= _FEWEST_RUNS]
    return Peers(len(spreads), fmean(spreads)) if len(spreads) > 1 else _ALONE


def drift(runs: Sequence[Run], peers: Peers = _ALONE) -> Iterator[Finding]:
    """`runs` are of one prompt on one endpoint, oldest first. The last is the run to judge."""
    if len(runs) < 2:
        return
    # A failed call that names no model is stored under the configured one, which is no evidence.
    answered = [[row for row in run if row.status == "accepted" or row.input_tokens] for run in runs]
    if change := _switch(answered, lambda row: row.model_id):
        yield Finding(Signal.DRIFT_MODEL, f"the model {change}")
    elif change := _switch(answered, lambda row: row.fingerprint):
        yield Finding(Signal.DRIFT_MODEL, f"the system fingerprint {change}")
    yield from _token_drift(answered)
    if slower := latency_drift(runs, peers):
        yield slower
    yield from _pass_rate_drift(runs)


def _switch(runs: Sequence[Run], field: Callable[[Observation], Any]) -> str | None:
    """Describes a change in a value that had been steady. A value that is always changing is not news."""
    *earlier, now = [{value for row in run if (value := field(row))} for run in runs]
    earlier = [values for values in earlier if values]
    if not now or not earlier:
        return None
    seen: set[Any] = set()
    surprises = -1  # the first run is no surprise
    for values in earlier:
        if not values <= seen:
            surprises += 1
        seen |= values
    if now <= seen:
        steady = all(len(values) == 1 for values in earlier) and sum(a != b for a, b in pairwise(earlier)) <= 1
        changed = steady and now.isdisjoint(earlier[-1])
    else:
        changed = surprises < 3 or surprises < len(earlier) / 4
    return f"was {_listed(earlier[-1])}, and is now {_listed(now)}" if changed else None


def _listed(values: set[Any]) -> str:
    return " or ".join(map(show, sorted(values)[:5]))


def _token_drift(runs: Sequence[Run]) -> Iterator[Finding]:
    by_request: dict[str, list[list[Observation]]] = {row.request_sha: [[] for _ in runs] for row in runs[-1]}
    for index, run in enumerate(runs):
        for row in run:
            # A repair, or a later step of a tool loop, holds the model's own words, so its size varies.
            if not row.repair and row.step == 0 and row.request_sha in by_request:
                by_request[row.request_sha][index].append(row)
    for same_request in by_request.values():
        if change := _switch(same_request, lambda row: row.input_tokens):
            yield Finding(Signal.DRIFT_TOKENS, f"the input-token count of the same request {change}")
            return


def _log_medians(runs: Sequence[Run]) -> list[float]:
    """Latency is skewed, and a slow night slows all its calls: so runs are compared by the logs of their medians."""
    logs = [[math.log(row.latency_ms) for row in run if row.status == "accepted" and row.latency_ms] for run in runs]
    return [median(run) for run in logs if run]


def _spread(values: Sequence[float]) -> float:
    """A mean deviation, scaled to a standard one, which one bad night does not throw."""
    usual = median(values)
    return max(_LEAST_SPREAD, 1.25 * fmean(abs(value - usual) for value in values))


def latency_drift(runs: Sequence[Run], peers: Peers) -> Finding | None:
    if not _log_medians(runs[-1:]):
        return None
    medians = _log_medians(runs)
    for streak in range(1, min(_LONGEST_STREAK, len(medians) - _FEWEST_RUNS) + 1):
        baseline, recent = medians[:-streak], medians[-streak:]
        usual, spread = median(baseline), max(_spread(baseline), peers.spread)
        # A short baseline understates the spread.
        error = spread * math.sqrt(1 / streak + 1.5 / len(baseline)) * (1 + 3 / (len(baseline) - 1))
        usual_ms, now_ms = math.exp(usual), math.exp(recent[-1])
        all_slow = min(recent) - usual >= math.log(_SLOWER_BY_FACTOR) and now_ms - usual_ms >= _SLOWER_BY_MS
        # This keeps the odds of a false alarm on the endpoint about the same for any number of prompts.
        sigmas = math.sqrt(_SLOWER_BY_SIGMAS[streak] ** 2 + 2 * math.log(peers.prompts))
        if all_slow and fmean(recent) - usual >= sigmas * error:
            now, before = show_duration(now_ms / 1000), show_duration(usual_ms / 1000)
            return Finding(Signal.DRIFT_LATENCY, f"median latency is {now}, against {before} over {len(baseline)} runs")
    return None


def _pass_rate_drift(runs: Sequence[Run]) -> Iterator[Finding]:
    outcomes = [[row.status == "accepted" for row in run if row.final] for run in runs]
    for streak in range(1, min(_LONGEST_STREAK, len(runs) - _FEWEST_RUNS) + 1):
        if all(outcomes[-streak]):
            return
        baseline, recent = list(chain(*outcomes[:-streak])), list(chain(*outcomes[-streak:]))
        if not baseline or fmean(baseline) - fmean(recent) < _LEAST_DROP:
            continue
        if _chance_of_as_many(recent.count(False), len(recent), baseline.count(False), len(baseline)) < _BY_CHANCE:
            now = f"{sum(recent)} of the last {len(recent)} samples passed"
            yield Finding(Signal.DRIFT_PASS_RATE, f"{now}, against {fmean(baseline):.0%} of the {len(baseline)} before")
            return


def _chance_of_as_many(failures: int, samples: int, earlier_failures: int, earlier_samples: int) -> float:
    """Fisher's exact test, one-sided."""

    def log_ways(total: int, chosen: int) -> float:
        return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)

    all_failures = failures + earlier_failures
    all_ways = log_ways(samples + earlier_samples, all_failures)
    return sum(
        math.exp(log_ways(samples, count) + log_ways(earlier_samples, all_failures - count) - all_ways)
        for count in range(failures, min(samples, all_failures) + 1)
    )
