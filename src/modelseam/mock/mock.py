"""Answers each request: it asks the player, and sends what that finds. With nothing found, it records or refuses."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import NamedTuple, Self

from modelseam.contract.model import Endpoint
from modelseam.errors import ConfigError
from modelseam.evidence.calls import call_to_send
from modelseam.evidence.collection import Evidence
from modelseam.evidence.explaining.explainer import Explainer, Miss
from modelseam.evidence.like_recorded import LiveCalls
from modelseam.evidence.matching.player import Played, Player
from modelseam.evidence.model import Exchange, Pinned
from modelseam.faults.script import FaultScript
from modelseam.faults.table import MockFault
from modelseam.findings import Finding
from modelseam.intercept.addresses import Addresses
from modelseam.intercept.other_hosts import OtherHosts
from modelseam.messages import ModelRequest
from modelseam.mock.answers import as_recorded, golden_reply, recorded_reply
from modelseam.mock.model_lists import model_list
from modelseam.mock.sent import Reader, Sent
from modelseam.redaction import Redactor
from modelseam.server.replies import refuse
from modelseam.server.server import Incoming, Outgoing, Server
from modelseam.signals import Signal

_MOST_FINDINGS = 100


class Served(NamedTuple):
    """One request that the mock understood."""

    decode: Callable[[], ModelRequest | None]
    endpoint: Endpoint | None  # if the address named one
    prompt: str | None = None  # the declared prompt or the recording, if it has one
    case: str | None = None
    played: Played | None = None
    fault: str | None = None  # the one that it really showed

    @property
    def request(self) -> ModelRequest | None:
        return self.decode()


class Forwarded(NamedTuple):
    """What came of a request that was given to a recorder."""

    recording: str
    reply: Outgoing
    saved: Exchange | None = None  # not known yet for a stream that is being relayed


# The flag says that the reply may go to the program as it arrives. None refuses the request after all.
Forward = Callable[[Sent, bool], Forwarded | None]


class Mock:
    def __init__(
        self,
        evidence: Evidence,
        exchanges: Iterable[Exchange],
        pinned: Iterable[Pinned],
        port: int = 0,
        forward: Forward | None = None,
    ) -> None:
        """It plays these recorded exchanges and declared cases."""
        self.evidence, self.contract = evidence, evidence.contract
        self.calls: list[Served] = []
        self.findings: list[Finding] = []  # but for the misses
        self.faults = FaultScript()
        self.may_fail: Callable[[Served], bool] = lambda served: True  # any other request gets a good reply
        self.other_hosts = OtherHosts(self.contract, refuses=not (forward and evidence.project.may_call_live))
        self.player = Player(evidence, exchanges, pinned)
        self._forward, self._reader, self._live_calls = forward, Reader(evidence), LiveCalls(evidence)
        self._addresses = Addresses(self.contract, os.environ)
        self._has_missed = False
        self.server = Server(self.respond, port)
        self.url = self.server.url

    def fail(self, *faults: str) -> None:
        """Shows these faults, one for each request, and repeats the last. With none, all is well again."""
        self.faults.set(faults)

    @property
    def not_applied(self) -> str | None:
        """Why the last fault could not be shown."""
        return self.faults.not_applied

    def misses(self) -> list[Miss]:
        return self._explainer.misses() if self._has_missed else []

    def close(self) -> None:
        self.server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def respond(self, incoming: Incoming) -> Outgoing:
        sent = Sent(incoming, self._addresses.locate(incoming), self._reader)
        try:
            may_record = self._forward is not None and sent.endpoint is not None
            if played := self.player.play(sent, is_recording=may_record):
                return self._answer(sent, played)
            return (self._record(sent) if may_record else None) or self._refuse(sent)
        except ConfigError as error:  # a header names an unknown fault, or a media file has changed since it was read
            return refuse(sent.api, "bad_request", str(error))

    def _answer(self, sent: Sent, played: Played, fault: MockFault | None = None) -> Outgoing:
        exchange, pinned = played.exchange, played.pinned
        if pinned:
            request = sent.decoded
            served = Served(lambda: request, sent.endpoint, pinned.call.prompt.name, pinned.call.case_name, played)
        else:
            assert exchange
            endpoint, call = self.contract.endpoints[exchange.request.endpoint], partial(self.evidence.call, exchange)
            prompt, case = exchange.fits[:2] if exchange.fits else (exchange.recording.name, exchange.name)
            served = Served(lambda: call().request, endpoint, prompt, case, played)
        if exchange is None:
            self.calls.append(served)
            return self._refuse_a_case(sent, played)

        fault = fault or (self.faults.next(sent.incoming.headers) if self.may_fail(served) else None)
        good, spoiled = golden_reply(exchange, pinned.call, sent) if pinned else None, None
        if fault:
            spoiled = self.faults.spoil(
                fault, good or recorded_reply(exchange, self._live_calls.of(exchange), self.evidence)
            )
        if fault and spoiled:
            self.player.put_back(played)
            served = served._replace(fault=fault.name)
        self.calls.append(served)
        return spoiled or (good.send() if good else as_recorded(exchange, self.evidence))

    def _record(self, sent: Sent) -> Outgoing | None:
        # A test that asks for a fault gets it now as it will on replay, once there is a good reply to spoil.
        fault, request = self.faults.next(sent.incoming.headers), sent.requests[0]
        sent.fits = self.player.fit_of(sent)
        forwarded = self._forward(sent, fault is None) if self._forward else None
        if forwarded is None:
            return None
        if fault and forwarded.saved:
            self.player.add_played(forwarded.saved)
            return self._answer(sent, Played(forwarded.saved, request=request), fault)
        prompt, case = sent.fits[:2] if sent.fits else (forwarded.recording, None)
        self.calls.append(Served(self._decoder(sent), sent.endpoint, prompt, case))
        return forwarded.reply

    def _decoder(self, sent: Sent) -> Callable[[], ModelRequest | None]:
        """It keeps the packed request, since all the turns of a long conversation would fill the memory."""
        if sent.media or not sent.requests:
            return lambda: sent.decoded
        call = partial(call_to_send, self.contract, sent.requests[0], self.evidence.media.read, "")
        return lambda: call().request

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.evidence, self.player.cases)

    def _refuse(self, sent: Sent) -> Outgoing:
        incoming, has_recordings = sent.incoming, bool(self.evidence.recordings)
        if not has_recordings and (models := model_list(self.contract, incoming)):
            return models
        # A program may well knock at the door, to see whether the server is up.
        could_be_recorded = has_recordings and sent.requests and sent.requests[0].path not in ("", "/")
        if (incoming.method != "POST" and not could_be_recorded) or sent.path == "/moved":
            return refuse(sent.api, "bad_request", "the mock answers only a POST to a model API")._replace(status=404)

        self.calls.append(Served(self._decoder(sent), sent.endpoint))
        self._has_missed, redactor = True, Redactor(others=self.evidence.secrets)
        if finding := self._explainer.explain(sent, lambda: sent.decode(redactor.value(sent.body))):
            return _refusal(sent, finding)
        address = redactor.line(f"{incoming.origin or ''}{sent.path}", 200)
        if sent.endpoint is None and (has_recordings or self._forward or not self.player.cases):
            problem = f"a request to {address} is for no endpoint of the contract; add its endpoint, then record"
        else:
            problem = f"a request to {address} was malformed, or is of no API that the mock speaks"
            problem += "; to answer such a call, record it with `modelseam record -- COMMAND`"
        return self._noted(sent, Finding(Signal.MOCK_UNMATCHED, problem))

    def _refuse_a_case(self, sent: Sent, played: Played) -> Outgoing:
        assert played.pinned
        call, golden = played.pinned
        if golden is None:  # its pins tell of that
            return _refusal(sent, Finding(Signal.PIN_MISSING, f'prompt "{call.prompt.name}" has no golden reply'))
        message = f'prompt "{call.prompt.name}" went on after a tool call, where its case "{call.case_name}" ends'
        file, line = self.contract.locate(("prompts", call.prompt.name, "cases", call.case_name))
        return self._noted(
            sent, Finding(Signal.MOCK_UNMATCHED, f"{message}; give the case `tool_results`", file=file, line=line)
        )

    def _noted(self, sent: Sent, finding: Finding) -> Outgoing:
        if len(self.findings) < _MOST_FINDINGS and finding not in self.findings:
            self.findings.append(finding)
        return _refusal(sent, finding)


def _refusal(sent: Sent, finding: Finding) -> Outgoing:
    return refuse(sent.api, "bad_request", f"{finding.signal}: {finding.message}\n{finding.diff or ''}".rstrip())
