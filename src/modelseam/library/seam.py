"""The object that `load` returns."""

import os
import time
import weakref
from collections.abc import AsyncGenerator, Callable, Generator, Mapping
from contextlib import aclosing
from typing import Any, Self, get_args

from modelseam.calling.client import Attempt, Client, assess, mock_url_from_environment
from modelseam.calling.conversation import Conversation, Rules, converse, last_fault_on
from modelseam.calling.ledger import Ledger
from modelseam.calling.transport.deadline import Cancel
from modelseam.calling.transport.targets import KeySource
from modelseam.contract.calls import address, render_messages
from modelseam.contract.model import Call
from modelseam.contract.project import Project, find_files, read_project
from modelseam.errors import ConfigError, suggest
from modelseam.findings import Finding, Judgement, Reply, Usage
from modelseam.history.attempt_log import Keeping, Recorder, StaleAnswer
from modelseam.history.store import Store, open_store
from modelseam.judge import judge_reply, judge_text
from modelseam.library.background import Event, Work, arelay, relay
from modelseam.library.outcomes import Outcome, Rejected, Request, Result, Status
from modelseam.library.sdk_responses import as_reply
from modelseam.signals import Action, Signal

Vars = Mapping[str, Any] | None
Place = str | os.PathLike[str] | None


def load(contract: Place = None, *, policy: Place = None, keys: Mapping[str, KeySource] | None = None) -> "Seam":
    """Reads a contract, given as a file or its folder; by default, the nearest one from the working directory.

    `keys` gives endpoints their keys in place of `key_env`: a string, or a function that is asked before each request.
    """
    paths = [None if place is None else os.fspath(place) for place in (contract, policy)]
    project = read_project(find_files(paths[0], paths[1], os.environ, confined=False), with_cases=False)
    _expect("keys", keys, Mapping | None)
    for name in set(keys or ()) - project.contract.endpoints.keys():
        raise ConfigError(f'`keys` names no endpoint "{name}"; {suggest(name, project.contract.endpoints)}')
    return Seam(project, keys)


class Seam:
    """A contract, enforced. Safe to share between threads. Its methods raise only ConfigError."""

    def __init__(self, project: Project, keys: Mapping[str, KeySource] | None = None) -> None:
        self._contract, self._policy = project.contract, project.policy
        self._client = Client(project.contract, project.policy, mock_url=mock_url_from_environment, keys=keys)
        self._store = open_store(project.files.folder.path)
        weakref.finalize(self, _release, self._client, self._store)

    def render(self, prompt: str, vars: Vars = None, *, endpoint: str | None = None) -> Request:
        """The pinned prompt with its vars filled in. `endpoint` picks among those that the prompt names."""
        if prompt not in self._contract.prompts:
            raise ConfigError(f'there is no prompt "{prompt}"; {suggest(str(prompt), self._contract.prompts)}')
        _expect("vars", vars, Mapping | None)
        found = self._contract.prompts[prompt]
        if endpoint is not None and endpoint not in found.endpoints:
            raise ConfigError(f'prompt "{prompt}" names no endpoint "{endpoint}"; {suggest(endpoint, found.endpoints)}')
        messages = render_messages(found, vars or {})
        return Request(address(found, self._contract.endpoints[endpoint or found.endpoints[0]], messages))

    def ask(
        self, prompt: str, vars: Vars = None, *, ledger: Ledger | None = None, endpoint: str | None = None
    ) -> Outcome:
        return self._ask(self.render(prompt, vars, endpoint=endpoint).call, ledger)

    def stream(
        self, prompt: str, vars: Vars = None, *, ledger: Ledger | None = None, endpoint: str | None = None
    ) -> Generator[Event, None, None]:
        """Status events, then exactly one Result or Rejected. Closing it early stops the request."""
        return relay(self._work(prompt, vars, ledger, endpoint))

    def astream(
        self, prompt: str, vars: Vars = None, *, ledger: Ledger | None = None, endpoint: str | None = None
    ) -> AsyncGenerator[Event, None]:
        return arelay(self._work(prompt, vars, ledger, endpoint))

    async def aask(
        self, prompt: str, vars: Vars = None, *, ledger: Ledger | None = None, endpoint: str | None = None
    ) -> Outcome:
        call = self.render(prompt, vars, endpoint=endpoint).call
        async with aclosing(arelay(lambda cancel, _: self._ask(call, ledger, cancel))) as events:
            outcome = await anext(events)
        assert not isinstance(outcome, Status)  # nobody was given the means to send one
        return outcome

    def accept(self, request: Request, response: Any) -> Outcome:
        """Judges what your own SDK call returned, or the HTTP error that it raised."""
        _expect("request", request, Request)
        reply, endpoint = as_reply(response, request.call.endpoint)
        call = request.call._replace(endpoint=endpoint)
        return self._conclude(call, reply, judge_reply(reply, call))

    def accept_text(self, request: Request, text: str | None, *, model_id: str | None = None) -> Outcome:
        """Judges the output alone, so it cannot see a cut or filtered reply, or the usage."""
        _expect("request", request, Request)
        _expect("text", text, str | None)
        _expect("model_id", model_id, str | None)
        return self._conclude(request.call, Reply(), judge_text(text or "", request.call, model_id))

    def close(self) -> None:
        """Frees connections now, rather than at exit. The seam can still be used."""
        _release(self._client, self._store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Seam({self._contract.file!r}, {len(self._contract.prompts)} prompts)"

    def _work(self, prompt: str, vars: Vars, ledger: Ledger | None, endpoint: str | None) -> Work:
        call = self.render(prompt, vars, endpoint=endpoint).call
        return lambda cancel, emit: self._ask(call, ledger, cancel, emit)

    def _recorder(self, call: Call, cancel: Cancel | None = None) -> Recorder | None:
        source = "mock" if mock_url_from_environment() else "library"
        return Recorder(Keeping(self._store, self._policy, source), call, cancel) if self._store else None

    def _ask(
        self,
        call: Call,
        ledger: Ledger | None,
        cancel: Cancel | None = None,
        emit: Callable[[Status], object] | None = None,
    ) -> Outcome:
        _expect("ledger", ledger, Ledger | None)
        endpoints = self._contract.with_fallbacks(call.endpoint.name)
        self._client.prepare(endpoints)  # a fallback's missing key must not wait for an outage to show
        recorder = self._recorder(call, cancel)
        rules = Rules(
            ledger or Ledger(),
            repair=True,
            fallbacks=endpoints[1:],
            slow_only_warns=True,
            cancel=cancel,
            on_status=(lambda *status: emit(Status(*status))) if emit else None,
            on_attempt=recorder.record if recorder else None,
        )
        return self._outcome(call, converse(self._client, call, rules), recorder)

    def _conclude(self, call: Call, reply: Reply, judged: Judgement) -> Outcome:
        attempt = assess(call, reply, judged, self._policy, self._client.known_secrets(call.endpoint))
        recorder = self._recorder(call)
        row_id = recorder.record(attempt, True) if recorder else None
        return self._outcome(call, Conversation([attempt], attempt.judged.findings, row_id), recorder)

    def _outcome(self, call: Call, conversation: Conversation, recorder: Recorder | None) -> Outcome:
        attempts, findings, row_id = conversation
        if conversation.accepted:
            return _result(attempts[-1], findings, row_id)
        outage = last_fault_on(call.endpoint, attempts) if attempts else None
        if outage and recorder and (stale := recorder.stale_answer(outage)):
            return self._stale_result(call, outage, stale)
        root = findings[0] if findings else Finding(Signal.INCOMPLETE, "the call was cancelled")
        model_id, endpoint = (attempts[-1].model_id, attempts[-1].call.endpoint) if attempts else (None, call.endpoint)
        provenance = (endpoint.model_id(model_id), call.prompt.sha, len(attempts), endpoint.name)
        return Rejected(root.signal, root.message, *provenance, findings, row_id)

    def _stale_result(self, call: Call, outage: Finding, stale: StaleAnswer) -> Result:
        row = stale.row
        findings = [outage._replace(action=Action.STALE)]
        if row.endpoint != call.endpoint.name:
            findings.append(Finding(Signal.FALLBACK, f'the stale answer came from "{row.endpoint}"', Action.OPEN))
        usage = Usage(row.input_tokens, row.output_tokens, row.total_tokens) if row.total_tokens else None
        provenance = (row.model_id, row.prompt_sha, row.attempt, row.endpoint, row.created_at)
        return Result(stale.judged.value, *provenance, tuple(findings), True, usage, row.latency_ms, stale.row_id)


def _expect(name: str, value: object, kind: Any) -> None:
    if not isinstance(value, kind):
        wanted = (get_args(kind) or [kind])[0].__name__
        raise ConfigError(f"`{name}` must be a {wanted}, not {type(value).__name__}")


def _result(attempt: Attempt, findings: tuple[Finding, ...], row_id: int | None) -> Result:
    call, judged = attempt.call, attempt.judged
    provenance = (attempt.model_id, call.prompt.sha, attempt.number, call.endpoint.name, time.time())
    return Result(judged.value, *provenance, findings, False, judged.usage, attempt.reply.latency_ms or None, row_id)


def _release(client: Client, store: Store | None) -> None:
    client.close()
    if store:
        store.close()
