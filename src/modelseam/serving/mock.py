"""Answers each request: which API, which prompt, which fault."""

import itertools
import json
import socket
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self
from urllib.parse import unquote

from modelseam.apis.custom.mock import CustomVoice
from modelseam.apis.custom.wire import DEFAULT_REPLY, DEFAULT_REQUEST
from modelseam.apis.mock import Asked, Speech, Voice
from modelseam.apis.mocks import VOICES, voice_of
from modelseam.calling.transport.targets import PROMPT_HEADER
from modelseam.contract.model import Contract, Endpoint
from modelseam.contract.prompts import repair_template
from modelseam.errors import ConfigError
from modelseam.evidence.golden import GoldenReply
from modelseam.findings import Finding, Message
from modelseam.serving.matching import Matcher, Pinned
from modelseam.serving.server import Incoming, Outgoing, Server
from modelseam.signals import Signal

if TYPE_CHECKING:
    from modelseam.serving.faults import MockFault, Script

FAULT_HEADER = "x-modelseam-fault"
_NOMINAL_COUNTS = (1, 1, 2)  # for a written golden, which no provider ever counted
_MOST_FINDINGS = 100


class Served(NamedTuple):
    """One request that the mock understood. `fault` is the one that it really showed."""

    prompt: str | None
    case: str | None
    messages: tuple[Message, ...]
    fault: str | None = None


class Mock:
    def __init__(self, contract: Contract, pinned: Iterable[Pinned], port: int = 0) -> None:
        self.contract = contract
        self.calls: list[Served] = []
        self.findings: list[Finding] = []
        self.not_applied: str | None = None  # why the last fault could not be shown
        self.longest_stall: float | None = None
        self.outwaited = False  # a client sat out a whole silence
        self._matcher = Matcher(pinned, repair_template().shape)
        self._script: Iterator[MockFault | None] = itertools.repeat(None)
        self._header_scripts: dict[str, Iterator[MockFault | None]] = {}
        self._server = Server(self._respond, port)
        self.url = self._server.url

    def fail(self, *faults: str) -> None:
        """Shows these faults, one for each request, and repeats the last. With none, all is well again."""
        self._script = _played(faults)

    @cached_property
    def _deaf_port(self) -> socket.socket:
        deaf = socket.socket()
        deaf.bind(("127.0.0.1", 0))  # bound, so that nobody else takes it, but never listening
        return deaf

    @property
    def unreachable_url(self) -> str:
        return f"http://127.0.0.1:{self._deaf_port.getsockname()[1]}"

    def close(self) -> None:
        self._server.close()
        if "_deaf_port" in vars(self):
            self._deaf_port.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _respond(self, request: Incoming) -> Outgoing:
        path = request.path.partition("?")[0]
        named = unquote(path.split("/")[2]) if path.startswith("/endpoints/") else None
        endpoint = self.contract.endpoints.get(named or "")
        voice = self._voice(path, endpoint)
        if request.method != "POST" or path == "/moved":
            return voice.refuse("bad_request", "the mock answers only a POST to a model API")._replace(status=404)
        try:
            asked = voice.read(json.loads(request.body), path)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            problem = f"a request to {path[:100]} was malformed, or is of no API that the mock speaks"
            self._note(Finding(Signal.MOCK_UNMATCHED, problem))
            return voice.refuse("bad_request", f"{Signal.MOCK_UNMATCHED}: {problem}")

        prompt, _, case = request.headers.get(PROMPT_HEADER, "").partition(" ")
        pinned = self._matcher.find(asked, unquote(prompt), unquote(case) or None, named)
        if pinned is None:
            self.calls.append(Served(None, None, asked.messages))
            return voice.refuse("bad_request", self._unmatched(asked))
        served = Served(pinned.call.prompt.name, pinned.call.case and pinned.call.case.name, asked.messages)
        if pinned.golden is None:
            self.calls.append(served)
            return voice.refuse("bad_request", f'{Signal.PIN_MISSING}: prompt "{served.prompt}" has no golden reply')
        speech = _speech(pinned, pinned.golden, asked, endpoint)
        try:
            fault = self._next_fault(request.headers)
        except ConfigError as error:
            return voice.refuse("bad_request", str(error))
        spoiled = fault and self._spoiled(fault, voice, asked, speech, pinned)
        self.calls.append(served._replace(fault=fault.name) if fault and spoiled else served)
        return spoiled or voice.say(speech, asked)

    def _voice(self, path: str, endpoint: Endpoint | None) -> Voice:
        if endpoint and endpoint.api == "custom":
            return voice_of(endpoint)
        for voice in VOICES.values():
            if voice.serves(path):
                return voice
        custom = next((each for each in self.contract.endpoints.values() if each.api == "custom"), None)
        return voice_of(custom) if custom else CustomVoice(DEFAULT_REQUEST, DEFAULT_REPLY)

    def _next_fault(self, headers: Mapping[str, str]) -> "MockFault | None":
        if not (names := headers.get(FAULT_HEADER)):
            return next(self._script)
        if names not in self._header_scripts:
            self._header_scripts[names] = _played([names])
        return next(self._header_scripts[names])

    def _spoiled(
        self, fault: "MockFault", voice: Voice, asked: Asked, speech: Speech, pinned: Pinned
    ) -> Outgoing | None:
        from modelseam.serving.good_reply import DoesNotApply, Scene

        try:
            reply = fault.spoil(Scene(voice, asked, speech, pinned.call.prompt))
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

    def _unmatched(self, asked: Asked) -> str:
        finding = Finding(Signal.MOCK_UNMATCHED, "a prompt was sent, but the contract has none")
        if nearest := self._matcher.nearest(asked):
            call, change = nearest
            differs = "only in white space " * change.only_white_space
            message = f'what was sent (+) differs {differs}from the nearest pinned prompt (-), "{call.prompt.name}"'
            line = change.line if len(call.messages) == 1 else 1
            finding = finding._replace(
                message=message, file=call.prompt.files["prompt"].path, line=line, diff=change.diff
            )
        self._note(finding)
        return f"{finding.signal}: {finding.message}\n{finding.diff or ''}"

    def _note(self, finding: Finding) -> None:
        if len(self.findings) < _MOST_FINDINGS and finding not in self.findings:
            self.findings.append(finding)


def _played(names: Iterable[str]) -> "Iterator[MockFault | None]":
    from modelseam.serving.faults import read_script  # `check` shows no faults, and skips loading them

    script: Script = read_script(names) or (None,)
    return itertools.chain(script, itertools.repeat(script[-1]))


def _speech(pinned: Pinned, golden: GoldenReply, asked: Asked, endpoint: Endpoint | None) -> Speech:
    own_tool = pinned.call.prompt.tool
    tool = own_tool if own_tool and own_tool in asked.tools else asked.forced_tool
    counts = golden.usage or (None if golden.source == "recorded" else _NOMINAL_COUNTS)
    return Speech(golden.reply, _model(golden, pinned.call.endpoint, asked.model, endpoint), tool, counts)


def _model(golden: GoldenReply, recorded_on: Endpoint, asked_for: object, named: Endpoint | None) -> str:
    """What really answered, where that is known. Else a name that the caller will find in order."""
    endpoint = named or recorded_on
    own_names = (None, endpoint.model, (endpoint.model or "").removeprefix("models/"))
    if asked_for not in own_names:
        return str(asked_for)
    if golden.source == "recorded" and endpoint.name == recorded_on.name:
        return golden.model_id
    example = next((glob.replace("*", "").replace("?", "0") for glob in endpoint.expect_model), None)
    return example or endpoint.model_id()
