"""The object that `load` returns."""

import logging
import os
import weakref
from collections.abc import AsyncGenerator, Callable, Generator, Mapping
from contextlib import aclosing
from typing import Any, Self

from modelseam.calling.attempt import Attempt, assess
from modelseam.calling.attempts import Done, Rules, last_fault_on
from modelseam.calling.client import Client, mock_url_from_environment
from modelseam.calling.driver import Driver, Listener
from modelseam.calling.ledger import Ledger
from modelseam.calling.transport.deadline import Cancel
from modelseam.calling.transport.targets import KeySource, account_of, environment_secrets, key_from, with_own_key
from modelseam.contract.calls import Call
from modelseam.contract.policy import with_any_model
from modelseam.contract.project import Project, find_files, read_project
from modelseam.errors import ConfigError, suggest
from modelseam.findings import Reply
from modelseam.history.attempt_log import AttemptLog, LogSettings
from modelseam.history.store import Store, open_store
from modelseam.judge.judgement import Judgement
from modelseam.judge.reply import judge, judge_text
from modelseam.library.background import arelay, relay
from modelseam.library.concluding import outcome_of, stale_result
from modelseam.library.outcomes import Outcome, Question, Status, T, ToolCalls
from modelseam.library.questions import Questions, Vars, require, resumed
from modelseam.library.request import Request
from modelseam.library.sdk_responses import as_reply
from modelseam.redaction import Redactor
from modelseam.signals import Signal

Place = str | os.PathLike[str] | None
_log = logging.getLogger("modelseam")
_LOGGED = (Signal.MODEL_UNEXPECTED, Signal.MOCK_ANSWERED)


def load(contract: Place = None, *, policy: Place = None, keys: Mapping[str, KeySource] | None = None) -> "Seam":
    """Reads a contract, given as a file or its folder; by default, the nearest one from the working directory.

    `keys` gives endpoints their keys in place of `key_env`: a string, or a function that is asked before each request.
    """
    contract_path, policy_path = (None if place is None else os.fspath(place) for place in (contract, policy))
    project = read_project(find_files(contract_path, policy_path, os.environ, confined=False), with_cases=False)
    require("keys", keys, Mapping | None)
    for name in set(keys or ()) - project.contract.endpoints.keys():
        raise ConfigError(f'`keys` names no endpoint "{name}"; {suggest(name, project.contract.endpoints)}')
    return Seam(project._replace(policy=with_any_model(project.policy), may_call_live=True), keys)


class Seam:
    """A contract, enforced. Safe to share between threads. Its methods raise only ConfigError."""

    def __init__(self, project: Project, keys: Mapping[str, KeySource] | None = None) -> None:
        self._contract, self._policy, self._keys = project.contract, project.policy, keys or {}
        self._questions = Questions(project)
        self._client = Client(project, mock_url=mock_url_from_environment, keys=keys, warns_of_mock=True)
        self._store = open_store(project.files.folder.path)
        self._logged: set[tuple[Signal, str]] = set()
        weakref.finalize(self, _release, self._client, self._store)

    def ask(
        self,
        prompt: str,
        vars: Vars = None,
        *,
        into: type[T] | None = None,
        ledger: Ledger | None = None,
        endpoint: str | None = None,
        timeout: float | None = None,
        params: Vars = None,
    ) -> Outcome[T]:
        """Sends a prompt, and returns a Result, a Rejected, or ToolCalls if the prompt has `tools`.

        `into` is a Pydantic model or a dataclass for the value. `timeout` is in seconds, for each request.
        `params` are merged into the request, over the contract's. `endpoint` picks among those that the prompt names.
        """
        question = self._questions.new(prompt, vars, endpoint=endpoint, into=into, timeout=timeout, params=params)
        return self._ask(question, ledger)

    def resume(
        self,
        step: ToolCalls[T],
        results: Mapping[str, Any],
        *,
        ledger: Ledger | None = None,
        timeout: float | None = None,
    ) -> Outcome[T]:
        """Goes on after tool calls. `results` has what each one returned, by its id: text, or a value fit for JSON."""
        return self._ask(resumed(step, results, timeout), ledger)

    def stream(
        self,
        prompt: str,
        vars: Vars = None,
        *,
        into: type[T] | None = None,
        ledger: Ledger | None = None,
        endpoint: str | None = None,
        timeout: float | None = None,
        params: Vars = None,
    ) -> Generator[Status | Outcome[T], None, None]:
        """As `ask`, but yields Status events and then the one outcome. Closing it early stops the request."""
        question = self._questions.new(prompt, vars, endpoint=endpoint, into=into, timeout=timeout, params=params)
        return relay(lambda cancel, emit: self._ask(question, ledger, cancel, emit))

    def astream(
        self,
        prompt: str,
        vars: Vars = None,
        *,
        into: type[T] | None = None,
        ledger: Ledger | None = None,
        endpoint: str | None = None,
        timeout: float | None = None,
        params: Vars = None,
    ) -> AsyncGenerator[Status | Outcome[T], None]:
        question = self._questions.new(prompt, vars, endpoint=endpoint, into=into, timeout=timeout, params=params)
        return arelay(lambda cancel, emit: self._ask(question, ledger, cancel, emit))

    async def aask(
        self,
        prompt: str,
        vars: Vars = None,
        *,
        into: type[T] | None = None,
        ledger: Ledger | None = None,
        endpoint: str | None = None,
        timeout: float | None = None,
        params: Vars = None,
    ) -> Outcome[T]:
        question = self._questions.new(prompt, vars, endpoint=endpoint, into=into, timeout=timeout, params=params)
        return await self._aask(question, ledger)

    async def aresume(
        self,
        step: ToolCalls[T],
        results: Mapping[str, Any],
        *,
        ledger: Ledger | None = None,
        timeout: float | None = None,
    ) -> Outcome[T]:
        return await self._aask(resumed(step, results, timeout), ledger)

    def render(
        self,
        prompt: str,
        vars: Vars = None,
        *,
        into: type[Any] | None = None,
        endpoint: str | None = None,
        params: Vars = None,
    ) -> Request:
        """The pinned prompt with its vars filled in, for a call with your own SDK. Give the reply to `accept`."""
        return Request(self._questions.new(prompt, vars, endpoint=endpoint, into=into, timeout=None, params=params))

    def accept(self, request: Request, response: Any) -> Outcome[Any]:
        """Judges what your own SDK call returned, or the error that it raised."""
        require("request", request, Request)
        question = request.question
        reply, is_stream = as_reply(response, question.call.endpoint)
        call = question.call._replace(request=question.call.request._replace(stream=is_stream))
        expected = call.expectations
        if is_stream:  # whether a stream has token counts was the caller's choice
            expected = expected._replace(known=expected.known._replace(counts_tokens=False))
        return self._conclude(question, call, reply, judge(call.request, reply, expected))

    def accept_text(self, request: Request, text: str | None, *, model_id: str | None = None) -> Outcome[Any]:
        """Judges the output alone, so it cannot see a cut or filtered reply, or the usage."""
        require("request", request, Request)
        require("text", text, str | None)
        require("model_id", model_id, str | None)
        question = request.question
        return self._conclude(question, question.call, Reply(), judge_text(text or "", question.call, model_id))

    def close(self) -> None:
        """Frees connections now, rather than at exit. The seam can still be used."""
        _release(self._client, self._store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Seam({self._contract.file!r}, {len(self._contract.prompts)} prompts)"

    async def _aask(self, question: Question, ledger: Ledger | None) -> Outcome[Any]:
        async with aclosing(arelay(lambda cancel, _: self._ask(question, ledger, cancel))) as events:
            outcome = await anext(events)
        assert not isinstance(outcome, Status)  # nobody was given the means to send one
        return outcome

    def _ask(
        self,
        question: Question,
        ledger: Ledger | None,
        cancel: Cancel | None = None,
        emit: Callable[[Status], object] | None = None,
    ) -> Outcome[Any]:
        require("ledger", ledger, Ledger | None)
        call = question.call
        endpoints = self._contract.with_fallbacks(call.endpoint.name)
        self._client.prepare(endpoints)  # a fallback's missing key must not wait for an outage to show
        log = self._attempt_log(call, cancel)
        rules = Rules(self._policy, repair=True, fallbacks=endpoints[1:], slow_only_warns=True)
        done = Driver(self._client, ledger or Ledger(), _Listener(log, emit), cancel).run(call, rules)
        return self._outcome(question, done, log)

    def _conclude(self, question: Question, call: Call, reply: Reply, judged: Judgement) -> Outcome[Any]:
        """For a reply that the caller fetched itself."""
        endpoint = call.endpoint
        secrets, account = environment_secrets(endpoint).secrets, account_of(endpoint)
        if endpoint.name in self._keys:
            key = key_from(self._keys[endpoint.name], endpoint)
            secrets, account = secrets | {key}, with_own_key(account, key)
        attempt = assess(call, reply, judged, self._policy, Redactor(secrets))._replace(account=account)
        log = self._attempt_log(call)
        row_id = log.attempted(attempt, is_last=True) if log else None
        return self._outcome(question, Done([attempt], attempt.judged.findings, question.call, row_id), log)

    def _attempt_log(self, call: Call, cancel: Cancel | None = None) -> AttemptLog | None:
        source = "mock" if mock_url_from_environment() else "library"
        return AttemptLog(LogSettings(self._store, self._policy, source), call, cancel) if self._store else None

    def _outcome(self, question: Question, done: Done, log: AttemptLog | None) -> Outcome[Any]:
        for finding in done.findings:
            if finding.signal in _LOGGED and (finding.signal, finding.message) not in self._logged:
                self._logged.add((finding.signal, finding.message))
                _log.warning("modelseam: %s: %s", finding.signal, finding.message)
        if log and done.attempts and not done.accepted:
            outage = last_fault_on(question.call.endpoint, done.attempts)
            if stale := log.stale_answer(outage):
                return stale_result(question, outage, stale)
        return outcome_of(question, done)


class _Listener(Listener):
    def __init__(self, log: AttemptLog | None, emit: Callable[[Status], object] | None) -> None:
        self._log, self._emit = log, emit
        self.wants_progress = emit is not None

    def progress(self, phase: str, attempt: int, endpoint: str, bytes_received: int) -> None:
        if self._emit:
            self._emit(Status(phase, attempt, endpoint, bytes_received))

    def attempted(self, attempt: Attempt, is_last: bool) -> int | None:
        return self._log.attempted(attempt, is_last) if self._log else None


def _release(client: Client, store: Store | None) -> None:
    client.close()
    if store:
        store.close()
