"""Turns attempts into rows of the store, and finds a stale answer when one is allowed."""

import re
import time
from typing import NamedTuple

from modelseam.bounds import KEPT_REPLY_BYTES
from modelseam.calling.client import Attempt
from modelseam.calling.transport.deadline import Cancel
from modelseam.contract.calls import request_sha
from modelseam.contract.model import Call
from modelseam.contract.policy import Policy
from modelseam.findings import Finding, Judgement, Reply, Usage
from modelseam.history.rows import Row
from modelseam.history.store import Entry, Store, StoreError
from modelseam.history.store.store import KeptAnswer, KeptReply
from modelseam.judge import judge_text
from modelseam.signals import Action

_JUDGED_HEADER = re.compile("^content-type$|^date$|retry|ratelimit|mitigated|served-model")


class Keeping(NamedTuple):
    """Where a run's rows go, and what they may hold."""

    store: Store
    policy: Policy
    source: str
    run_id: str | None = None
    with_content: bool = True


class StaleAnswer(NamedTuple):
    row_id: int
    row: Row
    judged: Judgement


class Recorder:
    """Records the attempts of one question. `call` is its first."""

    def __init__(self, keeping: Keeping, call: Call, cancel: Cancel | None = None) -> None:
        self._keeping, self._call, self._cancel = keeping, call, cancel

    @property
    def _answer_key(self) -> str:
        # A mock's answer must never be served in a real outage.
        space = "mock" if self._keeping.source == "mock" else "live"
        return f"{space} {request_sha(self._call)} {self._call.prompt.name}/{self._call.endpoint.name}"

    def record(self, attempt: Attempt, final: bool) -> int | None:
        keeping, judged, reply = self._keeping, attempt.judged, attempt.reply
        prompt, endpoint, case = attempt.call.prompt, attempt.call.endpoint, attempt.call.case
        cancelled = reply.broken and self._cancel and self._cancel.cancelled
        row = Row(
            time.time(),
            keeping.source,
            keeping.run_id,
            prompt.name,
            case.name if case else None,
            endpoint.name,
            attempt.model_id,
            judged.fingerprint,
            prompt.sha,
            request_sha(self._call) if keeping.run_id else None,
            attempt.number,
            int(attempt.is_repair),
            int(final),
            "cancelled" if cancelled else "accepted" if judged.accepted else "rejected",
            "" if cancelled else " ".join(finding.signal for finding in judged.findings),
            reply.latency_ms or None,
            judged.first_token_ms,
            *(judged.usage or Usage()),
        )
        if not keeping.with_content:
            return keeping.store.add(Entry(row))
        keeps_raw = (
            keeping.policy.keep_raw and reply.status and not reply.broken and len(reply.body) <= KEPT_REPLY_BYTES
        )
        max_age, text = prompt.stale_max_age if judged.accepted else None, judged.text or ""
        # An answer with a key in it is not kept at all: redacted, it would no longer be the answer.
        if not (keeps_raw or max_age) or attempt.redactor.text(text) != text:
            return keeping.store.add(Entry(row))
        raw = _redacted(attempt) if keeps_raw else None
        kept = KeptReply(raw, endpoint.api, endpoint.stream, keeping.policy.keep_raw) if raw else None
        answer = KeptAnswer(self._answer_key, text, max_age) if max_age else None
        return keeping.store.add(Entry(row, kept, answer))

    def stale_answer(self, fault: Finding) -> StaleAnswer | None:
        """Only if the policy lets this fault go stale, and the answer is young enough and valid today."""
        max_age, store = self._call.prompt.stale_max_age, self._keeping.store
        if not max_age or self._keeping.policy.actions[fault.signal] is not Action.STALE:
            return None
        try:
            found = store.answer(self._answer_key, max_age)
        except StoreError as error:
            store.report(error)
            return None
        if found and (judged := judge_text(found[2], self._call)).valid:
            return StaleAnswer(found[0], found[1], judged)
        return None


def _redacted(attempt: Attempt) -> Reply | None:
    """None if a secret is spread over the events of a stream, where it cannot be cut out."""
    reply, redactor = attempt.reply, attempt.redactor
    headers = {name: redactor.text(value) for name, value in reply.headers.items() if _JUDGED_HEADER.search(name)}
    # Latin-1 maps bytes to characters one to one, so whatever is not a secret stays as it came.
    body = redactor.text(reply.body.decode("latin-1"))
    if attempt.call.endpoint.stream and redactor.finds_pieces(body):
        return None
    return Reply(reply.status, headers, body.encode("latin-1"))
