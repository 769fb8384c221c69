"""The recordings that a session's mocks serve, and what their callers are found to have done with them."""

import re
import shlex
from collections.abc import Sequence

from modelseam.calling.attempt import assess
from modelseam.contract.policy import with_failing_root
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.errors import some_of
from modelseam.evidence.collection import Recordings
from modelseam.evidence.requests import Exchange, Recording, by_recording
from modelseam.findings import Finding, Reply
from modelseam.mock.mock import Mock
from modelseam.mock.replay import Replay
from modelseam.redaction import Redactor
from modelseam.signals import Signal


class RecordedSession:
    def __init__(self, project: Project, selection: Selection, program: Sequence[str]) -> None:
        """`program` is the user's command, for the advice that findings give."""
        self._project, self.recordings = project, Recordings(project, selection)
        self._program = [self.recordings.secrets.removed_from(word) for word in program]
        self.replayed: set[Exchange] = set()
        self._missed: set[Recording] = set()  # those that an unmatched request was like

    def new_replay(self) -> Replay:
        return Replay(self.recordings, self.recordings.exchanges)

    def findings(self, mock: Mock) -> list[Finding]:
        """The mock's own, with advice, and the faults of the exchanges that it served. Those now count as replayed."""
        replayed = list(dict.fromkeys(served.exchange for served in mock.calls if served.exchange))
        self.replayed.update(replayed)
        self._missed.update(exchange.recording for exchanges in mock.nearest.values() for exchange in exchanges)
        return [*(self._advised(finding, mock) for finding in mock.findings), *self.faults(replayed)]

    def record_command(self, *options: str) -> str:
        return f"{self._project.files.command('record', *options)} -- {_as_typed(self._program or ['COMMAND'])}"

    def _advised(self, finding: Finding, mock: Mock) -> Finding:
        """Adds the command that mends it. After an edit, the old request is no longer sent, and should go."""
        if finding not in mock.nearest:
            # One with a diff was nearest to a declared prompt. The others cannot be recorded as they are.
            return finding._replace(fix=self.record_command()) if finding.diff else finding
        is_an_edit = not mock.nearest[finding] <= self.replayed
        return finding._replace(fix=self.record_command("--prune") if is_an_edit else self.record_command())

    def faults(self, exchanges: Sequence[Exchange]) -> list[Finding]:
        findings = [*self.recordings.edited_findings(exchanges)]
        findings += [finding for exchange in exchanges if not exchange.edited for finding in self.breaches(exchange)]
        return [finding._replace(fix=self.record_command()) for finding in findings]

    def breaches(self, exchange: Exchange) -> list[Finding]:
        """How a recorded reply breaks today's contract."""
        if not self.recordings.needs_judging(exchange.recording):
            return []
        call, judged = self.recordings.judged(exchange)
        assessed = assess(call, Reply(), judged, self._project.policy, Redactor(), offline=True).judged
        findings = assessed.findings if assessed.valid else with_failing_root(assessed.findings)
        return [
            finding._replace(message=f"{exchange.name}: {finding.message}", file=exchange.recording.path, line=1)
            for finding in findings
            if finding.fails
        ]

    def unplayed_findings(self, unplayed: Sequence[Exchange], *, were_spared: bool = False) -> list[Finding]:
        """One for each recording, but for those of which an unmatched request has already told.

        `were_spared` says that `--prune` has just left them in place.
        """
        spared = ". That is kept, since a test that did not run may need it; if none does, prune with --force"
        return [
            Finding(
                Signal.RECORDING_UNPLAYED,
                _not_sent(recording, exchanges) + (spared if were_spared else ""),
                file=recording.path,
                line=1,
                fix=None if were_spared else self.record_command("--prune"),
            )
            for recording, exchanges in by_recording(unplayed).items()
            if recording not in self._missed
        ]


def _as_typed(program: Sequence[str]) -> str:
    """The command as a person would type it. The action wraps its `command` in the runner's own Bash."""
    if list(program[1:-1]) != ["-e", "-o", "pipefail", "-c"]:
        return shlex.join(program)
    script = program[-1].strip()
    is_one_plain_command = re.fullmatch(r"[\w./-]+( [\w./:=,@+ '\"-]*)?", script)
    return script if is_one_plain_command else shlex.join(["bash", *program[1:]])


def _not_sent(recording: Recording, unplayed: Sequence[Exchange]) -> str:
    if len(unplayed) == len(recording.exchanges):
        return "the command sent no request of this recording"
    names = some_of([exchange.name for exchange in unplayed])
    return f"the command did not send {len(unplayed):,} of its {len(recording.exchanges):,} requests: {names}"
