from modelseam.reports.report import Sample
from modelseam.reports.stats import latency_percentile


def test_a_fast_error_does_not_flatter_the_latency():
    answered = Sample("answer", "sum", "main", "accepted", "sha", "demo-1", latency_ms=800.0)
    refused = answered._replace(status="rejected", latency_ms=2.0)
    assert latency_percentile([refused, refused, answered], 0.5) == 800.0
    assert latency_percentile([refused], 0.5) is None
