"""The job summary and the issues. Other people's text appears only as code, where GitHub leaves it alone.

Each function that takes `most` shows at most so many groups of a cause, and ten times as many rows of a list.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from urllib.parse import quote

from modelseam.bounds import MIB
from modelseam.reports.causes import Cause, Group, Occurrence, causes, how_often
from modelseam.reports.chart import trend_charts
from modelseam.reports.escape import code, fenced, for_log, in_table, prose
from modelseam.reports.headline import LIVE_RUNS, EndpointState, endpoint_states
from modelseam.reports.layout import Table, docs_link, moment, place, plural, sentence
from modelseam.reports.naming import contract_name
from modelseam.reports.report import Comparison, ModelFailure, Report
from modelseam.reports.tables import (
    accepted_table,
    changed_values_table,
    comparison_caveats,
    comparison_table,
    result_tables,
)
from modelseam.reports.totals import outcome, totals
from modelseam.signals import Signal

SUMMARY_BYTES = MIB - 4096  # GitHub drops a step's whole summary one byte past 1 MiB
_ICONS = {"pass": "✅", "warn": "⚠️", "fail": "❌", "error": "❌"}
_ROWS_FOR_EACH_GROUP = 10
_UNFOLDED_GROUPS, _UNFOLDED_SUBJECTS, _UNFOLDED_ROWS = 3, 3, 12  # any more are behind a click
_MOST_NAMES = 5


def render_markdown(report: Report, most_bytes: int = SUMMARY_BYTES) -> str:
    return _that_fits(report, lambda most: _summary_blocks(report, most), most_bytes)


def render_failure(report: Report, most_bytes: int) -> str:
    """Only what someone needs who must act on a failed run."""
    failures = [cause for cause in causes(report) if cause.fails]
    return _that_fits(report, lambda most: _finding_blocks(report, failures, most), most_bytes)


def render_cause(report: Report, cause: Cause, most_bytes: int) -> str:
    return _that_fits(report, lambda most: _cause_blocks(cause, report, most), most_bytes)


def _that_fits(report: Report, blocks: Callable[[int], Iterable[str]], most_bytes: int) -> str:
    for most in (10, 3, 1, 0):
        text = for_log("\n\n".join(blocks(most)) + "\n")
        if len(text.encode()) <= most_bytes:
            return text
    return for_log(f"{_heading(report)}\n\nThere is no room for more here. The JSON report has everything.\n")


def _heading(report: Report) -> str:
    heading = f"## {_ICONS[report.verdict]} modelseam {report.command} {outcome(report)}"
    name = contract_name(report.folder, report.contract) or report.contract
    return f"{heading}: {code(name)}" if name else heading


def _summary_blocks(report: Report, most: int) -> Iterator[str]:
    most_rows = most * _ROWS_FOR_EACH_GROUP
    yield _heading(report)
    if report.comparison:
        yield from _comparison_blocks(report.comparison, most_rows)
    # A failed probe opens with how its endpoints stand, and a comparison with its table.
    totals_come_last = bool(report.comparison or _failing_endpoints(report))
    summary = [prose(sentence(text))] if (text := totals(report)) else []
    if not totals_come_last:
        yield from summary
    yield from _finding_blocks(report, causes(report), most)
    if report.changes:
        yield "### Since the last run"
        yield from _bullets([prose(change) for change in report.changes], most_rows)
    yield from _result_blocks(report, most_rows)
    if report.notes:
        yield "### Notes"
        yield from _bullets([prose(note) for note in report.notes], most_rows)
    if totals_come_last:
        yield from summary
    yield from trend_charts(report.trend, most_endpoints=min(most, 4))


def _finding_blocks(report: Report, found: Sequence[Cause], most: int) -> Iterator[str]:
    most_rows = most * _ROWS_FOR_EACH_GROUP
    yield from _state_blocks(report, most_rows)
    if report.runbook and any(cause.fails for cause in found):
        yield f"[Open the runbook](<{quote(report.runbook, safe=':/?&=#%+,;@~')}>)"
    errors = [_about(place(report, error.file, error.line), prose(error.message)) for error in report.errors]
    yield from _bullets(errors, most_rows)
    for cause in found:
        yield from _cause_blocks(cause, report, most)


def _failing_endpoints(report: Report) -> list[EndpointState]:
    return [state for state in endpoint_states(report) if state.fails] if report.command in LIVE_RUNS else []


def _state_blocks(report: Report, most_rows: int) -> Iterator[str]:
    """What broke and how widely, since when, and what is still fine."""
    failing = _failing_endpoints(report)
    lines = [f"**Failing:** {_failing_line(state)}" for state in failing]
    if report.exit_status and report.failing_since:
        lines.append(f"**Since:** {moment(report.failing_since)}")
    if failing:
        fine = [_fine_line(state) for state in endpoint_states(report) if state.good_cases]
        lines += [f"**Still fine:** {line}" for line in fine or ["nothing that was probed"]]
    yield from _bullets(lines, most_rows)


def _failing_line(state: EndpointState) -> str:
    where = code(state.name) + (f" at {code(state.host)}" if state.host else "")
    cases = f"{state.cases - state.good_cases:,} of {plural(state.cases, 'case')}"
    unsent = f" ({state.unsent_cases:,} not sent, because calls were stopped)" if state.unsent_cases else ""
    return f"{cases} on {where}, with the model {_names(state.models)}{unsent}"


def _fine_line(state: EndpointState) -> str:
    if state.good_cases == state.cases:
        return f"every case on {code(state.name)}"
    cases = f"{plural(state.good_cases, 'case')} on {code(state.name)}"
    return f"{cases}, including {_names(state.good_prompts)}" if state.good_prompts else cases


def _signal_heading(signal: Signal, fails: bool, meaning: str) -> str:
    return f"{_ICONS['fail' if fails else 'warn']} [`{signal}`]({docs_link(signal)}): {meaning}"


def _cause_blocks(cause: Cause, report: Report, most: int) -> Iterator[str]:
    yield f"### {_signal_heading(cause.signal, cause.fails, cause.meaning)}"
    shown = [list(_group_blocks(group, report, most * _ROWS_FOR_EACH_GROUP)) for group in cause.groups[:most]]
    for blocks in shown[:_UNFOLDED_GROUPS]:
        yield from blocks
    if rest := [block for blocks in shown[_UNFOLDED_GROUPS:] for block in blocks]:
        yield from _folded(f"{len(cause.groups) - _UNFOLDED_GROUPS:,} more", [*rest, *_left_out(cause.groups, most)])
    else:
        yield from _left_out(cause.groups, most)
    if cause.consequences:
        yield f"This also explains {_names(cause.consequences)}."
    yield f"**What to do:** {cause.signal.cure}"
    if fixes := cause.fixes[: min(most, 3)]:
        yield fenced("\n".join(fixes), "sh")


def _group_blocks(group: Group, report: Report, most_rows: int) -> Iterator[str]:
    example = group.example
    if len(group.subjects) == 1:
        yield _occurrence_line(group.occurrences, report, with_message=True)
    else:
        extent = f"**{group.extent}**" + (f" on {code(example.endpoint)}" if example.endpoint else "")
        if evidence := _evidence(example):
            extent += f": {evidence}" if group.is_uniform else f", for example: {evidence}"
        yield extent
        lines = [_occurrence_line(each, report, with_message=not group.is_uniform) for each in group.subjects.values()]
        listed = _bullets(lines, most_rows)
        yield from _folded("Which ones", listed) if len(lines) > _UNFOLDED_SUBJECTS else listed
    if example.finding.diff:
        yield fenced(example.finding.diff, "diff")


def _occurrence_line(occurrences: Sequence[Occurrence], report: Report, *, with_message: bool) -> str:
    first = occurrences[0]
    # A place in the contract adds nothing to the label of a call. One in a prompt or in the user's code does.
    is_worth_showing = not first.label or (first.sample is None and first.finding.file != report.contract)
    where = place(report, first.finding.file, first.finding.line) if is_worth_showing else ""
    line = _about(where, _about(first.label, _evidence(first) if with_message else ""))
    return (line or "Raised") + how_often(occurrences)


def _evidence(occurrence: Occurrence) -> str:
    """Nothing where the message only repeats the heading, as in a report without content."""
    finding = occurrence.finding
    return "" if finding.message == finding.signal.meaning else prose(finding.message)


def _about(subject: str, text: str) -> str:
    return ": ".join(filter(None, [code(subject) if subject else "", text]))


def _comparison_blocks(comparison: Comparison, most_rows: int) -> Iterator[str]:
    yield from table_blocks(comparison_table(comparison), most_rows)
    yield from (f"> {prose(caveat)}" for caveat in comparison_caveats(comparison))
    for heading, is_new in (("What breaks", True), ("What already fails with today's model", False)):
        if failures := [failure for failure in comparison.failures if failure.is_new == is_new]:
            yield f"### {heading}"
            yield from _bullets([_failure_item(failure) for failure in failures], most_rows)
    if comparison.changed_values:
        yield "### Values that changed"
        yield "Today's model gave the same value each time, and a candidate gave another."
        yield from table_blocks(changed_values_table(comparison.changed_values), most_rows)


def _failure_item(failure: ModelFailure) -> str:
    heading = _signal_heading(failure.signal, failure.is_new, failure.signal.meaning)
    extent = f"{plural(failure.failed, 'sample')} of {_names(failure.prompts)} on {code(failure.model)}"
    return f"{heading}\n  - {extent}\n  - For example: {prose(failure.message)}"


def _result_blocks(report: Report, most_rows: int) -> Iterator[str]:
    is_replay = not (report.stats or report.drills or report.comparison)
    for table in [accepted_table(report.results)] if is_replay else result_tables(report):
        # After a failure the causes are what to read, except in a drill, whose table is the result.
        is_in_the_way = not report.drills and (report.exit_status or len(table.rows) > _UNFOLDED_ROWS)
        if table.rows and is_in_the_way:
            yield from _folded("The results of each prompt", table_blocks(table, most_rows))
        elif table.rows:
            yield "### Results"
            yield from table_blocks(table, most_rows)


def table_blocks(table: Table, most_rows: int) -> Iterator[str]:
    table = table.without_empty_columns()
    rows = [table.columns, ["---" for _ in table.columns]]
    for row in table.rows[:most_rows]:
        cells = [code(text) if index < table.names else prose(text) for index, text in enumerate(row)]
        rows.append([in_table(cell) for cell in cells])
    yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
    yield from _left_out(table.rows, most_rows)


def _names(names: Sequence[str]) -> str:
    shown = ", ".join(map(code, names[:_MOST_NAMES]))
    return f"{shown} and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else shown


def _folded(summary: str, blocks: Iterable[str]) -> Iterator[str]:
    yield f"<details><summary>{summary}</summary>"
    yield from blocks
    yield "</details>"


def _bullets(items: Sequence[str], most: int) -> Iterator[str]:
    if items[:most]:
        yield "\n".join(f"- {item}" for item in items[:most])
    yield from _left_out(items, most)


def _left_out(items: Sequence[object], most: int) -> Iterator[str]:
    if len(items) > most:
        yield f"_{len(items) - most:,} more left out here. The JSON report lists them all._"
