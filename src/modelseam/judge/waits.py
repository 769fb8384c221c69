"""Finds how long an endpoint asks us to wait, in any of the forms that providers use."""

import math
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from modelseam.durations import parse_duration
from modelseam.findings import Reply
from modelseam.jsondata import dig

_IN_WORDS = re.compile(
    r"(?:try again|retry|wait)(?: in| after)? ([\d.hm]{1,30}?) ?(ms|s|m|h)(?:ec|in|our)?(?:ond|ute)?s?\b"
)
_EPOCH_SECONDS, _EPOCH_MILLISECONDS = 1e9, 1e12


def named_wait(reply: Reply, error: Mapping[str, Any], words: str, *, rate_limited: bool) -> float | None:
    hints = _hints(reply, error, words, rate_limited)
    return next((wait for wait in hints if wait is not None and 0 <= wait < math.inf), None)


def _hints(reply: Reply, error: Mapping[str, Any], words: str, rate_limited: bool) -> Iterator[float | None]:
    headers = reply.headers
    # The server's own clock, where it gives one, keeps a skewed clock here out of the sum.
    now = parse_moment(headers.get("date", "")) or reply.received_at
    for name in ("retry-after-ms", "x-ms-retry-after-ms"):
        if (milliseconds := _number(headers.get(name))) is not None:
            yield milliseconds / 1000
    if "retry-after" in headers:
        yield _wait(headers["retry-after"], now)
    details = error.get("details")
    for detail in details if isinstance(details, list) else ():
        yield parse_duration(str(dig(detail, "retryDelay")))
    for holder in (error, error.get("metadata")):
        for key in ("retry_after", "retry_after_seconds", "retryAfter"):
            yield _number(dig(holder, key))
    if found := _IN_WORDS.search(words.lower()):
        yield parse_duration(found[1] + found[2])
    if rate_limited:
        if found := re.search(r"\br=0; ?t=(\d+)", headers.get("ratelimit", "")):
            yield _number(found[1])
        passed_on = dig(error, "metadata", "headers")
        for source in (headers, passed_on if isinstance(passed_on, dict) else {}):
            yield _reset({name.lower(): str(value) for name, value in source.items()}, now)


def _reset(headers: Mapping[str, str], now: float) -> float | None:
    """When the limits that are used up start again."""
    waits = [
        _wait(value, now)
        for name, value in headers.items()
        if "ratelimit" in name and "reset" in name and headers.get(name.replace("reset", "remaining"), "0") == "0"
    ]
    # With none at zero, there were too few tokens left for this request.
    waits = waits or [_wait(headers.get("x-ratelimit-reset-tokens", ""), now)]
    return max((wait for wait in waits if wait is not None), default=None)


def _wait(text: str, now: float) -> float | None:
    text = text.strip()
    number = _number(text)
    if number is None:
        moment = parse_moment(text)
        return parse_duration(text) if moment is None else max(0.0, moment - now)
    until_then = number / (1000 if number >= _EPOCH_MILLISECONDS else 1) - now
    is_a_moment = number >= _EPOCH_SECONDS and abs(until_then) < _EPOCH_SECONDS / 10
    return max(0.0, until_then) if is_a_moment else number


def _number(value: Any) -> float | None:
    try:
        return None if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def parse_moment(text: str) -> float | None:
    """An ISO or HTTP date, as seconds since 1970."""
    try:
        moment = datetime.fromisoformat(text) if text[:4].isdigit() else parsedate_to_datetime(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
