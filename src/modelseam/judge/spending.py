"""Holds a reply's token counts to the limits."""

from modelseam.contract.calls import Expectations
from modelseam.findings import Finding, Usage
from modelseam.signals import Signal


def usage_finding(usage: Usage | None, expected: Expectations, *, budgeted: bool = False) -> Finding | None:
    """`budgeted` says that a token budget depends on this reply's usage."""
    limit = expected.limits.total_tokens
    total = (usage.total_tokens or 0) if usage else 0
    if limit is not None and total > limit:
        return Finding(Signal.USAGE_OVER_LIMIT, f"{total:,} tokens, and the limit is {limit:,}")
    if not total and expected.known.counts_tokens:
        return Finding(Signal.USAGE_LOST, "the token counts are absent or all zero, and the recorded reply has them")
    if (limit is not None or budgeted) and not (usage and _is_whole(usage)):
        what = f"the limit of {limit:,} tokens" if limit is not None else "the token budget"
        return Finding(Signal.USAGE_UNCHECKED, f"the reply gives no full token count to hold against {what}")
    return None if total else Finding(Signal.USAGE_MISSING, "the token counts are absent or all zero")


def _is_whole(usage: Usage) -> bool:
    """A total that only repeats the one count given leaves the other out."""
    counts = [count for count in (usage.input_tokens, usage.output_tokens) if count is not None]
    return bool(usage.total_tokens) and counts != [usage.total_tokens]
