"""`check`: the files, the pins, and each golden replayed through the real client and the mock."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from modelseam.calling.client import Client
from modelseam.commands.selection import Selection, at, located, sample_of
from modelseam.contract.model import Call, Contract, Limits
from modelseam.contract.policy import decide
from modelseam.contract.project import Project
from modelseam.evidence.golden import Golden
from modelseam.evidence.golden_format import GOLDEN_ENDINGS, read_goldens
from modelseam.evidence.pins import check_pins
from modelseam.files.folder import is_readme
from modelseam.findings import Finding
from modelseam.reports.report import Report, Sample
from modelseam.schemas.weakness import accepted_damage, misspellings
from modelseam.serving.matching import Pinned
from modelseam.serving.mock import Mock
from modelseam.signals import Signal

Goldens = Mapping[str, tuple[str, Golden | None]]
_MOST_NAMES_IN_A_FIX = 5


def check(project: Project, selection: Selection) -> Report:
    contract = project.contract
    calls = selection.golden_calls(contract)
    goldens = read_goldens(project.files.folder, (contract.prompts[name] for name in calls))
    findings, current = pin_findings(project, calls, goldens)
    if selection.is_everything:
        findings += _strays(project, goldens)
    results = _replayed(project, current) if current else []
    findings += _weaknesses(contract, list(calls), results)
    return Report("check", results, decide(findings, project.policy))


def pin_findings(
    project: Project, calls: Mapping[str, Sequence[Call]], goldens: Goldens
) -> tuple[list[Finding], list[Pinned]]:
    """What is wrong with the pins, each with the command that mends it; and the goldens that are current."""
    faults: dict[str, list[Finding]] = {}
    current: list[Pinned] = []
    for name, (path, golden) in goldens.items():
        checked = check_pins(project.contract, project.contract.prompts[name], calls[name], golden, path)
        current += map(Pinned._make, checked.current)
        if checked.findings:
            faults[name] = checked.findings
    fix = project.files.command("record", *(faults if len(faults) <= _MOST_NAMES_IN_A_FIX else ()))
    return [finding._replace(fix=fix) for found in faults.values() for finding in found], current


def untimed(call: Call) -> Call:
    """How long the mock takes on a busy runner says nothing about the endpoint."""
    limits = call.prompt.limits
    if limits[:3] == Limits()[:3]:
        return call
    limits = limits._replace(timeout=Limits().timeout, latency=None, first_token=None)
    return call._replace(prompt=call.prompt._replace(limits=limits))


def _replayed(project: Project, current: Sequence[Pinned]) -> list[Sample]:
    results = []
    with Mock(project.contract, current) as mock:
        client = Client(project.contract, project.policy, mock_url=lambda: mock.url)
        for call, _ in current:
            attempt = client.send(untimed(call))
            findings = attempt.judged.findings
            if findings:
                fix = project.files.command("record", call.prompt.name)
                findings = tuple(
                    f._replace(fix=fix) if f.fails else f for f in located(findings, project.contract, call)
                )
            results.append(sample_of(attempt, findings))
        client.close()
    return results


def _strays(project: Project, goldens: Goldens) -> Iterator[Finding]:
    """Files that nothing uses."""
    folder, ignore = project.files.folder, project.contract.ignore
    in_prompts = list(folder.walk("prompts"))
    homes = {posixpath.dirname(path) or "." for path, _ in goldens.values()}
    elsewhere = [home for home in sorted(homes) if not f"{home}/".startswith(("prompts/", "../"))]
    beside = [path for home in elsewhere for path in folder.walk(home, deep=False) if path.endswith(GOLDEN_ENDINGS)]
    for path in in_prompts + beside:
        if folder.was_read(path) or is_readme(path) or any(_ignores(glob, path) for glob in ignore):
            continue
        if path.endswith(GOLDEN_ENDINGS):
            yield Finding(Signal.GOLDEN_ORPHAN, "no prompt has this golden", file=path, line=1)
        else:
            yield Finding(Signal.PROMPT_UNLISTED, "no prompt uses this file, so nothing pins it", file=path, line=1)


def _ignores(glob: str, path: str) -> bool:
    """As in .gitignore: `*` stays inside one folder, `**` does not, and a folder takes all that is in it."""
    patterns = glob.removeprefix("./").rstrip("/").split("/")
    names = path.split("/")
    reached = set(range(len(names))) if len(patterns) == 1 else {0}
    for pattern in patterns:
        if pattern == "**":
            reached = set(range(min(reached, default=len(names) + 1), len(names) + 1))
        else:
            reached = {index + 1 for index in reached if index < len(names) and fnmatchcase(names[index], pattern)}
    return bool(reached)


def _weaknesses(contract: Contract, names: Sequence[str], results: Sequence[Sample]) -> Iterator[Finding]:
    values: dict[str, list[object]] = {name: [] for name in names}
    for sample in results:
        if sample.accepted:
            values[sample.prompt].append(sample.value)
    for name, goldens in values.items():
        if (schema := contract.prompts[name].schema) is None:
            continue
        # A misspelt keyword is the root cause of the damage that it lets through.
        found = list(misspellings(schema)) or [each for value in goldens for each in accepted_damage(schema, value)]
        for weakness in {weakness.path: weakness for weakness in reversed(found)}.values():
            finding = Finding(Signal.CONTRACT_WEAK, f'prompt "{name}": {weakness.message}')
            yield at(finding, contract, ("prompts", name, "schema", *weakness.path))
