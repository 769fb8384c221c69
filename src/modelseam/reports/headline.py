"""How each endpoint stands after a run, and the run in one line. Neither holds a reply's text or a secret."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from modelseam.errors import some_of
from modelseam.reports.causes import Cause, Occurrence, causes
from modelseam.reports.escape import for_log, one_line
from modelseam.reports.layout import day
from modelseam.reports.naming import contract_name
from modelseam.reports.report import Report, Sample
from modelseam.reports.totals import outcome
from modelseam.signals import Signal

LIVE_RUNS = ("probe", "gate")
_MOST_ENDPOINTS, _MOST_CAUSES = 2, 2
_LONGEST_HEADLINE = 240  # GitHub takes a title of 256 characters


class EndpointState(NamedTuple):
    """Counts are of cases, not samples, since a case that fails is sampled more often than one that passes."""

    name: str
    host: str | None
    models: list[str]  # the ids that answered, or the one asked for where none did
    cases: int
    good_cases: int
    good_prompts: list[str]
    unsent_cases: int  # as when the endpoint was found to be down
    fails: bool


def endpoint_states(report: Report) -> list[EndpointState]:
    by_endpoint: dict[str, list[Sample]] = {}
    for sample in report.results:
        by_endpoint.setdefault(sample.endpoint, []).append(sample)
    return [_state(name, samples) for name, samples in by_endpoint.items()]


def _state(name: str, samples: Sequence[Sample]) -> EndpointState:
    cases = {(sample.prompt, sample.case) for sample in samples}
    failed = {(sample.prompt, sample.case) for sample in samples if sample.fails}
    good = {(sample.prompt, sample.case) for sample in samples if sample.accepted} - failed
    bad_prompts = {prompt for prompt, _ in cases - good}
    sent = [sample for sample in samples if sample.status != "skipped"]
    return EndpointState(
        name=name,
        host=next((sample.host for sample in samples if sample.host), None),
        models=list(dict.fromkeys(sample.model_id for sample in sent or samples)),
        cases=len(cases),
        good_cases=len(good),
        good_prompts=sorted({prompt for prompt, _ in good} - bad_prompts),
        unsent_cases=len(cases - {(sample.prompt, sample.case) for sample in sent}),
        fails=bool(failed),
    )


def headline(report: Report, repository: str = "modelseam") -> str:
    """Such as "billing: 0 of 10 on openrouter.ai, HTTP 503, since 3 January".

    It starts with the contract's name, or with `repository` for the contract at the top.
    """
    found = causes(report)
    failures = [cause for cause in found if cause.fails]
    if report.errors or report.comparison or report.command not in LIVE_RUNS or not report.results:
        parts = [f"{report.command} {outcome(report)}", _signals(failures or found)]
    elif failures:
        parts = [_failing_endpoints(report, failures)]
    else:
        parts = [_all_endpoints(report), "passing again" if report.was_failing else ""]
        parts.append(f"warning: {_signals(found)}" if found else "")
    if report.command == "gate" and report.results:
        parts.insert(0, "release blocked" if report.exit_status else "gate passed")
    if report.exit_status and report.failing_since:
        parts.append(f"since {day(report.failing_since)}")
    return title(report, repository, ", ".join(filter(None, parts)))


def title(report: Report, repository: str, text: str) -> str:
    """One line of plain text that starts with the contract's name."""
    line = for_log(one_line(f"{contract_name(report.folder, report.contract) or repository}: {text}"))
    return line if len(line) <= _LONGEST_HEADLINE else f"{line[:_LONGEST_HEADLINE]}…"


def _signals(found: Sequence[Cause]) -> str:
    return some_of(list(dict.fromkeys(cause.signal.value for cause in found)), _MOST_CAUSES)


def _count(state: EndpointState, states: Sequence[EndpointState]) -> str:
    shares_its_host = sum(other.host == state.host for other in states) > 1
    where = f"{state.host} ({state.name})" if state.host and shares_its_host else state.host or state.name
    return f"{state.good_cases:,} of {state.cases:,} on {where}"


def _all_endpoints(report: Report) -> str:
    states = endpoint_states(report)
    if len(states) == 1:
        return _count(states[0], states)
    good, cases = sum(state.good_cases for state in states), sum(state.cases for state in states)
    return f"{good:,} of {cases:,} on {len(states):,} endpoints"


def _failing_endpoints(report: Report, failures: Sequence[Cause]) -> str:
    states = endpoint_states(report)
    occurrences = [each for cause in failures for each in cause.occurrences]
    parts = []
    for state in (state for state in states if state.fails):
        here = [each for each in occurrences if each.sample and each.endpoint == state.name]
        commonest = [symptom for symptom, _ in Counter(map(_symptom, here)).most_common()]
        parts.append(f"{_count(state, states)}, {some_of(commonest, _MOST_CAUSES)}")
        if state.good_prompts and len({each.prompt for each in here}) == 1:
            parts[-1] += f" in {here[0].prompt}"
    if not parts:
        return f"{_all_endpoints(report)}, but {_signals(failures)}"
    more = len(parts) - _MOST_ENDPOINTS
    return "; ".join(parts[:_MOST_ENDPOINTS] + ([f"and on {more:,} more"] if more > 0 else []))


def _symptom(occurrence: Occurrence) -> str:
    signal, sample = occurrence.finding.signal, occurrence.sample
    if sample and sample.http_status and sample.http_status >= 300:
        return f"HTTP {sample.http_status}"
    # The id is the endpoint's own text, and a chat would make a mention or a link of some.
    if sample and signal is Signal.MODEL_UNEXPECTED and re.fullmatch(r"(?!.*//)[\w./:-]{1,80}", sample.model_id):
        return f"answered by {sample.model_id}"
    return signal.value
