"""Sends the same requests to today's models and to candidates. It writes no golden and no history."""

from collections.abc import Sequence
from functools import partial

from modelseam.calling.attempts import Done, Rules
from modelseam.calling.client import Client
from modelseam.calling.driver import Driver
from modelseam.calling.ledger import Ledger
from modelseam.calling.scheduler import EndpointQueue, Progress, run_queues
from modelseam.calling.transport.deadline import Cancel
from modelseam.contract.calls import Call
from modelseam.contract.policy import with_any_model
from modelseam.contract.project import Project
from modelseam.contract.selection import located
from modelseam.errors import ConfigError, Mistake
from modelseam.findings import Finding, Usage
from modelseam.model_names import same_model
from modelseam.probing.candidates import Contender
from modelseam.probing.samples import sample_of, skipped
from modelseam.reports.comparison import ModelSamples, compare_models
from modelseam.reports.report import Report, Sample
from modelseam.signals import Signal

USUAL_SAMPLES = 5
# An outage says nothing about a model, so the sample is taken again after each of these pauses.
PAUSES_AFTER_AN_OUTAGE = (1.0, 5.0, 20.0)


def compare(project: Project, contenders: Sequence[Contender], samples: int | None, progress: Progress) -> Report:
    """With no number of `samples`, it takes the usual one, or as many as the budget allows."""
    rounds = _rounds(project, contenders, samples)
    rules = project.policy.probe
    ledger, cancel = Ledger(rules.budget_calls, rules.budget_tokens, rules.budget_cost), Cancel()
    # An endpoint's pace holds for all models on it together.
    paces = {call.endpoint.name: EndpointQueue(call.endpoint, cancel) for each in contenders for call in each.calls}
    samplers = [_Sampler(project, contender, ledger, cancel, paces) for contender in contenders]
    # The models take turns, so that a slow minute or the end of the budget falls on all alike.
    turns = [sampler for _ in range(rounds) for sampler in samplers]
    for done, sampler in enumerate(turns, 1):
        sampler.take_round()
        progress(done, len(turns))

    models = [ModelSamples(s.contender.name, s.contender.is_current, s.samples) for s in samplers]
    findings = [finding for sampler in samplers for finding in sampler.finish(models)]
    return Report(
        "compare",
        results=[sample for model in models for sample in model.samples],
        findings=list(dict.fromkeys(findings)),
        spent=ledger.spent,
        notes=[note for sampler in samplers for note in sampler.notes],
        comparison=compare_models(models),
        interrupted=cancel.cancelled,
    )


def _rounds(project: Project, contenders: Sequence[Contender], samples: int | None) -> int:
    calls, budget = sum(len(each.calls) for each in contenders), project.policy.probe.budget_calls
    rounds = samples or max(1, min(USUAL_SAMPLES, budget // calls))
    if rounds * calls > budget:
        plan = f"the comparison needs {rounds * calls:,} calls ({calls:,} for each of {rounds:,} samples)"
        advice = "raise `probe.budget.calls` in the policy, or name fewer prompts. Nothing was sent"
        raise ConfigError(Mistake(f"{plan}, but the budget is {budget:,}; {advice}", project.files.policy))
    return rounds


class _Sampler:
    """Takes the samples of one model."""

    def __init__(
        self, project: Project, contender: Contender, ledger: Ledger, cancel: Cancel, paces: dict[str, EndpointQueue]
    ) -> None:
        # No golden says under which id a candidate answers, so another id only warns.
        self._project = project if contender.is_current else project._replace(policy=with_any_model(project.policy))
        self.contender, self._ledger, self._cancel, self._paces = contender, ledger, cancel, paces
        self.samples: list[Sample] = []
        self._queues = {call.endpoint.name: EndpointQueue(call.endpoint, cancel) for call in contender.calls}
        self._client = Client(self._project)
        self._client.prepare(queue.endpoint for queue in self._queues.values())
        self._out_of_budget: Finding | None = None

    def take_round(self) -> None:
        """One sample of each call."""
        taken = [skipped(call) for call in self.contender.calls]

        def job(index: int, call: Call) -> None:
            taken[index] = self._sample(call)

        for index, call in enumerate(self.contender.calls):
            self._queues[call.endpoint.name].jobs.append(partial(job, index, call))
        run_queues(list(self._queues.values()), self._cancel, lambda done, total: None)
        self.samples += taken

    def _sample(self, call: Call) -> Sample:
        name, policy = call.endpoint.name, self._project.policy
        driver = Driver(self._client, self._ledger, cancel=self._cancel, wait_for_turn=self._paces[name].wait_for_turn)
        rules = Rules(policy, repair=policy.probe.repair)
        done = driver.run(call, rules)
        for pause in PAUSES_AFTER_AN_OUTAGE:
            if not _is_an_outage(done) or done.findings[0].signal is Signal.QUOTA:
                break
            self._cancel.sleep(pause)
            done = driver.run(call, rules)

        exhausted = [finding for finding in done.findings if finding.signal is Signal.BUDGET_EXHAUSTED]
        if exhausted or not done.attempts or self._cancel.cancelled:
            self._out_of_budget = self._out_of_budget or next(iter(exhausted), None)
            return skipped(call)
        self._queues[name].learn_from(done)
        if not done.accepted and done.findings[0].signal.wants_fallback:  # still down, or there is no such model
            self._queues[name].halted_by = done.findings[0].signal
        return _whole_question(sample_of(done.attempts[-1], located(done.findings, self._project.contract, call)), done)

    def finish(self, models: Sequence[ModelSamples]) -> list[Finding]:
        """Closes its connections, and returns what makes the comparison void."""
        self._client.close()
        findings = [self._out_of_budget] if self._out_of_budget else []
        if self.contender.is_current:
            return findings
        todays = {
            sample.model_id for model in models if model.is_current for sample in model.samples if sample.accepted
        }
        asked_for = {str(call.request.model) for call in self.contender.calls}
        for model_id in sorted(todays & {sample.model_id for sample in self.samples if sample.accepted}):
            if "None" not in asked_for and not any(same_model(model, model_id) for model in asked_for):
                message = (
                    f"asked for {self.contender.name}, but today's model answered ({model_id}), so nothing was compared"
                )
                findings.append(Finding(Signal.MODEL_UNEXPECTED, message))
        return findings

    @property
    def notes(self) -> list[str]:
        halts = [f"{self.contender.name}: {note}" for queue in self._queues.values() for note in queue.notes]
        return [*self.contender.notes, *halts]


def _is_an_outage(done: Done) -> bool:
    return not done.accepted and bool(done.findings) and done.findings[0].signal.is_outage


def _whole_question(sample: Sample, done: Done) -> Sample:
    """With the time, tokens and cost of every step and repair, since a model that needs more of them costs more."""
    paid = [attempt for attempt in done.attempts if attempt.judged.usage]
    if len(paid) < 2:
        return sample
    costs = [attempt.cost for attempt in paid if attempt.cost is not None]
    counts = zip(*(attempt.judged.usage or Usage() for attempt in paid), strict=True)
    return sample._replace(
        latency_ms=sum(attempt.reply.latency_ms for attempt in paid),
        usage=Usage(*(sum(filter(None, column)) or None for column in counts)),
        cost=sum(costs) if len(costs) == len(paid) else None,
    )
