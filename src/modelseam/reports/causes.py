"""Groups a report's findings, so that one cause is told once however many calls it hit."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from modelseam.findings import Finding
from modelseam.reports.layout import plural
from modelseam.reports.report import Report, Sample, call_label
from modelseam.signals import Action, Signal

# When another model answers, these follow from that.
_FOLLOW_FROM_A_SWAP = (Signal.DRIFT_MODEL, Signal.DRIFT_TOKENS, Signal.DRIFT_LATENCY)


class Occurrence(NamedTuple):
    finding: Finding
    sample: Sample | None
    samples_of_case: int = 0  # how many were sent for the sample's case, on its endpoint

    @property
    def prompt(self) -> str | None:
        return self.sample.prompt if self.sample else self.finding.prompt

    @property
    def endpoint(self) -> str | None:
        return self.sample.endpoint if self.sample else self.finding.endpoint

    @property
    def label(self) -> str:
        """The prompt, case and endpoint. It is empty for a finding that is about a file."""
        return call_label(self.prompt, self.sample.case if self.sample else None, self.endpoint)


class Group(NamedTuple):
    """Occurrences that say the same, but for their figures and ids."""

    occurrences: list[Occurrence]

    @property
    def example(self) -> Occurrence:
        return self.occurrences[0]

    @property
    def prompts(self) -> list[str]:
        return _distinct(each.prompt for each in self.occurrences)

    @property
    def subjects(self) -> dict[tuple[str, str | None, int | None], list[Occurrence]]:
        """The occurrences by what they are about: a label, a file and a line."""
        subjects: dict[tuple[str, str | None, int | None], list[Occurrence]] = {}
        for each in self.occurrences:
            subjects.setdefault((each.label, each.finding.file, each.finding.line), []).append(each)
        return subjects

    @property
    def is_uniform(self) -> bool:
        return all(each.finding.message == self.example.finding.message for each in self.occurrences)

    @property
    def extent(self) -> str:
        """How widely it struck, such as "10 prompts"."""
        subjects, prompts = len(self.subjects), len(self.prompts)
        if not prompts:
            return plural(subjects, "place")
        if subjects == prompts:
            return plural(prompts, "prompt")
        return f"{plural(subjects, 'case')} of {plural(prompts, 'prompt')}"


class Cause(NamedTuple):
    """Every finding of one signal and action."""

    signal: Signal
    action: Action
    groups: list[Group]
    consequences: list[Signal]  # the signals that are left out because this one explains them

    @property
    def fails(self) -> bool:
        return self.action is Action.CLOSED

    @property
    def meaning(self) -> str:
        if self.action is Action.STALE:
            return f"{self.signal.meaning} A stale answer stands in."
        return self.signal.meaning

    @property
    def occurrences(self) -> list[Occurrence]:
        return [each for group in self.groups for each in group.occurrences]

    @property
    def prompts(self) -> list[str]:
        return _distinct(each.prompt for each in self.occurrences)

    @property
    def fixes(self) -> list[str]:
        return _distinct(each.finding.fix for each in self.occurrences)


def how_often(occurrences: Sequence[Occurrence]) -> str:
    """Of one subject, such as " (2 of 6 samples)". It is empty for what was tried once and happened once."""
    count, samples = len(occurrences), occurrences[0].samples_of_case
    if samples > 1 and count <= samples:
        return f" ({count:,} of {samples:,} samples)"
    return f" ({count:,} times)" if count > 1 else ""


def causes(report: Report) -> list[Cause]:
    """Failures first, then in the order of the table of signals. A comparison tells its samples' failures itself."""
    sent = Counter((each.prompt, each.case, each.endpoint) for each in report.results if each.status != "skipped")
    every = [
        Occurrence(finding, sample, sent[sample.prompt, sample.case, sample.endpoint] if sample else 0)
        for sample, finding in report.every_finding()
    ]
    if report.comparison:
        every = [each for each in every if each.sample is None]
    failures: dict[tuple[str | None, str | None], list[Signal]] = {}
    for each in every:
        if each.sample and each.finding.fails:
            failures.setdefault((each.endpoint, each.prompt), []).append(each.finding.signal)

    by_signal: dict[tuple[Signal, Action], list[Occurrence]] = {}
    consequences: dict[Signal, set[Signal]] = {}
    for each in every:
        signal = each.finding.signal
        if root := _explanation(signal, failures.get((each.endpoint, each.prompt), [])):
            consequences.setdefault(root, set()).add(signal)
        else:
            by_signal.setdefault((signal, each.finding.action), []).append(each)

    found = []
    for (signal, action), occurrences in by_signal.items():
        explained = sorted(consequences.get(signal, ())) if action is Action.CLOSED else []
        found.append(Cause(signal, action, _groups(occurrences), explained))
    order = list(Signal)
    return sorted(found, key=lambda cause: (not cause.fails, order.index(cause.signal)))


def _explanation(signal: Signal, failures: Sequence[Signal]) -> Signal | None:
    """The failure, among those of the same prompt and endpoint, from which a drift follows."""
    if signal in _FOLLOW_FROM_A_SWAP and Signal.MODEL_UNEXPECTED in failures:
        return Signal.MODEL_UNEXPECTED
    if signal is Signal.DRIFT_PASS_RATE and failures:
        return failures[0]
    return None


def _groups(occurrences: Sequence[Occurrence]) -> list[Group]:
    groups: dict[object, Group] = {}
    for each in occurrences:
        groups.setdefault(_likeness(each), Group([])).occurrences.append(each)
    return list(groups.values())


def _likeness(occurrence: Occurrence) -> object:
    """What two occurrences must share to be told as one. Calls differ in their timings, counts and request ids."""
    finding, sample = occurrence.finding, occurrence.sample
    if not occurrence.label or finding.signal.startswith("model.") or finding.signal is Signal.DRIFT_MODEL:
        return occurrence.endpoint, finding.message, finding.diff
    words = ["#" if re.search(r"\d", word) else word for word in finding.message.split()]
    return occurrence.endpoint, sample.http_status if sample else None, tuple(words), finding.diff


def _distinct(names: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(name for name in names if name))
