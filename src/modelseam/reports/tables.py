"""The tables of the text and Markdown reports."""

from collections import Counter
from collections.abc import Sequence

from modelseam.errors import some_of
from modelseam.reports.layout import UNKNOWN, Table, dollars, milliseconds, plural, whole_number
from modelseam.reports.report import ChangedValue, Comparison, Drill, ModelSummary, Report, Sample, Stats

_LONGEST_VALUE = 60
_ENOUGH_FOR_A_SPREAD = 5  # with fewer samples, an interval and a p95 say nothing


def result_tables(report: Report) -> list[Table]:
    tables = []
    # Where nothing passed, the causes have said it all.
    if any(stats.accepted for stats in report.stats) and not report.comparison:
        tables.append(_stats_table(report.stats))
    if report.drills:
        tables.append(_drill_table(report.drills))
    return tables


def _interval(summary: Stats | ModelSummary) -> str:
    return f"{summary.pass_rate_low:.0%} to {summary.pass_rate_high:.0%}"


def _stats_table(every: Sequence[Stats]) -> Table:
    # The worst come first, so that a table that is cut short still shows them.
    ordered = sorted(every, key=lambda stats: stats.accepted / (stats.samples or 1))
    rows = [
        (
            stats.prompt,
            stats.endpoint,
            ", ".join(stats.models[:3]) or UNKNOWN,
            f"{stats.accepted}/{stats.samples}" if stats.samples else "not sent",
            _interval(stats) if stats.samples >= _ENOUGH_FOR_A_SPREAD else UNKNOWN,
            milliseconds(stats.p50_ms),
            milliseconds(stats.p95_ms) if stats.accepted >= _ENOUGH_FOR_A_SPREAD else UNKNOWN,
            whole_number(stats.mean_tokens),
            dollars(stats.mean_cost),
        )
        for stats in ordered
    ]
    latency = "p50" if any(stats.accepted >= _ENOUGH_FOR_A_SPREAD for stats in every) else "Latency"
    figures = ("Passed", "Pass rate (95%)", latency, "p95", "Tokens a call", "Cost a call")
    return Table(("Prompt", "Endpoint", "Model", *figures), rows, names=3)


def _drill_table(drills: Sequence[Drill]) -> Table:
    """Prompts that fare alike share a row."""
    alike: dict[tuple[str, str, str], list[str]] = {}
    for drill in drills:
        subject = " @ ".join(filter(None, [drill.prompt, drill.endpoint]))
        alike.setdefault((drill.fault, drill.signal, drill.outcome), []).append(subject)
    everyone = {subject for subjects in alike.values() for subject in subjects}
    rows = []
    for (fault, signal, result), subjects in alike.items():
        who = "all" if set(subjects) == everyone else some_of(subjects, 2)
        rows.append((fault, signal, who if any(subjects) else UNKNOWN, result))
    is_of_a_program = drills[0].endpoint is None
    return Table(("Fault", "Signal", "Prompts", "The program" if is_of_a_program else "The policy"), rows, names=3)


def accepted_table(results: Sequence[Sample]) -> Table:
    """What a run with no statistics of its own vouched for."""
    groups: dict[tuple[str, str, str, str], list[Sample]] = {}
    for sample in results:
        if sample.accepted:
            names = (sample.prompt, sample.prompt_sha[:12], sample.endpoint, sample.model_id)
            groups.setdefault(names, []).append(sample)
    rows = []
    for names, samples in groups.items():
        kinds = Counter(sample.evidence for sample in samples if sample.evidence)
        rows.append((*names, f"{len(samples):,}", ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())))
    return Table(("Prompt", "sha256", "Endpoint", "Model", "Cases accepted", "Replies"), rows, names=4)


def comparison_table(comparison: Comparison) -> Table:
    rows = [
        (
            model.model,
            _standing(model, comparison),
            f"{model.accepted}/{model.samples}",
            f"{model.accepted / model.samples:.0%} ({_interval(model)})" if model.samples else UNKNOWN,
            milliseconds(model.p50_ms),
            milliseconds(model.p95_ms) if model.accepted >= _ENOUGH_FOR_A_SPREAD else UNKNOWN,
            whole_number(model.mean_tokens),
            dollars(model.cost_per_thousand),
        )
        for model in comparison.models
    ]
    columns = ("Model", "Result", "Passed", "Pass rate (95%)", "p50", "p95", "Tokens a call", "Cost of 1,000 calls")
    return Table(columns, rows, names=1)


def _standing(model: ModelSummary, comparison: Comparison) -> str:
    if model.is_current:
        return "today's model"
    if not model.accepted and not model.samples:
        return "not tried"
    new = [failure for failure in comparison.failures if failure.model == model.model and failure.is_new]
    if broken := {prompt for failure in new if not failure.signal.is_outage for prompt in failure.prompts}:
        return f"breaks {plural(len(broken), 'prompt')}"
    if new:
        return "had an outage"
    changes = sum(change.model == model.model for change in comparison.changed_values)
    standing = "holds" if model.accepted == model.samples else "breaks nothing new"
    return f"{standing}, {plural(changes, 'value')} changed" if changes else standing


def changed_values_table(changes: Sequence[ChangedValue]) -> Table:
    rows = [
        (
            " / ".join(filter(None, [change.prompt, change.case])),
            "(the answer)" if change.field == "$" else change.field,
            _value(change.before),
            change.model,
            " or ".join(map(_value, change.after[:3])),
        )
        for change in changes
    ]
    return Table(("Prompt", "Field", "Today", "Candidate", "Gives"), rows, names=5)


def _value(text: str | None) -> str:
    if text is None:
        return "(absent)"
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def comparison_caveats(comparison: Comparison) -> list[str]:
    caveats = [comparison.too_few] if comparison.too_few else []
    if any(model.cost_per_thousand is None and model.accepted for model in comparison.models):
        caveats.append("Where no cost is shown it is unknown. An endpoint's `price` sets it.")
    return caveats
