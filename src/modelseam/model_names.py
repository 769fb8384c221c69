"""Tells a dated snapshot or a routing suffix from another model."""

import re

_ROUTING = re.compile(r"(:(free|nitro|floor|online|exacto|fastest|cheapest)|[-:](latest|cloud)|-v1:0)+$")
_HOST_PREFIX = re.compile(r"^([a-z]+\.)+(?=[a-z])")  # as in us.vendor.model
_MONTH, _DAY = "(?:0[1-9]|1[0-2])", "(?:0[1-9]|[12][0-9]|3[01])"
# 2024-08-06, 20251001, 250324, 0613, 09-2025, 2411 and the revision 001.
_DATE = re.compile(
    rf"[-@_](20\d\d-?{_MONTH}-?{_DAY}|2\d{_MONTH}{_DAY}|{_MONTH}-?{_DAY}|{_MONTH}-20\d\d|2\d{_MONTH}|00\d)$"
)


def same_model(requested: str, reported: str) -> bool:
    """Whether a reply names the model that was asked for, in any spelling, or a dated snapshot of it."""
    wanted, got = _bare(requested), _bare(reported)
    if "/" in requested and ":" not in got:  # a router's suffix for the host or the mode; a size tag has digits
        wanted = re.sub(r":[a-z-]+$", "", wanted)
    if _parts(wanted) == _parts(_DATE.sub("", got)):
        return True
    return _date(wanted) == _date(got) and _parts(_DATE.sub("", wanted)) == _parts(_DATE.sub("", got))


def _date(model: str) -> str | None:
    found = _DATE.search(model)
    return found[1].replace("-", "") if found else None


def _bare(model: str) -> str:
    return _HOST_PREFIX.sub("", _ROUTING.sub("", model[-300:].strip().lower().rpartition("/")[2]))


def _parts(model: str) -> tuple[list[str], str]:
    """Routers write dots for dashes, and join or move the words, but the numbers keep their order."""
    parts = re.split(r"[-._]|(?<=[a-z]{2})(?=[0-9])", model)
    numbers = ".".join(part for part in parts if part.isdigit()).removesuffix(".0")
    return sorted(part for part in parts if not part.isdigit()), numbers
