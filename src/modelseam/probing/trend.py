"""Sets a probe beside its history: drift, what changed, and the trend. Then adds the probe to that history."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

from modelseam.contract.calls import Call, request_sha
from modelseam.contract.policy import decide
from modelseam.contract.project import Project
from modelseam.contract.selection import at
from modelseam.errors import some_of
from modelseam.findings import Finding
from modelseam.github.context import in_actions
from modelseam.history.drift import BASELINE_RUNS, Run, drift, latency_drift, peers_of
from modelseam.history.rows import CaseTotals, Observation, RunTotals
from modelseam.history.store import Store, StoreError
from modelseam.probing.cases import is_bad_output
from modelseam.reports.layout import milliseconds
from modelseam.reports.report import Report, Sample
from modelseam.reports.stats import latency_percentile
from modelseam.signals import Signal

_RUNS_IN_A_CHART = 14
_MOST_RUNS_READ = 1000  # to find when a failure began
_OUTPUT_SIGNALS = {signal.value for signal in Signal if signal.is_output}
_NOT_THE_MODELS_REPLY = {Signal.MODEL_UNEXPECTED.value, Signal.USAGE_LOST.value}


class History:
    def __init__(self, store: Store | None, project: Project, calls: Sequence[Call], source: str) -> None:
        self.run_id = os.urandom(8).hex()
        self._store, self._project, self._calls, self._source = store, project, calls, source
        self._started_at = time.time()
        self._request_shas = [request_sha(call) for call in calls]
        self._requests: dict[str, set[tuple[str, str]]] = {}  # by endpoint: (prompt, request_sha)
        for call, sha in zip(calls, self._request_shas, strict=True):
            self._requests.setdefault(call.endpoint.name, set()).add((call.prompt.name, sha))
        self._baselines: dict[str, dict[str, list[Run]]] = {}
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

    def seems_slower(self) -> list[tuple[str, str]]:
        """The prompts and endpoints for which the samples so far would raise drift.latency."""
        slower = []
        with suppress(StoreError):  # `compared` reports it
            for endpoint in self._requests:
                by_prompt = self._runs_by_prompt(endpoint)
                peers = peers_of(by_prompt.values())
                slower += [(prompt, endpoint) for prompt, runs in by_prompt.items() if latency_drift(runs, peers)]
        return slower

    def compared(self, report: Report, results: Sequence[Sequence[Sample]]) -> Report:
        """`results` are the report's, for each of the calls in turn."""
        try:
            if self._store is None:
                self._notes.append("the store is off, so there is no history and no drift")
            elif self._store.failure:
                raise StoreError(self._store.failure)
            else:
                report = self._compared(self._store, report, results)
        except StoreError as error:
            self._notes.append(f"there is no history and no drift, because {error}")
        return report._replace(notes=[*report.notes, *self._notes])

    def _compared(self, store: Store, report: Report, results: Sequence[Sequence[Sample]]) -> Report:
        findings = list(report.findings)
        series: dict[str, list[RunTotals]] = {}  # by endpoint, ending with this run
        for endpoint in self._requests:
            samples = [sample for sample in report.results if sample.endpoint == endpoint]
            drifted = list(self._drift(endpoint, samples))
            findings += decide(drifted, self._project.policy)
            series[endpoint] = [*store.runs(endpoint, _MOST_RUNS_READ), self._totals(endpoint, samples, drifted)]
        if new := [endpoint for endpoint, runs in series.items() if len(runs) == 1]:
            self._notes.append(f"no history for {some_of(new)}: this is the first run, or the history was lost")
        known = [runs for runs in series.values() if len(runs) > 1]
        report = report._replace(
            findings=findings,
            changes=[_change(runs[-2], runs[-1]) for runs in known],
            trend=[run for runs in series.values() for run in runs[-_RUNS_IN_A_CHART:]],
        )
        if self._source != "probe":  # a gate's own run is no evidence that the nightly job is alive
            return report
        store.add_runs([runs[-1] for runs in series.values()], list(self._case_totals(results)))
        failing = [run for runs in series.values() for run in takewhile(lambda run: run.failed, reversed(runs))]
        return report._replace(
            failing_since=min((run.created_at for run in failing), default=None),
            was_failing=any(runs[-2].failed for runs in known) if known else None,
        )

    def _totals(self, endpoint: str, samples: Sequence[Sample], drifted: Sequence[Finding]) -> RunTotals:
        findings = [*drifted, *(finding for sample in samples for finding in sample.findings)]
        return RunTotals(
            created_at=self._started_at,
            run_id=self.run_id,
            endpoint=endpoint,
            samples=len(samples),  # a skipped sample counts: it is one that did not pass
            accepted=sum(sample.accepted for sample in samples),
            latency_ms=latency_percentile(samples, 0.5),
            signals=" ".join(sorted({finding.signal for finding in findings})),
            failed=int(any(sample.fails for sample in samples)),
        )

    def _case_totals(self, results: Sequence[Sequence[Sample]]) -> Iterator[CaseTotals]:
        for call, sha, samples in zip(self._calls, self._request_shas, results, strict=True):
            yield CaseTotals(
                run_id=self.run_id,
                endpoint=call.endpoint.name,
                prompt=call.prompt.name,
                request_sha=sha,
                samples=len(samples),
                accepted=sum(sample.accepted for sample in samples),
                bad_answers=sum(is_bad_output(sample) for sample in samples),
            )

    def _drift(self, endpoint: str, samples: Sequence[Sample]) -> Iterator[Finding]:
        by_prompt = self._runs_by_prompt(endpoint)
        fresh = [prompt for prompt, runs in by_prompt.items() if len(runs) == 1]
        if fresh and self._store and self._store.runs(endpoint, 1):
            self._notes.append(f"a new baseline starts on {endpoint} for what is new or changed: {some_of(fresh)}")
        failing = {sample.prompt for sample in samples if sample.fails}
        peers = peers_of(by_prompt.values())
        for prompt, runs in by_prompt.items():
            for finding in drift(runs, peers):
                if finding.signal is not Signal.DRIFT_PASS_RATE or prompt not in failing:  # one cause is told once
                    labelled = finding._replace(prompt=prompt, endpoint=endpoint)
                    yield at(labelled, self._project.contract, ("endpoints", endpoint))

    def _runs_by_prompt(self, endpoint: str) -> dict[str, list[Run]]:
        """For each prompt that this run has observed, its earlier runs and then this one."""
        if self._store is None or self._store.failure:
            return {}
        if endpoint not in self._baselines:
            baseline: dict[str, list[Run]] = {}
            for run in self._store.runs(endpoint, BASELINE_RUNS):
                for prompt, rows in self._observed(self._store, endpoint, run.run_id, bool(run.failed)).items():
                    baseline.setdefault(prompt, []).append(rows)
            self._baselines[endpoint] = baseline
        now = self._observed(self._store, endpoint, self.run_id, failed=False)
        return {prompt: [*self._baselines[endpoint].get(prompt, []), now[prompt]] for prompt in sorted(now)}

    def _observed(self, store: Store, endpoint: str, run_id: str, failed: bool) -> dict[str, list[Observation]]:
        """By prompt, the attempts of a run that say something about the model.

        An outage does not, where it was waited out or has failed a run already. Were it counted, the night on which
        it ends would raise drift.
        """
        counts_outages = not failed and not self._project.policy.probe.is_sequential
        by_prompt: dict[str, list[Observation]] = {}
        for prompt, row in store.observations(endpoint, run_id):
            if (prompt, row.request_sha) in self._requests[endpoint] and _is_evidence(row, counts_outages):
                by_prompt.setdefault(prompt, []).append(row)
        return by_prompt


def _is_evidence(row: Observation, counts_outages: bool) -> bool:
    if row.status == "accepted":
        return True
    signals = set(row.signals.split())
    if signals & _NOT_THE_MODELS_REPLY:
        return False
    return counts_outages or bool(row.input_tokens) or bool(signals & _OUTPUT_SIGNALS)


def _change(before: RunTotals, now: RunTotals) -> str:
    old, new = set(before.signals.split()), set(now.signals.split())
    parts = [f"{now.accepted} of {now.samples} passed (was {before.accepted} of {before.samples})"]
    if now.latency_ms and before.latency_ms:
        parts.append(f"median latency {milliseconds(now.latency_ms)} (was {milliseconds(before.latency_ms)})")
    if new - old:
        parts.append(f"new: {', '.join(sorted(new - old))}")
    if old - new:
        parts.append(f"gone: {', '.join(sorted(old - new))}")
    return f"{now.endpoint}: {'; '.join(parts)}"
