"""Which calls a live run makes."""

from contextlib import suppress

from modelseam.contract.built_in import built_in_prompt
from modelseam.contract.calls import Call, address
from modelseam.contract.model import Contract
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.errors import ConfigError, Mistake
from modelseam.evidence.golden_format import read_goldens
from modelseam.evidence.known import with_known_answers


def with_ping(contract: Contract) -> Contract:
    """A contract with no prompts is probed with the built-in one."""
    if contract.prompts:
        return contract
    return contract._replace(prompts={"ping": built_in_prompt("ping", tuple(contract.endpoints), contract.limits)})


def planned_calls(project: Project, selection: Selection) -> list[Call]:
    """Each case on each endpoint and fallback, held to what the goldens show of that endpoint."""
    goldens = read_goldens(project.files.folder, project.contract.prompts.values())
    contract = with_ping(with_known_answers(project.contract, goldens))
    calls = []
    for prompt in selection.prompts(contract):
        endpoints = {each.name: each for name in prompt.endpoints for each in contract.with_fallbacks(name)}
        chosen = [endpoint for name, endpoint in endpoints.items() if selection.takes(name)]
        for case in prompt.cases:
            for endpoint in chosen:
                with suppress(ConfigError):  # the library passes over a fallback that cannot carry a request, too
                    calls.append(address(prompt, endpoint, case.messages, case))
    if not calls:
        raise selection.nothing_to_do(contract)
    for endpoint in (call.endpoint for call in calls if call.request.model is None and call.endpoint.api != "custom"):
        message = f'endpoint "{endpoint.name}" has no "model"; add the name of the model to call'
        raise ConfigError(Mistake(message, *contract.locate(("endpoints", endpoint.name))))
    return calls
