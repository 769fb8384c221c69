"""The one place that decides whether a live reply is good evidence, and makes an exchange of it.

A declared prompt's requests come here from declared.py, and a program's own from relay.py.
"""

import time
from collections.abc import Collection, Sequence

from modelseam.apis.recorded import Json
from modelseam.calling.attempt import Attempt, assess
from modelseam.calling.client import Client
from modelseam.calling.ledger import Ledger
from modelseam.contract.calls import Call, request_sha
from modelseam.contract.policy import failures_first, with_action, with_any_model, with_failing_root
from modelseam.evidence.calls import answer_in
from modelseam.evidence.collection import Evidence
from modelseam.evidence.goldens import judge_golden
from modelseam.evidence.model import Answer, Conversation, Exchange, Fit, Recording, declared_request
from modelseam.evidence.requests import Request
from modelseam.evidence.storage.packing import Media
from modelseam.evidence.storage.saving import Saver
from modelseam.findings import Finding
from modelseam.signals import Action, Signal


class Recorder:
    def __init__(self, evidence: Evidence, allow: Collection[str] = ()) -> None:
        """`allow` has the signals with which a program's reply is saved all the same."""
        self.evidence, self.saver, self.ledger, self._allow = evidence, Saver(evidence), Ledger(), allow
        self.client = Client(evidence.project)
        self._first_time_client = Client(evidence.project._replace(policy=with_any_model(evidence.project.policy)))

    def close(self) -> None:
        self.client.close()
        self._first_time_client.close()

    def client_for(self, call: Call, *, is_first_time: bool) -> Client:
        """A first recording takes the model that answers, with a warning. Review then makes it the expected one."""
        return self._first_time_client if is_first_time and not call.endpoint.expect_model else self.client

    def keep_case(self, call: Call, steps: Sequence[Attempt]) -> Attempt | None:
        """Saves the accepted steps of a declared case. Returns the verdict on them if that fails after all."""
        answers = [_answer_of(attempt, {})._replace(model_id=attempt.model_id) for attempt in steps]
        conversation = case_conversation(self.evidence.goldens[call.prompt.name], call, answers, "recorded")
        stored, last = judge_golden(conversation, call), steps[-1]
        if stored.valid:
            self.saver.save_cases(call.prompt, [conversation])
            return None
        findings = [
            finding._replace(message=f"once its secrets are redacted: {finding.message}") for finding in stored.findings
        ]
        stored, policy = stored._replace(findings=tuple(findings)), self.evidence.project.policy
        return assess(call, last.reply, stored, policy, last.redactor, offline=True)._replace(cost=last.cost)

    def keep_exchange(
        self, attempt: Attempt, request: Request, reply: Json, media: Media, fits: Fit | None
    ) -> tuple[Attempt, Exchange | None]:
        """Saves a program's exchange, unless it fails. Raises ConfigError if it cannot be written."""
        findings = _findings_of(attempt)
        failing = {finding.signal.value for finding in findings if finding.fails}
        recording = self.saver.recording_for(request) if failing else None
        exchange, rules = None, attempt.call.prompt.recorded
        if failing <= {*self._allow, *(recording.allow if recording else ())} and not attempt.reply.broken:
            exchange = Exchange(
                request, _answer_of(attempt, reply), reply, is_judged=bool(rules and rules.is_judged), fits=fits
            )
            self.saver.save_exchange(exchange, media, failing)
            findings = with_action(findings, Action.OPEN)
        return attempt._replace(judged=attempt.judged._replace(findings=findings, valid=bool(exchange))), exchange


def _findings_of(attempt: Attempt) -> tuple[Finding, ...]:
    """A slow reply is still good evidence."""
    judged = attempt.judged
    findings = [
        finding._replace(action=Action.OPEN) if finding.signal is Signal.SLOW else finding
        for finding in judged.findings
    ]
    return failures_first(findings) if judged.valid else with_failing_root(findings)


def _answer_of(attempt: Attempt, stored_reply: Json) -> Answer:
    answer, redactor = answer_in(attempt.judged, stored_reply), attempt.redactor
    calls = tuple((name, redactor.value(arguments)) for name, arguments in answer.calls)
    return answer._replace(text=redactor.value(answer.text), calls=calls)


def case_conversation(golden: Recording, call: Call, answers: Sequence[Answer], source: str) -> Conversation:
    conversation, now = Conversation(golden, call.case_name), time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    request = declared_request(call.endpoint.name, call.endpoint.model if source == "recorded" else None)
    for answer in answers:
        conversation.add(Exchange(request, answer, source=source, request_sha256=request_sha(call), recorded_at=now))
    return conversation
