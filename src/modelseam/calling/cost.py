"""What a call cost, in US dollars. An unknown cost is None, and never zero."""

from collections.abc import Iterator, Mapping

from modelseam.calling.price_list import has_price_list, listed_cost
from modelseam.calling.transport.targets import filled_in
from modelseam.contract.calls import Call
from modelseam.findings import Finding, Usage
from modelseam.judge.judgement import Judgement
from modelseam.signals import Signal

_TOKENS_IN_A_PRICE = 1_000_000


def cost_of(judged: Judgement, call: Call, *, offline: bool = False) -> float | None:
    """The reply's own figure, else by the endpoint's `price`, else by the price list.

    `offline` is for a reply that nobody paid for, such as the mock's. The list is slow to load, so such a reply is
    looked up only to hold it to a limit.
    """
    if judged.reported_cost is not None:
        return judged.reported_cost
    usage = _billed_usage(judged)
    if usage is None:
        return None
    if call.endpoint.price is not None:
        return _at_price(usage, call.endpoint.price)
    if offline and call.prompt.limits.cost is None:
        return None
    url = call.endpoint.url if offline else filled_in(call.endpoint.url)
    models = [model for model in (judged.model, call.request.model) if model]
    return listed_cost(url, models, usage, judged.body, call.endpoint.wire.price_list_flavors)


def cost_findings(cost: float | None, judged: Judgement, call: Call, *, offline: bool = False) -> Iterator[Finding]:
    limit = call.prompt.limits.cost
    if limit is None:
        return
    if cost is not None and cost > limit:
        yield Finding(Signal.USAGE_OVER_COST, f"the call cost {_dollars(cost)}, and the limit is {_dollars(limit)}")
    is_told = any(
        finding.signal.startswith("usage.") and finding.signal.default == "closed" for finding in judged.findings
    )
    if cost is None and judged.valid and not offline and not is_told:
        why = "the reply gives no full token count"
        if _billed_usage(judged):
            why = f'no price is known for the model; give the endpoint "{call.endpoint.name}" a `price`'
            why += "" if has_price_list() else ", or install modelseam[prices]"
        yield Finding(Signal.USAGE_UNCHECKED, f"the limit of {_dollars(limit)} cannot be checked: {why}")


def _billed_usage(judged: Judgement) -> Usage | None:
    """The counts with all that is billed as output among the output tokens. None unless both sides are known."""
    usage = judged.usage
    if usage is None or usage.input_tokens is None:
        return None
    # xAI, and Gemini on its OpenAI API, count reasoning in the total alone.
    output = max(usage.output_tokens or 0, (usage.total_tokens or 0) - usage.input_tokens)
    if usage.output_tokens is None and not output and judged.text:
        return None
    cached = min(usage.cached_tokens or 0, usage.input_tokens)
    written = min(usage.cache_write_tokens or 0, usage.input_tokens - cached)
    reasoning = min(usage.reasoning_tokens or 0, output)
    return usage._replace(
        output_tokens=output, cached_tokens=cached, cache_write_tokens=written, reasoning_tokens=reasoning
    )


def _at_price(usage: Usage, price: Mapping[str, float]) -> float:
    cached, written = usage.cached_tokens or 0, usage.cache_write_tokens or 0
    cost = ((usage.input_tokens or 0) - cached - written) * price["input"]
    cost += cached * price.get("cached_input", price["input"])
    cost += written * price.get("cache_write", price["input"])
    cost += (usage.output_tokens or 0) * price["output"]
    # Rounding takes off the noise of binary fractions, which could push a call over a limit that it just meets.
    return round(cost / _TOKENS_IN_A_PRICE, 15)


def _dollars(amount: float) -> str:
    return "$" + f"{amount:.10f}".rstrip("0").rstrip(".")
