"""The evidence that a mock serves, and what its callers are found to have done."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress

from modelseam.bounds import MESSAGE_CHARS
from modelseam.calling.attempt import assess
from modelseam.contract.policy import decide, with_failing_root
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection, at
from modelseam.errors import ConfigError, some_of
from modelseam.evidence.golden import Pinned, reply_key
from modelseam.evidence.golden_format import read_goldens
from modelseam.evidence.known import with_known_answers
from modelseam.evidence.pins import check_pins
from modelseam.evidence.recordings.collection import Recordings, by_recording
from modelseam.evidence.recordings.model import Exchange, Recording
from modelseam.evidence.stored_replies import judge_golden
from modelseam.findings import Finding, Reply
from modelseam.redaction import Redactor
from modelseam.serving.addresses import Addresses
from modelseam.serving.differences import request_differences
from modelseam.serving.environment import mock_environment
from modelseam.serving.mock import Forward, Mock
from modelseam.serving.replay import Replay
from modelseam.signals import Signal

# These are for `check` to tell. They say nothing about the program.
_NOT_ABOUT_THE_PROGRAM = (Signal.GOLDEN_ORPHAN, Signal.GOLDEN_WRITTEN)


class MockSession:
    """The chosen goldens and recordings, read once. An outdated one is served too, and reported if it was used."""

    def __init__(
        self, project: Project, selection: Selection, *, program: Sequence[str] = (), is_recording: bool = False
    ) -> None:
        """`program` is the user's command, for the advice that findings give."""
        self.program = program
        self.recordings = Recordings(project, selection)
        may_be_none = is_recording or bool(self.recordings.chosen)
        prompts = selection.golden_prompts(project.contract, may_be_none=may_be_none)
        if not is_recording:
            self.recordings.demand_known_overrides()
        self.goldens = read_goldens(project.files.folder, prompts)
        self.project = project._replace(contract=with_known_answers(project.contract, self.goldens))
        self.calls = selection.golden_calls(self.project.contract, may_be_none=may_be_none)
        self.replayed: set[Exchange] = set()  # by every mock whose findings have been asked for
        self._missed: set[Recording] = set()  # those that an unmatched request was like
        self._addresses = Addresses(project.contract, os.environ)
        self.pinned = [
            Pinned(call, file.golden.replies.get(reply_key(call)) if file.golden else None)
            for name, file in self.goldens.items()
            for call in self.calls[name]
        ]

    def open(
        self,
        port: int = 0,
        faults: Sequence[str] = (),
        *,
        exchanges: Sequence[Exchange] | None = None,
        forward: Forward | None = None,
    ) -> Mock:
        """`exchanges` and `forward` are for recording: those that may be replayed, and where other requests go."""
        replay = Replay(self.recordings, self.recordings.exchanges if exchanges is None else exchanges)
        is_needed = forward or self.recordings.chosen
        mock = Mock(self.project.contract, self.pinned, port, replay if is_needed else None, forward, self._addresses)
        try:
            mock.fail(*faults)
        except BaseException:
            mock.close()
            raise
        return mock

    def environment(self, url: str) -> dict[str, str]:
        # A test's calls do not belong in the history, unless the caller names a store for them.
        return {"MODELSEAM_STORE": "off", **os.environ, **mock_environment(self.project.contract, url, os.environ)}

    def golden_faults(self, prompts: Sequence[str | None]) -> list[Finding]:
        goldens = {name: self.goldens[name] for name in prompts if name and name in self.goldens}
        findings, current = check_pins(self.project, self.calls, goldens)
        for call, golden in current:
            for breach in judge_golden(golden, call._replace(case=None)).findings if golden else ():
                path = goldens[call.prompt.name].path
                findings.append(breach._replace(message=breach.message[:MESSAGE_CHARS], file=path))
        return [finding for finding in findings if finding.signal not in _NOT_ABOUT_THE_PROGRAM]

    def findings(self, mock: Mock, *, must_be_used: bool) -> tuple[Finding, ...]:
        replayed = list(dict.fromkeys(served.exchange for served in mock.calls if served.exchange))
        self.replayed.update(replayed)
        self._missed.update(exchange.recording for exchanges in mock.nearest.values() for exchange in exchanges)
        findings = [
            *(self._advised(finding, mock) for finding in mock.findings),
            *(Finding(Signal.MOCK_UNMATCHED, refusal) for refusal in mock.server.refusals),
            *self._differences(mock),
            *self.golden_faults([call.prompt for call in mock.calls]),
            *self.recording_faults(replayed),
        ]
        if must_be_used and not mock.calls and not findings:
            findings.append(Finding(Signal.MOCK_UNUSED, "no request came, so nothing about the prompts was proved"))
        return decide(dict.fromkeys(findings), self.project.policy)

    def record_command(self, *options: str) -> str:
        return f"{self.project.files.command('record', *options)} -- {shlex.join(self.program or ['COMMAND'])}"

    def _advised(self, finding: Finding, mock: Mock) -> Finding:
        """Adds the command that mends it. After an edit, the old request is no longer sent, and should go."""
        if finding not in mock.nearest:
            return finding
        if mock.nearest[finding] <= self.replayed:
            return finding._replace(fix=self.record_command())
        fix = self.record_command("--prune")
        if {exchange.recording for exchange in self.replayed} | self._missed < set(self.recordings.all):
            fix += "  # without --prune, if this command is only a part of your tests"
        return finding._replace(fix=fix)

    def recording_faults(self, exchanges: Sequence[Exchange]) -> list[Finding]:
        findings = [*self.recordings.edited_findings(exchanges)]
        findings += [finding for exchange in exchanges if not exchange.edited for finding in self.breaches(exchange)]
        return [finding._replace(fix=self.record_command()) for finding in findings]

    def breaches(self, exchange: Exchange) -> list[Finding]:
        """How a recorded reply breaks today's contract."""
        if not self.recordings.needs_judging(exchange.recording):
            return []
        call, judged = self.recordings.judged(exchange)
        assessed = assess(call, Reply(), judged, self.project.policy, Redactor(), offline=True).judged
        findings = assessed.findings if assessed.valid else with_failing_root(assessed.findings)
        return [
            finding._replace(message=f"{exchange.name}: {finding.message}", file=exchange.recording.path, line=1)
            for finding in findings
            if finding.fails
        ]

    def unplayed_findings(self, unplayed: Sequence[Exchange]) -> list[Finding]:
        """One for each recording, but for those of which an unmatched request has already told."""
        return [
            Finding(
                Signal.RECORDING_UNPLAYED,
                f"the command did not send {len(exchanges):,} of its {len(recording.exchanges):,} exchanges: "
                + some_of([exchange.name for exchange in exchanges]),
                file=recording.path,
                line=1,
                fix=self.record_command("--prune"),
            )
            for recording, exchanges in by_recording(unplayed).items()
            if recording not in self._missed
        ]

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
                short = finding._replace(message=Redactor().line(finding.message, MESSAGE_CHARS))
                yield at(short, self.project.contract, ("prompts", call.prompt.name))
