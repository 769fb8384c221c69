"""Judges a golden reply where it lies, with no mock."""

from modelseam.contract.calls import Call
from modelseam.evidence.golden import GoldenReply
from modelseam.findings import Finding
from modelseam.judge.judgement import Judgement
from modelseam.judge.output import judge_output
from modelseam.judge.reply import judge_text, model_findings
from modelseam.judge.spending import usage_finding
from modelseam.messages import ModelResponse


def judge_golden(golden: GoldenReply, call: Call) -> Judgement:
    """The verdict on its last step, or on the first that is not valid, with the findings of all."""
    judgements = [
        judge_output(ModelResponse(step.parts("call_")), call.request, call._replace(step=number).expectations)
        for number, step in enumerate(golden.steps)
    ]
    if golden.reply is not None:
        judgements.append(judge_text(golden.reply, call._replace(step=len(golden.steps))))
    findings = tuple(finding for judged in judgements for finding in judged.findings)
    return next((judged for judged in judgements if not judged.valid), judgements[-1]._replace(findings=findings))


def recording_findings(golden: GoldenReply, call: Call) -> list[Finding]:
    """What today's contract holds against the model and the token counts of a recorded reply."""
    expected = call.expectations
    findings = list(model_findings(golden.model_id, call.request, expected))
    for usage in (golden.usage, *(step.usage for step in golden.steps)):
        if finding := usage_finding(usage, expected):
            findings.append(finding)
    return findings
