"""Seeded simulations of nightly probes. `-s` prints the figures that docs/policy.md gives."""

import math
import random

import pytest

from modelseam.history.drift import BASELINE_RUNS, drift
from modelseam.history.rows import Observation

SAMPLES = 10


def night(rng, *, slower=1.0, pass_rate=0.98):
    """Calls vary by 35%, whole nights by 20%, one call in 20 stalls, and three fingerprints take turns."""
    level = 800 * slower * rng.lognormvariate(0, 0.2)
    return [
        Observation(
            None,
            "request",
            "demo-1",
            rng.choices(["fp1", "fp2", "fp3"], [6, 3, 1])[0],
            0,
            1,
            "accepted" if rng.random() < pass_rate else "rejected",
            level * rng.lognormvariate(0, 0.35) * (5 if rng.random() < 0.05 else 1),
            46,
        )
        for _ in range(SAMPLES)
    ]


def tonight(nights):
    return {finding.signal for finding in drift(nights[-BASELINE_RUNS - 1 :])}


@pytest.mark.parametrize("seed", range(5))
def test_a_steady_but_noisy_endpoint_stays_quiet(seed):
    rng, nights, alarms = random.Random(seed), [], 0
    for _ in range(1000):
        nights.append(night(rng))
        alarms += bool(tonight(nights))
    print(f"seed {seed}: drift on {alarms} of 1,000 steady nights")
    assert alarms < 10


@pytest.mark.parametrize("baseline", [7, 30])
@pytest.mark.parametrize(
    ("change", "signal"), [({"slower": 3}, "drift.latency"), ({"pass_rate": 0.6}, "drift.pass_rate")]
)
def test_a_real_change_is_caught_within_three_nights(change, signal, baseline):
    rng, trials, delays = random.Random(1), 500, []
    for _ in range(trials):
        nights = [night(rng) for _ in range(baseline)]
        for delay in (1, 2, 3, math.inf):
            nights.append(night(rng, **change))
            if delay == math.inf or signal in tonight(nights):
                delays.append(delay)
                break
    caught = [sum(delay <= nights for delay in delays) / trials for nights in (1, 2, 3)]
    print(f"{signal} after {baseline} steady nights: caught within 1, 2, 3 nights in {caught}")
    assert caught[-1] >= (0.99 if baseline == 30 else 0.9)


def test_a_swap_back_is_news_but_a_fingerprint_that_always_changes_is_not():
    def runs(field, values):
        return [[night(random.Random(0))[0]._replace(**{"fingerprint": None, field: value})] for value in values]

    assert tonight(runs("model_id", "aaabba")) == {"drift.model"}
    assert tonight(runs("fingerprint", "abcdefg")) == set()
