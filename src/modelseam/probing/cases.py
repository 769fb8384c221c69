"""One case on one endpoint, with every sample that was taken of it, and the results that they come to."""

from collections.abc import Sequence

from modelseam.contract.calls import Call
from modelseam.contract.policy import Policy, ProbeRules, decide, with_action
from modelseam.findings import Finding
from modelseam.probing.samples import skipped
from modelseam.probing.sequential import Outcome, Repeats, Standing
from modelseam.reports.report import Sample
from modelseam.signals import Action, Signal

_RATE_LIMITS = (Signal.RATE_LIMIT, Signal.RATE_LIMIT_NO_RETRY_AFTER)


def is_chance(findings: Sequence[Finding]) -> bool:
    """Whether another sample might well pass: outages and bad output are chance, a refused key is not."""
    signals = {finding.signal for finding in findings if finding.fails}
    if any(finding.signal.is_output for finding in findings):
        signals.discard(Signal.USAGE_LOST)  # a garbled or empty reply often has no token counts either
    return all(signal.is_outage or signal.is_output for signal in signals)


def outcome_of(sample: Sample) -> Outcome:
    if sample.status == "skipped":
        return Outcome.NOT_SENT
    if sample.accepted:
        return Outcome.PASSED
    root = sample.findings[0].signal
    # A slow reply is chance too, though no pass rate tolerates it.
    if root is Signal.QUOTA or not is_chance(
        [finding for finding in sample.findings if finding.signal is not Signal.SLOW]
    ):
        return Outcome.BROKEN
    if not root.is_outage or any(finding.fails and finding.signal.is_output for finding in sample.findings):
        return Outcome.BAD_ANSWER
    return Outcome.RATE_LIMITED if root in _RATE_LIMITS else Outcome.OUTAGE


def is_bad_output(sample: Sample) -> bool:
    """Whether a sample failed on what the model said, and not through the endpoint."""
    signals = [finding.signal for finding in sample.findings]
    if Signal.USAGE_LOST in signals:  # a gateway's notice
        return False
    return outcome_of(sample) is Outcome.BAD_ANSWER and any(signal.is_output for signal in signals)


class SampledCase:
    def __init__(self, call: Call, standing: Standing) -> None:
        self.call, self.standing = call, standing
        self.samples: list[Sample] = []

    @property
    def failures(self) -> list[Sample]:
        return [sample for sample in self.samples if sample.status == "rejected"]

    @property
    def _result_count(self) -> int:
        return self.standing.planned or min(1, len(self.samples))

    def results(self, policy: Policy) -> list[Sample]:
        """One for each planned sample, however many more it took to decide the case."""
        if not self.failures:
            return self._padded(self.samples[: self._result_count])
        return self._padded(self._recovered(policy) if self.standing.holds else self._failed())

    def _recovered(self, policy: Policy) -> list[Sample]:
        """Later passes take the places of the failures, and the first result warns of them."""
        passes = [sample for sample in self.samples if sample.accepted]
        fault = self.failures[0].findings[0]
        counts = f"{len(self.failures)} of {len(passes) + len(self.failures)} samples failed, which may be chance"
        if self.standing.repeats.most:
            counts = f"it passed on repeat {len(self.failures)}"
        flaky = Finding(Signal.PROBE_FLAKY, f"{counts}; the first had {fault.signal}: {fault.message}")
        flaky = flaky._replace(file=fault.file, line=fault.line)
        passes[0] = passes[0]._replace(findings=(*passes[0].findings, *decide([flaky], policy)))
        refused = [sample for sample in self.samples if sample.status == "skipped"]
        excused = [sample._replace(findings=with_action(sample.findings, Action.OPEN)) for sample in self.failures]
        return [*passes, *refused, *excused][: self._result_count]

    def _failed(self) -> list[Sample]:
        """The first samples, with the most telling failure among them. An outage does not hide a broken contract."""
        answered = [sample for sample in self.samples if not outcome_of(sample).is_outage]
        outages = [sample for sample in self.samples if outcome_of(sample).is_outage]
        by_outcome = {outcome_of(sample): sample for sample in reversed(self.failures)}
        cause = by_outcome.get(Outcome.BROKEN) or by_outcome.get(Outcome.BAD_ANSWER) or self.failures[-1]
        results = [*answered, *outages][: self._result_count]
        if not any(result is cause for result in results):
            results[-1] = cause
        return results

    def _padded(self, results: list[Sample]) -> list[Sample]:
        return results + [skipped(self.call) for _ in range(self.standing.planned - len(results))]


def cases_of(call: Call, rules: ProbeRules, wanted: int) -> list[SampledCase]:
    """By default a call's samples are judged together. If the policy says how to judge one, each stands alone."""
    if rules.is_sequential:
        return [SampledCase(call, Standing(rules.samples, wanted))]
    repeats = Repeats(one_pass_is_enough=True, most=rules.confirm or 0)
    return [
        SampledCase(call, Standing(int(number < rules.samples), 1, repeats))
        for number in range(max(rules.samples, wanted))
    ]
