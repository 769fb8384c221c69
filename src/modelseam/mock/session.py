"""The evidence that a mock serves, and what its callers are found to have done."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from modelseam.bounds import MESSAGE_CHARS
from modelseam.contract.known_secrets import known_secrets
from modelseam.contract.policy import decide
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection, at
from modelseam.errors import ConfigError
from modelseam.evidence.explaining.declared import request_differences
from modelseam.evidence.golden import Pinned, reply_key
from modelseam.evidence.golden_format import read_goldens
from modelseam.evidence.known import with_known_answers
from modelseam.evidence.pins import check_pins
from modelseam.evidence.stored_replies import judge_golden
from modelseam.findings import Finding
from modelseam.intercept.addresses import Addresses
from modelseam.mock.mock import Mock
from modelseam.redaction import Redactor
from modelseam.signals import Signal

if TYPE_CHECKING:
    from modelseam.mock.recorded_session import RecordedSession
    from modelseam.mock.replay import Replay
    from modelseam.recording.relay import Forward

# These are for `check` to tell. They say nothing about the program.
_NOT_ABOUT_THE_PROGRAM = (Signal.GOLDEN_ORPHAN, Signal.GOLDEN_WRITTEN)


class MockSession:
    """The chosen goldens and recordings, read once. An outdated one is served too, and reported if it was used."""

    def __init__(
        self, project: Project, selection: Selection, *, program: Sequence[str] = (), is_recording: bool = False
    ) -> None:
        """`program` is the user's command, for the advice that findings give."""
        self.recorded: RecordedSession | None = None
        rules = project.contract.recordings
        if rules.names or rules.overrides or is_recording:
            from modelseam.mock import recorded_session  # a project with no recordings does not pay for it

            self.recorded = recorded_session.RecordedSession(project, selection, program)
            if not is_recording:
                self.recorded.recordings.demand_known_overrides()
                self.recorded = self.recorded if self.recorded.recordings.chosen else None
        may_be_none = self.recorded is not None
        prompts = selection.golden_prompts(project.contract, may_be_none=may_be_none)
        self.goldens = read_goldens(project.files.folder, prompts)
        self.project = project._replace(contract=with_known_answers(project.contract, self.goldens))
        self.calls = selection.golden_calls(self.project.contract, may_be_none=may_be_none)
        self._addresses = Addresses(project.contract, os.environ)
        self.pinned = [
            Pinned(call, file.golden.replies.get(reply_key(call)) if file.golden else None)
            for name, file in self.goldens.items()
            for call in self.calls[name]
        ]

    @cached_property
    def _redactor(self) -> Redactor:
        """Only a program's requests need it, so a `check` with no command reads no `.env` file for this."""
        secrets = self.recorded.recordings.secrets if self.recorded else known_secrets(self.project, os.environ)
        return Redactor(others=secrets)

    def open(
        self,
        port: int = 0,
        faults: Sequence[str] = (),
        *,
        replay: "Replay | None" = None,
        forward: "Forward | None" = None,
    ) -> Mock:
        """`replay` and `forward` are for recording: the exchanges that may be replayed, and where other requests go."""
        if replay is None and self.recorded:
            replay = self.recorded.new_replay()
        mock = Mock(self.project.contract, self.pinned, port, replay, forward, self._addresses)
        mock.redactor = self._redactor
        try:
            mock.fail(*faults)
        except BaseException:
            mock.close()
            raise
        return mock

    def golden_faults(self, prompts: Sequence[str | None]) -> list[Finding]:
        goldens = {name: self.goldens[name] for name in prompts if name and name in self.goldens}
        findings, current = check_pins(self.project, self.calls, goldens)
        for call, golden in current:
            for breach in judge_golden(golden, call._replace(case=None)).findings if golden else ():
                path = goldens[call.prompt.name].path
                findings.append(breach._replace(message=breach.message[:MESSAGE_CHARS], file=path))
        return [finding for finding in findings if finding.signal not in _NOT_ABOUT_THE_PROGRAM]

    def findings(self, mock: Mock, *, must_be_used: bool) -> tuple[Finding, ...]:
        findings = [
            *(self.recorded.findings(mock) if self.recorded else mock.findings),
            *(Finding(Signal.MOCK_UNMATCHED, refusal) for refusal in mock.server.refusals),
            *mock.other_hosts.findings(),
            *self._differences(mock),
            *self.golden_faults([call.prompt for call in mock.calls]),
        ]
        if must_be_used and not mock.calls and not findings:
            findings.append(Finding(Signal.MOCK_UNUSED, "no request came, so nothing about the prompts was proved"))
        return decide(dict.fromkeys(findings), self.project.policy)

    def _differences(self, mock: Mock) -> Iterator[Finding]:
        for served in mock.calls:
            if served.match is None or served.match.pinned.golden is None:
                continue
            call = served.match.pinned.call
            fallbacks = self.project.contract.with_fallbacks(call.endpoint.name)[1:]
            if served.endpoint is not None and served.endpoint in fallbacks:
                with suppress(ConfigError):
                    call = call.sent_to(served.endpoint)
            for finding in request_differences(served.request, served.api, call, served.match.pinned.golden):
                short = finding._replace(message=mock.redactor.line(finding.message, MESSAGE_CHARS))
                yield at(short, self.project.contract, ("prompts", call.prompt.name))
