"""Sends a program's request on to its endpoint, hands back the reply as it arrives, and saves it if it is good."""

import json
import os
import queue
import threading
from collections.abc import Callable, Collection, Generator, Mapping
from typing import Any, NamedTuple

import jsonschema_rs

from modelseam.apis import mock_for
from modelseam.calling.attempt import Attempt
from modelseam.calling.client import Client
from modelseam.calling.ledger import Ledger
from modelseam.calling.transport.deadline import Cancel
from modelseam.calling.transport.http import Transport
from modelseam.calling.transport.targets import DUMMY_KEY, Target
from modelseam.contract.calls import Call
from modelseam.contract.known_secrets import SHORTEST_KEY
from modelseam.contract.model import Known
from modelseam.contract.policy import failures_first, with_failing_root
from modelseam.errors import ConfigError, Mistake
from modelseam.evidence.calls import call_of
from modelseam.evidence.collection import Recordings
from modelseam.evidence.replies import RawReply, stored_reply
from modelseam.evidence.requests import Exchange, Request
from modelseam.evidence.scrubbing import Scrubber
from modelseam.evidence.storage.saving import Saver
from modelseam.files.bundled import bundled_text
from modelseam.findings import Finding, Reply
from modelseam.intercept.processes import WAKE_SECONDS
from modelseam.judge.reply import is_expected_model
from modelseam.mock.sent import Sent
from modelseam.redaction import Redactor
from modelseam.secrets import Secrets
from modelseam.server.replies import refuse
from modelseam.server.server import Incoming, Outgoing
from modelseam.signals import Action, Signal

_OF_ONE_CONNECTION = {"connection", "keep-alive", "transfer-encoding", "content-length", "content-encoding", "upgrade"}
_NOT_SENT_ON = _OF_ONE_CONNECTION | {"host", "te", "expect", "accept-encoding", "cookie"}
_NOT_SENT_ON |= {"authorization", "proxy-authorization", "x-api-key", "api-key", "x-goog-api-key"}
_NOT_GIVEN_BACK = _OF_ONE_CONNECTION | {"content-type", "set-cookie", "alt-svc", "location"}
_PROGRAMS_OWN = ("content-type", "accept", "user-agent")


class Forwarded(NamedTuple):
    """One request that went to an endpoint."""

    attempt: Attempt  # it is accepted only if it was saved
    request: Request
    saved_as: str | None  # the exchange's id


class Relayed(NamedTuple):
    call: Call
    reply: Outgoing
    saved: Exchange | None = None  # not known yet for a stream that is being relayed


Forward = Callable[[Incoming, Sent, bool], Relayed]


class Recorder:
    def __init__(self, recordings: Recordings, allow: Collection[str], report: Callable[[Forwarded], None]) -> None:
        """Each endpoint's URL and key are read now, since the environment may soon hold a program's dummies.

        `report` is called from many threads.
        """
        project = recordings.project
        self.ledger, self.cancel = Ledger(), Cancel()
        self.mistakes: list[Mistake] = []
        self._recordings, self._contract, self._allow, self._report = recordings, project.contract, allow, report
        self._saver = Saver(project.files.folder, recordings.all, recordings.masks, project.contract.prompts)
        self._allowed_before = {recording.name: recording.allow for recording in recordings.all}
        self._client, self._transport = Client(project), Transport()
        self._targets: dict[str, Target | ConfigError] = {}
        for name, endpoint in project.contract.endpoints.items():
            try:
                target = self._client.target(endpoint)
                self._targets[name] = target._replace(redactor=Redactor(target.redactor.secrets, recordings.secrets))
            except ConfigError as error:  # it matters only if the program calls this endpoint
                self._targets[name] = error
        keys = [os.environ.get(endpoint.key_env or "", "") for endpoint in project.contract.endpoints.values()]
        self._redactors = {
            name: Redactor(key for key in (*keys, *target.redactor.secrets) if len(key) >= SHORTEST_KEY)
            for name, target in self._targets.items()
            if isinstance(target, Target)
        }
        sent_by_us = {key: "an endpoint's variable" for each in self._redactors.values() for key in each.secrets}
        self.scrubber = Scrubber(Secrets({**sent_by_us, **recordings.secrets.values}))
        rules = json.loads(bundled_text("schemas/recording.schema.json"))["$defs"]
        self._is_sound_path = jsonschema_rs.validator_for(rules["path"]).is_valid
        self._is_sound_header = jsonschema_rs.validator_for(rules["header_value"]).is_valid
        self._in_flight = 0
        self._landed = threading.Condition()

    def close(self) -> None:
        """Waits for the calls in flight: a stream that the program left unread is saved whole."""
        try:
            with self._landed:
                while self._in_flight:
                    self._landed.wait(WAKE_SECONDS)
        except KeyboardInterrupt:
            self.cancel.cancel()
            raise
        finally:
            self._transport.close()

    def forward(self, incoming: Incoming, sent: Sent, as_it_arrives: bool) -> Relayed:
        request = sent.request
        name, case = self._saver.name_for(request), self._saver.exchange_name(request)
        call = call_of(self._contract, request, sent.body, incoming.body, name, case)
        target = self._targets[request.endpoint]
        if isinstance(target, ConfigError):
            return Relayed(call, self._refuse(request, *target.mistakes))
        path, headers = sent.with_secrets.path, sent.with_secrets.headers
        if not self._is_sound_path(path) or not all(map(self._is_sound_header, headers.values())):
            problem = f"a request to {request.path[:200]!a} was not sent on, since its path or a header is not plain"
            return Relayed(call, self._refuse(request, Mistake(problem)))
        self.ledger.take_call()
        with self._landed:
            self._in_flight += 1
        redactor = self._redactors[request.endpoint]
        is_a_stream = call.request.stream or (request.api == "ollama" and sent.body.get("stream") is not False)
        if is_a_stream and as_it_arrives:
            return Relayed(call, self._streamed(incoming, sent, call, target))
        reply, saved = self._exchange(incoming, sent, call, target)
        if reply.broken:
            return Relayed(call, _bad_gateway(request, reply.broken, redactor))
        whole = _outgoing(reply.status, reply.headers, redactor)._replace(pieces=[redactor.data(reply.body)])
        return Relayed(call, whole, saved)

    def _refuse(self, request: Request, *mistakes: Mistake) -> Outgoing:
        self.mistakes += [mistake for mistake in mistakes if mistake not in self.mistakes]
        return refuse(mock_for(request.api), "bad_request", f"modelseam cannot record this: {mistakes[0].message}")

    def _streamed(self, incoming: Incoming, sent: Sent, call: Call, target: Target) -> Outgoing:
        """Another thread reads the endpoint, and reads to the end whether or not the program does."""
        news: queue.SimpleQueue[Any] = queue.SimpleQueue()  # the head, each piece, and last the whole reply
        redactor = self._redactors[sent.request.endpoint]

        def read() -> None:
            reply = Reply(broken=Finding(Signal.INCOMPLETE, "modelseam failed while it was recording"))
            try:
                reply, _ = self._exchange(
                    incoming, sent, call, target, on_head=lambda *head: news.put(head), on_chunk=news.put
                )
            finally:
                news.put(reply)

        def pieces() -> Generator[bytes, None, None]:
            while isinstance(piece := news.get(), bytes):
                yield redactor.data(piece)
            if piece.broken:
                raise ConnectionError

        threading.Thread(target=read, name="modelseam-recorder", daemon=True).start()
        head = news.get()
        if isinstance(head, Reply):
            assert head.broken
            return _bad_gateway(sent.request, head.broken, redactor)
        return _outgoing(head[0], head[1], redactor)._replace(live=pieces())

    def _exchange(
        self, incoming: Incoming, sent: Sent, call: Call, target: Target, **listeners: Any
    ) -> tuple[Reply, Exchange | None]:
        request = sent.with_secrets
        try:
            target = target.below(request.path, request.headers).signed(request.method, incoming.body)
            headers, body = _headers(incoming.headers, target), incoming.body or None
            options: dict[str, Any] = {"headers": headers, "method": request.method, "cancel": self.cancel}
            reply = self._transport.post(target, body, call.prompt.limits, **options, **listeners)
            return reply, None if self.cancel.cancelled else self._conclude(sent, call, target, reply)
        finally:
            with self._landed:
                self._in_flight -= 1
                self._landed.notify_all()

    def _conclude(self, sent: Sent, call: Call, target: Target, reply: Reply) -> Exchange | None:
        """Judges the reply, saves it if it is good, and reports it."""
        attempt = self._client.judge(call, reply, target)
        self.ledger.add(attempt)
        judged = attempt.judged
        findings = [kept for each in judged.findings if (kept := self._softened(each, attempt))]
        findings = list(failures_first(findings) if judged.valid else with_failing_root(findings))
        failing = {finding.signal.value for finding in findings if finding.fails}
        allowed = {*self._allow, *self._allowed_before.get(call.prompt.name, ())}
        saved = None
        if failing <= allowed and not reply.broken:
            try:
                saved = self._save(sent, reply, failing)
                findings = [finding._replace(action=Action.OPEN) for finding in findings]
            except ConfigError as error:
                self.mistakes += [mistake for mistake in error.mistakes if mistake not in self.mistakes]
        judged = judged._replace(findings=tuple(findings), valid=saved is not None)
        self._report(Forwarded(attempt._replace(judged=judged), sent.request, saved.id if saved else None))
        return saved

    def _softened(self, finding: Finding, attempt: Attempt) -> Finding | None:
        """A slow reply is still good evidence. The first recording of a model takes whichever id answers for it."""
        endpoint, model = attempt.call.endpoint, attempt.judged.model or ""
        if finding.signal is Signal.SLOW:
            return finding._replace(action=Action.OPEN)
        if finding.signal is not Signal.MODEL_UNEXPECTED or endpoint.expect_model:
            return finding
        if known := self._recordings.model_ids(endpoint.name, endpoint.model):
            return None if is_expected_model(model, endpoint.model, (), Known(known)) else finding
        is_named = Signal.MODEL_UNEXPECTED in self._recordings.project.policy.named_signals
        return finding if is_named else finding._replace(action=Action.OPEN)

    def _save(self, sent: Sent, reply: Reply, allow: Collection[str]) -> Exchange:
        headers = {name: value for name, value in reply.headers.items() if self._is_sound_header(value)}
        raw = RawReply(reply.status, headers.get("content-type", ""), headers, [reply.body])
        stored = stored_reply(sent.request, raw, sent.media, self._redactors[sent.request.endpoint], self.scrubber)
        return self._saver.save(sent.request, stored, sent.media, allow)


def _headers(programs: Mapping[str, str], target: Target) -> dict[str, str]:
    """The program's own, with the endpoint's key and headers in place of its dummies."""
    own = {
        name: value
        for name, value in programs.items()
        if name not in _NOT_SENT_ON and DUMMY_KEY not in value and not name.startswith(("x-amz-", "x-modelseam-"))
    }
    return own | target.headers | {name: own[name] for name in _PROGRAMS_OWN if name in own}


def _outgoing(status: int, headers: Mapping[str, str], redactor: Redactor) -> Outgoing:
    given = {name: redactor.without_keys(value) for name, value in headers.items() if value.isprintable()}
    kept = {name: value for name, value in given.items() if name not in _NOT_GIVEN_BACK}
    return Outgoing(status, given.get("content-type", "application/octet-stream"), headers=kept)


def _bad_gateway(request: Request, broken: Finding, redactor: Redactor) -> Outgoing:
    message = f"modelseam got no reply from the endpoint; {broken.signal}: {redactor.text(broken.message)}"
    return refuse(mock_for(request.api), "bad_request", message)._replace(status=502, headers={})
