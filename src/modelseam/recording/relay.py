"""Sends a program's request on to its endpoint, hands back the reply as it arrives, and gives both to the recorder."""

import os
import queue
import threading
from collections.abc import Generator, Mapping
from typing import Any, NamedTuple

from modelseam.apis import mock_for
from modelseam.calling.transport.deadline import Cancel
from modelseam.calling.transport.http import Transport
from modelseam.calling.transport.targets import DUMMY_KEY, Target
from modelseam.contract.calls import Call
from modelseam.contract.known_secrets import SHORTEST_KEY
from modelseam.contract.selection import located
from modelseam.errors import ConfigError, Mistake
from modelseam.evidence.calls import call_to_judge
from modelseam.evidence.model import Exchange
from modelseam.evidence.pins import flaw_of
from modelseam.evidence.replies import RawReply, stored_reply
from modelseam.evidence.requests import Request
from modelseam.evidence.scrubbing import Scrubber
from modelseam.evidence.storage.naming import Namer
from modelseam.files.validation import is_valid
from modelseam.findings import Finding, Reply
from modelseam.intercept.processes import WAKE_SECONDS
from modelseam.mock.mock import Forwarded
from modelseam.mock.sent import Sent
from modelseam.mock.session import MockSession
from modelseam.probing.samples import sample_of
from modelseam.recording.recorder import Recorder
from modelseam.redaction import Redactor
from modelseam.reports.report import Sample
from modelseam.secrets import Secrets
from modelseam.server.replies import refuse
from modelseam.server.server import Outgoing
from modelseam.signals import Signal

_OF_ONE_CONNECTION = {"connection", "keep-alive", "transfer-encoding", "content-length", "content-encoding", "upgrade"}
_NOT_SENT_ON = _OF_ONE_CONNECTION | {"host", "te", "expect", "accept-encoding", "cookie"}
_NOT_SENT_ON |= {"authorization", "proxy-authorization", "x-api-key", "api-key", "x-goog-api-key"}
_NOT_GIVEN_BACK = _OF_ONE_CONNECTION | {"content-type", "set-cookie", "alt-svc", "location"}
_PROGRAMS_OWN = ("content-type", "accept", "user-agent")


class Taken(NamedTuple):
    """One request that got a new reply."""

    sample: Sample  # it is accepted only if it was saved
    request: Request
    saved: Exchange | None


class Relay:
    """It is called from many threads."""

    def __init__(self, recorder: Recorder, *, is_live: bool = True) -> None:
        """Each endpoint's URL and key are read now, since the environment may soon hold a program's dummies."""
        self.cancel = Cancel()
        self.taken: list[Taken] = []
        self.mistakes: list[Mistake] = []
        self.carried_from: set[Exchange] = set()  # only `pin` has any
        self._recorder, self._evidence, self._transport = recorder, recorder.evidence, Transport()
        endpoints, secrets = self._evidence.contract.endpoints, self._evidence.secrets
        keys = [os.environ.get(endpoint.key_env or "", "") for endpoint in endpoints.values()]
        self._targets: dict[str, Target | ConfigError] = {}
        self._redactors: dict[str, Redactor] = {}  # for what the program gets, which lacks only the keys
        for name, endpoint in endpoints.items() if is_live else ():
            try:
                target = recorder.client.target(endpoint)
            except ConfigError as error:  # it matters only if the program calls this endpoint
                self._targets[name] = error
                continue
            self._targets[name] = target._replace(redactor=Redactor(target.redactor.secrets, secrets))
            self._redactors[name] = Redactor(
                key for key in (*keys, *target.redactor.secrets) if len(key) >= SHORTEST_KEY
            )
        sent_by_us = {
            key: "an endpoint's variable" for redactor in self._redactors.values() for key in redactor.secrets
        }
        self.scrubber = Scrubber(Secrets({**sent_by_us, **secrets.values}))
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

    def is_due(self, exchange: Exchange, session: MockSession) -> bool:
        """Whether a saved exchange needs a new reply."""
        return bool(flaw_of(exchange) or session.breaches(exchange))

    def forward(self, sent: Sent, as_it_arrives: bool) -> Forwarded | None:
        request, evidence = sent.requests[0], self._evidence
        name, target = self._recorder.saver.name_for(request), self._targets[request.endpoint]
        if isinstance(target, ConfigError):
            return Forwarded(name, self._refuse(request, *target.mistakes))
        real = sent.with_secrets[0]
        if not is_valid(real.path, "recording#path") or not all(map(_is_plain, real.headers.values())):
            problem = f"a request to {request.path[:200]!a} was not sent on, since its path or a header is not plain"
            return Forwarded(name, self._refuse(request, Mistake(problem)))

        call = call_to_judge(evidence.contract, real, sent.media.__getitem__, name, fits=sent.fits)
        known = {request.endpoint: evidence.known(request.endpoint, request.model)}
        call = call._replace(prompt=call.prompt._replace(known=known))
        self._recorder.ledger.take_call()
        with self._landed:
            self._in_flight += 1
        redactor = self._redactors[request.endpoint]
        is_a_stream = call.request.stream or (request.api == "ollama" and request.settings.get("stream") is not False)
        if is_a_stream and as_it_arrives:
            return Forwarded(name, self._streamed(sent, call, target))
        reply, saved = self._exchange(sent, call, target)
        if reply.broken:
            return Forwarded(name, _bad_gateway(request, reply.broken, redactor))
        whole = _outgoing(reply.status, reply.headers, redactor)._replace(pieces=[redactor.data(reply.body)])
        return Forwarded(name, whole, saved)

    def _refuse(self, request: Request, *mistakes: Mistake) -> Outgoing:
        self.mistakes += [mistake for mistake in mistakes if mistake not in self.mistakes]
        return refuse(mock_for(request.api), "bad_request", f"modelseam cannot record this: {mistakes[0].message}")

    def _streamed(self, sent: Sent, call: Call, target: Target) -> Outgoing:
        """Another thread reads the endpoint, and reads to the end whether or not the program does."""
        news: queue.SimpleQueue[Any] = queue.SimpleQueue()  # the head, each piece, and last the whole reply
        redactor = self._redactors[call.endpoint.name]

        def read() -> None:
            reply = Reply(broken=Finding(Signal.INCOMPLETE, "modelseam failed while it was recording"))
            try:
                reply, _ = self._exchange(sent, call, target, on_head=lambda *head: news.put(head), on_chunk=news.put)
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
            return _bad_gateway(sent.requests[0], head.broken, redactor)
        return _outgoing(head[0], head[1], redactor)._replace(live=pieces())

    def _exchange(self, sent: Sent, call: Call, target: Target, **listeners: Any) -> tuple[Reply, Exchange | None]:
        request, body = sent.with_secrets[0], sent.incoming.body
        try:
            target = target.below(request.path, request.headers).signed(request.method, body)
            options = {"headers": _headers(sent.incoming.headers, target), "method": request.method, **listeners}
            reply = self._transport.post(target, body or None, call.prompt.limits, cancel=self.cancel, **options)
            return reply, None if self.cancel.cancelled else self._conclude(sent, call, target, reply)
        finally:
            with self._landed:
                self._in_flight -= 1
                self._landed.notify_all()

    def _conclude(self, sent: Sent, call: Call, target: Target, reply: Reply) -> Exchange | None:
        request, recorder, saved = sent.requests[0], self._recorder, None
        is_first_time = not call.prompt.known[request.endpoint].model_ids
        attempt = recorder.client_for(call, is_first_time=is_first_time).judge(call, reply, target)
        recorder.ledger.add(attempt)
        headers = {name: value for name, value in reply.headers.items() if _is_plain(value)}
        raw, media = RawReply(reply.status, headers.get("content-type", ""), headers, [reply.body]), dict(sent.media)
        stored = stored_reply(request, raw, media, self._redactors[request.endpoint], self.scrubber)
        try:
            attempt, saved = recorder.keep_exchange(attempt, request, stored, media, sent.fits)
        except ConfigError as error:
            self.mistakes += [mistake for mistake in error.mistakes if mistake not in self.mistakes]
            attempt = attempt._replace(judged=attempt.judged._replace(valid=False))
        sample = sample_of(attempt, located(attempt.judged.findings, self._evidence.contract, call))
        if saved is None:
            sample = sample._replace(case=Namer(self._evidence.masks.text).conversation(request))
        self.taken.append(Taken(sample, request, saved))
        return saved


def _is_plain(header: str) -> bool:
    return header.isascii() and header.isprintable()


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
