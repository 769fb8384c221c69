"""What the goldens show of each endpoint: which model answers, and whether it counts tokens."""

from collections.abc import Iterator

from modelseam.contract.calls import address, request_sha
from modelseam.contract.model import Contract, Known, Prompt
from modelseam.evidence.golden import Golden, GoldenReply, Goldens
from modelseam.model_names import same_model


def with_known_answers(contract: Contract, goldens: Goldens) -> Contract:
    """The contract, with `known` filled in for these goldens' prompts.

    A prompt with no recorded reply on an endpoint takes the model ids that the others have there.
    """
    own = {name: known_answers(contract, contract.prompts[name], file.golden) for name, file in goldens.items()}
    shared: dict[str, Known] = {}
    for by_endpoint in own.values():
        for endpoint, known in by_endpoint.items():
            shared[endpoint] = Known(shared.get(endpoint, Known()).model_ids | known.model_ids)
    prompts = {name: contract.prompts[name]._replace(known=shared | known) for name, known in own.items()}
    return contract._replace(prompts={**contract.prompts, **prompts})


def known_answers(contract: Contract, prompt: Prompt, golden: Golden | None) -> dict[str, Known]:
    """By endpoint, for those on which the prompt has a recorded reply of today's model."""
    known = {}
    for endpoint in prompt.endpoints if golden else ():
        if replies := list(_recorded_replies(contract, prompt, golden or Golden(), endpoint)):
            counts_tokens = all(reply.usage and reply.usage.total_tokens for reply in replies)
            known[endpoint] = Known(frozenset(reply.model_id for reply in replies), counts_tokens)
    return known


def _recorded_replies(contract: Contract, prompt: Prompt, golden: Golden, name: str) -> Iterator[GoldenReply]:
    endpoint = contract.endpoints[name]
    for (case_name, endpoint_name), reply in golden.replies.items():
        if endpoint_name != name or reply.source == "written" or (reply.source == "carried" and not reply.asked_for):
            continue
        if reply.asked_for is not None:
            is_todays_model = reply.asked_for == endpoint.model
        elif endpoint.model is None or same_model(endpoint.model, reply.model_id):
            is_todays_model = True
        else:
            is_todays_model = not _model_may_have_changed(contract, prompt, golden, (case_name, name))
        # An edit must not bring in another model's id, nor let the next recording take any model that answers.
        if is_todays_model and (not reply.is_edited or same_model(endpoint.model or "", reply.model_id)):
            yield reply


def _model_may_have_changed(contract: Contract, prompt: Prompt, golden: Golden, key: tuple[str, str]) -> bool:
    """Format 1 does not say which model was asked for. The sign of a change is another request from the same text."""
    case = next((case for case in prompt.cases if case.name == key[0]), None)
    same_text = all(part in golden.pins and golden.pins[part].text == file.text for part, file in prompt.files.items())
    if case is None or not same_text:
        return False
    call = address(prompt, contract.endpoints[key[1]], case.messages, case)
    return golden.replies[key].request_sha256 != request_sha(call)
