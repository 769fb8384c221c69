"""`record`: the declared cases that are due, and then whatever a program sends."""

from collections.abc import Collection, Sequence

from modelseam.contract.policy import decide
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.errors import ConfigError
from modelseam.evidence.collection import Evidence
from modelseam.mock.session import MockSession
from modelseam.probing.progress import progress_bar
from modelseam.recording.declared import record_declared
from modelseam.recording.program import RecordingSession, bring_up_to_date
from modelseam.recording.recorder import Recorder
from modelseam.reports.report import Report


def record(
    project: Project,
    selection: Selection,
    program: Sequence[str],
    *,
    everything: bool,
    prune: bool,
    force: bool,
    allow: Collection[str],
) -> Report:
    report = Report("record")
    if selection.golden_prompts(project.contract) or not program:
        evidence = Evidence(project, selection)
        if not program and not evidence.goldens:
            evidence.demand_something()
        if everything and evidence.recordings and not program and (selection.prompt_names or not evidence.goldens):
            command = MockSession(evidence).command("record", *selection.prompt_names, "--all")
            raise ConfigError(f"a recording's requests are sent by your program; run `{command}`")
        if evidence.goldens:
            with progress_bar() as progress:
                report = record_declared(evidence, progress, everything=everything)
        if not program:
            return report.followed_by(_without_a_program(evidence))
    if report.exit_status:
        return report._replace(notes=[*report.notes, "a golden was not recorded, so the command was not run"])
    session = RecordingSession(project, selection, program, everything=everything, allow=allow)
    report = report.followed_by(session.run(prune=prune, force=force))
    advice = session.mock.other_hosts.advice_for_check()
    return report._replace(notes=[*report.notes, advice]) if advice else report


def _without_a_program(evidence: Evidence) -> Report:
    """What is left to do for the recordings: their files, and naming those that need the program."""
    session, notes = MockSession(evidence), bring_up_to_date(Recorder(evidence))
    if evidence.recordings:
        notes.append(
            f"no recorded request was sent. If your program has changed, run `{session.command('record', '--prune')}`"
        )
    return Report(
        "record", findings=decide(session.recorded_faults(evidence.exchanges), evidence.project.policy), notes=notes
    )
