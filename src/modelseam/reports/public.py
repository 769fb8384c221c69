"""A report with nothing in it that a model, a provider or the user's program said."""

from modelseam.findings import Finding
from modelseam.reports.report import Comparison, Report, Sample
from modelseam.signals import Signal

# The messages of these signals hold only our words, figures, model ids and text from the repository. Any other
# signal may quote a reply or a program's request, so a new signal is private until it is listed here.
_PUBLIC_FAMILIES = ("pin.", "golden.", "prompt.", "contract.", "recording.", "drift.", "gate.", "budget.")
_PUBLIC_SIGNALS = {
    Signal.TIMEOUT,
    Signal.SLOW,
    Signal.TOO_LONG,
    Signal.USAGE_OVER_LIMIT,
    Signal.USAGE_OVER_COST,
    Signal.MODEL_UNEXPECTED,
    Signal.MODEL_RETIRING,
    Signal.MOCK_UNUSED,
}


def without_content(report: Report) -> Report:
    """For artifacts and issues, which GitHub does not mask and strangers may read."""
    return report._replace(
        findings=[_finding(finding, None) for finding in report.findings],
        results=[
            sample._replace(value=None, findings=tuple(_finding(finding, sample) for finding in sample.findings))
            for sample in report.results
        ],
        notes=() if report.command == "drill" else report.notes,  # a drill's may quote what the program printed
        comparison=_comparison(report.comparison) if report.comparison else None,
    )


def _is_public(signal: Signal) -> bool:
    return signal in _PUBLIC_SIGNALS or signal.startswith(_PUBLIC_FAMILIES)


def _finding(finding: Finding, sample: Sample | None) -> Finding:
    if _is_public(finding.signal):
        return finding
    message = finding.signal.meaning
    if sample and sample.http_status and sample.http_status >= 300:
        message = f"HTTP {sample.http_status}"
    # The mend for a request that differs may be a mask, which is made from that request's text.
    fix = None if finding.signal.startswith("mock.") else finding.fix
    return finding._replace(message=message, diff=None, fix=fix)


def _comparison(comparison: Comparison) -> Comparison:
    failures = [
        failure if _is_public(failure.signal) else failure._replace(message=failure.signal.meaning)
        for failure in comparison.failures
    ]
    return comparison._replace(failures=failures, changed_values=())
