"""Sums up stored attempts by model and by prompt, and lays the sums out as tables."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from modelseam.history.rows import Tally
from modelseam.model_names import same_model
from modelseam.reports.escape import for_log
from modelseam.reports.layout import UNKNOWN, Table, dollars, milliseconds, plural
from modelseam.reports.markdown import table_blocks
from modelseam.reports.stats import percentile
from modelseam.reports.text import table_lines


def by_model(tallies: Sequence[Tally], is_unexpected: Callable[[Tally], bool]) -> list[dict[str, Any]]:
    groups: dict[str, list[Tally]] = {}
    for tally in tallies:
        groups.setdefault(tally.model_id, []).append(tally)
    return [
        {
            "model_id": model,
            "count": _attempts(group),
            "unexpected": any(is_unexpected(tally) for tally in group),
            "from_mock": _attempts([tally for tally in group if tally.source == "mock"]),
            "cost": _cost(group),
        }
        for model, group in sorted(groups.items(), key=lambda item: _attempts(item[1]), reverse=True)
    ]


def by_prompt(tallies: Sequence[Tally]) -> list[dict[str, Any]]:
    """Each prompt's totals, and under `models` the same for each model, with the mock's answers apart."""
    groups: dict[str, list[Tally]] = {}
    for tally in tallies:
        groups.setdefault(tally.prompt, []).append(tally)
    return [{"prompt": name, **_totals(group), "models": _models_of(group)} for name, group in sorted(groups.items())]


def _models_of(tallies: Sequence[Tally]) -> list[dict[str, Any]]:
    answering = {(tally.endpoint, tally.model_id) for tally in tallies if _was_answered(tally)}
    groups: dict[tuple[bool, str], list[Tally]] = {}
    for tally in tallies:
        groups.setdefault((tally.source == "mock", _model_meant(tally, answering)), []).append(tally)
    return [{"model_id": model, "mock": mock, **_totals(group)} for (mock, model), group in sorted(groups.items())]


def _model_meant(tally: Tally, answering: set[tuple[str, str]]) -> str:
    """An error names no model, so it is stored under the one asked for. It counts against that model's snapshot."""
    if (tally.endpoint, tally.model_id) in answering:
        return tally.model_id
    snapshots = [
        model for endpoint, model in answering if endpoint == tally.endpoint and same_model(tally.model_id, model)
    ]
    return snapshots[0] if len(snapshots) == 1 else tally.model_id


def _totals(tallies: Sequence[Tally]) -> dict[str, Any]:
    finals = [tally for tally in tallies if tally.final and tally.status != "cancelled"]
    asked = _attempts(finals)
    passed = _attempts([tally for tally in finals if tally.status == "accepted"])
    repaired = _attempts([tally for tally in finals if tally.repair])
    accepted = [tally for tally in tallies if tally.status == "accepted"]
    latencies = [(tally.latency_ms, tally.attempts) for tally in accepted if tally.latency_ms is not None]
    signals: Counter[str] = Counter()
    for tally in tallies:
        for signal in tally.signals.split():
            signals[signal] += tally.attempts
    return {
        "asks": asked,
        "attempts": _attempts(tallies),
        "pass_rate": passed / asked if asked else None,
        "repair_rate": repaired / asked if asked else None,
        "p50_ms": percentile(latencies, 0.5),
        "p95_ms": percentile(latencies, 0.95),
        "total_tokens": sum(tally.tokens or 0 for tally in tallies),
        "cost": _cost(tallies),
        "unpriced": sum(tally.attempts - tally.priced_attempts for tally in _paid(tallies)),
        "signals": dict(signals.most_common()),
    }


def _attempts(tallies: Sequence[Tally]) -> int:
    return sum(tally.attempts for tally in tallies)


def _was_answered(tally: Tally) -> bool:
    return tally.status == "accepted" or bool(tally.tokens)


def _paid(tallies: Sequence[Tally]) -> list[Tally]:
    """An error that reports no tokens is taken to be free, and so is the mock."""
    return [tally for tally in tallies if tally.source != "mock" and (_was_answered(tally) or tally.cost)]


def _cost(tallies: Sequence[Tally]) -> float | None:
    """Of the attempts whose cost is known. None if there are none."""
    known = [tally.cost for tally in _paid(tallies) if tally.cost is not None]
    return round(sum(known), 10) if known else None


def render_history(summary: dict[str, Any], *, as_markdown: bool) -> str:
    if not summary["models"]:
        return f"The store holds no attempts from the last {summary['since']}. Try a longer --since.\n"
    blocks = [f"The last {summary['since']}:"]
    if summary["from_mock"]:
        blocks.append(
            f"Warning: {plural(summary['from_mock'], 'attempt')} went to the mock, and not to a model. "
            "Outside a test, unset `MODELSEAM_MOCK_URL`."
        )
    for table in _tables(summary):
        if table.rows:
            blocks.append("\n".join(table_blocks(table, len(table.rows)) if as_markdown else table_lines(table)))
    return for_log("\n\n".join(blocks) + "\n")


def _tables(summary: dict[str, Any]) -> Iterator[Table]:
    models = [(model["model_id"], f"{model['count']:,}", _remarks(model)) for model in summary["models"]]
    yield Table(("Model", "Attempts", ""), models, names=1)

    columns = ("Prompt", "Model", "Asks", "Pass rate", "Repair rate", "p50", "p95", "Tokens", "Cost", "Signals")
    rows = [_row(prompt["prompt"], model) for prompt in summary["prompts"] for model in prompt["models"]]
    yield Table(columns, rows, names=2)

    rejected = [
        (each["prompt"], each["endpoint"], each["signal"], f"modelseam replay {each['id']}")
        for each in summary["rejected"]
    ]
    yield Table(("Lately rejected", "Endpoint", "Signal", "To judge it again"), rejected, names=2)


def _remarks(model: dict[str, Any]) -> str:
    remarks = []
    if model["unexpected"]:
        remarks.append("unexpected")
    if model["from_mock"]:
        remarks.append(f"{model['from_mock']:,} from the mock")
    return ", ".join(remarks)


def _row(prompt: str, totals: dict[str, Any]) -> tuple[str, ...]:
    cost = dollars(totals["cost"])
    if totals["cost"] is not None and totals["unpriced"]:
        cost += f", and {totals['unpriced']:,} unknown"
    return (
        prompt,
        f"{totals['model_id']} (mock)" if totals["mock"] else totals["model_id"],
        f"{totals['asks']:,}",
        _percent(totals["pass_rate"]),
        _percent(totals["repair_rate"]),
        milliseconds(totals["p50_ms"]),
        milliseconds(totals["p95_ms"]),
        f"{totals['total_tokens']:,}",
        cost,
        ", ".join(f"{signal} {count:,}" for signal, count in totals["signals"].items()),
    )


def _percent(share: float | None) -> str:
    return UNKNOWN if share is None else f"{share:.1%}"
