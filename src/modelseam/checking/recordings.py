"""What `check` says of the recordings that a command did and did not send."""

from collections.abc import Sequence

from modelseam.contract.policy import decide
from modelseam.contract.project import Project
from modelseam.errors import some_of
from modelseam.evidence.calls import kind_sha
from modelseam.evidence.collection import Recordings
from modelseam.evidence.requests import Exchange, by_recording
from modelseam.findings import Finding
from modelseam.github.runner import WARNING_NOTE
from modelseam.mock.recorded_session import RecordedSession
from modelseam.reports.report import Report, Sample
from modelseam.reports.totals import unjudged_note
from modelseam.signals import Signal


def with_recordings(report: Report, project: Project, recorded: RecordedSession) -> Report:
    """`report` has no `command_status` if there was no command."""
    exchanges, signals = recorded.recordings.exchanges, {finding.signal for finding in report.findings}
    if report.command_status is None:
        unplayed = [_none_played(project, recorded)]
    elif Signal.MOCK_UNUSED in signals or (report.command_status and Signal.MOCK_UNMATCHED in signals):
        unplayed = []  # that is why the rest was not sent
    else:
        unplayed = recorded.unplayed_findings([each for each in exchanges if each not in recorded.replayed])
    samples = _samples([each for each in exchanges if each in recorded.replayed], recorded.recordings)
    notes = [*report.notes, *unjudged_note(samples)]
    if warning := recorded.recordings.secrets_warning():
        notes.append(WARNING_NOTE + warning)
    return report._replace(
        notes=notes,
        results=[*report.results, *samples],
        findings=[*report.findings, *decide(unplayed, project.policy)],
    )


def _none_played(project: Project, recorded: RecordedSession) -> Finding:
    recordings = recorded.recordings.chosen
    names = some_of([recording.name for recording in recordings])
    message = f"with no command, nothing shows that the program still sends the recorded requests of {names}"
    fix = f"{project.files.command('check')} -- COMMAND"
    return Finding(Signal.RECORDING_UNPLAYED, message, file=recordings[0].path, line=1, fix=fix)


def _samples(exchanges: Sequence[Exchange], recordings: Recordings) -> list[Sample]:
    """Each was judged when it was recorded, and its sha256 shows that it has not changed."""
    shas = {recording: kind_sha(recording.shared) for recording in by_recording(exchanges)}
    return [
        Sample(
            prompt=exchange.recording.name,
            case=exchange.name,
            endpoint=exchange.request.endpoint,
            status="accepted" if recordings.is_judged(exchange) else "unjudged",
            prompt_sha=shas[exchange.recording],
            model_id=exchange.request.model or f"endpoint:{exchange.request.endpoint}",
            attempt=1,
            evidence="recorded",
        )
        for exchange in exchanges
    ]
