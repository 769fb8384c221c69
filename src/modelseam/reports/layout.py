"""What the text and Markdown reports both say: the headline, the causes and the tables."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from modelseam.durations import show_duration
from modelseam.errors import some_of
from modelseam.findings import Finding
from modelseam.release import MAJOR_TAG, REPOSITORY
from modelseam.reports.report import Report
from modelseam.signals import Action, Signal


class Occurrence(NamedTuple):
    label: str  # the prompt, case and endpoint, if a call is concerned
    finding: Finding
    times: int


class Cause(NamedTuple):
    """Every finding of one signal and action."""

    signal: Signal
    action: Action
    occurrences: list[Occurrence]

    @property
    def fails(self) -> bool:
        return self.action is Action.CLOSED

    @property
    def fixes(self) -> list[str]:
        return list(dict.fromkeys(each.finding.fix for each in self.occurrences if each.finding.fix))


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    names: int  # this many leading columns hold other people's text


def causes(report: Report) -> list[Cause]:
    """Failures first, then in the order of the table of signals."""
    counted: dict[tuple[Signal, Action], Counter[tuple[str, Finding]]] = {}
    for sample, finding in report.every_finding():
        counted.setdefault((finding.signal, finding.action), Counter())[sample.label if sample else "", finding] += 1
    order = list(Signal)
    found = [
        Cause(signal, action, [Occurrence(label, finding, times) for (label, finding), times in counts.items()])
        for (signal, action), counts in counted.items()
    ]
    return sorted(found, key=lambda cause: (not cause.fails, order.index(cause.signal)))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def outcome(report: Report) -> str:
    if report.interrupted:
        return "was interrupted"
    words = {"pass": "passed", "warn": "passed with warnings", "fail": "failed", "error": "could not run"}
    return "failed on an outage" if report.exit_status == 3 else words[report.verdict]


def totals(report: Report) -> str:
    failures = sum(finding.fails for _, finding in report.every_finding())
    warnings = sum(not finding.fails for _, finding in report.every_finding())
    statuses = Counter(sample.status for sample in report.results)
    parts = [
        report.errors and not report.interrupted and plural(len(report.errors), "mistake"),
        failures and plural(failures, "failure"),
        warnings and plural(warnings, "warning"),
        report.command_status and f"the command ended with status {report.command_status}",
        report.results and f"{statuses['accepted']:,} of {len(report.results):,} accepted",
        statuses["skipped"] and f"{statuses['skipped']:,} skipped",
        report.drills and plural(len(report.drills), "drill"),
        report.spent.calls and f"spent {plural(report.spent.calls, 'call')} and {plural(report.spent.tokens, 'token')}",
    ]
    return ", ".join(part for part in parts if isinstance(part, str))


def place(report: Report, file: str | None, line: int | None) -> str:
    if file is None:
        return ""
    path = posixpath.normpath(posixpath.join(report.folder, file))
    return f"{path}:{line}" if line else path


def docs_link(signal: Signal) -> str:
    return f"https://github.com/{REPOSITORY}/blob/{MAJOR_TAG}/docs/signals.md#{signal.replace('.', '')}"


def milliseconds(value: float | None) -> str:
    return "-" if value is None else show_duration(value / 1000)


def tables(report: Report) -> list[Table]:
    found = []
    if report.stats:
        rows = [
            (
                stats.prompt,
                stats.endpoint,
                ", ".join(stats.models[:3]) or "-",
                f"{stats.accepted}/{stats.samples}",
                f"{stats.pass_rate_low:.0%} to {stats.pass_rate_high:.0%}" if stats.samples else "-",
                milliseconds(stats.p50_ms),
                milliseconds(stats.p95_ms),
                "-" if stats.mean_tokens is None else f"{stats.mean_tokens:,.0f}",
            )
            # The worst come first, so that a table that is cut short still shows them.
            for stats in sorted(report.stats, key=lambda stats: stats.accepted / (stats.samples or 1))
        ]
        columns = ("Prompt", "Endpoint", "Model", "Passed", "Pass rate (95%)", "p50", "p95", "Tokens a call")
        found.append(Table(columns, rows, names=3))
    if report.drills and report.drills[0].prompt is None:
        found.append(Table(("Fault", "Signal", "The program"), [drill[2:] for drill in report.drills], names=2))
    elif report.drills:
        # Prompts that fare alike share a row.
        alike: dict[tuple[str, str, str], list[str]] = {}
        for drill in report.drills:
            alike.setdefault((drill.fault, drill.signal, drill.outcome), []).append(
                f"{drill.prompt} @ {drill.endpoint}"
            )
        everyone = len({drill[:2] for drill in report.drills})
        drills = [(*key[:2], "all" if len(who) == everyone else some_of(who, 2), key[2]) for key, who in alike.items()]
        found.append(Table(("Fault", "Signal", "Prompts", "The policy"), drills, names=3))
    return found


def accepted_table(report: Report) -> Table:
    """What a run with no statistics of its own vouched for."""
    counts = Counter((s.prompt, s.prompt_sha[:12], s.endpoint, s.model_id) for s in report.results if s.accepted)
    rows = [(*names, f"{count:,}") for names, count in counts.items()]
    return Table(("Prompt", "sha256", "Endpoint", "Model", "Cases accepted"), rows, names=4)
