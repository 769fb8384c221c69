"""Takes live samples of some calls, and reports them beside their history."""

from collections.abc import Sequence
from functools import partial
from itertools import zip_longest

from modelseam.calling.attempt import Attempt
from modelseam.calling.attempts import Rules
from modelseam.calling.client import Client
from modelseam.calling.ledger import Ledger
from modelseam.calling.scheduler import EndpointQueue, run_queues
from modelseam.contract.calls import Call
from modelseam.contract.policy import decide, with_action, with_failing_root
from modelseam.contract.project import Project
from modelseam.contract.selection import at, located
from modelseam.errors import ConfigError, Mistake
from modelseam.findings import Finding
from modelseam.github.context import may_keep_content
from modelseam.history.attempt_log import AttemptLog, LogSettings
from modelseam.history.store import Store
from modelseam.judge.error_contract import judge_refusal
from modelseam.probing.cases import cases_of
from modelseam.probing.nights import Nights
from modelseam.probing.retirement import retirement_findings
from modelseam.probing.sampler import LiveProgress, Sampler, Taken
from modelseam.probing.samples import sample_of, skipped
from modelseam.probing.sequential import PASSES_THAT_CONVINCE, Standing
from modelseam.probing.tolerance import demand_live_evidence, excuse_fallbacks, tolerate
from modelseam.probing.trend import History
from modelseam.reports.report import Report, Sample
from modelseam.reports.stats import by_prompt_and_endpoint, summarize
from modelseam.signals import Action, Signal


def probe(project: Project, calls: Sequence[Call], store: Store | None, progress: LiveProgress) -> Report:
    return _Probe(project, calls, store, progress, "probe").run()


def probe_for_release(project: Project, calls: Sequence[Call], store: Store | None, progress: LiveProgress) -> Report:
    """The live half of the gate: a probe that takes more samples of what is new, and then the history's rules."""
    run = _Probe(project, calls, store, progress, "gate")
    report = run.run()
    results = demand_live_evidence(excuse_fallbacks(report.results, calls), calls)
    problems = []
    if project.policy.gate and not report.interrupted:
        for problem in run.nights.problems(project.policy.gate, run.cases):
            problems.append(at(problem, project.contract, ("endpoints", problem.endpoint or "")))
    return report._replace(results=results, findings=[*report.findings, *decide(problems, project.policy)])


class _Probe:
    def __init__(
        self, project: Project, calls: Sequence[Call], store: Store | None, progress: LiveProgress, source: str
    ) -> None:
        self._contract, self._policy, self._rules = project.contract, project.policy, project.policy.probe
        self._project, self._source = project, source
        self._last_attempts: dict[tuple[str, str, str], Attempt] = {}  # by endpoint, prompt and case
        endpoints = {call.endpoint.name: call.endpoint for call in calls}.values()
        malformed = sum(endpoint.error_format != "skip" for endpoint in endpoints)
        _refuse_a_plan_over_budget(project, len(calls), malformed)
        self._client = Client(project)
        self._client.prepare(endpoints)

        self._history = History(store, project, calls, source)
        self._log_settings = None
        if store:
            self._log_settings = LogSettings(store, project.policy, source, self._history.run_id, may_keep_content())
        self.nights = Nights(store, calls, project.policy)
        wanted = self.nights.passes_wanted(calls, for_release=source == "gate")
        self._by_call = [cases_of(call, self._rules, passes) for call, passes in zip(calls, wanted, strict=True)]
        # The calls take turns.
        self.cases = [case for turn in zip_longest(*self._by_call) for case in turn if case]
        self._ledger = Ledger(self._rules.budget_calls, self._rules.budget_tokens, self._rules.budget_cost)
        self._sampler = Sampler(self._ledger, progress, reserved_calls=malformed)
        self._sampler.add(self.cases)
        self._cancel, self._queues = self._sampler.cancel, self._sampler.queues

    def run(self) -> Report:
        self._sampler.run(self._take)
        if self._rules.is_sequential:
            self._sample_what_seems_slower()
        results = [[result for case in cases for result in case.results(self._policy)] for cases in self._by_call]
        samples = [sample for its_results in results for sample in its_results]
        samples = self._demand_stale_answers_for_all(samples)
        findings = self._try_error_contracts(samples)
        if not self._cancel.cancelled:
            findings += retirement_findings(self._project, self._client, self._last_attempts.values(), self._cancel)
        self._client.close()

        if self._rules.min_pass_rate is not None:
            samples = tolerate(samples, self._rules.min_pass_rate)
        report = Report(
            self._source,
            samples,
            findings,
            spent=self._ledger.spent,
            notes=self._sampler.notes,
            stats=[summarize(group) for group in by_prompt_and_endpoint(samples).values()],
            interrupted=self._cancel.cancelled,
        )
        return report if report.interrupted else self._history.compared(report, results)

    def _sample_what_seems_slower(self) -> None:
        """One slow call is not drift, so a prompt that seems slower on few samples gets more, one at a time."""
        groups: dict[tuple[str, str], list[Standing]] = {}
        for case in self.cases:
            groups.setdefault((case.call.prompt.name, case.call.endpoint.name), []).append(case.standing)
        for _ in range(PASSES_THAT_CONVINCE - 1):
            slower = [groups[key] for key in self._history.seems_slower()]
            unsure = [group for group in slower if sum(standing.passes for standing in group) < PASSES_THAT_CONVINCE]
            if not unsure:
                return
            for group in unsure:
                standing = min(group, key=lambda standing: standing.passes)
                standing.wanted = max(standing.wanted, standing.passes + 1)
            self._sampler.run(self._take)

    def _demand_stale_answers_for_all(self, samples: list[Sample]) -> list[Sample]:
        """Stale answers excuse an endpoint that was given up only if the cases that were never sent have one too."""
        faults = {sample.endpoint: sample.findings[0] for sample in samples if _is_stale(sample)}
        uncovered = set()
        for case in self.cases:
            name = case.call.endpoint.name
            if (
                self._log_settings
                and name in faults
                and case.standing.planned
                and not case.samples
                and not self._cancel.cancelled
            ):
                account = self._client.target(case.call.endpoint).account
                if not AttemptLog(self._log_settings, case.call).stale_answer(faults[name], account=account):
                    uncovered.add(name)
        return [
            sample._replace(findings=with_failing_root(sample.findings))
            if sample.endpoint in uncovered and _is_stale(sample)
            else sample
            for sample in samples
        ]

    def _take(self, call: Call) -> Taken:
        log = AttemptLog(self._log_settings, call, self._cancel) if self._log_settings else None
        done = self._sampler.ask(self._client, call, Rules(self._policy, self._rules.repair), log)
        findings = done.findings
        if not done.attempts or (self._cancel.cancelled and done.attempts[-1].reply.broken):
            return Taken(skipped(call, () if self._cancel.cancelled else located(findings, self._contract, call)))
        if not done.accepted and log and log.stale_answer(findings[0]):
            findings = (*with_action(findings[:1], Action.STALE), *findings[1:])
        last = done.attempts[-1]
        self._last_attempts[call.endpoint.name, call.prompt.name, call.case_name] = last
        return Taken(sample_of(last, located(findings, self._contract, call)), last.judged.retry_after)

    def _try_error_contracts(self, samples: Sequence[Sample]) -> tuple[Finding, ...]:
        """Sends each endpoint one malformed request. One that is down would tell nothing about how it refuses."""
        up = {sample.endpoint for sample in samples if _was_answered(sample)}
        found: dict[str, Finding | None] = {}

        def job(call: Call, queue: EndpointQueue) -> None:
            queue.wait_for_turn()
            if refusal := self._ledger.take_call():
                message = f'the error contract of "{call.endpoint.name}" was not tried; {refusal}'
                found[call.endpoint.name] = Finding(Signal.BUDGET_EXHAUSTED, message)
                return
            target = self._client.target(call.endpoint)
            reply = self._client.post(call, target, malformed=True, cancel=self._cancel)
            self._ledger.add(self._client.judge(call, reply, target))
            found[call.endpoint.name] = None if self._cancel.cancelled else judge_refusal(reply, call.endpoint)

        for name, call in {case.call.endpoint.name: case.call for case in self.cases}.items():
            if name in up and call.endpoint.error_format != "skip":
                self._queues[name].jobs.append(partial(job, call, self._queues[name]))
        run_queues(list(self._queues.values()), self._cancel)
        placed = []
        for name in self._queues:
            if finding := found.get(name):
                placed.append(at(finding._replace(endpoint=name), self._contract, ("endpoints", name, "error_format")))
        return decide(placed, self._policy)


def _refuse_a_plan_over_budget(project: Project, cases: int, malformed: int) -> None:
    rules = project.policy.probe
    planned = cases * rules.samples + malformed
    if planned > rules.budget_calls:
        plan = f"{cases:,} cases times {rules.samples:,} samples, and {malformed} for the error contract"
        message = f"the plan needs {planned:,} calls ({plan}), but the budget is {rules.budget_calls:,}"
        advice = "raise `probe.budget.calls` in the policy, or narrow the run. Nothing was sent"
        raise ConfigError(Mistake(f"{message}; {advice}", project.files.policy))


def _is_stale(sample: Sample) -> bool:
    return any(finding.action is Action.STALE for finding in sample.findings)


def _was_answered(sample: Sample) -> bool:
    return sample.accepted or (bool(sample.findings) and not sample.findings[0].signal.is_outage)
