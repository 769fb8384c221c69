"""Names a provider's error by its cause. Codes and structure come first; wording only where they say nothing."""

import re
from typing import Any, TypeVar

from modelseam.jsondata import dig
from modelseam.signals import Signal

K = TypeVar("K")

# Codes that name a cause whatever the status. Earlier rows win.
_CAUSE_CODES = {
    Signal.QUOTA: "insufficient_quota credit_balance_exhausted organization_spend_limit_exceeded billing_error "
    "project_spend_limit_exceeded organization_usage_limit_exceeded enforced_spend_limit_reached billing_not_active "
    "billing_hard_limit_reached insufficient_balance insufficient_credits insufficient_user_quota payment_required "
    "usage_limit_reached exceeded_current_quota_error budget_exceeded credit_limit arrearage billing_disabled",
    Signal.AUTH: "invalid_api_key api_key_invalid api_key_expired wrong_api_key authentication_error unauthenticated "
    "invalid_authentication account_deactivated",
    Signal.MODEL_NOT_FOUND: "model_not_found model_decommissioned model_deprecated model_not_available invalid_model "
    "unknown_model model_not_supported deploymentnotfound model_retired",
    Signal.REFUSED: "content_filter content_policy_violation responsibleaipolicyviolation data_inspection_failed "
    "moderation_blocked cyber_policy",
    Signal.NO_TOOL_CALL: "tool_use_failed malformed_function_call",
    Signal.NOT_JSON: "json_validate_failed output_parse_failed",
    Signal.BAD_REQUEST: "context_length_exceeded exceed_context_size_error request_too_large",
    Signal.SERVER: "overloaded_error overloaded engine_overloaded engine_overloaded_error server_is_overloaded "
    "capacity_exceeded",
    Signal.RATE_LIMIT: "rate_limit_exceeded rate_limit_error rate_limited rate_limit slow_down too_many_requests",
}
# Codes that say no more than a status would. They stand in for it when the error came inside a 200.
_STATUS_CODES = {
    429: "resource_exhausted",
    403: "permission_error permission_denied",
    404: "not_found_error not_found",
    400: "invalid_request_error invalid_argument invalid_request invalid_prompt failed_precondition bad_request "
    "validation",
}
# Wording, matched in lower case.
_OUT_OF_CREDIT = (
    r"credit balance|(insufficient|not enough|out of|no remaining|have any) (\w+ ){0,2}(credit|balance|funds|quota)"
    r"|(balance|credits?|budget) (is |are |has been )?(insufficient|too low|depleted|exhausted|exceeded)"
    r"|exceeded ?budget|spend(ing)?[ _](limit|cap)|usage limit|included credits|key limit exceeded"
)
_LONG_WINDOW = r"per[- _]?(day|month|86400s)|\b(daily|weekly|monthly)\b|\((tpd|rpd)\)"
_BAD_KEY = r"(incorrect|invalid|missing|expired) (x-)?api[- _]?key|api[- _]?key (is )?(not valid|invalid|expired)"
_NO_MODEL = (
    r"(invalid|unknown|no such|not a valid) model\b"
    r"|\bmodel\b[^\n]{0,120}?\b(not found|not exist|decommissioned|retired|no longer (available|supported))"
)
_MODEL_OR_ITS_HOSTS = r"\b(models?|deployment)\b|no endpoints found"
_UNFIT_REQUEST = r"no endpoints found (that|matching)|not a chat model|unexpected endpoint|^request too large"
_FILTERED = r"content[ _]?(filter|policy)|violat\w+ (our )?usage (polic|guideline)"
_HIT_THE_LIMIT = r"output limit was reached|max completion tokens reached"
_BROKEN_TOOL_CALL = r"(pars\w+|invalid|malformed) (\w+ )?(tool|function)[ _]call"
_TOO_FAST = r"rate[- ]?limit|too many requests"


def cause_of(error: dict[str, Any], status: int | None, words: str) -> Signal:
    """With no `status`, the error came inside a 200. A rate limit's wait is for the caller to find."""
    codes, words = _codes(error), words.lower()
    status = status or own_status(error) or _first(_STATUS_CODES, codes) or 0
    by_code = _first(_CAUSE_CODES, codes)
    if status == 402:
        return Signal.QUOTA
    # These can come as a rate limit or a 404, though no wait and no other model would help.
    if status == 413 or (status < 500 and re.search(_UNFIT_REQUEST, words)):
        return Signal.BAD_REQUEST
    if status == 400 and re.search(_HIT_THE_LIMIT, words):
        return Signal.TRUNCATED
    if by_code is Signal.RATE_LIMIT or (status == 429 and by_code is None):
        return _too_fast_or_quota(error, words)
    if by_code:
        return by_code
    if not 400 <= status < 500 and re.search(_BROKEN_TOOL_CALL, words):
        return Signal.NO_TOOL_CALL
    if status >= 500 or status in (408, 424, 498, 499) or 0 < status < 400:
        return Signal.SERVER
    return _by_wording(error, status, words)


def _by_wording(error: dict[str, Any], status: int, words: str) -> Signal:
    if dig(error, "metadata", "flagged_input") is not None or re.search(_FILTERED, words):
        return Signal.REFUSED
    if re.search(_OUT_OF_CREDIT, words) or (status == 403 and re.search(r"quota (is )?exceeded", words)):
        return Signal.QUOTA
    if status in (401, 403, 407) or re.search(_BAD_KEY, words):
        return Signal.AUTH
    if re.search(_NO_MODEL, words) or (status in (404, 410) and re.search(_MODEL_OR_ITS_HOSTS, words)):
        return Signal.MODEL_NOT_FOUND
    if re.search(_TOO_FAST, words):
        return _too_fast_or_quota(error, words)
    return Signal.BAD_REQUEST if status else Signal.SERVER


def _too_fast_or_quota(error: dict[str, Any], words: str) -> Signal:
    violations = [violation for detail in _details(error) for violation in _details(detail, "violations")]
    if windows := " ".join(str(violation["quotaId"]) for violation in violations if "quotaId" in violation):
        words = windows.lower()
    never_allowed = any(violation.get("quotaValue") == "0" for violation in violations)
    return Signal.QUOTA if never_allowed or re.search(f"{_LONG_WINDOW}|{_OUT_OF_CREDIT}", words) else Signal.RATE_LIMIT


def _details(error: dict[str, Any], key: str = "details") -> list[dict[str, Any]]:
    details = error.get(key)
    return [detail for detail in (details if isinstance(details, list) else [details]) if isinstance(detail, dict)]


def _codes(error: dict[str, Any]) -> set[str]:
    holders = [error, *_details(error), *_details(error, "metadata"), *_details(error, "innererror")]
    holders += _details(error, "upstream")
    keys = ("code", "type", "status", "reason", "error_code", "error_type", "message", "error")
    return {code.lower() for holder in holders for key in keys if isinstance(code := holder.get(key), str)}


def own_status(error: dict[str, Any]) -> int | None:
    for key in ("code", "status", "status_code", "statusCode", "http_status_code"):
        if isinstance(code := error.get(key), int | str) and re.fullmatch("[45][0-9][0-9]", str(code)):
            return int(code)
    return None


def _first(table: dict[K, str], codes: set[str]) -> K | None:
    return next((key for key, names in table.items() if not codes.isdisjoint(names.split())), None)
