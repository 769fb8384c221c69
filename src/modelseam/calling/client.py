"""One attempt: encode, send, judge, apply the policy, redact."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple
from urllib.parse import quote

from modelseam.bounds import MESSAGE_CHARS, NAME_CHARS
from modelseam.calling.transport.deadline import Cancel
from modelseam.calling.transport.http import Transport
from modelseam.calling.transport.targets import (
    MOCK_URL,
    PROMPT_HEADER,
    KeySource,
    Target,
    environment_secrets,
    key_from,
    live_target,
    mock_target,
    with_key,
)
from modelseam.contract.calls import request_body
from modelseam.contract.model import Call, Contract, Endpoint
from modelseam.contract.policy import Policy, decide, failures_first
from modelseam.errors import ConfigError, Mistake
from modelseam.findings import Judgement, Reply
from modelseam.judge import judge_reply
from modelseam.redaction import Redactor


class Attempt(NamedTuple):
    """The findings and names in `judged` are redacted. Its value and text, and the reply, are as they came."""

    call: Call
    reply: Reply
    judged: Judgement
    redactor: Redactor
    number: int = 1
    is_repair: bool = False

    @property
    def model_id(self) -> str:
        return self.call.endpoint.model_id(self.judged.model)


def assess(call: Call, reply: Reply, judged: Judgement, policy: Policy, redactor: Redactor) -> Attempt:
    """Everything that the judge says passes through here before anyone sees it."""
    findings = tuple(
        finding._replace(message=redactor.line(finding.message, MESSAGE_CHARS))
        for finding in decide(judged.findings, policy)
    )
    findings = failures_first(findings) if judged.valid else findings
    model = judged.model and redactor.line(judged.model, NAME_CHARS)
    fingerprint = judged.fingerprint and redactor.line(judged.fingerprint, NAME_CHARS)
    return Attempt(call, reply, judged._replace(findings=findings, model=model, fingerprint=fingerprint), redactor)


class Client:
    def __init__(
        self,
        contract: Contract,
        policy: Policy,
        *,
        mock_url: Callable[[], str | None] = lambda: None,
        keys: Mapping[str, KeySource] | None = None,
    ) -> None:
        self.contract, self.policy = contract, policy
        self._mock_url, self._keys = mock_url, keys or {}
        self._transport = Transport()
        self._targets: dict[tuple[str, str | None], Target] = {}

    def prepare(self, endpoints: Iterable[Endpoint]) -> None:
        """Finds every missing key and variable before the first call is paid for."""
        mistakes: list[Mistake] = []
        for endpoint in endpoints:
            try:
                self._target(endpoint)
            except ConfigError as error:
                mistakes += error.mistakes
        if mistakes:
            raise ConfigError(*mistakes)

    def target(self, endpoint: Endpoint) -> Target:
        target = self._target(endpoint)
        if target.is_mock or endpoint.name not in self._keys:
            return target
        return with_key(target, endpoint, key_from(self._keys[endpoint.name], endpoint))

    def known_secrets(self, endpoint: Endpoint) -> Redactor:
        """For a reply that the caller fetched itself."""
        given = self._keys.get(endpoint.name, "")
        return Redactor([*environment_secrets(endpoint).secrets, key_from(given, endpoint) if given else ""])

    def _target(self, endpoint: Endpoint) -> Target:
        key = (endpoint.name, self._mock_url())
        if key not in self._targets:
            self._targets[key] = (
                mock_target(endpoint, key[1])
                if key[1]
                else live_target(self.contract, endpoint, key_is_given=endpoint.name in self._keys)
            )
        return self._targets[key]

    def post(
        self,
        call: Call,
        target: Target,
        *,
        malformed: bool = False,
        cancel: Cancel | None = None,
        on_bytes: Callable[[int], object] | None = None,
    ) -> Reply:
        headers = target.headers
        if target.is_mock:
            hint = f"{quote(call.prompt.name)} {quote(call.case.name) if call.case else ''}"
            headers = headers | {PROMPT_HEADER: hint.rstrip()}
        body = request_body(call, malformed=malformed)
        return self._transport.post(target, body, call.prompt.limits, headers=headers, cancel=cancel, on_bytes=on_bytes)

    def judge(self, call: Call, reply: Reply, target: Target, *, budgeted: bool = False) -> Attempt:
        return assess(call, reply, judge_reply(reply, call, budgeted=budgeted), self.policy, target.redactor)

    def send(self, call: Call) -> Attempt:
        """One attempt, with no ledger and no second chance."""
        target = self.target(call.endpoint)
        return self.judge(call, self.post(call, target), target)

    def close(self) -> None:
        self._transport.close()


def mock_url_from_environment() -> str | None:
    return os.environ.get(MOCK_URL)
