"""A finished run. Reporters show it and decide nothing."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from modelseam.errors import Mistake
from modelseam.findings import Finding, Spent, Usage
from modelseam.history.rows import RunTotals
from modelseam.signals import Signal


def call_label(prompt: str | None, case: str | None, endpoint: str | None) -> str:
    """`prompt / case @ endpoint`, or as much of that as is known."""
    return " @ ".join(filter(None, [" / ".join(filter(None, [prompt, case])), endpoint]))


class Sample(NamedTuple):
    """One entry of the report's `results`."""

    prompt: str
    case: str | None
    endpoint: str
    status: str  # accepted | rejected | skipped | unjudged
    prompt_sha: str
    model_id: str
    findings: tuple[Finding, ...] = ()
    value: Any = None
    attempt: int = 0
    latency_ms: float | None = None
    first_token_ms: float | None = None
    usage: Usage | None = None
    cost: float | None = None  # in US dollars; None where it is unknown
    evidence: str | None = None  # of a replayed reply: recorded | written | carried
    http_status: int | None = None
    host: str | None = None  # None where it comes from the environment, and so may be a secret

    @property
    def accepted(self) -> bool:
        return self.status == "accepted"

    @property
    def label(self) -> str:
        return call_label(self.prompt, self.case, self.endpoint)

    @property
    def fails(self) -> bool:
        return any(finding.fails for finding in self.findings)


class Stats(NamedTuple):
    """The samples of one prompt on one endpoint."""

    prompt: str
    endpoint: str
    samples: int
    accepted: int
    pass_rate_low: float
    pass_rate_high: float
    p50_ms: float | None
    p95_ms: float | None
    mean_tokens: float | None
    models: tuple[str, ...]
    mean_cost: float | None = None


class Drill(NamedTuple):
    """One fault, and what the policy or the user's program made of it."""

    prompt: str | None
    endpoint: str | None
    fault: str
    signal: str
    outcome: str


class ModelSummary(NamedTuple):
    """How one model fared in a comparison."""

    model: str
    is_current: bool
    samples: int
    accepted: int
    pass_rate_low: float
    pass_rate_high: float
    p50_ms: float | None
    p95_ms: float | None
    mean_tokens: float | None
    cost_per_thousand: float | None


class ModelFailure(NamedTuple):
    """The samples of one model that one signal rejected."""

    model: str
    signal: Signal
    is_new: bool  # a candidate's failure, on cases where today's model does not fail as often
    prompts: tuple[str, ...]
    failed: int
    message: str  # of the first such sample


class ChangedValue(NamedTuple):
    """A field to which today's model gave the same value each time, and a candidate another. Values are JSON text."""

    model: str
    prompt: str
    case: str | None
    field: str
    before: str | None  # None where the field is absent, here and in `after`
    after: tuple[str | None, ...]


class Comparison(NamedTuple):
    models: Sequence[ModelSummary]
    failures: Sequence[ModelFailure] = ()
    changed_values: Sequence[ChangedValue] = ()
    too_few: str | None = None  # what the samples are too few to tell


class Report(NamedTuple):
    command: str
    results: Sequence[Sample] = ()
    findings: Sequence[Finding] = ()
    errors: Sequence[Mistake] = ()
    spent: Spent = Spent()
    notes: Sequence[str] = ()
    stats: Sequence[Stats] = ()
    changes: Sequence[str] = ()
    trend: Sequence[RunTotals] = ()
    drills: Sequence[Drill] = ()
    command_status: int | None = None  # of the user's program, when one was run
    interrupted: bool = False
    runbook: str | None = None
    folder: str = "."  # the contract's folder, from the working directory; every `file` is relative to it
    contract: str | None = None  # the contract's file
    comparison: Comparison | None = None
    failing_since: float | None = None  # when the unbroken series of failed probes that includes this one began
    was_failing: bool | None = None  # whether the probe before this one failed; None with no history
    issues_changed: bool | None = None  # whether an issue was opened, closed or given new causes; None if none is kept

    def every_finding(self) -> Iterator[tuple[Sample | None, Finding]]:
        for finding in self.findings:
            yield None, finding
        for sample in self.results:
            for finding in sample.findings:
                yield sample, finding

    @property
    def signals(self) -> list[str]:
        return sorted({finding.signal.value for _, finding in self.every_finding()})

    def followed_by(self, later: "Report") -> "Report":
        """One report of two parts of a command."""
        costs = [report.spent.cost for report in (self, later) if report.spent.calls]
        cost = None if not costs or None in costs else sum(filter(None, costs))
        return later._replace(
            command=self.command,
            results=[*self.results, *later.results],
            findings=list(dict.fromkeys([*self.findings, *later.findings])),
            notes=[*self.notes, *later.notes],
            spent=Spent(self.spent.calls + later.spent.calls, self.spent.tokens + later.spent.tokens, cost),
            interrupted=self.interrupted or later.interrupted,
        )

    @property
    def exit_status(self) -> int:
        if self.interrupted:
            return 130
        if self.errors:
            return 2
        if self.comparison:
            failures = [finding.signal for finding in self.findings if finding.fails]
            failures += [failure.signal for failure in self.comparison.failures if failure.is_new]
        else:
            failures = [finding.signal for _, finding in self.every_finding() if finding.fails]
        if self.command_status or not all(signal.is_outage for signal in failures):
            return 1
        return 3 if failures else 0

    @property
    def verdict(self) -> str:
        if status := self.exit_status:
            return "fail" if status in (1, 3) else "error"
        return "warn" if next(self.every_finding(), None) else "pass"
