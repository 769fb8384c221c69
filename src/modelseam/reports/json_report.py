"""The report for programs. schemas/report.schema.json describes it."""

import time
from typing import Any

from modelseam.findings import Finding
from modelseam.reports.causes import Cause, causes
from modelseam.reports.escape import safe_json
from modelseam.reports.layout import place
from modelseam.reports.public import without_content
from modelseam.reports.report import Comparison, Report, Sample


def render_json(report: Report, *, with_content: bool = True) -> str:
    """Without content it holds no value and nothing quoted from a reply or a request, so that it may be published."""
    if not with_content:
        report = without_content(report)
    since = report.failing_since
    fields: dict[str, Any] = {
        "version": 1,
        "command": report.command,
        "verdict": report.verdict,
        "comparison": _comparison(report.comparison) if report.comparison else None,
        "contract": place(report, report.contract, None) or None,
        "failing_since": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(since)) if since else None,
        "spent": report.spent._asdict(),
        "causes": [_cause(cause) for cause in causes(report)] or None,
        "errors": [mistake._asdict() for mistake in report.errors],
        "findings": [_finding(finding) for finding in report.findings],
        "results": [_sample(sample, with_content) for sample in report.results],
        "stats": [stats._asdict() for stats in report.stats] or None,
        "drills": [drill._asdict() for drill in report.drills] or None,
        "changes": list(report.changes) or None,
        "notes": list(report.notes) or None,
        "command_status": report.command_status,
        "runbook": report.runbook,
    }
    lines = [f'  "{key}": {_one_item_a_line(value)}' for key, value in _known(fields).items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _known(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _one_item_a_line(value: Any) -> str:
    if not value or not isinstance(value, list):
        return safe_json(value)
    return "[\n" + ",\n".join(f"    {safe_json(item)}" for item in value) + "\n  ]"


def _sample(sample: Sample, with_content: bool) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "prompt": sample.prompt,
        "case": sample.case,
        "endpoint": sample.endpoint,
        "status": sample.status,
    }
    if sample.accepted and with_content:
        fields["value"] = sample.value
    fields |= {
        "prompt_sha": sample.prompt_sha,
        "model_id": sample.model_id,
        "attempt": sample.attempt,
        "latency_ms": sample.latency_ms,
        "usage": sample.usage.as_dict() if sample.usage else None,
        "cost": sample.cost,
    }
    optional = ("first_token_ms", "evidence", "http_status", "host")
    fields |= _known({name: getattr(sample, name) for name in optional})
    return fields | {"findings": [_finding(finding) for finding in sample.findings]}


def _finding(finding: Finding) -> dict[str, Any]:
    return {key: value for key, value in finding._asdict().items() if value is not None or key in ("file", "line")}


def _cause(cause: Cause) -> dict[str, Any]:
    return {
        "signal": cause.signal,
        "action": cause.action,
        "count": len(cause.occurrences),
        "prompts": cause.prompts,
        "explains": cause.consequences,
    }


def _comparison(comparison: Comparison) -> dict[str, Any]:
    return {
        "models": [model._asdict() for model in comparison.models],
        "failures": [failure._asdict() for failure in comparison.failures],
        "changed_values": [change._asdict() for change in comparison.changed_values],
        "too_few": comparison.too_few,
    }
