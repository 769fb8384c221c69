"""Every way the seam can fail, one row each. The policy, the reports and the docs all read these rows."""

from enum import Flag, StrEnum, auto


class Action(StrEnum):
    CLOSED = "closed"
    OPEN = "open"
    STALE = "stale"


class Trait(Flag):
    NONE = 0
    FIXED = auto()  # it always fails, whatever the policy says
    OUTAGE = auto()  # the endpoint is unavailable, and the contract may well hold
    OUTPUT = auto()  # the fault is in what the model said, so another sample may pass
    REPAIRABLE = auto()  # the model may mend it when told
    FALLS_BACK = auto()  # another endpoint may answer


# The usual mixes of a default action and traits.
WARNS = (Action.OPEN, Trait.NONE)
FAILS = (Action.CLOSED, Trait.NONE)
ALWAYS_FAILS = (Action.CLOSED, Trait.FIXED)
OUTAGE = (Action.STALE, Trait.OUTAGE | Trait.FALLS_BACK)
BAD_OUTPUT = (Action.CLOSED, Trait.FIXED | Trait.OUTPUT | Trait.REPAIRABLE)


class Signal(StrEnum):
    """A root cause. It compares equal to its name, such as "output.not_json"."""

    default: Action
    fixed: bool
    is_outage: bool
    is_output: bool
    wants_repair: bool
    wants_fallback: bool
    meaning: str
    cure: str

    def __new__(cls, name: str, kind: tuple[Action, Trait] = FAILS, meaning: str = "", cure: str = "") -> "Signal":
        signal = str.__new__(cls, name)
        signal._value_ = name
        signal.default, traits = kind
        signal.fixed = Trait.FIXED in traits
        signal.is_outage = Trait.OUTAGE in traits
        signal.is_output = Trait.OUTPUT in traits
        signal.wants_repair = Trait.REPAIRABLE in traits
        signal.wants_fallback = Trait.FALLS_BACK in traits
        signal.meaning, signal.cure = meaning, cure
        return signal

    def __repr__(self) -> str:
        return repr(self.value)

    # fmt: off
    UNREACHABLE = ("transport.unreachable", OUTAGE, "DNS, the connection or TLS failed.",
        "Check the URL, the proxy settings and the provider's status page.")
    TIMEOUT = ("transport.timeout", OUTAGE, "The reply did not finish within the timeout.",
        "Raise `limits.timeout`, or ask for less output.")
    INCOMPLETE = ("transport.incomplete", OUTAGE, "The connection or the stream ended early.",
        "Look for a proxy with a short idle limit. If it recurs, name a `fallback`.")
    REDIRECT = ("transport.redirect", ALWAYS_FAILS, "The endpoint answered with a redirect, which is never followed.",
        "If you trust the new address, make it the endpoint's `url`.")
    TOO_LARGE = ("transport.too_large", ALWAYS_FAILS, "The reply is larger than allowed, once decompressed.",
        "Ask for less output, or raise `limits.body_bytes`.")
    RATE_LIMIT = ("error.rate_limit", OUTAGE, "Too many requests, and the reply names a wait.",
        "Set `requests_per_minute`, or raise `retry_max_wait` in the policy.")
    RATE_LIMIT_NO_RETRY_AFTER = ("error.rate_limit_no_retry_after", OUTAGE, "Too many requests, and no wait is named.",
        "Set `requests_per_minute`, or name a `fallback`.")
    QUOTA = ("error.quota", OUTAGE, "Out of credit or daily quota. A short wait will not help.",
        "Add credit or wait for the quota to reset.")
    SERVER = ("error.server", OUTAGE, "The provider failed or is overloaded.",
        "Check the provider's status page. If it recurs, name a `fallback`.")
    AUTH = ("error.auth", ALWAYS_FAILS, "The key was refused.",
        "Renew the key that `key_env` names, and check that it may use this model.")
    MODEL_NOT_FOUND = ("error.model_not_found", (Action.CLOSED, Trait.FIXED | Trait.FALLS_BACK),
        "The model is unknown or retired.",
        "Name another model, in the contract or in your program, and record again.")
    BAD_REQUEST = ("error.bad_request", ALWAYS_FAILS, "The endpoint refused the request.",
        "Compare `url`, `params` and the prompt's size with the provider's message.")
    BODY_EMPTY = ("body.empty", ALWAYS_FAILS, "The reply has no body.",
        "Check the `url`. An overloaded gateway does this too.")
    BODY_HTML = ("body.html", ALWAYS_FAILS, "A web page came back in place of an API reply.",
        "Check the `url`, and look for a login, proxy or bot challenge in the way.")
    BODY_NOT_JSON = ("body.not_json", ALWAYS_FAILS, "The body is not JSON.",
        "Check that `url`, `api` and `stream` fit the server.")
    BODY_MISSING_FIELD = ("body.missing_field", ALWAYS_FAILS, "The answer is not where the API puts it.",
        "Check `api`. For a custom endpoint, point `reply.text` at the field.")
    BODY_WRONG_TYPE = ("body.wrong_type", ALWAYS_FAILS, "A field of the reply has the wrong type.",
        "Check `api`. For a custom endpoint, point `reply.text` at a string.")
    TRUNCATED = ("output.truncated", BAD_OUTPUT, "The model stopped at the token limit.",
        "Raise the limit in `params`. Reasoning counts against it too.")
    REFUSED = ("output.refused", (Action.CLOSED, Trait.FIXED | Trait.OUTPUT),
        "The model refused, or a filter blocked the exchange.",
        "Reword the prompt, or review the provider's safety settings.")
    EMPTY = ("output.empty", BAD_OUTPUT, "The model gave no answer.",
        "Check that the prompt fits the context window and the token limit leaves room.")
    NO_TOOL_CALL = ("output.no_tool_call", BAD_OUTPUT, "The model did not make the tool call.",
        "Use a model and server that honour forced tools, or use `native_schema`.")
    UNKNOWN_TOOL = ("output.unknown_tool", BAD_OUTPUT, "The model called a tool that it was not offered.",
        "Offer that tool, or stop the prompt and the history from naming it.")
    TOO_MANY_STEPS = ("output.too_many_steps", (Action.CLOSED, Trait.FIXED | Trait.OUTPUT),
        "The model kept calling tools, and gave no answer.",
        "Say in the prompt when to answer, or raise `limits.steps`.")
    TOO_LONG = ("output.too_long", BAD_OUTPUT, "The answer is longer than allowed.",
        "Ask for a shorter answer, or raise `limits.output_chars`.")
    WRAPPED = ("output.wrapped", BAD_OUTPUT, "The JSON is inside a fence, prose or a think block.",
        "Set `native_schema: true`, or `unwrap: true` to accept a fence or a think block.")
    NOT_JSON = ("output.not_json", BAD_OUTPUT, "The answer is not strict JSON.",
        "Ask for JSON alone in the prompt, or set `native_schema: true`.")
    MISSING_FIELD = ("output.missing_field", BAD_OUTPUT, "The answer lacks a required field.",
        "Name the field in the prompt, or set `native_schema: true`.")
    WRONG_TYPE = ("output.wrong_type", BAD_OUTPUT, "A field of the answer has the wrong type.",
        "Give the type in the prompt, or set `native_schema: true`.")
    INVALID = ("output.invalid", BAD_OUTPUT, "The answer breaks a rule of the schema.",
        "State the rule in the prompt, or loosen the schema.")
    GARBLED = ("output.garbled", (Action.CLOSED, Trait.OUTPUT),
        "The answer is control tokens, or repeats itself.",
        "Check the server's chat template and quantisation, or use another host for the model.")
    UNEXPECTED = ("output.unexpected", (Action.CLOSED, Trait.OUTPUT),
        "The answer differs from what the case expects.",
        "Mend the prompt, or update the case's `expect`.")
    REPAIRED = ("output.repaired", (Action.OPEN, Trait.OUTPUT),
        "The answer was valid only after the repair.",
        "Mend the first fault: every repair is a second paid call.")
    SLOW = ("transport.slow", FAILS, "The reply was slower than allowed.",
        "Raise `limits.latency` or `limits.first_token`, or use a faster endpoint.")
    CONTENT_TYPE = ("transport.content_type", WARNS, "A good reply came under the wrong content type.",
        "Mend the server or proxy: stricter clients will refuse it.")
    USAGE_MISSING = ("usage.missing", WARNS, "The reply gives no token counts.",
        "For a custom endpoint, point `reply.total_tokens` at the count.")
    USAGE_LOST = ("usage.lost", FAILS, "The reply gives no token counts, though the recorded one does.",
        "Read the reply: it may be a gateway's own notice, sent as the answer.")
    USAGE_UNCHECKED = ("usage.unchecked", FAILS, "A limit on tokens or cost cannot be checked.",
        "Get the endpoint to report usage, or limit `output_chars` in place of tokens. For cost, give it a `price`.")
    USAGE_INVALID = ("usage.invalid", FAILS, "A token count is not a non-negative integer.",
        "Mend the server. For a custom endpoint, check the paths under `reply`.")
    USAGE_OVER_LIMIT = ("usage.over_limit", FAILS, "The call used more tokens than allowed.",
        "Shorten the prompt or the answer, or raise `limits.total_tokens`.")
    USAGE_OVER_COST = ("usage.over_cost", FAILS, "The call cost more than allowed.",
        "Shorten the prompt or the answer, or raise `limits.cost`.")
    MODEL_UNEXPECTED = ("model.unexpected", FAILS, "Another model answered.",
        "Ask the provider or gateway why. If it is intended, list the model under the endpoint's `expect_model`.")
    MODEL_RETIRING = ("model.retiring", WARNS, "The provider has named the model's last day.",
        "Try its successor with `modelseam compare --model NAME`, and change before that day.")
    FALLBACK = ("model.fallback", WARNS, "The fallback endpoint answered.",
        "Look into why the first endpoint failed.")
    BUDGET_EXHAUSTED = ("budget.exhausted", ALWAYS_FAILS, "The budget allows no further call.",
        "Raise `probe.budget`, or the limits of the `Ledger`.")
    ERROR_FORMAT = ("error_contract.format", WARNS, "A malformed request got an error in another format.",
        "Make your code ready for it, and set the endpoint's `error_format`.")
    ERROR_ACCEPTED = ("error_contract.accepted", WARNS, "A malformed request was accepted.",
        "Validate requests before you send them, and set `error_format: skip`.")
    PIN_MISSING = ("pin.missing", ALWAYS_FAILS, "A prompt or case has no golden.",
        "Record one and commit it. With no key, write one with `modelseam pin NAME --reply FILE`.")
    PIN_CHANGED = ("pin.changed", ALWAYS_FAILS, "A prompt changed, and there is no new evidence for it.",
        "Undo the edit, or record new replies and commit the golden.")
    GOLDEN_OUTDATED = ("golden.outdated", ALWAYS_FAILS, "A saved reply was given to another request.",
        "Record new replies and commit them.")
    GOLDEN_CARRIED = ("golden.carried", FAILS, "A reply was kept over a change.",
        "Have someone with a key record new replies.")
    GOLDEN_WRITTEN = ("golden.written", WARNS, "The evidence is a reply that a person wrote.",
        "Have someone with a key record a real one.")
    GOLDEN_EDITED = ("golden.edited", FAILS, "A recorded reply, or its source, was changed by hand.",
        "Undo the edit, or record the reply again.")
    GOLDEN_ORPHAN = ("golden.orphan", WARNS, "A golden belongs to no prompt or case.",
        "Delete it, or put back what it belonged to.")
    RECORDING_UNPLAYED = ("recording.unplayed", WARNS, "Some recorded requests were not sent by the program.",
        "Run `check` with the whole command. If they are gone for good, use `modelseam record --prune`.")
    PROMPT_UNLISTED = ("prompt.unlisted", FAILS, "A file in the prompts folder is not in the contract.",
        "Add it under `prompts`, or under `ignore`.")
    PROMPT_UNCOVERED = ("prompt.uncovered", FAILS, "An edit lies in a branch of the template that no case reaches.",
        "Add a case whose vars reach that branch, then record.")
    CONTRACT_WEAK = ("contract.weak", WARNS, "The schema would let a damaged answer through.",
        "Add the line that the message gives.")
    MOCK_UNMATCHED = ("mock.unmatched", FAILS, "The program sent a request that is not recorded or pinned.",
        "If that is intended, record it and commit the result. If not, undo the change to the program.")
    MOCK_DIFFERS = ("mock.differs", FAILS, "The program sent a pinned prompt with other tools or another schema.",
        "Make the program and the contract agree, then record.")
    MOCK_PARAMS = ("mock.params", WARNS, "The program sent a pinned prompt with a parameter that only one side sets.",
        "Make the program and the contract agree, so that the evidence is for what it really sends.")
    MOCK_UNUSED = ("mock.unused", FAILS, "The program sent nothing to the mock.",
        "Check that it calls an endpoint of the contract. If it ignores proxies, have it read `OPENAI_BASE_URL`.")
    MOCK_ESCAPED = ("mock.escaped", FAILS, "The program tried a host that the contract does not name, and was refused.",
        "If a model answers there, add it under `endpoints` and record. If not, add it to `pass_through`.")
    MOCK_ANSWERED = ("mock.answered", WARNS, "The answer is a canned one from the mock.",
        "Outside a test, unset `MODELSEAM_MOCK_URL`.")
    DRILL_LEAK = ("drill.leak", FAILS, "A bad reply reached the program's output.",
        "Validate the whole reply before you use it.")
    DRILL_CRASH = ("drill.crash", FAILS, "A bad reply crashed the program.",
        "Catch the failure, and refuse with a message.")
    DRILL_HANG = ("drill.hang", FAILS, "A bad reply made the program hang.",
        "Give the call a timeout no longer than the contract's, and bound every loop.")
    DRILL_RETRY_STORM = ("drill.retry_storm", FAILS, "A bad reply made the program call again and again.",
        "Cap the retries. An SDK's own retries multiply yours.")
    PROBE_FLAKY = ("probe.flaky", WARNS, "A sample failed, then passed when repeated.",
        "Watch the pass rate: production meets the same failures.")
    DRIFT_MODEL = ("drift.model", WARNS, "The model id or fingerprint changed.",
        "Check that the answers still suit you, or name a dated model.")
    DRIFT_TOKENS = ("drift.tokens", WARNS, "The very same request now counts as a different number of tokens.",
        "Ask the provider: the tokenizer or a hidden prompt changed, which often means another model.")
    DRIFT_LATENCY = ("drift.latency", WARNS, "Replies are much slower than they were.",
        "Check the provider's status page, and whether your timeouts still fit.")
    DRIFT_PASS_RATE = ("drift.pass_rate", WARNS, "Fewer samples pass than before.",
        "Run `modelseam history`, and start from the commonest signal.")
    GATE_HISTORY = ("gate.history", FAILS, "The history shows too few recent runs, or too low a pass rate.",
        "Check that the nightly job still runs and passes. A run by hand counts too.")
    # fmt: on
