"""The first three stages (transport, errors, body): from bytes to the model's answer."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from modelseam.apis import DIALECTS
from modelseam.apis.finish_reasons import finish_signal
from modelseam.apis.wire import Answer, Dialect, Json, optional
from modelseam.bounds import BYTES_FOR_EACH_CONTAINER
from modelseam.contract.model import Call, Limits
from modelseam.findings import Fault, Reply
from modelseam.judge.envelope import BOM, describe_page, excerpt, is_html, parse_envelope
from modelseam.judge.errors import error_fault, error_in, error_in_place_of_answer, status_fault
from modelseam.judge.events import Events, looks_like_sse
from modelseam.signals import Signal


def read_answer(reply: Reply, call: Call, answer: Answer) -> None:
    """Fills in the answer, or raises the Fault that leaves none to read."""
    endpoint, dialect = call.endpoint, DIALECTS[call.endpoint.api]
    succeeded = 200 <= reply.status < 300
    too_many = _too_many_containers(reply.body, call.prompt.limits.body_bytes)
    if reply.broken:
        if succeeded and endpoint.stream and not too_many:
            _raise_any_error_event(reply, dialect, call, answer)
        raise Fault(reply.broken.signal, reply.broken.message)
    if 300 <= reply.status < 400:
        raise Fault(Signal.REDIRECT, f"HTTP {reply.status} to {reply.headers.get('location', 'nowhere')}")
    if too_many:
        raise too_many
    if not succeeded:
        raise status_fault(reply)

    data = reply.body.removeprefix(BOM)
    if not data or data.isspace():
        raise Fault(Signal.BODY_EMPTY, f"HTTP {reply.status} with {'only white space' if data else 'no body'}")
    if not (endpoint.stream and looks_like_sse(data)):
        streams_lines = endpoint.stream and "json" in dialect.stream_type
        try:
            body = parse_envelope(data)
        except ValueError as error:
            if not (streams_lines and data.lstrip().startswith(b"{")):
                raise _not_json(reply, error) from None
        else:
            if not streams_lines and not (endpoint.stream and type(body) is list):
                _read_body(body, reply, dialect, call, answer)
                return
            # A stream of one object, or sent as one array, is valid JSON too. Read it as one line.
            data = data.replace(b"\n", b" ").replace(b"\r", b" ")
    _read_stream(Events(data), reply, dialect, call, answer)


def _too_many_containers(body: bytes, body_bytes: int) -> Fault | None:
    """Parsed, a body of nothing but `{},` takes twenty times its size."""
    most = max(body_bytes, Limits().body_bytes) // BYTES_FOR_EACH_CONTAINER
    if len(body) > most and body.count(b"{") + body.count(b"[") > most:
        return Fault(Signal.TOO_LARGE, f"the body is past the limit of {most:,} objects and arrays")
    return None


def _not_json(reply: Reply, error: ValueError) -> Fault:
    if is_html(reply):
        return Fault(Signal.BODY_HTML, f"HTTP {reply.status} with {describe_page(reply)}")
    reason = "an event stream that was not asked for" if looks_like_sse(reply.body) else error
    return Fault(Signal.BODY_NOT_JSON, f"{reason}, in the body {excerpt(reply.body)}")


def _read_body(body: Any, reply: Reply, dialect: Dialect, call: Call, answer: Answer) -> None:
    fault = None
    try:
        # Only a custom endpoint may answer with something other than an object.
        dialect.decode(optional(body, dict, "the body") if dialect.takes_schemas else body, answer, call.endpoint)
    except Fault as caught:
        fault = caught
    if error := error_in(body) or (fault and error_in_place_of_answer(body)):
        raise error_fault(error, reply)
    # An answer that was cut off or filtered often has no fields either; the reason is the root cause.
    if fault and not finish_signal(answer.finish):
        raise fault


def _read_stream(events: Events, reply: Reply, dialect: Dialect, call: Call, answer: Answer) -> None:
    errors = []

    def until_an_error() -> Iterator[Json]:
        for event in events:
            if answer.first_token_ms is None and dialect.has_token(event):
                arrived = (ms for size, ms in reply.arrivals if size >= events.offset)
                answer.first_token_ms = next(arrived, reply.latency_ms)
            yield event
            if error := error_in(event) or (not event.get(dialect.event_key) and error_in_place_of_answer(event)):
                errors.append(error)
                return

    body, finished = dialect.assemble(until_an_error(), call.params)
    fault = events.fault
    finished = finished or (events.said_done and dialect.ends_with_done)
    if finished and not errors and not fault:
        if answer.first_token_ms is None:  # the whole answer came in the closing event
            answer.first_token_ms = reply.latency_ms
        _read_body(body, reply, dialect, call, answer)
        return
    with suppress(Fault):
        dialect.decode(body, answer, call.endpoint)  # for the tokens that were paid for
    if errors:
        raise error_fault(errors[0], reply)
    raise fault or Fault(Signal.INCOMPLETE, f"the stream ended after {len(reply.body):,} bytes with no closing event")


def _raise_any_error_event(reply: Reply, dialect: Dialect, call: Call, answer: Answer) -> None:
    """A server that reports an error and then hangs up has told us the cause."""
    if reply.broken and reply.broken.signal is not Signal.TOO_LARGE:
        try:
            _read_stream(Events(reply.body), reply, dialect, call, answer)
        except Fault as fault:
            if not fault.finding.signal.startswith(("transport.", "body.")):
                raise
