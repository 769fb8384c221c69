"""One request, its reply, and the verdict on it."""

from typing import NamedTuple

from modelseam.bounds import MESSAGE_CHARS, NAME_CHARS
from modelseam.calling.cost import cost_findings, cost_of
from modelseam.contract.calls import Call
from modelseam.contract.policy import Policy, decide, failures_first
from modelseam.findings import Reply
from modelseam.judge.judgement import Judgement
from modelseam.redaction import Redactor


class Attempt(NamedTuple):
    """The findings and names in `judged` are redacted. Its value and text, and the reply, are as they came."""

    call: Call
    reply: Reply
    judged: Judgement
    redactor: Redactor
    cost: float | None = None  # in US dollars
    number: int = 1
    is_repair: bool = False
    account: str = ""  # a hash of where the request went, and with whose key
    offline: bool = False  # nobody paid for it

    @property
    def model_id(self) -> str:
        return self.call.endpoint.model_id(self.judged.model or self.call.request.model)


def assess(
    call: Call, reply: Reply, judged: Judgement, policy: Policy, redactor: Redactor, *, offline: bool = False
) -> Attempt:
    """Prices a judged reply, applies the policy and redacts. All that the judge says passes through here.

    `offline` is for a reply that nobody paid for, such as the mock's.
    """
    cost = cost_of(judged, call, offline=offline)
    findings = tuple(
        finding._replace(message=redactor.line(finding.message, MESSAGE_CHARS))
        for finding in decide([*judged.findings, *cost_findings(cost, judged, call, offline=offline)], policy)
    )
    judged = judged._replace(
        findings=failures_first(findings) if judged.valid else findings,
        model=judged.model and redactor.line(judged.model, NAME_CHARS),
        fingerprint=judged.fingerprint and redactor.line(judged.fingerprint, NAME_CHARS),
    )
    return Attempt(call, reply, judged, redactor, cost, offline=offline)
