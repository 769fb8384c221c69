"""Sets a probe beside its history: drift, what changed, and the trend."""

import time
from collections.abc import Iterator, Sequence
from itertools import chain

from modelseam.contract.calls import Call, request_sha
from modelseam.contract.policy import decide
from modelseam.contract.project import Project
from modelseam.contract.selection import at
from modelseam.errors import some_of
from modelseam.findings import Finding
from modelseam.github.context import in_actions
from modelseam.history.drift import BASELINE_RUNS, drift
from modelseam.history.rows import Observation, RunTotals
from modelseam.history.store import Store, StoreError
from modelseam.reports.layout import milliseconds
from modelseam.reports.report import Report, Sample
from modelseam.reports.stats import latency_percentile

_RUNS_IN_A_CHART = 14


class History:
    def __init__(self, store: Store | None, project: Project, source: str, run_id: str) -> None:
        self._store, self._project, self._source, self.run_id = store, project, source, run_id
        self._notes: list[str] = []
        if store and in_actions():
            self._start_afresh_if_damaged(store)

    def _start_afresh_if_damaged(self, store: Store) -> None:
        """Nobody can mend a file in a cache, which would otherwise hand the damage on from night to night."""
        try:
            store.runs("", 1)
        except StoreError as error:
            if error.damaged:
                self._notes.append(f"the history was damaged, and is kept as {store.database.set_aside()}")

    def compared(self, report: Report, calls: Sequence[Call]) -> Report:
        try:
            if self._store is None:
                self._notes.append("the store is off, so there is no history and no drift")
            elif self._store.failure:
                raise StoreError(self._store.failure)
            else:
                report = self._compared(self._store, report, calls)
        except StoreError as error:
            self._notes.append(f"there is no history and no drift, because {error}")
        return report._replace(notes=[*report.notes, *self._notes])

    def _compared(self, store: Store, report: Report, calls: Sequence[Call]) -> Report:
        requests: dict[str, set[tuple[str, str]]] = {}
        for call in calls:
            requests.setdefault(call.endpoint.name, set()).add((call.prompt.name, request_sha(call)))
        planned: dict[str, list[Sample]] = {}  # a skipped sample counts: it is one that did not pass
        for sample in report.results:
            planned.setdefault(sample.endpoint, []).append(sample)

        findings, changes, trend, totals, new = list(report.findings), list[str](), [], [], []
        for endpoint, samples in planned.items():
            earlier = store.runs(endpoint, BASELINE_RUNS)
            drifted = list(self._drift(store, endpoint, earlier, requests[endpoint])) if earlier else []
            signals = {each.signal for each in chain(drifted, *(sample.findings for sample in samples))}
            counts = (len(samples), sum(sample.accepted for sample in samples), latency_percentile(samples, 0.5))
            totals.append(RunTotals(time.time(), self.run_id, endpoint, *counts, " ".join(sorted(signals))))
            findings += decide(drifted, self._project.policy)
            trend += [*earlier, totals[-1]][-_RUNS_IN_A_CHART:]
            changes += [_change(earlier[-1], totals[-1])] if earlier else []
            new += [] if earlier else [endpoint]
        if new:
            self._notes.append(f"no history for {some_of(new)}: this is the first run, or the history was lost")
        if self._source == "probe":  # a gate's own run is no evidence that the nightly job is alive
            store.add_runs(totals)
        return report._replace(findings=findings, changes=changes, trend=trend)

    def _drift(
        self, store: Store, endpoint: str, earlier: Sequence[RunTotals], requests: set[tuple[str, str]]
    ) -> Iterator[Finding]:
        runs: dict[str, dict[str | None, list[Observation]]] = {}
        for prompt, row in store.observations(endpoint, [*(run.run_id for run in earlier), self.run_id]):
            if (prompt, row.request_sha) in requests:
                runs.setdefault(prompt, {}).setdefault(row.run_id, []).append(row)
        runs = {prompt: by_run for prompt, by_run in sorted(runs.items()) if self.run_id in by_run}
        if fresh := [prompt for prompt, by_run in runs.items() if len(by_run) == 1]:
            self._notes.append(f"a new baseline starts on {endpoint} for what is new or changed: {some_of(fresh)}")
        for prompt, by_run in runs.items():
            for finding in drift(list(by_run.values())):
                labelled = finding._replace(message=f"{prompt} @ {endpoint}: {finding.message}")
                yield at(labelled, self._project.contract, ("endpoints", endpoint))


def _change(before: RunTotals, now: RunTotals) -> str:
    old, new = set(before.signals.split()), set(now.signals.split())
    parts = [
        f"{now.accepted}/{now.samples} passed (was {before.accepted}/{before.samples})",
        now.latency_ms
        and before.latency_ms
        and f"p50 {milliseconds(now.latency_ms)} (was {milliseconds(before.latency_ms)})",
        new - old and f"new: {', '.join(sorted(new - old))}",
        old - new and f"gone: {', '.join(sorted(old - new))}",
        old == new and "no signal came or went",
    ]
    return f"{now.endpoint}: {'; '.join(part for part in parts if isinstance(part, str))}"
