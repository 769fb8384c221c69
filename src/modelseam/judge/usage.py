"""The cost contract."""

from typing import Any

from modelseam.apis.wire import Answer
from modelseam.findings import Finding, Usage
from modelseam.jsondata import show
from modelseam.signals import Signal

_LARGEST = 10**12  # beyond any real count, and a million of them still add up in a database


def read_usage(answer: Answer, limit: int | None, budgeted: bool) -> tuple[Usage | None, Finding | None]:
    if answer.usage is not None and not isinstance(answer.usage, dict):
        return None, Finding(Signal.USAGE_INVALID, f"usage is not an object: {show(answer.usage)}")
    for count in (*answer.input_counts, *answer.output_counts, answer.total_count):
        if count is not None and not (type(count) in (int, float) and 0 <= count <= _LARGEST and count == int(count)):
            return None, Finding(Signal.USAGE_INVALID, f"a token count is {show(count)}")

    inputs, outputs = _sum(answer.input_counts), _sum(answer.output_counts)
    total = int(answer.total_count or 0) or (inputs or 0) + (outputs or 0)
    usage = Usage(inputs, outputs, total) if total else None
    return usage, usage_finding(
        usage, limit, budgeted, is_whole=bool(answer.total_count) or None not in (inputs, outputs)
    )


def usage_finding(
    usage: Usage | None, limit: int | None, budgeted: bool = False, *, is_whole: bool = True
) -> Finding | None:
    total = (usage and usage.total_tokens) or 0
    if limit is not None and total > limit:
        return Finding(Signal.USAGE_OVER_LIMIT, f"{total:,} tokens, and the limit is {limit:,}")
    if not (total and is_whole) and (limit is not None or budgeted):
        what = f"the limit of {limit:,} tokens" if limit is not None else "the token budget"
        return Finding(Signal.USAGE_UNCHECKED, f"the reply gives no full token count to hold against {what}")
    return None if total else Finding(Signal.USAGE_MISSING, "the token counts are absent or all zero")


def _sum(counts: tuple[Any, ...]) -> int | None:
    given = [count for count in counts if count is not None]
    return int(sum(given)) if given else None
