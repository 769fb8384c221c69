"""Records what a program sends: `record -- COMMAND`, and the same for `init`, for pytest and for `pin`."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Self

from modelseam.contract.policy import decide
from modelseam.contract.project import Project
from modelseam.contract.recordings import FOLDER
from modelseam.contract.selection import Selection
from modelseam.errors import ConfigError, some_of
from modelseam.evidence.collection import Evidence
from modelseam.evidence.model import Exchange
from modelseam.evidence.pruning.pruner import Run, exchanges_that_go
from modelseam.evidence.pruning.tidying import tidy
from modelseam.findings import Finding
from modelseam.github.runner import WARNING_NOTE
from modelseam.mock.program import host_warnings, run_program
from modelseam.mock.session import MockSession
from modelseam.recording.recorder import Recorder
from modelseam.recording.relay import Relay, Taken
from modelseam.reports.report import Report, Sample
from modelseam.reports.totals import unjudged_note
from modelseam.signals import Action, Signal
from modelseam.sources.removed import uncommitted_files


def bring_up_to_date(recorder: Recorder) -> list[str]:
    """Writes again the recordings that are of an older format or hold a secret, and returns what to say of that."""
    notes = []
    if rewritten := recorder.saver.rewrite_what_needs_it():
        notes.append(f"written again, with no call: {some_of([recording.path for recording in rewritten])}")
    if where := recorder.evidence.secrets_in_words():
        notes.append(f"{WARNING_NOTE}secrets were removed from {where}. Git's history may still hold them: rotate them")
    return notes


class RecordingSession:
    """A mock that sends on, and saves, each request that it has no answer to.

    Several may be open on one project, in several processes, as long as none of them prunes.
    """

    def __init__(
        self,
        project: Project,
        selection: Selection,
        program: Sequence[str],
        *,
        everything: bool = False,
        allow: Collection[str] = (),
        port: int = 0,
        relay: Callable[[Recorder], Relay] = Relay,
    ) -> None:
        # A choice of names says what `everything` and pruning are about. The program still gets all its answers.
        selection.prompts(project.contract)
        self.evidence = Evidence(project, Selection())
        self.session, self._recorder = MockSession(self.evidence, program), Recorder(self.evidence, allow)
        self.notes = bring_up_to_date(self._recorder)
        self._program, self._options = program, _options_of(selection, everything, allow)
        self._chosen = [
            exchange
            for exchange in self.evidence.exchanges
            if selection.takes_recording(exchange.recording.name, exchange.request.endpoint)
        ]
        self.relay = relay(self._recorder)
        self._due = {exchange for exchange in self._chosen if everything or self.relay.is_due(exchange, self.session)}
        self.mock = self.session.open(port, without=self._due, forward=self.relay.forward)
        self._interrupted = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self.relay.close()
        finally:
            self.mock.close()

    def run(self, *, prune: bool = False, force: bool = False) -> Report:
        """Runs the program, and then tidies the files. It prunes only if all went well."""
        status, was_asked_to_prune = None, prune
        with self:
            try:
                status = run_program(self._program, self.mock)
            except KeyboardInterrupt:
                self._interrupted = True
                self.relay.cancel.cancel()
        saved = [taken.saved for taken in self.relay.taken if taken.saved]
        report = self.report(status, must_be_used=not self._interrupted, prune=prune)
        answered = sum(bool(served.played) for served in self.mock.calls)
        notes = [f"requests sent to the endpoint: {self._recorder.ledger.spent.calls:,}; replayed: {answered:,}"]
        notes += [*host_warnings(self.mock), *self._notes_on_secrets(), *unjudged_note(report.results)]
        if prune and report.exit_status:
            prune = force = False
            notes.append("nothing was pruned, since the command or a reply failed")

        replayed = [exchange for exchange in self.evidence.exchanges if exchange in self.session.replayed]
        unplayed = [exchange for exchange in self._chosen if exchange not in self.session.replayed]
        new_files = uncommitted_files(self.evidence.folder, FOLDER) if prune and unplayed else set()
        saved_earlier = [exchange for exchange in replayed if exchange.conversation.file in new_files]
        run = Run(replayed, saved, unplayed, self._due, self.relay.carried_from, saved_earlier)
        going = exchanges_that_go(self.evidence, run, prune=prune, force=force)
        deleted_from = _folders_of(going)
        try:
            tidy(self.evidence, self._recorder.saver.recordings, run, going, prune=prune)
        except ConfigError as error:
            return report._replace(errors=[*report.errors, *error.mistakes], notes=notes)
        if saved:
            advice = "They hold whatever was sent: read them, then commit them"
            notes.append(f"exchanges saved: {len(saved):,}, in {_folders_of(saved)}. {advice}")
        if going:
            notes.append(f"exchanges deleted or replaced: {len(going):,}, in {deleted_from}")

        left = [] if report.exit_status else [exchange for exchange in unplayed if exchange not in going]
        findings = self.session.unplayed_findings(left, were_spared=prune)
        if self.evidence.contract.recordings.overrides:
            # An edited prompt comes under its override only now that it is paired with the recording that it replaces.
            findings += [finding for exchange in saved for finding in self.session.breaches(exchange)]
        findings = [*report.findings, *decide(findings, self.evidence.project.policy)]
        return report._replace(results=self._samples(was_asked_to_prune), findings=findings, notes=notes)

    def report(self, status: int | None = None, *, must_be_used: bool = False, prune: bool = False) -> Report:
        """What this session has found so far."""
        return Report(
            "record",
            self._samples(prune),
            self.session.findings(self.mock, must_be_used=must_be_used),
            errors=self.relay.mistakes,
            spent=self._recorder.ledger.spent,
            command_status=status,
            interrupted=self._interrupted,
        )

    def _samples(self, prune: bool) -> list[Sample]:
        answered = {taken.request.digest() for taken in self.relay.taken if taken.saved}
        options = ["--prune", *self._options] if prune else self._options
        return [
            _as_saved(taken.sample, taken.saved) if taken.saved else self._advised(taken, answered, options)
            for taken in self.relay.taken
        ]

    def _advised(self, taken: Taken, answered: set[bytes], options: Sequence[str]) -> Sample:
        """`options` are this run's own, which the command that mends it must keep."""
        # The reply is saved only once every signal that fails it is allowed.
        for signal in dict.fromkeys(finding.signal for finding in taken.sample.findings if finding.fails):
            options = options if signal in options else [*options, "--allow", signal]
        findings = []
        for finding in taken.sample.findings:
            if finding.signal.is_outage and taken.request.digest() in answered:
                finding = finding._replace(action=Action.OPEN, message=f"a retry was saved, after: {finding.message}")
            elif finding.fails and _may_be_meant(finding.signal):
                finding = finding._replace(fix=self.session.command("record", *options))
            findings.append(_pointing_at(finding, None))
        return taken.sample._replace(findings=tuple(findings))

    def _notes_on_secrets(self) -> Iterator[str]:
        yield from self.notes
        if kinds := sorted(self.evidence.scrubber.found | self.relay.scrubber.found):
            yield f"left out of the recordings: {some_of(kinds, 10)}. `probe` sends no request that lacks a secret"


def _options_of(selection: Selection, everything: bool, allow: Collection[str]) -> list[str]:
    """As they are typed after `record`."""
    options = list(selection.prompt_names)
    for endpoint in selection.endpoint_names:
        options += ["--endpoint", endpoint]
    if everything:
        options.append("--all")
    for signal in allow:
        options += ["--allow", signal]
    return options


def _may_be_meant(signal: Signal) -> bool:
    """A test may want a cut answer or a refused request, but nobody wants a wrong key."""
    return not signal.is_outage and signal is not Signal.AUTH and not signal.startswith(("transport.", "body."))


def _as_saved(sample: Sample, exchange: Exchange) -> Sample:
    findings = tuple(_pointing_at(finding, exchange.conversation.file) for finding in sample.findings)
    return sample._replace(prompt=exchange.recording.name, case=exchange.name, findings=findings)


def _pointing_at(finding: Finding, file: str | None) -> Finding:
    """A reply is judged before it has a file."""
    is_of_a_recording = (finding.file or "").startswith(f"{FOLDER}/")
    return finding._replace(file=file, line=1 if file else None) if is_of_a_recording else finding


def _folders_of(exchanges: Collection[Exchange]) -> str:
    return some_of(sorted({f"{FOLDER}/{exchange.recording.name}/" for exchange in exchanges}))
