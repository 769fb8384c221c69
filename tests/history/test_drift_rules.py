"""Each rule that keeps drift from raising a false alarm, beside the case in which it must still speak."""

import pytest

from modelseam.history.drift import drift
from modelseam.history.rows import Observation

USUAL = Observation(
    run_id=None,
    request_sha="request",
    model_id="demo-1",
    fingerprint=None,
    repair=0,
    final=1,
    status="accepted",
    latency_ms=100.0,
    input_tokens=46,
)


def signals(*tonight, usual=USUAL):
    return [finding.signal for finding in drift([*[[usual]] * 10, tonight])]


@pytest.mark.parametrize(("latency_ms", "expected"), [(34.0, []), (36.0, ["drift.latency"])])
def test_a_slowdown_of_under_30_ms_is_no_drift(latency_ms, expected):
    assert signals(USUAL._replace(latency_ms=latency_ms), usual=USUAL._replace(latency_ms=5.0)) == expected


@pytest.mark.parametrize(("fields", "expected"), [({"repair": 1}, []), ({"step": 1}, []), ({}, ["drift.tokens"])])
def test_only_the_first_request_of_a_question_counts_for_tokens(fields, expected):
    assert signals(USUAL, USUAL._replace(input_tokens=90, **fields)) == expected


@pytest.mark.parametrize(("status", "expected"), [("rejected", []), ("accepted", ["drift.latency"])])
def test_only_accepted_samples_count_for_latency(status, expected):
    slow = USUAL._replace(latency_ms=30_000.0, status=status, final=0)
    assert signals(slow, slow, USUAL) == expected
