"""Sends the same requests to today's models and to candidates. It writes no golden and no history."""

from collections.abc import Sequence

from modelseam.calling.attempts import Done, Rules
from modelseam.calling.client import Client
from modelseam.calling.ledger import Ledger
from modelseam.contract.calls import Call
from modelseam.contract.policy import with_any_model
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection, located
from modelseam.errors import ConfigError, Mistake
from modelseam.findings import Finding, Usage
from modelseam.model_names import same_model
from modelseam.probing.candidates import Contender, contenders_for
from modelseam.probing.cases import SampledCase, outcome_of
from modelseam.probing.plan import plan_of
from modelseam.probing.sampler import LiveProgress, Sampler, Taken
from modelseam.probing.samples import sample_of, skipped
from modelseam.probing.sequential import Repeats, Standing
from modelseam.reports.comparison import ModelSamples, compare_models
from modelseam.reports.report import Report, Sample
from modelseam.signals import Signal

USUAL_SAMPLES = 5
# An outage says nothing about a model, so that sample is taken again. A bad answer is what is being counted.
_REPEATS = Repeats(one_pass_is_enough=True, of_bad_answers=False)


def compare(
    project: Project,
    selection: Selection,
    models: Sequence[str],
    endpoints: Sequence[str],
    samples: int | None,
    progress: LiveProgress,
) -> Report:
    """With no number of `samples`, it takes the usual one, or as many as the budget allows."""
    plan = plan_of(project, selection)
    contenders = contenders_for(plan.calls, project.contract.endpoints, models, endpoints)
    rounds = _rounds(project, contenders, samples)
    rules = project.policy.probe
    ledger = Ledger(rules.budget_calls, rules.budget_tokens, rules.budget_cost)
    first = Sampler(ledger, _unseen)
    runs = [_ModelRun(project, contender, Sampler(ledger, _unseen, beside=first)) for contender in contenders]
    # The models take turns, so that a slow minute or the end of the budget falls on all alike.
    for done, run in enumerate(runs * rounds, 1):
        run.take_round()
        progress(done, len(runs) * rounds)

    sampled = [ModelSamples(run.contender.name, run.contender.is_current, run.samples) for run in runs]
    findings = [finding for run in runs for finding in run.finish(sampled)]
    return Report(
        "compare",
        results=[sample for model in sampled for sample in model.samples],
        findings=list(dict.fromkeys(findings)),
        spent=ledger.spent,
        notes=[*plan.notes, *(note for run in runs for note in run.notes)],
        comparison=compare_models(sampled),
        interrupted=first.cancel.cancelled,
    )


def _unseen(done: int, total: int, waiting_for: str = "") -> None:
    """The bar counts rounds, and not one model's samples."""


def _rounds(project: Project, contenders: Sequence[Contender], samples: int | None) -> int:
    calls, budget = sum(len(contender.calls) for contender in contenders), project.policy.probe.budget_calls
    rounds = samples or max(1, min(USUAL_SAMPLES, budget // calls))
    if rounds * calls > budget:
        plan = f"the comparison needs {rounds * calls:,} calls ({calls:,} for each of {rounds:,} samples)"
        advice = "raise `probe.budget.calls` in the policy, or name fewer prompts. Nothing was sent"
        raise ConfigError(Mistake(f"{plan}, but the budget is {budget:,}; {advice}", project.files.policy))
    return rounds


class _ModelRun:
    """The samples of one model."""

    def __init__(self, project: Project, contender: Contender, sampler: Sampler) -> None:
        # No golden says under which id a candidate answers, so another id only warns.
        self._project = project if contender.is_current else project._replace(policy=with_any_model(project.policy))
        self.contender, self._sampler = contender, sampler
        self.samples: list[Sample] = []
        self._client = Client(self._project)
        self._client.prepare({call.endpoint.name: call.endpoint for call in contender.calls}.values())
        self._out_of_budget: Finding | None = None

    def take_round(self) -> None:
        """One sample of each call."""
        cases = [SampledCase(call, Standing(1, repeats=_REPEATS)) for call in self.contender.calls]
        self._sampler.add(cases)
        self._sampler.run(self._take)
        for case in cases:
            # An outage that the budget left us no call to retry says nothing about the model.
            is_decided = case.standing.passes or case.standing.failed
            is_left_open = not is_decided and all(outcome_of(sample).is_outage for sample in case.samples)
            self.samples.append(skipped(case.call) if is_left_open else case.samples[-1])

    def _take(self, call: Call) -> Taken:
        policy = self._project.policy
        done = self._sampler.ask(self._client, call, Rules(policy, repair=policy.probe.repair))
        exhausted = [finding for finding in done.findings if finding.signal is Signal.BUDGET_EXHAUSTED]
        if exhausted or not done.attempts or self._sampler.cancel.cancelled:
            self._out_of_budget = self._out_of_budget or next(iter(exhausted), None)
            return Taken(skipped(call))
        if not done.accepted and done.findings[0].signal is Signal.MODEL_NOT_FOUND:
            self._sampler.queues[call.endpoint.name].halted_by = Signal.MODEL_NOT_FOUND
        sample = sample_of(done.attempts[-1], located(done.findings, self._project.contract, call))
        return Taken(_whole_question(sample, done), done.attempts[-1].judged.retry_after)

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
        return [*self.contender.notes, *(f"{self.contender.name}: {note}" for note in self._sampler.notes)]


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
