"""`check`: the files, the pins, and each golden replayed through the real client and the mock."""

from collections.abc import Iterator, Sequence

from modelseam.apis.fields import json_or_text
from modelseam.calling.attempts import Rules
from modelseam.calling.driver import Driver
from modelseam.calling.ledger import Ledger
from modelseam.cli.options import project_command
from modelseam.contract.calls import Call
from modelseam.contract.model import Contract, Limits, Prompt
from modelseam.contract.policy import decide
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection, at, located
from modelseam.evidence.golden import Pinned
from modelseam.evidence.pins import check_pins
from modelseam.evidence.strays import stray_files
from modelseam.findings import Finding
from modelseam.mock.direct import DirectClient
from modelseam.mock.mock import Mock
from modelseam.mock.session import MockSession
from modelseam.probing.samples import sample_of
from modelseam.reports.report import Report, Sample
from modelseam.schemas.weakness import accepted_damage, misspellings
from modelseam.signals import Signal


@project_command("check", live=False, takes_program=True)
def command(project: Project, selection: Selection, program: list[str]) -> Report:
    """Enforce the pins and replay the goldens, offline. With a command, also run that under the mock."""
    session = MockSession(project, selection, program=program)
    report = check(session, selection)
    if program and report.exit_status:
        return report._replace(notes=["the check failed, so the command was not run"])
    # A check with no command and no recordings must start fast.
    if program:
        from modelseam.cli.mock import run_under_mock

        ran = run_under_mock(session, program)
        findings = list(dict.fromkeys([*report.findings, *ran.findings]))
        report = report._replace(findings=findings, notes=ran.notes, command_status=ran.command_status)
    if session.recorded:
        from modelseam.checking.recordings import with_recordings

        report = with_recordings(report, project, session.recorded)
    return report


def check(session: MockSession, selection: Selection) -> Report:
    """All that needs no program."""
    project = session.project
    findings, current = check_pins(project, session.calls, session.goldens)
    if not selection.prompt_names:
        findings += stray_files(project)
    results = _replayed(project, current) if current else []
    findings += _weaknesses(project.contract, list(session.calls), results)
    if session.recorded:
        findings += session.recorded.faults(session.recorded.recordings.exchanges)
    return Report("check", results, decide(findings, project.policy))


def untimed(call: Call) -> Call:
    """How long the mock takes on a busy runner says nothing about the endpoint."""
    limits = call.prompt.limits._replace(timeout=Limits().timeout, latency=None, first_token=None)
    return call if limits == call.prompt.limits else call._replace(prompt=call.prompt._replace(limits=limits))


def _replayed(project: Project, current: Sequence[Pinned]) -> list[Sample]:
    results = []
    with Mock(project.contract, current) as mock:
        driver = Driver(DirectClient(project, mock.url, mock.respond), Ledger())
        for call, golden in current:
            done = driver.run(untimed(call), Rules(project.policy))
            findings = located(done.findings, project.contract, call)
            if findings:
                fix = project.files.command("record", call.prompt.name)
                findings = tuple(finding._replace(fix=fix) if finding.fails else finding for finding in findings)
            results.append(sample_of(done.attempts[-1], findings)._replace(evidence=golden and golden.source))
        driver.client.close()
    return results


def _weaknesses(contract: Contract, names: Sequence[str], results: Sequence[Sample]) -> Iterator[Finding]:
    values: dict[str, list[object]] = {name: [] for name in names}
    for sample in results:
        if sample.accepted and not _ends_at_a_tool_call(contract.prompts[sample.prompt], sample):
            values[sample.prompt].append(sample.value)
    for name, answers in values.items():
        prompt = contract.prompts[name]
        for path, message in _prompt_weaknesses(prompt, answers).items():
            yield at(Finding(Signal.CONTRACT_WEAK, f'prompt "{name}": {message}'), contract, ("prompts", name, *path))


def _ends_at_a_tool_call(prompt: Prompt, sample: Sample) -> bool:
    calls = sample.value if prompt.tools and isinstance(sample.value, list) else []
    return any(isinstance(call, dict) and call.keys() == {"name", "arguments"} for call in calls)


def _prompt_weaknesses(prompt: Prompt, answers: Sequence[object]) -> dict[tuple[str | int, ...], str]:
    """What to say, by its place in the prompt's entry."""
    found: dict[tuple[str | int, ...], str] = {}
    for name, offered in prompt.tools.items():
        for weakness in misspellings(offered.schema) if offered.schema else ():
            found.setdefault(("tools", name, "schema", *weakness.path), weakness.message)
    if prompt.schema is None:
        values = [json_or_text(answer) if isinstance(answer, str) else answer for answer in answers]
        if any(isinstance(value, dict | list) and value for value in values):
            found[()] = "its golden is JSON, but it has no `schema`, so any reply would pass; add one"
        return found
    # A misspelt keyword is the root cause of the damage that it lets through.
    weaknesses = list(misspellings(prompt.schema))
    for weakness in weaknesses or [each for answer in answers for each in accepted_damage(prompt.schema, answer)]:
        found.setdefault(("schema", *weakness.path), weakness.message)
    return found
