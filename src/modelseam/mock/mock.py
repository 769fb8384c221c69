"""Answers each request: from a golden, from a recording, or with a fault."""

import itertools
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple, Self
from urllib.parse import unquote

from modelseam.apis import api_at, mock_for, wire_for
from modelseam.apis.mock import MockApi
from modelseam.apis.wire import Wire
from modelseam.calling.transport.targets import PROMPT_HEADER
from modelseam.contract.calls import MALFORMED
from modelseam.contract.model import Contract, Endpoint
from modelseam.errors import ConfigError
from modelseam.evidence.golden import Pinned
from modelseam.evidence.matching.fitting import Hint, Match, Matcher
from modelseam.faults.good_reply import DoesNotApply, GoodReply
from modelseam.faults.table import MockFault, read_script
from modelseam.findings import Finding
from modelseam.intercept.addresses import Addresses, Located
from modelseam.intercept.other_hosts import OtherHosts
from modelseam.messages import ModelRequest, ToolCall
from modelseam.mock.model_lists import model_list
from modelseam.redaction import Redactor
from modelseam.server.replies import golden_response, refuse
from modelseam.server.server import Incoming, Outgoing, Server
from modelseam.signals import Signal

if TYPE_CHECKING:  # a project with no recordings does not load these
    from modelseam.evidence.collection import Recordings
    from modelseam.evidence.requests import Exchange
    from modelseam.mock.replay import Replay
    from modelseam.mock.sent import Sent
    from modelseam.recording.relay import Forward

FAULT_HEADER = "x-modelseam-fault"
_MOST_FINDINGS = 100


class Served(NamedTuple):
    """One request that the mock understood. `fault` is the one that it really showed."""

    # A recorded request is decoded only when someone asks for it.
    source: "ModelRequest | Recordings"
    api: str
    endpoint: Endpoint | None = None  # if the address named one
    match: Match | None = None
    exchange: "Exchange | None" = None
    forwarded_for: str | None = None  # the recording that it was sent on to be saved in
    fault: str | None = None

    @property
    def request(self) -> ModelRequest:
        if isinstance(self.source, ModelRequest):
            return self.source
        assert self.exchange
        return self.source.call(self.exchange).request

    @property
    def prompt(self) -> str | None:
        """The declared prompt or the recording."""
        if self.exchange:
            return self.exchange.recording.name
        return self.match.pinned.call.prompt.name if self.match else self.forwarded_for

    @property
    def case(self) -> str | None:
        if self.exchange:
            return self.exchange.name
        return self.match.pinned.call.case_name if self.match else None


class Mock:
    def __init__(
        self,
        contract: Contract,
        pinned: Iterable[Pinned],
        port: int = 0,
        replay: "Replay | None" = None,
        forward: "Forward | None" = None,
        addresses: Addresses | None = None,
    ) -> None:
        """With `forward`, a request that has no answer of its own yet is not refused."""
        self.contract = contract
        self.calls: list[Served] = []
        self.findings: list[Finding] = []
        self.nearest: dict[Finding, set[Exchange]] = {}  # the recorded exchanges that unmatched requests were like
        self.not_applied: str | None = None  # why the last fault could not be shown
        self.may_fail: Callable[[Served], bool] = lambda served: True  # any other request gets a good reply
        self.longest_stall: float | None = None
        self.outwaited = False  # a client sat out a whole silence
        self.redactor = Redactor()  # for what is shown of a request that fits no declared prompt
        self.other_hosts = OtherHosts(contract, refuses=forward is None)
        pinned = list(pinned)
        self._matcher, self._has_prompts = Matcher(pinned), bool(pinned)
        self._replay, self._forward = replay, forward
        self._addresses = addresses or Addresses(contract, os.environ)
        self._script: Iterator[MockFault | None] = itertools.repeat(None)
        self._header_scripts: dict[str, Iterator[MockFault | None]] = {}
        self.server = Server(self.respond, port)
        self.url = self.server.url

    def fail(self, *faults: str) -> None:
        """Shows these faults, one for each request, and repeats the last. With none, all is well again."""
        self._script = _played(faults)

    def close(self) -> None:
        self.server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def respond(self, incoming: Incoming) -> Outgoing:
        located = self._addresses.locate(incoming)
        try:
            return self._from_golden(incoming, located) or self._from_recording(incoming, located)
        except ConfigError as error:  # a header names an unknown fault, or a media file has changed since it was read
            return refuse(mock_for("openai-chat"), "bad_request", str(error))

    def _from_golden(self, incoming: Incoming, located: Located) -> Outgoing | None:
        if not self._has_prompts or incoming.method != "POST":
            return None
        path, endpoint = incoming.path.partition("?")[0], located.endpoint
        wire, api = self._api_for(path, endpoint)
        try:
            request = wire.read_request(json.loads(incoming.body), path)
            match = self._matcher.find(request, wire, _hint(incoming.headers, endpoint.name if endpoint else None))
        except MALFORMED:
            return None
        if match is None or path == "/moved":
            return None
        served = Served(request, wire.name, endpoint, match)
        reply, fault = self._reply(served, match, api, incoming.headers)
        self.calls.append(served._replace(fault=fault) if fault else served)
        return reply

    def _from_recording(self, incoming: Incoming, located: Located) -> Outgoing:
        replay, first = self._replay, None
        for sent in replay.readings(incoming, located) if replay else ():
            first = first or sent
            # While recording, a repeat is sent on, so that it gets a reply of its own.
            if replay and (exchange := replay.player.play(sent.request, repeat_last=not self._forward)):
                served = self._served(replay, exchange)
                fault = self._next_fault(incoming.headers) if self.may_fail(served) else None
                return self._replayed(replay, exchange, sent, fault)
        if not (replay and first and self._forward and located.endpoint):
            return self._unanswered(incoming, located, first)

        # A test that asks for a fault gets it now as it will on replay, once there is a good reply to spoil.
        fault = self._next_fault(incoming.headers)
        call, reply, exchange = self._forward(incoming, first, fault is None)
        if fault and exchange:
            replay.player.add_played(exchange)
            return self._replayed(replay, exchange, first, fault)
        self.calls.append(Served(call.request, call.endpoint.api, located.endpoint, forwarded_for=call.prompt.name))
        return reply

    def _served(self, replay: "Replay", exchange: "Exchange") -> Served:
        endpoint = self.contract.endpoints[exchange.request.endpoint]
        return Served(replay.recordings, exchange.request.api, endpoint, exchange=exchange)

    def _replayed(self, replay: "Replay", exchange: "Exchange", sent: "Sent", fault: MockFault | None) -> Outgoing:
        served = self._served(replay, exchange)
        spoiled = None
        if fault and (fault.signal.startswith(("transport.", "error.")) or replay.has_an_answer(exchange)):
            spoiled = self.spoil(fault, replay.good_reply(exchange))
        elif fault:
            self.not_applied = "no model replies to this call"
        if fault and spoiled:
            replay.player.put_back(exchange, sent.request)
            served = served._replace(fault=fault.name)
        self.calls.append(served)
        return spoiled or replay.outgoing(exchange)

    def _unanswered(self, incoming: Incoming, located: Located, sent: "Sent | None") -> Outgoing:
        path = incoming.path.partition("?")[0]
        wire, api = self._api_for(path, located.endpoint)
        replay = self._replay
        if not replay and (models := model_list(self.contract, incoming)):
            return models
        # A program may well knock at the door, to see whether the server is up.
        is_a_knock = incoming.method != "POST" and (not sent or sent.request.path in ("", "/"))
        if is_a_knock or path == "/moved":
            return refuse(api, "bad_request", "the mock answers only a POST to a model API")._replace(status=404)

        findings = []
        try:
            body = json.loads(incoming.body)
            self.calls.append(Served(wire.read_request(body, path), wire.name, located.endpoint))
            if self._has_prompts:
                findings.append(self._unmatched(wire.read_request(self.redactor.value(body), path), wire))
        except MALFORMED:
            pass  # it may still be like a recorded request, such as one for an embedding
        if replay and sent and not self._forward:
            miss = replay.misses.explain(sent.request)
            # Of a declared prompt and a recording, the nearer is the one that needs the shorter diff.
            if not findings or (miss.finding.diff and len(miss.finding.diff) < len(findings[0].diff or "")):
                self.nearest.setdefault(miss.finding, set()).update([miss.nearest] if miss.nearest else [])
                return self._refuse(api, miss.finding)
        if replay and not located.endpoint and not findings:
            address = self.redactor.line(f"{incoming.origin or ''}{path}", 200)
            problem = f"a request to {address} is for no endpoint of the contract; add its endpoint, then record"
        else:
            problem = (
                f"a request to {self.redactor.line(path, 100)} was malformed, or is of no API that the mock speaks"
            )
            if wire.name == "custom":  # as an embedding is taken to be
                problem += "; to answer such a call, record it with `modelseam record -- COMMAND`"
        return self._refuse(api, findings[0] if findings else Finding(Signal.MOCK_UNMATCHED, problem))

    def _reply(
        self, served: Served, match: Match, api: MockApi, headers: Mapping[str, str]
    ) -> tuple[Outgoing, str | None]:
        """The reply, and the name of the fault in it."""
        call, golden = match.pinned
        if golden is None:
            message = f'{Signal.PIN_MISSING}: prompt "{call.prompt.name}" has no golden reply'
            return refuse(api, "bad_request", message), None
        response = golden_response(match.pinned, golden, match.step, served.request, served.endpoint)
        if response is None:
            message = f'prompt "{call.prompt.name}" went on after a tool call, where its case "{call.case_name}" ends'
            file, line = self.contract.locate(("prompts", call.prompt.name, "cases", call.case_name))
            finding = Finding(Signal.MOCK_UNMATCHED, f"{message}; give the case `tool_results`", file=file, line=line)
            return self._refuse(api, finding), None
        good = GoodReply(api, served.request, response, call.prompt)
        try:
            fault = self._next_fault(headers) if self.may_fail(served) else None
        except ConfigError as error:
            return refuse(api, "bad_request", str(error)), None
        if fault is None:
            return good.send(), None
        calls = [part for step in golden.steps for part in step.parts("") if isinstance(part, ToolCall)]
        spoiled = self.spoil(fault, good._replace(earlier_calls=tuple(calls)))
        return (spoiled, fault.name) if spoiled else (good.send(), None)

    def _api_for(self, path: str, endpoint: Endpoint | None) -> tuple[Wire, MockApi]:
        """A path of no known API is taken to be a custom endpoint's."""
        if endpoint is None or not (endpoint.api == "custom" or endpoint.wire.serves(path)):
            if api := api_at(path):
                return wire_for(api), mock_for(api)
            endpoint = next((each for each in self.contract.endpoints.values() if each.api == "custom"), None)
        if endpoint is None:
            return wire_for("custom"), mock_for("custom")
        return endpoint.wire, mock_for(endpoint.api).configured(endpoint.reply)

    def _next_fault(self, headers: Mapping[str, str]) -> MockFault | None:
        if not (names := headers.get(FAULT_HEADER)):
            return next(self._script)
        if names not in self._header_scripts:
            self._header_scripts[names] = _played([names])
        return next(self._header_scripts[names])

    def spoil(self, fault: MockFault, good: GoodReply) -> Outgoing | None:
        """None if the fault does not apply."""
        try:
            reply = fault.spoil(good)
        except DoesNotApply as reason:
            self.not_applied = str(reason)
            return None
        if fault.signal is not Signal.TIMEOUT or reply.stall is None:
            return reply
        stall = reply.stall if self.longest_stall is None else min(reply.stall, self.longest_stall)
        return reply._replace(stall=stall, on_stall_end=self._stall_ended if stall == reply.stall else None)

    def _stall_ended(self, client_gave_up: bool) -> None:
        self.outwaited = self.outwaited or not client_gave_up
        if self.longest_stall is not None:
            self.longest_stall = 0.001  # the point is made; a client's retries need not wait too

    def _unmatched(self, request: ModelRequest, wire: Wire) -> Finding:
        nearest = self._matcher.nearest(request, wire)
        if nearest is None:
            return Finding(Signal.MOCK_UNMATCHED, "a prompt was sent, but the contract has none")
        call, change = nearest
        differs = "differs only in white space" if change.only_white_space else "differs"
        message = f'what was sent (+) {differs} from the nearest pinned prompt (-), "{call.prompt.name}"'
        file = call.prompt.files["prompt"]
        line = file.first_line + (change.line - 1 if len(call.prompt.templates) == 1 else 0)
        return Finding(Signal.MOCK_UNMATCHED, message, file=file.path, line=line, diff=change.diff or None)

    def _refuse(self, api: MockApi, finding: Finding) -> Outgoing:
        """Notes the finding for the report, and tells the program too."""
        if len(self.findings) < _MOST_FINDINGS and finding not in self.findings:
            self.findings.append(finding)
        return refuse(api, "bad_request", f"{finding.signal}: {finding.message}\n{finding.diff or ''}".rstrip())


def _hint(headers: Mapping[str, str], endpoint: str | None) -> Hint:
    prompt, _, case = headers.get(PROMPT_HEADER, "").partition(" ")
    return Hint(unquote(prompt) or None, unquote(case) or None, endpoint)


def _played(names: Iterable[str]) -> Iterator[MockFault | None]:
    script = read_script(names) or (None,)
    return itertools.chain(script, itertools.repeat(script[-1]))
