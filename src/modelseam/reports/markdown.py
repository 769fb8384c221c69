"""The job summary. Other people's text appears only as code, where GitHub leaves it alone."""

from collections.abc import Iterator, Sequence
from urllib.parse import quote

from modelseam.bounds import MIB
from modelseam.reports.chart import trend_charts
from modelseam.reports.escape import cell, code, fenced, for_log
from modelseam.reports.layout import (
    Cause,
    Table,
    accepted_table,
    causes,
    docs_link,
    outcome,
    place,
    tables,
    totals,
)
from modelseam.reports.report import Report

SUMMARY_BYTES = MIB - 4096  # GitHub drops a step's whole summary one byte past 1 MiB
_ICONS = {"pass": "✅", "warn": "⚠️", "fail": "❌", "error": "❌"}
_ROWS_FOR_EACH_OCCURRENCE = 10


def render_markdown(report: Report, most_bytes: int = SUMMARY_BYTES) -> str:
    for most in (10, 3, 1, 0):
        text = for_log("\n\n".join(_blocks(report, most)) + "\n")
        if len(text.encode()) <= most_bytes:
            return text
    return f"{_heading(report)}\n\nThere is no room for more here. The JSON report has everything.\n"


def runbook_link(url: str) -> str:
    return f"[Open the runbook](<{quote(url, safe=':/?&=#%+,;@~')}>)"


def _heading(report: Report) -> str:
    return f"## {_ICONS[report.verdict]} modelseam {report.command} {outcome(report)}"


def _blocks(report: Report, most: int) -> Iterator[str]:
    """`most` is how many occurrences of a cause there is room for."""
    most_rows = most * _ROWS_FOR_EACH_OCCURRENCE
    found = causes(report)
    yield _heading(report)
    if summary := totals(report):
        yield f"{summary[0].upper()}{summary[1:]}."
    if report.runbook and any(cause.fails for cause in found):
        yield runbook_link(report.runbook)
    errors = [
        " ".join(code(part) for part in (place(report, e.file, e.line), e.message) if part) for e in report.errors
    ]
    yield from _bullets(errors, most_rows)
    for cause in found:
        yield from _cause_blocks(cause, report, most)
    if report.changes:
        yield "### Since the last run"
        yield from _bullets([code(change) for change in report.changes], most_rows)
    for table in tables(report) or [accepted_table(report)]:
        if table.rows:
            yield "### Results"
            yield from table_blocks(table, most_rows)
    yield from trend_charts(report.trend, most_endpoints=min(most, 4))
    if report.notes:
        yield "### Notes"
        yield from _bullets([code(note) for note in report.notes], most_rows)


def _cause_blocks(cause: Cause, report: Report, most: int) -> Iterator[str]:
    stale = " A stale answer stands in." if cause.action == "stale" else ""
    icon = _ICONS["fail" if cause.fails else "warn"]
    yield f"### {icon} [`{cause.signal}`]({docs_link(cause.signal)}): {cause.signal.meaning}{stale}"
    for label, finding, times in cause.occurrences[:most]:
        where = code(label or place(report, finding.file, finding.line)) if label or finding.file else ""
        yield "- " + f"**{where}** " * bool(where) + code(finding.message) + f" ({times} times)" * (times > 1)
        if finding.diff:
            yield fenced(finding.diff, "diff")
    yield from _left_out(len(cause.occurrences) - most)
    yield f"**What to do:** {cause.signal.cure}"
    if fixes := cause.fixes[: min(most, 3)]:
        yield fenced("\n".join(fixes), "sh")


def _bullets(items: Sequence[str], most: int) -> Iterator[str]:
    if items[:most]:
        yield "\n".join(f"- {item}" for item in items[:most])
    yield from _left_out(len(items) - most)


def table_blocks(table: Table, most: int) -> Iterator[str]:
    rows = [[*map(cell, row[: table.names]), *row[table.names :]] for row in table.rows[:most]]
    yield "\n".join(f"| {' | '.join(row)} |" for row in (table.columns, ["---"] * len(table.columns), *rows))
    yield from _left_out(len(table.rows) - most)


def _left_out(count: int) -> Iterator[str]:
    if count > 0:
        yield f"_{count:,} more left out here. The JSON report lists them all._"
