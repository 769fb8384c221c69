"""What the goldens of declared prompts show: which model answers, and whether each answer still keeps the contract."""

from collections.abc import Iterable, Mapping

from modelseam.contract.calls import Call
from modelseam.contract.model import Contract, Known, Prompt
from modelseam.evidence.model import Conversation, Exchange, Recording
from modelseam.findings import Finding
from modelseam.judge.judgement import Judgement
from modelseam.judge.output import judge_output
from modelseam.judge.reply import judge_text, model_findings
from modelseam.judge.spending import usage_finding
from modelseam.messages import ModelResponse
from modelseam.model_names import same_model


def known_from(exchanges: Iterable[Exchange], endpoint: str, model: str | None) -> Known:
    """How the endpoint has answered when it was asked for this model."""
    answers = [
        exchange.answer
        for exchange in exchanges
        if (exchange.request.endpoint, exchange.request.model) == (endpoint, model) and exchange.source != "written"
        # An edit must not bring in another model's id, nor let the next recording take any model that answers.
        if exchange.is_sound or same_model(model or "", exchange.answer.model_id or "")
    ]
    counts_tokens = bool(answers) and all(answer.usage and answer.usage.total_tokens for answer in answers)
    return Known(frozenset(answer.model_id for answer in answers if answer.model_id), counts_tokens)


def known_answers(contract: Contract, prompt: Prompt, golden: Recording) -> dict[str, Known]:
    """By endpoint, for those on which the prompt has a recorded reply of today's model."""
    known = {name: known_from(golden.exchanges, name, contract.endpoints[name].model) for name in prompt.endpoints}
    return {name: of_endpoint for name, of_endpoint in known.items() if of_endpoint.model_ids}


def with_known_answers(contract: Contract, goldens: Mapping[str, Recording]) -> Contract:
    """The contract, with `known` filled in for these goldens' prompts.

    A prompt with no recorded reply on an endpoint takes the model ids that the others have there.
    """
    own = {name: known_answers(contract, contract.prompts[name], golden) for name, golden in goldens.items()}
    shared: dict[str, Known] = {}
    for by_endpoint in own.values():
        for endpoint, known in by_endpoint.items():
            shared[endpoint] = Known(shared.get(endpoint, Known()).model_ids | known.model_ids)
    prompts = {name: contract.prompts[name]._replace(known=shared | known) for name, known in own.items()}
    return contract._replace(prompts={**contract.prompts, **prompts})


def judge_golden(golden: Conversation, call: Call) -> Judgement:
    """The verdict on its last step, or on the first that is not valid, with the findings of all."""
    judgements = []
    for step, exchange in enumerate(golden.exchanges):
        answer, at_step = exchange.answer, call._replace(step=step)
        if answer.calls:
            judgements.append(judge_output(ModelResponse(answer.parts()), call.request, at_step.expectations))
        else:
            judgements.append(judge_text(answer.text or "", at_step))
    findings = tuple(finding for judged in judgements for finding in judged.findings)
    return next((judged for judged in judgements if not judged.valid), judgements[-1]._replace(findings=findings))


def model_and_usage_findings(golden: Conversation, call: Call) -> list[Finding]:
    """What today's contract holds against the model and the token counts of a recorded reply."""
    findings: list[Finding | None] = []
    for exchange in golden.exchanges:
        findings += model_findings(exchange.answer.model_id, call.request, call.expectations)
        findings.append(usage_finding(exchange.answer.usage, call.expectations))
    return list(filter(None, findings))
