"""Sends one call to its endpoint, or to the mock, and has the reply judged."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import quote

from modelseam.calling.attempt import Attempt, assess
from modelseam.calling.transport.deadline import Cancel
from modelseam.calling.transport.targets import (
    MOCK_URL,
    PROMPT_HEADER,
    KeySource,
    Target,
    key_from,
    live_target,
    mock_target,
    with_key,
)
from modelseam.contract.calls import Call, request_body
from modelseam.contract.model import Endpoint
from modelseam.contract.project import Project
from modelseam.errors import ConfigError, Mistake
from modelseam.findings import Finding, Reply
from modelseam.judge.recorded import judge_reply
from modelseam.signals import Signal

if TYPE_CHECKING:
    from modelseam.calling.transport.http import Transport


class Client:
    def __init__(
        self,
        project: Project,
        *,
        mock_url: Callable[[], str | None] = lambda: None,
        keys: Mapping[str, KeySource] | None = None,
        warns_of_mock: bool = False,
    ) -> None:
        """`warns_of_mock` is for a caller who may not know that its answers come from the mock."""
        self._warns_of_mock = warns_of_mock
        self._project, self._mock_url, self._keys = project, mock_url, keys or {}
        self._targets: dict[tuple[str, str | None], Target] = {}

    @cached_property
    def _transport(self) -> "Transport":
        from modelseam.calling.transport.http import Transport  # a plain `check` sends nothing, and skips urllib3

        return Transport()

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

    def may_block_for_key(self, endpoint: Endpoint) -> bool:
        """Whether `target` asks the caller's key function or AWS, either of which may fetch a token."""
        target = self._target(endpoint)
        return not target.is_mock and (callable(self._keys.get(endpoint.name)) or target.credentials is not None)

    def target(self, endpoint: Endpoint) -> Target:
        target = self._target(endpoint)
        if target.is_mock or endpoint.name not in self._keys:
            return target.with_signer()
        return with_key(target, endpoint, key_from(self._keys[endpoint.name], endpoint))

    def _target(self, endpoint: Endpoint) -> Target:
        mock_url = self._mock_url()
        key = (endpoint.name, mock_url)
        if key not in self._targets:
            endpoint = endpoint._replace(called_at="")  # one target serves all of an endpoint's paths
            self._targets[key] = mock_target(endpoint, mock_url) if mock_url else self._live_target(endpoint)
        return self._targets[key]

    def _live_target(self, endpoint: Endpoint) -> Target:
        if not self._project.may_call_live:
            raise RuntimeError("a command that calls an endpoint must be declared with live=True")
        return live_target(self._project.contract, endpoint, key_is_given=endpoint.name in self._keys)

    def post(
        self,
        call: Call,
        target: Target,
        *,
        malformed: bool = False,
        cancel: Cancel | None = None,
        on_bytes: Callable[[int], object] | None = None,
    ) -> Reply:
        target, body = outgoing(call, target, malformed=malformed)
        return self._transport.post(
            target,
            body or None,
            call.prompt.limits,
            headers=target.headers,
            method=_method(call),
            cancel=cancel,
            on_bytes=on_bytes,
        )

    def judge(self, call: Call, reply: Reply, target: Target, *, budgeted: bool = False) -> Attempt:
        judged = judge_reply(call, reply, budgeted=budgeted)
        if target.is_mock and self._warns_of_mock and judged.valid:
            canned = Finding(Signal.MOCK_ANSWERED, f"{MOCK_URL} is set, so the mock answered, and no model was asked")
            judged = judged._replace(findings=(*judged.findings, canned))
        attempt = assess(call, reply, judged, self._project.policy, target.redactor, offline=target.is_mock)
        return attempt._replace(account=target.account)

    def close(self) -> None:
        if "_transport" in vars(self):
            self._transport.close()


def outgoing(call: Call, target: Target, *, malformed: bool = False) -> tuple[Target, bytes]:
    """The target with this call's own path and headers, and the body to send."""
    if call.recorded:
        target = target.below(call.recorded.path, call.recorded.headers)
    if target.is_mock:
        hint = f"{quote(call.prompt.name)} {quote(call.case.name) if call.case else ''}"
        target = target._replace(headers=target.headers | {PROMPT_HEADER: hint.rstrip()})
    body = request_body(call, malformed=malformed)
    return target.signed(_method(call), body), body


def _method(call: Call) -> str:
    return call.recorded.method if call.recorded else "POST"


def mock_url_from_environment() -> str | None:
    return os.environ.get(MOCK_URL) or None
