"""Opens mocks on a project's evidence, and says what their callers are found to have done."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from modelseam.bounds import MESSAGE_CHARS
from modelseam.calling.attempt import assess
from modelseam.contract.policy import decide, with_failing_root
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection, at
from modelseam.errors import some_of
from modelseam.evidence.collection import Evidence
from modelseam.evidence.goldens import judge_golden
from modelseam.evidence.model import Exchange, Recording, by_recording
from modelseam.evidence.pins import current, flaw_findings, golden_findings
from modelseam.findings import Finding, Reply
from modelseam.intercept.environment import COMMAND_AS_WRITTEN
from modelseam.mock.mock import Forward, Mock
from modelseam.redaction import Redactor
from modelseam.signals import Signal

_MOST_NAMES_IN_A_FIX = 5
# These are for `check` to tell. They say nothing about the program.
_NOT_ABOUT_THE_PROGRAM = (Signal.GOLDEN_ORPHAN, Signal.GOLDEN_WRITTEN)


class MockSession:
    """Evidence that is out of date is served too, and reported if it was used."""

    def __init__(self, evidence: Evidence, program: Sequence[str] = ()) -> None:
        """`program` is the user's command, for the advice that findings give."""
        self.evidence, self.project, self._program = evidence, evidence.project, program
        self.pinned = [case for cases in evidence.pinned.values() for case in cases]
        self.replayed: set[Exchange] = set()
        self._missed: set[Recording] = set()  # those that an unmatched request was like

    def open(
        self,
        port: int = 0,
        faults: Sequence[str] = (),
        *,
        without: Iterable[Exchange] = (),
        forward: Forward | None = None,
    ) -> Mock:
        """The last two are for recording: the exchanges that may not be replayed, and where other requests go."""
        left_out = set(without)
        exchanges = [exchange for exchange in self.evidence.exchanges if exchange not in left_out]
        mock = Mock(self.evidence, exchanges, self.pinned, port, forward)
        try:
            mock.fail(*faults)
        except BaseException:
            mock.close()
            raise
        return mock

    def command(self, *words: str) -> str:
        """A command of ours that runs the user's."""
        typed = os.environ.get(COMMAND_AS_WRITTEN) or shlex.join(self._program or ["COMMAND"])
        if COMMAND_AS_WRITTEN in os.environ and not re.fullmatch(r"[\w./-]+( [\w./:=,@+ '\"-]*)?", typed):
            typed = shlex.join(["bash", "-e", "-o", "pipefail", "-c", typed])
        return f"{self.project.files.command(*words)} -- {self.evidence.secrets.removed_from(typed)}"

    def pin_findings(self, prompts: Iterable[str]) -> list[Finding]:
        """What is wrong with these prompts' goldens, each with the command that mends it."""
        evidence = self.evidence
        found = {
            name: golden_findings(evidence.contract, evidence.goldens[name], evidence.pinned[name]) for name in prompts
        }
        faulty = [name for name, findings in found.items() if findings]
        fix = self.project.files.command("record", *(faulty if len(faulty) <= _MOST_NAMES_IN_A_FIX else ()))
        return [finding._replace(fix=fix) for name in faulty for finding in found[name]]

    def golden_faults(self, prompts: Sequence[str]) -> list[Finding]:
        """As `pin_findings`, and how their answers break today's contract."""
        findings = self.pin_findings(prompts)
        for name in prompts:
            golden = self.evidence.goldens[name]
            for call, conversation in current(golden, self.evidence.pinned[name]):
                breaches = judge_golden(conversation, call._replace(case=None)).findings if conversation else ()
                findings += [
                    breach._replace(message=breach.message[:MESSAGE_CHARS], file=golden.path) for breach in breaches
                ]
        return [finding for finding in findings if finding.signal not in _NOT_ABOUT_THE_PROGRAM]

    def recorded_faults(self, exchanges: Sequence[Exchange]) -> list[Finding]:
        breaches = [finding for exchange in exchanges if exchange.is_sound for finding in self.breaches(exchange)]
        # The request of an outdated or edited exchange may never be sent again, and then only pruning takes it away.
        options = [] if all(exchange.is_sound for exchange in exchanges) else ["--prune"]
        findings = [*flaw_findings(exchanges), *breaches]
        return [finding._replace(fix=self.command("record", *options)) for finding in findings]

    def breaches(self, exchange: Exchange) -> list[Finding]:
        """How a recorded reply breaks today's contract."""
        if not self.evidence.needs_judging(exchange):
            return []
        call, judged = self.evidence.judged(exchange)
        assessed = assess(call, Reply(), judged, self.project.policy, Redactor(), offline=True).judged
        findings = assessed.findings if assessed.valid else with_failing_root(assessed.findings)
        return [
            finding._replace(message=f"{exchange.name}: {finding.message}", file=exchange.conversation.file, line=1)
            for finding in findings
            if finding.fails
        ]

    def findings(self, mock: Mock, *, must_be_used: bool) -> tuple[Finding, ...]:
        played = [served.played for served in mock.calls if served.played]
        replayed = list(dict.fromkeys(match.exchange for match in played if match.exchange and not match.pinned))
        self.replayed.update(replayed)
        findings = [
            *self._misses(mock),
            *mock.findings,
            *(Finding(Signal.MOCK_UNMATCHED, refusal) for refusal in mock.server.refusals),
            *mock.other_hosts.findings(),
            *self._differences(mock),
            *self.recorded_faults(replayed),
            *self.golden_faults(list(dict.fromkeys(match.pinned.call.prompt.name for match in played if match.pinned))),
        ]
        if must_be_used and not mock.calls and not findings:
            findings.append(Finding(Signal.MOCK_UNUSED, "no request came, so nothing about the prompts was proved"))
        return decide(dict.fromkeys(findings), self.project.policy)

    def _misses(self, mock: Mock) -> Iterator[Finding]:
        """After an edit, the old request is no longer sent, and should go."""
        for miss in mock.misses():
            edited = miss.edit_of or set()
            self._missed.update(exchange.recording for exchange in edited)
            options = [] if edited <= self.replayed else ["--prune"]
            yield miss.finding._replace(fix=self.command("record", *options))

    def _differences(self, mock: Mock) -> Iterator[Finding]:
        found = {finding: call.prompt for call in mock.calls if call.played for finding in call.played.findings}
        for finding, prompt in found.items():
            redactor = Redactor(others=self.evidence.secrets)
            message, diff = redactor.line(finding.message, MESSAGE_CHARS), finding.diff and redactor.text(finding.diff)
            finding = finding._replace(message=message, diff=diff, fix=self.command("record"))
            yield at(finding, self.project.contract, ("prompts", str(prompt)))

    def unplayed_findings(self, unplayed: Sequence[Exchange], *, were_spared: bool = False) -> list[Finding]:
        """One for each recording, but for those of which an unmatched request has already told.

        `were_spared` says that `--prune` has just left them in place.
        """
        findings = []
        for recording, exchanges in by_recording(unplayed).items():
            message, total = "the command sent no request of this recording", len(recording.exchanges)
            if len(exchanges) < total:
                names = some_of([exchange.name for exchange in exchanges])
                message = f"the command did not send {len(exchanges):,} of its {total:,} requests: {names}"
            if were_spared:
                message += ". That is kept, since a test that did not run may need it; if none does, prune with --force"
            fix = None if were_spared else self.command("record", "--prune")
            if recording not in self._missed:
                findings.append(Finding(Signal.RECORDING_UNPLAYED, message, file=recording.path, line=1, fix=fix))
        return findings


def open_session(project: Project, selection: Selection, program: Sequence[str] = ()) -> MockSession:
    """Raises ConfigError if there is nothing to serve."""
    evidence = Evidence(project, selection)
    evidence.demand_something()
    return MockSession(evidence, program)
