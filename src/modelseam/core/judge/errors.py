"""Names a provider's error by its cause. Codes and structure come first; wording only where they say nothing."""

import re
from typing import Any, TypeVar

from modelseam.core.jsondata import dig, show
from modelseam.core.judge.envelope import BOM, describe_page, excerpt, is_html, parse_envelope
from modelseam.core.judge.waits import named_wait
from modelseam.records.bounds import EVIDENCE_CHARS
from modelseam.records.calls import Fault, Reply
from modelseam.records.durations import show_duration
from modelseam.records.signals import Signal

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
    400: "invalid_request_error invalid_argument invalid_request invalid_prompt failed_precondition bad_request",
}
_OUT_OF_CREDIT = (
    r"credit balance|(insufficient|not enough|out of|no remaining) (\w+ )?(credit|balance|funds|quota)"
    r"|balance is (insufficient|too low)|spend(ing)? (limit|cap)|usage limit|included credits|key limit exceeded"
)
_LONG_WINDOW = r"per[- _]?(day|month)|\b(daily|weekly|monthly)\b|\((tpd|rpd)\)"
_BAD_KEY = r"(incorrect|invalid|missing|expired) (x-)?api[- _]?key|api[- _]?key (is )?(not valid|invalid|expired)"
_NO_MODEL = (
    r"(invalid|unknown|no such|not a valid) model\b|no endpoints found"
    r"|\bmodel\b[^\n]{0,120}?\b(not found|not exist|decommissioned|retired|no longer (available|supported))"
)
_BROKEN_TOOL_CALL = r"(pars\w+|invalid|malformed) (\w+ )?(tool|function)[ _]call"
_TOO_FAST = r"rate[- _]?limit|too many requests"
# An HTML page says nothing beyond these statuses.
_SPEAK_FOR_THEMSELVES = (401, 402, 407, 408, 413, 429)


def error_in(body: Any) -> Any:
    """The error that a body or an event reports, if it reports one."""
    if type(body) is list:
        body = dig(body, 0)
    if type(body) is not dict:
        return None
    error = body.get("error")
    if error and (type(error) is not dict or any(error.values())):
        return body if error is True else error
    kind = body.get("type") or body.get("object")
    if kind == "error":
        return body
    if kind == "response.failed":
        return dig(body, "response", "error")
    choices = body.get("choices")
    return choices[0].get("error") if choices and type(choices) is list and type(choices[0]) is dict else None


def error_in_place_of_answer(body: Any) -> Any:
    """Looser shapes, which count as errors only when the answer is missing too."""
    if not isinstance(body, dict):
        return None
    if _own_status(body) or body.get("success") is False or body.get("status") in ("error", "failed"):
        return dig(body, "errors", 0) or body
    return dig(body, "errors", 0) or (body["base_resp"] if dig(body, "base_resp", "status_code") else None)


def status_fault(reply: Reply) -> Fault:
    """For a reply whose status is not 2xx."""
    try:
        body = parse_envelope(reply.body.removeprefix(BOM))
    except ValueError:
        if not is_html(reply):
            return error_fault(reply.body[:EVIDENCE_CHARS].decode(errors="replace").strip(), reply)
        challenge = "cf-mitigated" in reply.headers or reply.status not in _SPEAK_FOR_THEMSELVES
        if challenge and 400 <= reply.status < 500:
            return Fault(Signal.BODY_HTML, f"HTTP {reply.status} with {describe_page(reply)}")
        return error_fault({}, reply, describe_page(reply))
    return error_fault(error_in(body) or body, reply, "" if body else excerpt(reply.body))


def error_fault(error: Any, reply: Reply, evidence: str = "") -> Fault:
    error = error if isinstance(error, dict) else {"message": error}
    said = [error.get(key) for key in ("message", "detail", "msg", "status_msg")] + [dig(error, "metadata", "raw")]
    words = " ".join(part if isinstance(part, str) else show(part) for part in said if part)[:EVIDENCE_CHARS]
    codes = _codes(error)
    inside_200 = 200 <= reply.status < 300
    status = (_own_status(error) or _first(_STATUS_CODES, codes) or 0) if inside_200 else reply.status
    signal = _cause(error, status, codes, words[:2000].lower())

    wait = None
    if signal in (Signal.RATE_LIMIT, Signal.SERVER):
        wait = named_wait(reply, error, words[:2000], rate_limited=signal is Signal.RATE_LIMIT)
    if signal is Signal.RATE_LIMIT and wait is None:
        signal = Signal.RATE_LIMIT_NO_RETRY_AFTER
    head = f"an error inside HTTP {reply.status}" if inside_200 else f"HTTP {reply.status}"
    if wait is not None:
        head += f", retry after {show_duration(wait)}"
    if reply.headers.get("x-should-retry") == "false":
        wait = None
    return Fault(signal, f"{head}: {evidence or words or (show(error) if any(error.values()) else 'no body')}", wait)


def _cause(error: dict[str, Any], status: int, codes: set[str], words: str) -> Signal:
    by_code = _first(_CAUSE_CODES, codes)
    if status == 402:
        return Signal.QUOTA
    if status == 413:  # also when it is a token rate that the request can never fit in
        return Signal.BAD_REQUEST
    if by_code is Signal.RATE_LIMIT or (status == 429 and by_code is None):
        return _too_fast_or_quota(error, words)
    if by_code:
        return by_code
    if dig(error, "metadata", "flagged_input") is not None:
        return Signal.REFUSED
    if not 400 <= status < 500 and re.search(_BROKEN_TOOL_CALL, words):
        return Signal.NO_TOOL_CALL
    if status >= 500 or status in (408, 424, 498, 499) or 0 < status < 400:
        return Signal.SERVER
    if re.search(_OUT_OF_CREDIT, words):
        return Signal.QUOTA
    if status in (401, 403, 407) or re.search(_BAD_KEY, words):
        return Signal.AUTH
    if re.search(_NO_MODEL, words) or (status in (404, 410) and re.search(r"\b(models?|deployment)\b", words)):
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
    keys = ("code", "type", "status", "reason", "error_code", "error_type", "message")
    return {code.lower() for holder in holders for key in keys if isinstance(code := holder.get(key), str)}


def _own_status(error: dict[str, Any]) -> int | None:
    for key in ("code", "status", "status_code", "statusCode", "http_status_code"):
        if isinstance(code := error.get(key), int | str) and re.fullmatch("[45][0-9][0-9]", str(code)):
            return int(code)
    return None


def _first(table: dict[K, str], codes: set[str]) -> K | None:
    return next((key for key, names in table.items() if not codes.isdisjoint(names.split())), None)
