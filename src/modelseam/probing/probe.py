"""Takes live samples of some calls."""

import os
from collections.abc import Sequence
from functools import partial

from modelseam.calling.attempts import Done, Rules
from modelseam.calling.client import Client
from modelseam.calling.driver import Driver, Listener
from modelseam.calling.ledger import Ledger
from modelseam.calling.scheduler import EndpointQueue, Progress, run_queues
from modelseam.calling.transport.deadline import Cancel
from modelseam.contract.calls import Call
from modelseam.contract.policy import decide, with_action
from modelseam.contract.project import Project
from modelseam.contract.selection import at, located
from modelseam.errors import ConfigError, Mistake
from modelseam.findings import Finding
from modelseam.github.context import may_keep_content
from modelseam.history.attempt_log import AttemptLog, LogSettings
from modelseam.history.store import Store
from modelseam.judge.error_contract import judge_refusal
from modelseam.probing.samples import sample_of, skipped
from modelseam.probing.sampling import is_chance, tolerate
from modelseam.probing.trend import History
from modelseam.reports.report import Report, Sample
from modelseam.reports.stats import by_prompt_and_endpoint, summarize
from modelseam.signals import Action, Signal


def probe(
    project: Project, calls: Sequence[Call], store: Store | None, progress: Progress, source: str = "probe"
) -> Report:
    run = _Probe(project, calls)
    history = History(store, project, source, os.urandom(8).hex())
    settings = LogSettings(store, project.policy, source, history.run_id, may_keep_content()) if store else None
    samples = run.take_samples(settings, progress)
    findings = run.try_error_contracts(samples)
    run.client.close()

    samples = tolerate(samples, project.policy.probe.min_pass_rate)
    report = Report(
        source,
        samples,
        findings,
        spent=run.ledger.spent,
        notes=[note for queue in run.queues.values() for note in queue.notes],
        stats=[summarize(group) for group in by_prompt_and_endpoint(samples).values()],
        interrupted=run.cancel.cancelled,
    )
    return report if report.interrupted else history.compared(report, calls)


class _Probe:
    def __init__(self, project: Project, calls: Sequence[Call]) -> None:
        self._contract, self._policy, self._rules = project.contract, project.policy, project.policy.probe
        self._calls = calls
        self.cancel = Cancel()
        self.ledger = Ledger(self._rules.budget_calls, self._rules.budget_tokens, self._rules.budget_cost)
        self.queues = {call.endpoint.name: EndpointQueue(call.endpoint, self.cancel) for call in calls}
        self.client = Client(project)

        malformed = sum(queue.endpoint.error_format != "skip" for queue in self.queues.values())
        if (planned := len(calls) * self._rules.samples + malformed) > self._rules.budget_calls:
            plan = f"{len(calls):,} cases times {self._rules.samples:,} samples, and {malformed} for the error contract"
            message = f"the plan needs {planned:,} calls ({plan}), but the budget is {self._rules.budget_calls:,}"
            advice = "raise `probe.budget.calls` in the policy, or narrow the run. Nothing was sent"
            raise ConfigError(Mistake(f"{message}; {advice}", project.files.policy))
        self.client.prepare(queue.endpoint for queue in self.queues.values())

    def take_samples(self, settings: LogSettings | None, progress: Progress) -> list[Sample]:
        each = self._rules.samples
        samples = [skipped(call) for call in self._calls for _ in range(each)]

        def job(index: int, call: Call) -> None:
            samples[index] = self._sample(call, settings and AttemptLog(settings, call, self.cancel))

        # Every case gets its first sample before any gets a second, in case the budget runs out.
        for turn in range(each):
            for number, call in enumerate(self._calls):
                self.queues[call.endpoint.name].jobs.append(partial(job, number * each + turn, call))
        run_queues(list(self.queues.values()), self.cancel, progress)
        return samples

    def _sample(self, call: Call, log: AttemptLog | None) -> Sample:
        queue = self.queues[call.endpoint.name]
        driver = Driver(self.client, self.ledger, log or Listener(), self.cancel, queue.wait_for_turn)

        def once() -> Done:
            done = driver.run(call, Rules(self._policy, self._rules.repair))
            queue.learn_from(done)
            return done

        first = last = once()
        findings = first.findings
        for repeat in range(1, self._rules.confirm + 1):
            if last.accepted or queue.halted_by or self.cancel.cancelled or not _is_worth_repeating(last):
                break
            again = once()
            if not again.attempts:  # the budget is spent
                findings += again.findings
                break
            # An outage on the repeat does not undo a broken contract.
            if not again.findings or not again.findings[0].signal.is_outage or findings[0].signal.is_outage:
                last, findings = again, again.findings
            if again.accepted:
                fault = first.findings[0]
                message = f"passed on repeat {repeat}, after {fault.signal}: {fault.message}"
                findings += decide([Finding(Signal.PROBE_FLAKY, message)], self._policy)

        if not last.attempts or (self.cancel.cancelled and last.attempts[-1].reply.broken):
            return skipped(call, () if self.cancel.cancelled else located(findings, self._contract, call))
        if not last.accepted and log and log.stale_answer(findings[0]):
            findings = (*with_action(findings[:1], Action.STALE), *findings[1:])
        return sample_of(last.attempts[-1], located(findings, self._contract, call))

    def try_error_contracts(self, samples: Sequence[Sample]) -> tuple[Finding, ...]:
        """An endpoint that is down would tell nothing about how it refuses."""
        up = {s.endpoint for s in samples if s.accepted or (s.findings and not s.findings[0].signal.is_outage)}
        found: dict[str, Finding | None] = {}

        def job(call: Call, queue: EndpointQueue) -> None:
            queue.wait_for_turn()
            if refusal := self.ledger.take_call():
                message = f'the error contract of "{call.endpoint.name}" was not tried; {refusal}'
                found[call.endpoint.name] = Finding(Signal.BUDGET_EXHAUSTED, message)
                return
            target = self.client.target(call.endpoint)
            reply = self.client.post(call, target, malformed=True, cancel=self.cancel)
            self.ledger.add(self.client.judge(call, reply, target))
            found[call.endpoint.name] = None if self.cancel.cancelled else judge_refusal(reply, call.endpoint)

        for name, call in {call.endpoint.name: call for call in self._calls}.items():
            if name in up and call.endpoint.error_format != "skip":
                self.queues[name].jobs.append(partial(job, call, self.queues[name]))
        run_queues(list(self.queues.values()), self.cancel, lambda done, total: None)
        placed = [
            at(f, self._contract, ("endpoints", name, "error_format")) for name in self.queues if (f := found.get(name))
        ]
        return decide(placed, self._policy)


def _is_worth_repeating(done: Done) -> bool:
    """A slow reply is chance too, though no pass rate tolerates it."""
    return bool(done.attempts) and is_chance([f for f in done.findings if f.signal is not Signal.SLOW])
