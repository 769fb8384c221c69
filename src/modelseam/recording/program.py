"""Records what a program sends: `record -- COMMAND`, and the same for `init` and for pytest."""

from collections.abc import Collection, Iterator, Sequence
from typing import Self

from modelseam.contract.policy import decide
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection, located
from modelseam.errors import ConfigError, some_of
from modelseam.evidence.pruning.gone import Gone
from modelseam.evidence.pruning.pruner import Run, tidy
from modelseam.evidence.requests import Exchange, path_of
from modelseam.findings import Finding
from modelseam.github.runner import WARNING_NOTE
from modelseam.mock.mock import Mock
from modelseam.mock.program import host_warnings, run_program
from modelseam.mock.recorded_session import RecordedSession
from modelseam.mock.replay import Replay
from modelseam.mock.session import MockSession
from modelseam.probing.samples import sample_of
from modelseam.recording.relay import Forwarded, Recorder
from modelseam.reports.report import Report, Sample
from modelseam.reports.totals import unjudged_note
from modelseam.signals import Action, Signal


def record_program(
    project: Project,
    selection: Selection,
    program: Sequence[str],
    *,
    everything: bool = False,
    prune: bool = False,
    force: bool = False,
    allow: Collection[str] = (),
) -> Report:
    with RecordingSession(project, selection, everything=everything, allow=allow, program=program) as session:
        status = session.run(program)
    report = session.finish(status, prune=prune, force=force)
    advice = session.mock.other_hosts.advice_for_check()
    return report._replace(notes=[*report.notes, advice]) if advice else report


class RecordingSession:
    """A mock that sends on, and saves, each request that it has no answer to.

    Several may be open on one project, in several processes, as long as none of them prunes.
    """

    def __init__(
        self,
        project: Project,
        selection: Selection,
        *,
        everything: bool = False,
        allow: Collection[str] = (),
        program: Sequence[str] = (),
        port: int = 0,
    ) -> None:
        self._project, self._program = project, program
        self._options = _options_of(selection, everything, allow)
        # A choice of names says what `everything` and pruning are about. The program still gets all its answers.
        self._read(project)
        selection.prompts(project.contract)
        self.secrets_removed = self._recorded.recordings.remove_secrets()
        if self.secrets_removed:
            self._read(project)
        recordings = self.recordings = self._recorded.recordings
        self._chosen = [
            each
            for each in recordings.exchanges
            if selection.takes_recording(each.recording.name, each.request.endpoint)
        ]
        self._outdated = {each for each in self._chosen if everything or each.edited or self._breaks_the_contract(each)}
        self._samples: list[tuple[Sample, bytes, str | None]] = []  # with the request's digest, and any id
        self._recorder = Recorder(recordings, allow, self._note)
        usable = [each for each in recordings.exchanges if each not in self._outdated]
        self.mock: Mock = self.session.open(port, replay=Replay(recordings, usable), forward=self._recorder.forward)
        self._interrupted = False

    def _read(self, project: Project) -> None:
        self.session = MockSession(project, Selection(), program=self._program, is_recording=True)
        assert self.session.recorded
        self._recorded: RecordedSession = self.session.recorded

    def _breaks_the_contract(self, exchange: Exchange) -> bool:
        return any(finding.fails for finding in self._recorded.breaches(exchange))

    def _note(self, forwarded: Forwarded) -> None:
        attempt = forwarded.attempt
        sample = sample_of(attempt, attempt.judged.findings)
        if forwarded.saved_as is None and attempt.call.prompt.recorded:  # there is no file to point at
            rules = attempt.call.prompt.recorded._replace(file="")
            attempt = attempt._replace(call=attempt.call._replace(prompt=attempt.call.prompt._replace(recorded=rules)))
        sample = sample._replace(findings=located(sample.findings, self._project.contract, attempt.call))
        self._samples.append((sample, forwarded.request.digest(), forwarded.saved_as))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            self._recorder.close()
        finally:
            self.mock.close()

    def run(self, program: Sequence[str]) -> int | None:
        """The program's exit status, or None after Ctrl-C."""
        try:
            return run_program(program, self.mock)
        except KeyboardInterrupt:
            self._interrupted = True
            self._recorder.cancel.cancel()
            return None

    def _played(self) -> set[str]:
        """The ids of the exchanges that were replayed or saved."""
        replayed = {served.exchange.id for served in self.mock.calls if served.exchange}
        return replayed | {saved_as for _, _, saved_as in self._samples if saved_as}

    @property
    def endpoints_used(self) -> set[str]:
        return {served.endpoint.name for served in self.mock.calls if served.endpoint}

    def report(self, status: int | None = None, *, must_be_used: bool = False, prune: bool = False) -> Report:
        """What this session has found so far."""
        saved = {digest for _, digest, saved_as in self._samples if saved_as}
        options = ["--prune", *self._options] if prune else self._options
        samples = [self._advised(each, digest in saved, saved_as, options) for each, digest, saved_as in self._samples]
        return Report(
            "record",
            samples,
            self.session.findings(self.mock, must_be_used=must_be_used),
            errors=self._recorder.mistakes,
            spent=self._recorder.ledger.spent,
            command_status=status,
            interrupted=self._interrupted,
        )

    def _advised(self, sample: Sample, has_a_reply: bool, saved_as: str | None, options: Sequence[str]) -> Sample:
        """`options` are this run's own, which the command that mends it must keep."""
        if saved_as:
            prompt, _, case = saved_as.partition("/")
            return sample._replace(prompt=prompt, case=case)
        findings = []
        # The reply is saved only once every signal that fails it is allowed.
        failing = dict.fromkeys(each.signal for each in sample.findings if each.fails)
        for signal in failing:
            if signal not in options:
                options = [*options, "--allow", signal]
        for finding in sample.findings:
            if has_a_reply and finding.signal.is_outage:
                finding = finding._replace(action=Action.OPEN, message=f"a retry was saved, after: {finding.message}")
            elif finding.fails and not finding.signal.is_outage and _may_be_meant(finding):
                finding = finding._replace(fix=self._recorded.record_command(*options))
            findings.append(finding)
        return sample._replace(findings=tuple(findings))

    def finish(self, status: int | None, *, prune: bool = False, force: bool = False) -> Report:
        """Tidies the files, once the session is closed. It prunes only if all went well."""
        played = self._played()
        report = self.report(status, must_be_used=not played and not self._interrupted, prune=prune)
        notes = [f"requests sent to the endpoint: {len(self._samples):,}; replayed: {self._answered():,}"]
        notes += [*host_warnings(self.mock), *self._notes_on_secrets(), *unjudged_note(report.results)]
        if prune and report.exit_status:
            prune = False
            notes.append("nothing was pruned, since the command or a reply failed")
        before = {each.id for each in self.recordings.exchanges}
        unplayed = [each for each in self._chosen if each.id not in played]
        if not unplayed and not prune:
            return report._replace(notes=notes + self._saved_notes(played - before, {}))
        outdated, folder = {each.id for each in self._outdated}, self._project.files.folder
        run = Run(before, played, outdated, {each.id for each in self._chosen} if prune else ())
        masks = self.recordings.masks
        try:
            tidied = tidy(folder, masks, run, None if force else Gone(folder, self.recordings.source, masks))
        except ConfigError as error:
            return report._replace(errors=[*report.errors, *error.mistakes], notes=notes)

        notes += self._saved_notes(played - before, tidied.moved)
        if tidied.deleted:
            notes.append(f"exchanges deleted or replaced: {len(tidied.deleted):,}, in {_files_of(tidied.deleted)}")
        left = [] if report.exit_status else [each for each in unplayed if each.id in tidied.moved]
        found = self._recorded.unplayed_findings(left, were_spared=prune)
        found += self._override_breaches({tidied.moved.get(each, each) for each in played - before})
        findings = [*report.findings, *decide(found, self._project.policy)]
        return report._replace(
            results=[_moved(each, tidied.moved) for each in report.results], findings=findings, notes=notes
        )

    def _override_breaches(self, saved: Collection[str]) -> list[Finding]:
        """An edited prompt comes under its override only now that it is paired with the recording that it replaces."""
        if not (saved and self._project.contract.recordings.overrides):
            return []
        tidied = RecordedSession(self._project, Selection(), self._program)
        return tidied.faults([each for each in tidied.recordings.exchanges if each.id in saved])

    def _notes_on_secrets(self) -> Iterator[str]:
        if self.secrets_removed:
            yield WARNING_NOTE + self.secrets_removed
        if kinds := sorted(self.recordings.scrubber.found | self._recorder.scrubber.found):
            yield f"left out of the recordings: {some_of(kinds, 10)}. `probe` sends no request that lacks a secret"

    def _answered(self) -> int:
        return sum(bool(served.exchange or served.match) for served in self.mock.calls)

    def _saved_notes(self, saved: Collection[str], moved: dict[str, str]) -> list[str]:
        if not saved:
            return []
        files = _files_of([moved.get(each, each) for each in saved])
        return [
            f"exchanges saved: {len(saved):,}, in {files}. They hold whatever was sent: read them, then commit them"
        ]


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


def _may_be_meant(finding: Finding) -> bool:
    """A test may want a cut answer or a refused request, but nobody wants a wrong key."""
    return finding.signal is not Signal.AUTH and not finding.signal.startswith(("transport.", "body."))


def _moved(sample: Sample, moved: dict[str, str]) -> Sample:
    if sample.status == "rejected" or (new_id := moved.get(f"{sample.prompt}/{sample.case}")) is None:
        return sample
    prompt, _, case = new_id.partition("/")
    old, new = path_of(sample.prompt), path_of(prompt)
    findings = tuple(each._replace(file=new) if each.file == old else each for each in sample.findings)
    return sample._replace(prompt=prompt, case=case, findings=findings)


def _files_of(ids: Collection[str]) -> str:
    return some_of(sorted({path_of(each.partition("/")[0]) for each in ids}))
