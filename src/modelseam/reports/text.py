"""The report for a terminal or a log."""

from collections.abc import Iterator

from modelseam.errors import some_of
from modelseam.reports.causes import Cause, Group, causes, how_often
from modelseam.reports.escape import for_log, one_line
from modelseam.reports.layout import Table, docs_link, moment, place, plural
from modelseam.reports.report import Comparison, Report
from modelseam.reports.tables import changed_values_table, comparison_caveats, comparison_table, result_tables
from modelseam.reports.totals import outcome, totals

_MOST_GROUPS, _MOST_NAMES, _MOST_FIXES, _MOST_CHANGED_VALUES = 25, 10, 3, 40
_SEE_JSON = "--format json lists them all"


def render_text(report: Report) -> str:
    blocks = ["\n".join(map(one_line, lines)) for lines in _blocks(report) if lines]
    return for_log("\n\n".join(blocks) + "\n")


def _blocks(report: Report) -> Iterator[list[str]]:
    found = causes(report)
    if report.comparison:
        yield from _comparison_blocks(report.comparison)
    for table in result_tables(report):
        yield list(table_lines(table))
    if report.changes:
        yield ["Since the last run:", *(f"  {change}" for change in report.changes)]
    for cause in found:
        yield list(_cause_lines(cause, report))
    yield [_joined("error", place(report, error.file, error.line), error.message) for error in report.errors]
    yield [f"note: {note}" for note in report.notes]
    if report.exit_status and report.failing_since:
        yield [f"Failing since {moment(report.failing_since)}."]
    if report.runbook and any(cause.fails for cause in found):
        yield [f"Runbook: {report.runbook}"]
    yield [_joined(f"modelseam {report.command} {outcome(report)}", totals(report))]


def _joined(*parts: str) -> str:
    return ": ".join(filter(None, parts))


def _cause_lines(cause: Cause, report: Report) -> Iterator[str]:
    yield f"{'FAIL' if cause.fails else 'WARN'} {cause.signal}: {cause.meaning}"
    for group in cause.groups[:_MOST_GROUPS]:
        finding = group.example.finding
        first, *others = group_lines(group, report)
        is_in_one_place = len({(file, line) for _, file, line in group.subjects}) == 1
        yield f"  {_joined(place(report, finding.file, finding.line) if is_in_one_place else '', first)}"
        yield from (f"    {line}" for line in others)
        if finding.diff:
            yield from (f"    {line}".rstrip() for line in finding.diff.split("\n"))
    if (more := len(cause.groups) - _MOST_GROUPS) > 0:
        yield f"  and {more:,} more; {_SEE_JSON}"
    if cause.consequences:
        yield f"  This also explains {', '.join(cause.consequences)}."
    yield f"  What to do: {cause.signal.cure}"
    yield from (f"    {fix}" for fix in cause.fixes[:_MOST_FIXES])
    yield f"  More: {docs_link(cause.signal)}"


def group_lines(group: Group, report: Report) -> list[str]:
    """The evidence in one line and, where it holds for several prompts or places, a second line that names them."""
    example = group.example
    if len(group.subjects) == 1:
        return [_joined(example.label, example.finding.message) + how_often(group.occurrences)]
    names = some_of(group.prompts or [place(report, file, line) for _, file, line in group.subjects], _MOST_NAMES)
    extent = f"{group.extent} on {example.endpoint}" if example.endpoint else group.extent
    if group.is_uniform:
        return [example.finding.message, f"{extent}: {names}"]
    return [_joined(example.label, example.finding.message), f"much the same in {extent}: {names}"]


def _comparison_blocks(comparison: Comparison) -> Iterator[list[str]]:
    yield list(table_lines(comparison_table(comparison)))
    yield comparison_caveats(comparison)
    for failure in comparison.failures:
        level = "FAIL" if failure.is_new else "WARN"
        extent = f"{plural(failure.failed, 'sample')} of {plural(len(failure.prompts), 'prompt')}"
        yield [
            f"{level} {failure.signal} on {failure.model}: {failure.signal.meaning}",
            f"  {extent}: {some_of(failure.prompts, _MOST_NAMES)}",
            f"  for example: {failure.message}",
        ]
    if changes := comparison.changed_values:
        lines = ["Values that changed, where today's model gave the same one each time:"]
        lines += table_lines(changed_values_table(changes[:_MOST_CHANGED_VALUES]))
        if (more := len(changes) - _MOST_CHANGED_VALUES) > 0:
            lines.append(f"and {more:,} more; {_SEE_JSON}")
        yield lines


def table_lines(table: Table) -> Iterator[str]:
    table = table.without_empty_columns()
    rows = [[one_line(text) for text in row] for row in (table.columns, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)).rstrip()
