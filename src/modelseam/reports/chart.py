"""The trend as Mermaid charts. Only dates and numbers go inside a chart."""

import time
from collections.abc import Iterator, Sequence

from modelseam.history.rows import RunTotals
from modelseam.reports.escape import code

_STYLE = """---
config:
  xyChart: {width: 900, height: 320}
  themeVariables: {xyChart: {plotColorPalette: "#2f81f7"}}
---"""


def trend_charts(trend: Sequence[RunTotals], most_endpoints: int) -> Iterator[str]:
    by_endpoint: dict[str, list[RunTotals]] = {}
    for run in trend:
        by_endpoint.setdefault(run.endpoint, []).append(run)
    chartable = [(endpoint, runs) for endpoint, runs in by_endpoint.items() if len(runs) > 1]
    for endpoint, runs in chartable[:most_endpoints]:
        yield f"### Trend of {code(endpoint)}"
        if all(run.accepted == run.samples for run in runs):
            yield f"Everything passed in each of the last {len(runs)} runs."
        else:
            yield _chart("Pass rate (%)", runs, [100 * run.accepted / run.samples for run in runs], 100)
        # A run with no accepted sample has no latency, and a zero would look like good news.
        timed = [run for run in runs if run.latency_ms is not None]
        if len(timed) > 1:
            latencies = [run.latency_ms or 0.0 for run in timed]
            yield _chart("Median latency (ms)", timed, latencies, round(max(latencies) * 1.2) + 1)
    if (more := len(chartable) - most_endpoints) > 0:
        yield f"_The charts of {more:,} more endpoints are left out._"


def _chart(title: str, runs: Sequence[RunTotals], values: Sequence[float], top: int) -> str:
    days = [time.strftime("%m-%d", time.gmtime(run.created_at)) for run in runs]
    labels = []
    for index, day in enumerate(days):
        # Mermaid merges points that share a label, so the runs of one day are numbered.
        number = f" #{days[: index + 1].count(day)}" if days.count(day) > 1 else ""
        labels.append(f'"{day}{number}"')
    return "\n".join(
        [
            f"```mermaid\n{_STYLE}\nxychart-beta",
            f'  title "{title}"',
            f"  x-axis [{', '.join(labels)}]",
            f"  y-axis 0 --> {top}",
            f"  line [{', '.join(f'{value:.1f}' for value in values)}]\n```",
        ]
    )
