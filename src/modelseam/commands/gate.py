"""`gate`: `check`, then a fresh probe, then what the nightly history must show."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

from modelseam.calling.scheduler import Progress
from modelseam.commands.check import check
from modelseam.commands.options import project_command
from modelseam.commands.progress import progress_bar
from modelseam.commands.stores import store_of
from modelseam.contract.calls import Call, request_sha
from modelseam.contract.policy import GateRules, decide
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection, at
from modelseam.durations import show_duration
from modelseam.findings import Finding
from modelseam.history.store import Store, StoreError
from modelseam.probing.plan import planned_calls, with_ping
from modelseam.probing.probe import probe
from modelseam.probing.sampling import demand_live_evidence
from modelseam.reports.report import Report
from modelseam.serving.session import MockSession
from modelseam.signals import Signal


@project_command("gate", live=True)
def command(project: Project, selection: Selection) -> Report:
    """Decide a release: check, a fresh probe, then the history."""
    with store_of(project) as store, progress_bar() as progress:
        return gate(project, selection, store, progress)


def gate(project: Project, selection: Selection, store: Store | None, progress: Progress) -> Report:
    contract = with_ping(project.contract)
    calls = planned_calls(project, selection)
    named = [call for call in calls if call.endpoint.name in call.prompt.endpoints]
    # A fallback has no goldens, so with only that chosen the prompts are checked on their own endpoints.
    to_check = selection if named else Selection(selection.prompt_names)
    checked = check(MockSession(project, to_check), to_check) if project.contract.prompts else Report("check")
    if checked.exit_status:
        return checked._replace(command="gate", notes=["the check failed, so no live call was made"])

    report = probe(project, calls, store, progress, source="gate")
    findings = [*checked.findings, *report.findings]
    if project.policy.gate and not report.interrupted:
        problems = _history_problems(project.policy.gate, store, named)
        faults = [at(Finding(Signal.GATE_HISTORY, text), contract, ("endpoints", name)) for name, text in problems]
        findings += decide(faults, project.policy)
    return report._replace(results=demand_live_evidence(report.results, contract), findings=findings)


def _history_problems(rules: GateRules, store: Store | None, calls: Sequence[Call]) -> Iterator[tuple[str, str]]:
    requests: dict[str, set[str]] = {}
    for call in calls:
        requests.setdefault(call.endpoint.name, set()).add(request_sha(call))
    for endpoint, current in requests.items():
        try:
            if store is None:
                raise StoreError("the store is off")
            if problem := _history_problem(rules, store, endpoint, current):
                yield endpoint, f'endpoint "{endpoint}" {problem}'
        except StoreError as error:
            yield endpoint, f'endpoint "{endpoint}" has no history to show, because {error}'


def _history_problem(rules: GateRules, store: Store, endpoint: str, requests: set[str]) -> str | None:
    recent = store.nightly_samples(endpoint, time.time() - rules.window)
    relevant = [row for row in recent if row.request_sha in requests]
    made: Counter[str] = Counter()
    for row in recent:
        made[row.run_id] += row.samples
    # A run that was stopped, as by a spent quota, failed every sample that it never sent.
    unsent = {row.run_id: max(0, row.planned_in_run - made[row.run_id]) for row in relevant}
    runs, window = len(unsent), show_duration(rules.window)
    samples = sum(row.samples for row in relevant) + sum(unsent.values())
    accepted = sum(row.accepted for row in relevant)
    if runs < rules.min_runs:
        last = store.runs(endpoint, 1)
        why = (
            f"the last probe ran {show_duration(time.time() - last[0].created_at)} ago"
            if last
            else "no probe is on record"
        )
        left_out = ", and requests that have changed since are left out" * (len(relevant) < len(recent))
        return f"has {runs} of the {rules.min_runs} runs needed in the last {window}; {why}{left_out}"
    if samples and accepted / samples < rules.min_pass_rate:
        return f"passed {accepted} of {samples} samples in the last {window}, and {rules.min_pass_rate:.1%} are needed"
    return None
