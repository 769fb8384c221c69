"""Every fault that the mock can show, one row each."""

from collections.abc import Iterable
from typing import NamedTuple

from modelseam.errors import ConfigError, suggest
from modelseam.faults import bad_answers as answers
from modelseam.faults import bad_replies as replies
from modelseam.faults import bad_tool_calls as tools
from modelseam.faults.good_reply import Damage, GoodReply
from modelseam.server.server import Outgoing
from modelseam.signals import Signal


class MockFault(NamedTuple):
    name: str
    signal: Signal
    about: str
    spoil: Damage


def _hang_up(good: GoodReply) -> Outgoing:
    return Outgoing(stall=0.001)


def _stay_silent(good: GoodReply) -> Outgoing:
    return Outgoing(stall=good.prompt.limits.timeout + 1)


def _first_broken(good: GoodReply) -> Outgoing:
    """Spoils any prompt, in a way that the library's repair can mend."""
    return answers.cut_json(good) if good.is_json else answers.empty_output(good)


_BRIEF_WAIT = {"retry-after-ms": "20", "retry-after": "1"}
_ROWS: list[tuple[str, Signal, str, Damage]] = [
    ("unreachable", Signal.UNREACHABLE, "nothing listens on the port", _hang_up),
    ("timeout", Signal.TIMEOUT, "the server never answers", _stay_silent),
    ("hang-up", Signal.INCOMPLETE, "the connection closes with no reply", _hang_up),
    ("cut", Signal.INCOMPLETE, "the connection closes in mid-reply", replies.cut),
    ("unfinished-stream", Signal.INCOMPLETE, "a stream ends cleanly, but early", replies.unfinished_stream),
    ("redirect", Signal.REDIRECT, "a 307", replies.redirect),
    ("too-large", Signal.TOO_LARGE, "a small gzip that inflates past `body_bytes`", replies.too_large),
    ("slow", Signal.SLOW, "a good reply, just past the latency limit", replies.slow),
    ("content-type", Signal.CONTENT_TYPE, "a good reply as text/plain", replies.wrong_content_type),
    ("rate-limit", Signal.RATE_LIMIT, "a 429 that names a wait", replies.refusal("rate_limit", **_BRIEF_WAIT)),
    ("rate-limit-no-wait", Signal.RATE_LIMIT_NO_RETRY_AFTER, "a 429 that names none", replies.refusal("rate_limit")),
    ("quota", Signal.QUOTA, "out of credit, in the API's own form", replies.refusal("quota")),
    ("server-error", Signal.SERVER, "a 500", replies.refusal("server")),
    ("bad-gateway", Signal.SERVER, "a 502 with an HTML page", replies.bad_gateway),
    ("error-in-200", Signal.SERVER, "an error inside a 200, or in mid-stream", replies.error_in_200),
    ("auth", Signal.AUTH, "the key is refused", replies.refusal("auth")),
    ("model-not-found", Signal.MODEL_NOT_FOUND, "the model is unknown", replies.refusal("model_not_found")),
    ("bad-request", Signal.BAD_REQUEST, "a 400", replies.refusal("bad_request")),
    ("empty-body", Signal.BODY_EMPTY, "a 200 with no body", replies.empty_body),
    ("html", Signal.BODY_HTML, "a 200 with an HTML page", replies.html),
    ("cut-body", Signal.BODY_NOT_JSON, "a body, or one event, that stops short", replies.cut_body),
    ("renamed-body-field", Signal.BODY_MISSING_FIELD, "the answer under another key", replies.renamed_body_field),
    ("wrong-body-type", Signal.BODY_WRONG_TYPE, "the answer's key with another type", replies.wrong_body_type),
    ("truncated", Signal.TRUNCATED, "valid text that hit the token limit", answers.ending("length")),
    ("refused", Signal.REFUSED, "valid text that a filter stopped", answers.ending("refusal")),
    ("empty", Signal.EMPTY, "an answer with no text", answers.empty_output),
    ("no-tool-call", Signal.NO_TOOL_CALL, "text in place of the tool call", answers.no_tool_call),
    ("unknown-tool", Signal.UNKNOWN_TOOL, "a call of a tool that was not offered", tools.unknown_tool),
    ("endless-tools", Signal.TOO_MANY_STEPS, "a good tool call, in place of every answer", tools.endless_tool_calls),
    ("garbled", Signal.GARBLED, "a chat template's control tokens", answers.garbled),
    ("too-long", Signal.TOO_LONG, "an answer past `output_chars`", answers.too_long),
    ("fenced", Signal.WRAPPED, "JSON in a Markdown fence", answers.fenced),
    ("prose", Signal.WRAPPED, "JSON among friendly words", answers.prose),
    ("cut-json", Signal.NOT_JSON, "JSON that stops short", answers.cut_json),
    ("missing-field", Signal.MISSING_FIELD, "a required field renamed", answers.schema_breach(Signal.MISSING_FIELD)),
    ("wrong-type", Signal.WRONG_TYPE, "a field of another type", answers.schema_breach(Signal.WRONG_TYPE)),
    ("invalid", Signal.INVALID, "a value out of bounds", answers.schema_breach(Signal.INVALID)),
    ("bad-arguments", Signal.WRONG_TYPE, "a tool call with an argument of another type", tools.bad_arguments),
    ("one-bad-call", Signal.WRONG_TYPE, "two tool calls, the second with bad arguments", tools.one_bad_call),
    ("no-usage", Signal.USAGE_MISSING, "no token counts", replies.no_usage),
    ("notice", Signal.USAGE_LOST, "a gateway's own text, with no token counts", replies.notice),
    ("unchecked-usage", Signal.USAGE_UNCHECKED, "no token counts, under a limit", replies.unchecked_usage),
    ("invalid-usage", Signal.USAGE_INVALID, "negative token counts", replies.invalid_usage),
    ("over-limit", Signal.USAGE_OVER_LIMIT, "one token past `total_tokens`", replies.usage_over_limit),
    ("swapped-model", Signal.MODEL_UNEXPECTED, "another model's name", replies.swapped_model),
    ("flaky", Signal.NOT_JSON, "cut-off JSON (or no text) once, then good replies", _first_broken),
]  # fmt: skip
FAULTS = {row[0]: MockFault(*row) for row in _ROWS}
# A signal's name stands for its first fault.
_BY_SIGNAL = {fault.signal.value: fault for fault in reversed(FAULTS.values())}

Script = tuple[MockFault | None, ...]  # one entry for each request; the last repeats; None is a good reply


def read_script(names: Iterable[str]) -> Script:
    """Names may also be joined by commas. `ok` is a good reply."""
    script: list[MockFault | None] = []
    for name in ",".join(names).replace(",", " ").split():
        fault = FAULTS.get(name) or _BY_SIGNAL.get(name)
        if fault is None and name != "ok":
            advice = suggest(name, [*FAULTS, *_BY_SIGNAL, "ok"])
            raise ConfigError(f'there is no fault "{name}"; {advice} (`modelseam mock --list-faults` shows them all)')
        script += [fault, None] if name == "flaky" else [fault]
    return tuple(script)
