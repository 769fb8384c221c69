"""Tells a dated snapshot or a routing suffix from another model."""

import re
from fnmatch import fnmatchcase

from modelseam.contract.model import Endpoint

_ROUTING = re.compile(r"(:(free|nitro|floor|online|exacto|fastest|cheapest)|[-:](latest|cloud)|-v1:0)+$")
_HOST_PREFIX = re.compile(r"^([a-z]+\.)+(?=[a-z])")  # as in us.vendor.model
_MONTH, _DAY = "(?:0[1-9]|1[0-2])", "(?:0[1-9]|[12][0-9]|3[01])"
# 2024-08-06, 20251001, 0613, 09-2025, 2411 and the revision 001.
_DATE = re.compile(rf"[-@](20\d\d-?{_MONTH}-?{_DAY}|{_MONTH}-?{_DAY}|{_MONTH}-20\d\d|2\d{_MONTH}|00\d)$")


def is_expected(reported: str, endpoint: Endpoint) -> bool:
    if reported == endpoint.model and not endpoint.expect_model:
        return True
    if endpoint.expect_model:
        return any(fnmatchcase(reported.lower(), pattern.lower()) for pattern in endpoint.expect_model)
    return endpoint.model is None or same_model(endpoint.model, reported)


def same_model(requested: str, reported: str) -> bool:
    wanted, got = _bare(requested), _bare(reported)
    if "/" in requested and ":" not in got:  # a router's suffix for the host or the mode; a size tag has digits
        wanted = re.sub(r":[a-z-]+$", "", wanted)
    wanted_date, got_date = _DATE.search(wanted), _DATE.search(got)
    # A date may be added to a request that has none, and nothing else.
    if wanted_date and (not got_date or wanted_date[1].replace("-", "") != got_date[1].replace("-", "")):
        return False
    return _parts(_DATE.sub("", wanted)) == _parts(_DATE.sub("", got))


def _bare(model: str) -> str:
    return _HOST_PREFIX.sub("", _ROUTING.sub("", model[-300:].strip().lower().rpartition("/")[2]))


def _parts(model: str) -> tuple[list[str], str]:
    """Routers write dots for dashes and move the words about, but the numbers keep their order."""
    parts = re.split(r"[-._]", model)
    numbers = ".".join(part for part in parts if part.isdigit()).removesuffix(".0")
    return sorted(part for part in parts if not part.isdigit()), numbers
