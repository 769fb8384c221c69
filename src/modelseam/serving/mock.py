"""Answers each request: which API, which prompt, which fault."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, Self
from urllib.parse import unquote

from modelseam.apis import api_at, mock_for, wire_for
from modelseam.apis.mock import MockApi
from modelseam.apis.wire import Wire
from modelseam.calling.transport.targets import PROMPT_HEADER
from modelseam.contract.model import Contract, Endpoint
from modelseam.errors import ConfigError
from modelseam.evidence.golden import Pinned
from modelseam.findings import Fault, Finding
from modelseam.messages import ModelRequest, ToolCall
from modelseam.serving.faults import MockFault, read_script
from modelseam.serving.good_reply import DoesNotApply, GoodReply
from modelseam.serving.matching import Hint, Match, Matcher
from modelseam.serving.replies import golden_response, refuse
from modelseam.serving.server import Incoming, Outgoing, Server
from modelseam.signals import Signal

FAULT_HEADER = "x-modelseam-fault"
_MOST_FINDINGS = 100
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, StopIteration, ConfigError, Fault)


class Served(NamedTuple):
    """One request that the mock understood. `fault` is the one that it really showed."""

    request: ModelRequest
    api: str
    endpoint: Endpoint | None = None  # if the path named one
    match: Match | None = None
    fault: str | None = None

    @property
    def prompt(self) -> str | None:
        return self.match.pinned.call.prompt.name if self.match else None

    @property
    def case(self) -> str | None:
        return self.match.pinned.call.case_name if self.match else None


class Mock:
    def __init__(self, contract: Contract, pinned: Iterable[Pinned], port: int = 0) -> None:
        self.contract = contract
        self.calls: list[Served] = []
        self.findings: list[Finding] = []
        self.not_applied: str | None = None  # why the last fault could not be shown
        self.may_fail: Callable[[Served], bool] = lambda served: True  # any other request gets a good reply
        self.longest_stall: float | None = None
        self.outwaited = False  # a client sat out a whole silence
        self._matcher = Matcher(pinned)
        self._script: Iterator[MockFault | None] = itertools.repeat(None)
        self._header_scripts: dict[str, Iterator[MockFault | None]] = {}
        self.server = Server(self._respond, port)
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

    def _respond(self, incoming: Incoming) -> Outgoing:
        path = incoming.path.partition("?")[0]
        named = unquote(path.split("/")[2]) if path.startswith("/endpoints/") else None
        endpoint = self.contract.endpoints.get(named or "")
        wire, api = self._api_for(path, endpoint)
        if incoming.method != "POST" or path == "/moved":
            return refuse(api, "bad_request", "the mock answers only a POST to a model API")._replace(status=404)
        try:
            request = wire.read_request(json.loads(incoming.body), path)
            match = self._matcher.find(request, wire, _hint(incoming.headers, named))
        except _MALFORMED:
            problem = f"a request to {path[:100]} was malformed, or is of no API that the mock speaks"
            return self._refuse(api, Finding(Signal.MOCK_UNMATCHED, problem))

        served = Served(request, wire.name, endpoint, match)
        if match is None:
            self.calls.append(served)
            return self._refuse(api, self._unmatched(request, wire))
        reply, fault = self._reply(served, match, api, incoming.headers)
        self.calls.append(served._replace(fault=fault) if fault else served)
        return reply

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
