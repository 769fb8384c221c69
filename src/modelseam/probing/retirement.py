"""Finds the models whose provider has said that they will be retired."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

from modelseam.bounds import MESSAGE_CHARS, MIB
from modelseam.calling.attempt import Attempt
from modelseam.calling.client import Client
from modelseam.calling.transport.deadline import Cancel
from modelseam.calling.transport.http import Transport
from modelseam.contract.model import Endpoint, Limits
from modelseam.contract.policy import decide
from modelseam.contract.project import Project
from modelseam.contract.selection import at
from modelseam.errors import ConfigError
from modelseam.findings import Finding, Reply
from modelseam.jsondata import dig, show
from modelseam.judge.envelope import parse_envelope
from modelseam.judge.waits import parse_moment
from modelseam.signals import Signal

_RECORD_LIMITS = Limits(timeout=5.0, body_bytes=MIB)
# Gateways pass one provider's fields through another's API, so all APIs share these. In order, they are OpenAI's,
# Anthropic's, Mistral's, OpenRouter's and Gemini's.
_LAST_DAY_KEYS = ("shutdown_date", "retires_at", "deprecation", "expiration_date", "retirementTime")
_STAGE_KEYS = ("lifecycle", "modelStage")
_LAST_STAGES = ("deprecated", "legacy")
_REAL_YEARS = range(2020, 2100)  # any other stands for "never" or "unknown"


class _Notice(NamedTuple):
    last_day: date | None  # None if the model is deprecated, and no day is named yet
    source: str
    successor: str | None = None


def retirement_findings(
    project: Project, client: Client, attempts: Iterable[Attempt], cancel: Cancel | None = None
) -> tuple[Finding, ...]:
    """Reads a run's replies, and sends one free request for the record of each model that answered."""
    answered: dict[tuple[str, str | None], list[Attempt]] = {}
    for attempt in attempts:
        if 200 <= attempt.reply.status < 300:
            answered.setdefault((attempt.call.endpoint.name, attempt.call.request.model), []).append(attempt)

    findings = []
    records: dict[tuple[str, str, str], Any] = {}
    for (name, model), made in answered.items():
        endpoint = made[0].call.endpoint
        notices = [notice for attempt in made for notice in _notices_in_reply(attempt)]
        if model and (path := endpoint.wire.model_record_path(model)):
            key = (endpoint.url, path, made[0].account)  # two endpoints may be one model, streamed and not
            if key not in records:
                records[key] = _fetch_record(client, endpoint, path, cancel)
            notices += _notices_in(records[key], "the model's record")
        if notices:
            notice = min(notices, key=lambda candidate: candidate.last_day or date.max)
            finding = _finding(notice, model or made[0].model_id, made[0])
            findings.append(at(finding, project.contract, ("endpoints", name, "model")))
    return decide(findings, project.policy)


def _fetch_record(client: Client, endpoint: Endpoint, path: str, cancel: Cancel | None) -> Any:
    """None for any failure: many servers keep no record, and many keys may not read it."""
    with suppress(ConfigError, ValueError), closing(Transport()) as transport:
        target = client.target(endpoint).below(path, {})
        reply = transport.post(target, None, _RECORD_LIMITS, headers=target.headers, method="GET", cancel=cancel)
        if reply.status == 200 and not reply.broken:
            record = parse_envelope(reply.body)
            return dig(record, "data") or record
    return None


def _notices_in_reply(attempt: Attempt) -> Iterator[_Notice]:
    yield from _notices_in(dig(attempt.judged.body, "modelStatus"), "the reply's modelStatus")
    yield from _notices_in_headers(attempt.reply)


def _notices_in_headers(reply: Reply) -> Iterator[_Notice]:
    """The headers of RFC 8594 and RFC 9745. The day in the second is when deprecation starts, and not the last."""
    if last_day := _day(reply.headers.get("sunset")):
        yield _Notice(last_day, "the Sunset header")
    deprecation = reply.headers.get("deprecation", "").strip()
    if deprecation.lower() == "true" or _day(deprecation):
        yield _Notice(None, "the Deprecation header")


def _notices_in(record: Any, source: str) -> Iterator[_Notice]:
    successor = dig(record, "deprecation_replacement_model")
    successor = successor if isinstance(successor, str) else None
    for key in _LAST_DAY_KEYS:
        if last_day := _day(dig(record, key)):
            yield _Notice(last_day, source, successor)
    if any(str(dig(record, key)).lower() in _LAST_STAGES for key in _STAGE_KEYS):
        yield _Notice(None, source, successor)


def _day(value: Any) -> date | None:
    """From an ISO or HTTP date, or from seconds since 1970, with or without an `@` before them."""
    text = str(value).strip().removeprefix("@")
    try:
        seconds = int(text) if text.isdigit() else parse_moment(text)
        day = None if seconds is None else datetime.fromtimestamp(seconds, UTC).date()
    except (ValueError, OverflowError, OSError):
        return None
    return day if day and day.year in _REAL_YEARS else None


def _finding(notice: _Notice, model: str, attempt: Attempt) -> Finding:
    if notice.last_day is None:
        message = f"{show(model)} is deprecated, says {notice.source}; no last day is named yet"
    else:
        days = (notice.last_day - datetime.now(UTC).date()).days
        when = {0: "today", 1: "tomorrow"}.get(days) or (f"in {days:,} days" if days > 0 else "which has passed")
        message = f"the last day of {show(model)} is {notice.last_day}, {when}, says {notice.source}"
    if notice.successor:
        message += f"; its successor is {show(notice.successor)}"
    message = attempt.redactor.line(message, MESSAGE_CHARS)
    return Finding(Signal.MODEL_RETIRING, message, endpoint=attempt.call.endpoint.name)
