"""`history`: what the store holds."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import click

from modelseam.commands.options import chosen_format, duration, project_command
from modelseam.commands.stores import store_to_read
from modelseam.contract.model import Contract, Known
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.durations import show_duration
from modelseam.evidence.golden_format import read_goldens
from modelseam.evidence.known import with_known_answers
from modelseam.history.rows import Tally
from modelseam.judge.reply import is_expected_model
from modelseam.reports.escape import for_log, safe_json
from modelseam.reports.layout import Table, milliseconds
from modelseam.reports.markdown import table_blocks
from modelseam.reports.stats import percentile
from modelseam.reports.text import table_lines

_MOST_REJECTED = 5


@project_command("history", live=False, formats=("text", "json", "markdown"))
@click.option("--since", "window", default="24h", callback=duration, metavar="DURATION", show_default=True)
def command(project: Project, selection: Selection, window: float) -> str:
    """Show which models answered, and how each prompt fared."""
    output_format = chosen_format()

    def chosen(prompt: str, endpoint: str) -> bool:
        return prompt in (selection.prompt_names or [prompt]) and selection.takes(endpoint)

    since = time.time() - window
    with store_to_read(project) as opened:
        tallies = [tally for tally in opened.tallies(since) if chosen(tally.prompt, tally.endpoint)]
        rejected = [each for each in opened.latest_rejected(since, 100) if chosen(each[1].prompt, each[1].endpoint)]
    # A name that is in neither the store nor the contract is a typo.
    stored = {name for tally in tallies for name in (tally.prompt, tally.endpoint)}
    Selection(*([name for name in names if name not in stored] for names in selection)).prompts(project.contract)
    by_prompt: dict[str, list[Tally]] = {}
    for tally in tallies:
        by_prompt.setdefault(tally.prompt, []).append(tally)
    summary = {
        "version": 1,
        "since": show_duration(window),
        "models": _models(project, tallies),
        "prompts": [_prompt(name, group) for name, group in sorted(by_prompt.items())],
        "rejected": [
            {"id": row_id, "prompt": row.prompt, "endpoint": row.endpoint, "signal": row.signals.partition(" ")[0]}
            for row_id, row in rejected[:_MOST_REJECTED]
        ],
    }
    if output_format == "json":
        return safe_json(summary, indent=2) + "\n"
    if not tallies:
        return f"The store holds no attempts from the last {show_duration(window)}. Try a longer --since.\n"
    show = table_lines if output_format == "text" else lambda table: table_blocks(table, len(table.rows))
    blocks = ["\n".join(show(table)) for table in _tables(summary) if table.rows]
    return for_log("\n\n".join([f"The last {show_duration(window)}:", *blocks]) + "\n")


def _models(project: Project, tallies: Sequence[Tally]) -> list[dict[str, Any]]:
    goldens = read_goldens(project.files.folder, project.contract.prompts.values())
    contract = with_known_answers(project.contract, goldens)
    counts: Counter[str] = Counter()
    for tally in tallies:
        counts[tally.model_id] += tally.attempts
    unexpected = {tally.model_id for tally in tallies if _is_unexpected(contract, tally)}
    return [
        {"model_id": model, "count": count, "unexpected": model in unexpected} for model, count in counts.most_common()
    ]


def _is_unexpected(contract: Contract, tally: Tally) -> bool:
    endpoint, prompt = contract.endpoints.get(tally.endpoint), contract.prompts.get(tally.prompt)
    if endpoint is None or tally.model_id == endpoint.model_id():
        return False
    known = prompt.known.get(endpoint.name, Known()) if prompt else Known()
    return not is_expected_model(tally.model_id, endpoint.model, endpoint.expect_model, known)


def _prompt(name: str, tallies: Sequence[Tally]) -> dict[str, Any]:
    finals = [tally for tally in tallies if tally.final and tally.status != "cancelled"]
    asked = sum(tally.attempts for tally in finals)
    latencies = [(t.latency_ms, t.attempts) for t in tallies if t.status == "accepted" and t.latency_ms is not None]
    signals: Counter[str] = Counter()
    for tally in tallies:
        for signal in tally.signals.split():
            signals[signal] += tally.attempts
    return {
        "prompt": name,
        "asks": asked,
        "attempts": sum(tally.attempts for tally in tallies),
        "pass_rate": sum(t.attempts for t in finals if t.status == "accepted") / asked if asked else None,
        "repair_rate": sum(t.attempts for t in finals if t.repair) / asked if asked else None,
        "p50_ms": percentile(latencies, 0.5),
        "p95_ms": percentile(latencies, 0.95),
        "total_tokens": sum(tally.tokens or 0 for tally in tallies),
        "signals": dict(signals.most_common()),
    }


def _tables(summary: dict[str, Any]) -> Iterator[Table]:
    models = [(m["model_id"], f"{m['count']:,}", "unexpected" * m["unexpected"]) for m in summary["models"]]
    yield Table(("Model", "Attempts", ""), models, names=1)
    prompts = [
        (
            each["prompt"],
            f"{each['asks']:,}",
            *("-" if each[rate] is None else f"{each[rate]:.1%}" for rate in ("pass_rate", "repair_rate")),
            *(milliseconds(each[latency]) for latency in ("p50_ms", "p95_ms")),
            f"{each['total_tokens']:,}",
            ", ".join(f"{signal} {count:,}" for signal, count in each["signals"].items()),
        )
        for each in summary["prompts"]
    ]
    yield Table(("Prompt", "Asks", "Pass rate", "Repair rate", "p50", "p95", "Tokens", "Signals"), prompts, names=1)
    rejected = [(r["prompt"], r["endpoint"], r["signal"], f"modelseam replay {r['id']}") for r in summary["rejected"]]
    yield Table(("Lately rejected", "Endpoint", "Signal", "To judge it again"), rejected, names=2)
