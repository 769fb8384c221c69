"""`check`: the pins, each golden replayed through the real client and the mock, and then the user's program."""

from collections.abc import Sequence

from modelseam.calling.attempts import Rules
from modelseam.calling.driver import Driver
from modelseam.calling.ledger import Ledger
from modelseam.checking.weaknesses import weaknesses
from modelseam.contract.policy import decide
from modelseam.contract.selection import Selection, located
from modelseam.errors import some_of
from modelseam.evidence.calls import kind_sha
from modelseam.evidence.collection import Evidence
from modelseam.evidence.model import Exchange, Pinned
from modelseam.evidence.pins import current
from modelseam.evidence.strays import stray_files
from modelseam.findings import Finding
from modelseam.github.runner import WARNING_NOTE
from modelseam.mock.direct import DirectClient
from modelseam.mock.mock import Mock
from modelseam.mock.program import run_under_mock
from modelseam.mock.session import MockSession
from modelseam.probing.samples import sample_of
from modelseam.reports.report import Report, Sample
from modelseam.reports.totals import unjudged_note
from modelseam.signals import Signal


def check(session: MockSession, selection: Selection, program: Sequence[str]) -> Report:
    evidence, report = session.evidence, check_files(session, selection)
    if program and report.exit_status:
        return report._replace(notes=["the check failed, so the command was not run"])
    if program:
        report = report.followed_by(run_under_mock(session, program))
    replayed = _recorded_samples([exchange for exchange in evidence.exchanges if exchange in session.replayed])
    notes = [*report.notes, *unjudged_note(replayed)]
    if warning := evidence.secrets_warning():
        notes.append(WARNING_NOTE + warning)
    findings = [*report.findings, *decide(_unplayed(session, report), session.project.policy)]
    return report._replace(notes=notes, results=[*report.results, *replayed], findings=findings)


def check_files(session: MockSession, selection: Selection) -> Report:
    """All that needs no program."""
    evidence = session.evidence
    findings = session.pin_findings(evidence.goldens)
    if not selection.prompt_names:
        findings += stray_files(session.project)
    cases = [case for name, golden in evidence.goldens.items() for case in current(golden, evidence.pinned[name])]
    results = _replayed(evidence, cases) if cases else []
    findings += weaknesses(evidence.contract, list(evidence.goldens), results)
    findings += session.recorded_faults(evidence.exchanges)
    return Report("check", results, decide(findings, session.project.policy))


def _replayed(evidence: Evidence, cases: Sequence[Pinned]) -> list[Sample]:
    project, results = evidence.project, []
    with Mock(evidence, (), cases) as mock:
        driver = Driver(DirectClient(project, mock.url, mock.respond), Ledger())
        for call, golden in cases:
            done = driver.run(call.untimed(), Rules(project.policy))
            findings = tuple(
                finding._replace(fix=project.files.command("record", call.prompt.name)) if finding.fails else finding
                for finding in located(done.findings, project.contract, call)
            )
            source = golden.exchanges[-1].source if golden else None
            results.append(sample_of(done.attempts[-1], findings)._replace(evidence=source))
    return results


def _unplayed(session: MockSession, report: Report) -> list[Finding]:
    recordings, signals = session.evidence.recordings, {finding.signal for finding in report.findings}
    if recordings and report.command_status is None:
        names = some_of([recording.name for recording in recordings])
        message = f"with no command, nothing shows that the program still sends the recorded requests of {names}"
        return [
            Finding(Signal.RECORDING_UNPLAYED, message, file=recordings[0].path, line=1, fix=session.command("check"))
        ]
    if Signal.MOCK_UNUSED in signals or (report.command_status and Signal.MOCK_UNMATCHED in signals):
        return []  # that is why the rest was not sent
    return session.unplayed_findings(
        [exchange for exchange in session.evidence.exchanges if exchange not in session.replayed]
    )


def _recorded_samples(exchanges: Sequence[Exchange]) -> list[Sample]:
    """Each was judged when it was recorded, and its sha256 shows that it has not changed."""
    shas = {
        recording: kind_sha(recording.shared.request) for recording in {exchange.recording for exchange in exchanges}
    }
    return [
        Sample(
            prompt=exchange.recording.name,
            case=exchange.name,
            endpoint=exchange.request.endpoint,
            status="accepted" if exchange.is_judged else "unjudged",
            prompt_sha=shas[exchange.recording],
            model_id=exchange.request.model or f"endpoint:{exchange.request.endpoint}",
            attempt=1,
            evidence=exchange.source,
        )
        for exchange in exchanges
    ]
