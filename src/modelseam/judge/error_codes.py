"""What the providers' error codes mean. Codes are compared in lower case."""

import re
from collections.abc import Collection

from modelseam.signals import Signal

# Codes that name a cause whatever the status. Earlier rows win. Of the bare numbers, those that start with 1 are
# Z.ai's and the others are Cloudflare's. MiniMax's have a prefix here, since they overlap with Z.ai's.
_CAUSES = {
    Signal.QUOTA: """
        insufficient_quota credit_balance_exhausted billing_error billing_not_active billing_hard_limit_reached
        billing_disabled payment_required usage_limit_reached budget_exceeded credit_limit arrearage
        exceeded_current_quota_error consumer_token_quota_exceeded allocationquota.freetieronly accountoverdueerror
        setlimitexceeded servicequotaexceededexception 1113 1304 1308 1309 1310 3036 minimax:1008 minimax:2056""",
    Signal.AUTH: """
        invalid_api_key api_key_invalid api_key_expired wrong_api_key invalidapikey authentication_error
        authenticationerror unauthenticated invalid_authentication account_deactivated accessdeniedexception
        unrecognizedclientexception expiredtokenexception invalidsignatureexception 1110 1111 1112 1121 1220 1311
        minimax:1004 minimax:2049""",
    Signal.MODEL_NOT_FOUND: """
        model_not_found model_decommissioned model_deprecated model_not_available model_not_supported model_retired
        model_archived invalid_model unknown_model unavailable_model deploymentnotfound modelnotfound modelnotopen
        invalidendpointormodel.notfound resourcenotfoundexception 1211 3042 5007""",
    Signal.REFUSED: """
        content_filter responsibleaipolicyviolation data_inspection_failed datainspectionfailed moderation_blocked
        cyber_policy bio_policy 1301 minimax:1026 minimax:1027""",
    Signal.NO_TOOL_CALL: "tool_use_failed malformed_function_call",
    Signal.NOT_JSON: "json_validate_failed output_parse_failed",
    Signal.BAD_REQUEST: """
        context_length_exceeded exceed_context_size_error request_too_large data_residency_mismatch invalid_image
        invalid_image_format invalid_base64_image invalid_image_url image_too_large image_too_small image_parse_error
        invalid_image_mode image_file_too_large unsupported_image_media_type empty_image_file failed_to_download_image
        image_file_not_found memory_precondition_failed_error memory_path_conflict_error 1261 minimax:2013""",
    Signal.SERVER: """
        overloaded_error overloaded engine_overloaded engine_overloaded_error server_is_overloaded serveroverloaded
        capacity_exceeded service_tier_capacity_exceeded modelnotreadyexception 1234 1312 3040""",
    Signal.RATE_LIMIT: """
        rate_limit_exceeded rate_limit_error rate_limited rate_limit slow_down too_many_requests throttlingexception
        1302 1303 1305 minimax:1002 minimax:1039 minimax:1041 minimax:2045""",
}
# Providers keep adding codes to these families.
_FAMILIES = {
    Signal.QUOTA: r"insufficient_(\w+_)?(balance|credits?|funds|quota)|(spend|usage)_limit_(exceeded|reached)",
    Signal.REFUSED: r"policy_violation$|sensitivecontentdetected|^guardrail_(blocked|intervened|violation)",
    Signal.RATE_LIMIT: r"^ratelimitexceeded\b|^throttling\b",
}
# Codes that say no more than a status would. They stand in for it when the error came inside a 200.
# `server_error` and `api_error` are left out: gateways use them for anything, so the wording says more.
_STATUSES = {
    429: "resource_exhausted",
    403: "permission_error permission_denied",
    404: "not_found_error not_found",
    400: """
        invalid_request_error invalid_argument invalid_request invalid_prompt failed_precondition out_of_range
        bad_request validation validationexception""",
    408: "timeout_error vector_store_timeout deadline_exceeded modeltimeoutexception",
    409: "conflict_error conflictexception aborted",
    424: "modelerrorexception modelstreamerrorexception",
    500: "internal internalserverexception",
    503: "unavailable serviceunavailableexception",
}


def cause_named_by(codes: Collection[str]) -> Signal | None:
    for signal, names in _CAUSES.items():
        if any(name in codes for name in names.split()):
            return signal
        if signal in _FAMILIES and any(re.search(_FAMILIES[signal], code) for code in codes):
            return signal
    return None


def status_named_by(codes: Collection[str]) -> int | None:
    return next((status for status, names in _STATUSES.items() if any(name in codes for name in names.split())), None)
