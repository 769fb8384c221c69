"""The report for programs. schemas/report.schema.json describes it."""

from typing import Any

from modelseam.findings import Finding
from modelseam.reports.escape import safe_json
from modelseam.reports.report import Report, Sample
from modelseam.signals import Signal

# These quote what a user's program sent or printed.
_QUOTE_A_PROGRAM = (Signal.MOCK_UNMATCHED, Signal.DRILL_CRASH)


def render_json(report: Report, *, with_content: bool = True) -> str:
    """Without content it holds no value and nothing quoted from a reply, so that it may be published."""
    document: dict[str, Any] = {
        "version": 1,
        "command": report.command,
        "verdict": report.verdict,
        "spent": report.spent._asdict(),
        "errors": [mistake._asdict() for mistake in report.errors],
        "findings": [_finding(each, with_content or each.signal not in _QUOTE_A_PROGRAM) for each in report.findings],
        "results": [_sample(sample, with_content) for sample in report.results],
    }
    extras = {
        "stats": [stats._asdict() for stats in report.stats],
        "drills": [drill._asdict() for drill in report.drills],
        "changes": list(report.changes),
        "notes": list(report.notes),
        "command_status": report.command_status,
        "runbook": report.runbook,
    }
    document |= {key: value for key, value in extras.items() if value is not None and value != []}
    return "{\n" + ",\n".join(f'  "{key}": {_one_item_a_line(value)}' for key, value in document.items()) + "\n}\n"


def _one_item_a_line(value: Any) -> str:
    if not value or not isinstance(value, list):
        return safe_json(value)
    return "[\n" + ",\n".join(f"    {safe_json(item)}" for item in value) + "\n  ]"


def _sample(sample: Sample, with_content: bool) -> dict[str, Any]:
    return {
        "prompt": sample.prompt,
        "case": sample.case,
        "endpoint": sample.endpoint,
        "status": sample.status,
        **({"value": sample.value} if sample.accepted and with_content else {}),
        "prompt_sha": sample.prompt_sha,
        "model_id": sample.model_id,
        "attempt": sample.attempt,
        "latency_ms": sample.latency_ms,
        **({} if sample.first_token_ms is None else {"first_token_ms": sample.first_token_ms}),
        "usage": sample.usage and sample.usage._asdict(),
        "findings": [_finding(finding, with_content) for finding in sample.findings],
    }


def _finding(finding: Finding, with_content: bool) -> dict[str, Any]:
    if not with_content:
        finding = finding._replace(message=finding.signal.meaning, diff=None)
    return {key: value for key, value in finding._asdict().items() if value is not None or key in ("file", "line")}
