"""The report for CI systems that read JUnit XML."""

from collections.abc import Sequence

from modelseam.findings import Finding
from modelseam.reports.escape import for_log, one_line
from modelseam.reports.layout import place
from modelseam.reports.report import Report


def render_junit(report: Report) -> str:
    from xml.etree import ElementTree  # only this format pays for it

    suite = ElementTree.Element("testsuite", name=f"modelseam {report.command}")

    def add(group: str, name: str, findings: Sequence[Finding] = (), ms: float | None = None) -> ElementTree.Element:
        times = {"time": f"{(ms or 0) / 1000:.3f}"}
        case = ElementTree.SubElement(suite, "testcase", times, classname=one_line(group), name=one_line(name))
        if failures := [finding for finding in findings if finding.fails]:
            root_cause = {"type": failures[0].signal.value, "message": one_line(failures[0].message)}
            ElementTree.SubElement(case, "failure", root_cause).text = _explain(failures, report)
        if warnings := [finding for finding in findings if not finding.fails]:
            ElementTree.SubElement(case, "system-out").text = _explain(warnings, report)
        return case

    for mistake in report.errors:
        case = add("mistakes", place(report, mistake.file, mistake.line) or report.command)
        ElementTree.SubElement(case, "error", message=one_line(mistake.message))
    for finding in report.findings:
        add(finding.signal.value, place(report, finding.file, finding.line) or report.command, [finding])
    for sample in report.results:
        case = add(sample.prompt, sample.label, sample.findings, sample.latency_ms)
        if not sample.accepted and case.find("failure") is None:
            why = "tolerated by the policy" if sample.findings else "not sent"
            case.insert(0, ElementTree.Element("skipped", message=why))
    for drill in report.drills:
        case = add(f"drill {drill.prompt or 'command'}", f"{drill.fault} @ {drill.endpoint or 'mock'}")
        ElementTree.SubElement(case, "system-out").text = drill.outcome
    if report.command_status is not None:
        case = add("command", "exit status")
        if report.command_status:
            ElementTree.SubElement(case, "failure", message=f"the command ended with status {report.command_status}")

    counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    totals = {name: str(len(suite.findall(path))) for name, path in counts.items()}
    suite.attrib |= totals
    root = ElementTree.Element("testsuites", totals)
    root.append(suite)
    ElementTree.indent(root)
    return for_log(f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n')


def _explain(findings: Sequence[Finding], report: Report) -> str:
    lines = []
    for finding in findings:
        lines += [f"{finding.signal}: {finding.message}", place(report, finding.file, finding.line)]
        lines += [*(finding.diff or "").split("\n"), finding.signal.cure, finding.fix or ""]
    if report.runbook:
        lines.append(f"Runbook: {report.runbook}")
    return "\n".join(one_line(line) for line in lines if line)
