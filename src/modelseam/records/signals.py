"""Every way the seam can fail, one row each. The policy, the reports and the docs all read these rows."""

from enum import StrEnum


class Action(StrEnum):
    CLOSED = "closed"
    OPEN = "open"
    STALE = "stale"


class Signal(StrEnum):
    """A root cause. It compares equal to its name, such as "output.not_json"."""

    default: Action
    fixed: bool
    meaning: str
    cure: str

    def __new__(cls, name: str, default: str = "", meaning: str = "", cure: str = "") -> "Signal":
        signal = str.__new__(cls, name)
        signal._value_ = name
        signal.fixed = default == "fixed"
        signal.default = Action.CLOSED if signal.fixed else Action(default)
        signal.meaning, signal.cure = meaning, cure
        return signal

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def is_outage(self) -> bool:
        return self.default is Action.STALE

    @property
    def is_output(self) -> bool:
        return self.startswith("output.")

    @property
    def wants_fallback(self) -> bool:
        return self.is_outage or self is Signal.MODEL_NOT_FOUND

    @property
    def wants_repair(self) -> bool:
        return self.fixed and self.is_output and self is not Signal.REFUSED

    # fmt: off
    UNREACHABLE = ("transport.unreachable", "stale", "DNS, the connection or TLS failed.",
        "Check the URL, the proxy settings and the provider's status page.")
    TIMEOUT = ("transport.timeout", "stale", "The reply did not finish within the timeout.",
        "Raise `limits.timeout`, or ask for less output.")
    INCOMPLETE = ("transport.incomplete", "stale", "The connection or the stream ended early.",
        "Look for a proxy with a short idle limit. If it recurs, name a `fallback`.")
    REDIRECT = ("transport.redirect", "fixed", "The endpoint answered with a redirect, which is never followed.",
        "If you trust the new address, make it the endpoint's `url`.")
    TOO_LARGE = ("transport.too_large", "fixed", "The reply is larger than allowed, once decompressed.",
        "Ask for less output, or raise `limits.body_bytes`.")
    RATE_LIMIT = ("error.rate_limit", "stale", "Too many requests, and the reply names a wait.",
        "Set `requests_per_minute`, or raise `retry_max_wait` in the policy.")
    RATE_LIMIT_NO_RETRY_AFTER = ("error.rate_limit_no_retry_after", "stale", "Too many requests, and no wait is named.",
        "Set `requests_per_minute`, or name a `fallback`.")
    QUOTA = ("error.quota", "stale", "Out of credit or daily quota. A short wait will not help.",
        "Add credit or wait for the quota to reset.")
    SERVER = ("error.server", "stale", "The provider failed or is overloaded.",
        "Check the provider's status page. If it recurs, name a `fallback`.")
    AUTH = ("error.auth", "fixed", "The key was refused.",
        "Renew the key that `key_env` names, and check that it may use this model.")
    MODEL_NOT_FOUND = ("error.model_not_found", "fixed", "The model is unknown or retired.",
        "Change the endpoint's `model`, then run `modelseam record`.")
    BAD_REQUEST = ("error.bad_request", "fixed", "The endpoint refused the request.",
        "Compare `url`, `params` and the prompt's size with the provider's message.")
    BODY_EMPTY = ("body.empty", "fixed", "The reply has no body.",
        "Check the `url`. An overloaded gateway does this too.")
    BODY_HTML = ("body.html", "fixed", "A web page came back in place of an API reply.",
        "Check the `url`, and look for a login, proxy or bot challenge in the way.")
    BODY_NOT_JSON = ("body.not_json", "fixed", "The body is not JSON.",
        "Check that `url`, `api` and `stream` fit the server.")
    BODY_MISSING_FIELD = ("body.missing_field", "fixed", "The answer is not where the API puts it.",
        "Check `api`. For a custom endpoint, point `reply.text` at the field.")
    BODY_WRONG_TYPE = ("body.wrong_type", "fixed", "A field of the reply has the wrong type.",
        "Check `api`. For a custom endpoint, point `reply.text` at a string.")
    TRUNCATED = ("output.truncated", "fixed", "The model stopped at the token limit.",
        "Raise the limit in `params`. Reasoning counts against it too.")
    REFUSED = ("output.refused", "fixed", "The model refused, or a filter blocked the exchange.",
        "Reword the prompt, or review the provider's safety settings.")
    EMPTY = ("output.empty", "fixed", "The model gave no answer.",
        "Check that the prompt fits the context window and the token limit leaves room.")
    NO_TOOL_CALL = ("output.no_tool_call", "fixed", "The model did not make the tool call.",
        "Use a model and server that honour forced tools, or use `native_schema`.")
    TOO_LONG = ("output.too_long", "fixed", "The answer is longer than allowed.",
        "Ask for a shorter answer, or raise `limits.output_chars`.")
    WRAPPED = ("output.wrapped", "fixed", "The JSON is inside a fence, prose or a think block.",
        "Set `native_schema: true`, or `unwrap: true` to accept a fence or a think block.")
    NOT_JSON = ("output.not_json", "fixed", "The answer is not strict JSON.",
        "Ask for JSON alone in the prompt, or set `native_schema: true`.")
    MISSING_FIELD = ("output.missing_field", "fixed", "The answer lacks a required field.",
        "Name the field in the prompt, or set `native_schema: true`.")
    WRONG_TYPE = ("output.wrong_type", "fixed", "A field of the answer has the wrong type.",
        "Give the type in the prompt, or set `native_schema: true`.")
    INVALID = ("output.invalid", "fixed", "The answer breaks a rule of the schema.",
        "State the rule in the prompt, or loosen the schema.")
    UNEXPECTED = ("output.unexpected", "open", "The answer differs from what the case expects.",
        "Mend the prompt, or update the case's `expect`.")
    REPAIRED = ("output.repaired", "open", "The answer was valid only after the repair.",
        "Mend the first fault: every repair is a second paid call.")
    SLOW = ("transport.slow", "closed", "The reply was slower than allowed.",
        "Raise `limits.latency` or `limits.first_token`, or use a faster endpoint.")
    CONTENT_TYPE = ("transport.content_type", "open", "A good reply came under the wrong content type.",
        "Mend the server or proxy: stricter clients will refuse it.")
    USAGE_MISSING = ("usage.missing", "open", "The reply gives no token counts.",
        "For a custom endpoint, point `reply.total_tokens` at the count.")
    USAGE_UNCHECKED = ("usage.unchecked", "closed", "With no token counts, a token limit cannot be checked.",
        "Get the endpoint to report usage, or limit `output_chars` in place of tokens.")
    USAGE_INVALID = ("usage.invalid", "closed", "A token count is not a non-negative integer.",
        "Mend the server. For a custom endpoint, check the paths under `reply`.")
    USAGE_OVER_LIMIT = ("usage.over_limit", "closed", "The call used more tokens than allowed.",
        "Shorten the prompt or the answer, or raise `limits.total_tokens`.")
    MODEL_UNEXPECTED = ("model.unexpected", "open", "Another model answered.",
        "If that is intended, list it under the endpoint's `expect_model`.")
    FALLBACK = ("model.fallback", "open", "The fallback endpoint answered.",
        "Look into why the first endpoint failed.")
    BUDGET_EXHAUSTED = ("budget.exhausted", "fixed", "The budget allows no further call.",
        "Raise `probe.budget`, or the limits of the `Ledger`.")
    ERROR_FORMAT = ("error_contract.format", "open", "A malformed request got an error in another format.",
        "Make your code ready for it, and set the endpoint's `error_format`.")
    ERROR_ACCEPTED = ("error_contract.accepted", "open", "A malformed request was accepted.",
        "Validate requests before you send them, and set `error_format: skip`.")
    PIN_MISSING = ("pin.missing", "fixed", "A prompt or case has no golden.",
        "Record one and commit it. With no key, write one with `modelseam pin NAME --reply FILE`.")
    PIN_CHANGED = ("pin.changed", "fixed", "A prompt changed, and there is no new evidence for it.",
        "Undo the edit, or record new replies and commit the golden.")
    GOLDEN_OUTDATED = ("golden.outdated", "fixed", "The golden reply was given to another request.",
        "Record new replies and commit the golden.")
    GOLDEN_CARRIED = ("golden.carried", "closed", "A reply was kept over a change.",
        "Have someone with a key record new replies.")
    GOLDEN_ORPHAN = ("golden.orphan", "open", "A golden belongs to no prompt or case.",
        "Delete it, or put back what it belonged to.")
    PROMPT_UNLISTED = ("prompt.unlisted", "closed", "A file in the prompts folder is not in the contract.",
        "Add it under `prompts`, or under `ignore`.")
    CONTRACT_WEAK = ("contract.weak", "open", "The schema would let a damaged answer through.",
        "Add the line that the message gives.")
    MOCK_UNMATCHED = ("mock.unmatched", "closed", "The program sent a prompt that is not pinned.",
        "Have the program read the pinned file, or add its prompt to the contract.")
    MOCK_UNUSED = ("mock.unused", "closed", "The program sent nothing to the mock.",
        "Have it take its base URL from the environment, such as `OPENAI_BASE_URL` or `MODELSEAM_MOCK_URL`.")
    DRILL_LEAK = ("drill.leak", "closed", "A bad reply reached the program's output.",
        "Validate the whole reply before you use it.")
    DRILL_CRASH = ("drill.crash", "closed", "A bad reply crashed the program.",
        "Catch the failure, and refuse with a message.")
    DRILL_HANG = ("drill.hang", "closed", "A bad reply made the program hang.",
        "Give the call a timeout no longer than the contract's, and bound every loop.")
    DRILL_RETRY_STORM = ("drill.retry_storm", "closed", "A bad reply made the program call again and again.",
        "Cap the retries. An SDK's own retries multiply yours.")
    PROBE_FLAKY = ("probe.flaky", "open", "A sample failed, then passed when repeated.",
        "Watch the pass rate: production meets the same failures.")
    DRIFT_MODEL = ("drift.model", "open", "The model id or fingerprint changed.",
        "Check that the answers still suit you, or name a dated model.")
    DRIFT_TOKENS = ("drift.tokens", "open", "The very same request now counts as a different number of tokens.",
        "Ask the provider: the tokenizer or a hidden prompt changed, which often means another model.")
    DRIFT_LATENCY = ("drift.latency", "open", "Replies are much slower than they were.",
        "Check the provider's status page, and whether your timeouts still fit.")
    DRIFT_PASS_RATE = ("drift.pass_rate", "open", "Fewer samples pass than before.",
        "Start from the signals of the failed samples.")
    GATE_HISTORY = ("gate.history", "closed", "The history shows too few recent runs, or too low a pass rate.",
        "Check that the nightly job still runs and passes. A run by hand counts too.")
    # fmt: on
