"""What a call cost, in US dollars. An unknown cost is None, and never zero."""

from collections.abc import Iterator

from modelseam.contract.calls import Call
from modelseam.findings import Finding
from modelseam.judge.judgement import Judgement
from modelseam.signals import Signal


def cost_of(judged: Judgement, call: Call) -> float | None:
    if type(judged.reported_cost) in (int, float) and 0 <= judged.reported_cost < 1e6:
        return float(judged.reported_cost)
    price, usage = call.endpoint.price, judged.usage
    if price is None or usage is None or usage.input_tokens is None or usage.output_tokens is None:
        return None
    cached = usage.cached_tokens or 0
    inputs = (usage.input_tokens - cached) * price["input"] + cached * price.get("cached_input", price["input"])
    return (inputs + usage.output_tokens * price["output"]) / 1e6


def cost_findings(cost: float | None, judged: Judgement, call: Call) -> Iterator[Finding]:
    limit = call.prompt.limits.cost
    if limit is not None and cost is not None and cost > limit:
        yield Finding(Signal.USAGE_OVER_COST, f"the call cost ${cost:.6g}, and the limit is ${limit:g}")
