"""What earlier probes show of each request: how many samples it needs now, and whether it may be released."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from modelseam.contract.calls import Call, request_sha
from modelseam.contract.policy import GateRules, Policy
from modelseam.durations import show_duration
from modelseam.findings import Finding
from modelseam.history.rows import CaseTotals, RunTotals
from modelseam.history.store import Store, StoreError
from modelseam.probing.cases import SampledCase
from modelseam.probing.sequential import PASSES_THAT_CONVINCE
from modelseam.signals import Signal

_DEFAULT_MIN_PASS_RATE = 0.95
_WINDOW_WITH_NO_RULES = 30 * 86400.0


class Nights:
    """The probes of these calls' endpoints, within the gate's window. A changed request has had none."""

    def __init__(self, store: Store | None, calls: Sequence[Call], policy: Policy) -> None:
        self._policy = policy
        self._failure: str | None = None if store else "the store is off"
        self._runs: dict[str, list[RunTotals]] = {}
        self._by_request: dict[tuple[str, str, str], list[CaseTotals]] = {}
        self._lost_nights: set[tuple[str, str]] = set()  # by endpoint and run
        self._since = time.time() - (policy.gate.window if policy.gate else _WINDOW_WITH_NO_RULES)
        try:
            for endpoint in dict.fromkeys(call.endpoint.name for call in calls):
                if store:
                    self._read(store, endpoint)
        except StoreError as error:
            self._failure = str(error)

    def _read(self, store: Store, endpoint: str) -> None:
        self._runs[endpoint] = store.runs(endpoint, max(1, self._policy.gate.min_runs) if self._policy.gate else 1)
        cases = store.cases(endpoint, self._since)
        self._lost_nights |= {(endpoint, run_id) for run_id in _runs_in_which_every_prompt_failed(cases)}
        for totals in cases:
            self._by_request.setdefault((endpoint, totals.prompt, totals.request_sha), []).append(totals)

    def _of(self, call: Call) -> list[CaseTotals]:
        return self._by_request.get((call.endpoint.name, call.prompt.name, request_sha(call)), [])

    def passes_wanted(self, calls: Sequence[Call], *, for_release: bool) -> list[int]:
        """For each call, how many passes it takes to trust it today, or 0 where the planned samples will do."""
        missing = [self._missing_nights(call) if for_release else 0 for call in calls]
        if not self._policy.probe.is_sequential:
            return missing if self._policy.gate else [0 for _ in calls]
        # The new cases of one prompt share its samples.
        new_cases = Counter(_key(call) for call, nights in zip(calls, missing, strict=True) if nights)
        wanted = []
        for call, nights in zip(calls, missing, strict=True):
            if self._last_failed_on_its_output(call):
                wanted.append(max(nights, PASSES_THAT_CONVINCE))
            elif nights:
                wanted.append(math.ceil(max(nights, PASSES_THAT_CONVINCE) / new_cases[_key(call)]))
            else:
                wanted.append(0)
        return wanted

    def _missing_nights(self, call: Call) -> int:
        if call.endpoint.name not in call.prompt.endpoints:  # a release does not rest on a fallback
            return 0
        needed = max(1, self._policy.gate.min_runs) if self._policy.gate else 1
        return max(0, needed - len({night.run_id for night in self._of(call) if night.accepted}))

    def _last_failed_on_its_output(self, call: Call) -> bool:
        """If it did, one lucky sample must not clear it."""
        answered = [night for night in self._of(call) if night.accepted or night.bad_answers]
        return bool(answered) and answered[-1].bad_answers > 0

    def problems(self, rules: GateRules, cases: Sequence[SampledCase]) -> Iterator[Finding]:
        """What keeps the history from backing a release. Each prompt is judged alone, so none can hide another."""
        by_endpoint: dict[str, dict[str, list[SampledCase]]] = {}
        for case in cases:
            prompt, endpoint = _key(case.call)
            if endpoint in case.call.prompt.endpoints:
                by_endpoint.setdefault(endpoint, {}).setdefault(prompt, []).append(case)
        for endpoint, prompts in by_endpoint.items():
            if problem := self._endpoint_problem(rules, endpoint):
                yield Finding(Signal.GATE_HISTORY, f'endpoint "{endpoint}" {problem}', endpoint=endpoint)
                continue
            for prompt, its_cases in prompts.items():
                if problem := self._pass_rate_problem(rules, its_cases) or self._evidence_problem(its_cases):
                    yield Finding(Signal.GATE_HISTORY, problem, prompt=prompt, endpoint=endpoint)

    def _endpoint_problem(self, rules: GateRules, endpoint: str) -> str | None:
        """This is how a nightly job that has stopped is noticed."""
        if self._failure:
            return f"has no history to show, because {self._failure}"
        runs = self._runs[endpoint]
        recent = [run for run in runs if run.created_at >= self._since]
        if len(recent) >= rules.min_runs:
            return None
        last = "no probe is on record"
        if runs:
            last = f"the last probe ran {show_duration(time.time() - runs[-1].created_at)} ago"
        return (
            f"has {len(recent)} of the {rules.min_runs} runs needed in the last {show_duration(rules.window)}; {last}"
        )

    def _pass_rate_problem(self, rules: GateRules, cases: Sequence[SampledCase]) -> str | None:
        # Two cases may make the same request, whose nights count once.
        by_request = {request_sha(case.call): self._of(case.call) for case in cases}
        nights = [night for its_nights in by_request.values() for night in its_nights]
        accepted = sum(night.accepted for night in nights)
        if rules.min_pass_rate is None:
            # The fresh samples show whether the endpoint has recovered, so its bad nights hold up no release.
            own = [night for night in nights if (night.endpoint, night.run_id) not in self._lost_nights]
            needed, samples = _DEFAULT_MIN_PASS_RATE, accepted + sum(night.bad_answers for night in own)
        else:
            needed, samples = rules.min_pass_rate, sum(night.samples for night in nights)
        if not samples or accepted / samples >= needed:
            return None
        window = show_duration(rules.window)
        return f"passed {accepted} of {samples} samples in the last {window}, and {needed:.1%} are needed"

    def _evidence_problem(self, cases: Sequence[SampledCase]) -> str | None:
        """A fresh sample that passed stands in for a night. One that failed is reported by itself."""
        missing = max(self._missing_nights(case.call) for case in cases)
        fresh = sum(case.standing.passes for case in cases)
        if fresh >= missing or not all(case.standing.holds for case in cases if case.standing.planned or case.samples):
            return None
        return f"lacks {missing} nights, and the budget allowed only {fresh} fresh in their place; raise `probe.budget`"


def _runs_in_which_every_prompt_failed(cases: Sequence[CaseTotals]) -> list[str]:
    """The fault of such a night is the endpoint's, whatever it answered. One prompt alone cannot show that."""
    prompts: dict[str, set[str]] = {}
    for totals in cases:
        prompts.setdefault(totals.run_id, set()).add(totals.prompt)
    passed_something = {totals.run_id for totals in cases if totals.accepted}
    return [run_id for run_id, names in prompts.items() if len(names) > 1 and run_id not in passed_something]


def _key(call: Call) -> tuple[str, str]:
    return call.prompt.name, call.endpoint.name
