"""The report for a terminal or a log."""

from collections.abc import Iterator

from modelseam.reports.escape import for_log, one_line
from modelseam.reports.layout import Cause, Table, causes, docs_link, outcome, place, tables, totals
from modelseam.reports.report import Report

_MOST_OCCURRENCES, _MOST_FIXES = 25, 3


def render_text(report: Report) -> str:
    errors = [f"error: {': '.join(filter(None, [place(report, e.file, e.line), e.message]))}" for e in report.errors]
    found = causes(report)
    blocks = [
        *(list(table_lines(table)) for table in tables(report)),
        ["Since the last run:", *(f"  {change}" for change in report.changes)] if report.changes else [],
        *(list(_cause_lines(cause, report)) for cause in found),
        errors,
        [f"note: {note}" for note in report.notes],
        [f"Runbook: {report.runbook}"] if report.runbook and any(cause.fails for cause in found) else [],
        [": ".join(filter(None, [f"modelseam {report.command} {outcome(report)}", totals(report)]))],
    ]
    return for_log("\n\n".join("\n".join(map(one_line, block)) for block in blocks if block) + "\n")


def _cause_lines(cause: Cause, report: Report) -> Iterator[str]:
    stale = " A stale answer stands in." if cause.action == "stale" else ""
    yield f"{'FAIL' if cause.fails else 'WARN'} {cause.signal}: {cause.signal.meaning}{stale}"
    for label, finding, times in cause.occurrences[:_MOST_OCCURRENCES]:
        parts = [place(report, finding.file, finding.line), label, finding.message]
        yield f"  {': '.join(filter(None, parts))}{f' ({times} times)' if times > 1 else ''}"
        if finding.diff:
            yield from (f"    {line}".rstrip() for line in finding.diff.split("\n"))
    if (more := len(cause.occurrences) - _MOST_OCCURRENCES) > 0:
        yield f"  and {more:,} more; --format json lists them all"
    yield f"  What to do: {cause.signal.cure}"
    yield from (f"    {fix}" for fix in cause.fixes[:_MOST_FIXES])
    yield f"  More: {docs_link(cause.signal)}"


def table_lines(table: Table) -> Iterator[str]:
    rows = [[one_line(text) for text in row] for row in (table.columns, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)).rstrip()
