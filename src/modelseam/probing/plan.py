"""Which calls a live run makes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from modelseam.contract.built_in import built_in_prompt
from modelseam.contract.calls import Call, address
from modelseam.contract.model import Contract
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.errors import ConfigError, Mistake, some_of
from modelseam.evidence.collection import Recordings
from modelseam.evidence.golden_format import read_goldens
from modelseam.evidence.known import with_known_answers
from modelseam.evidence.scrubbing import lacks_a_secret
from modelseam.github.runner import WARNING_NOTE


class Plan(NamedTuple):
    calls: list[Call]
    notes: list[str]  # on the recordings of which nothing is sent


def with_ping(contract: Contract) -> Contract:
    """A contract with no prompts and no recordings is probed with the built-in prompt."""
    if contract.prompts or contract.recordings.names:
        return contract
    return contract._replace(prompts={"ping": built_in_prompt("ping", tuple(contract.endpoints), contract.limits)})


def plan_of(project: Project, selection: Selection) -> Plan:
    """Each case on each endpoint and fallback, held to what the goldens show of it; and a few recorded requests."""
    recordings = Recordings(project, selection)
    recordings.demand_known_overrides()
    # The folder may hold only another tool's files.
    rules = project.contract.recordings._replace(names=tuple(each.name for each in recordings.all))
    project = project._replace(contract=project.contract._replace(recordings=rules))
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
    for endpoint in (call.endpoint for call in calls if call.request.model is None and call.endpoint.api != "custom"):
        message = f'endpoint "{endpoint.name}" has no "model"; add the name of the model to call'
        raise ConfigError(Mistake(message, *contract.locate(("endpoints", endpoint.name))))
    # An endpoint's last call is the one that tries its error contract, which an embedding cannot.
    calls = recordings.probe_calls(project.policy.probe.per_recording) + calls
    if not calls and recordings.chosen:
        why = "each held a secret, leans on what the server keeps, cannot be judged, or was edited by hand"
        raise ConfigError(Mistake(f"no recorded request can be sent again: {why}", recordings.chosen[0].path))
    if not calls:
        raise selection.nothing_to_do(contract)
    return Plan(calls, list(_left_out(recordings, calls)))


def _left_out(recordings: Recordings, calls: Sequence[Call]) -> Iterator[str]:
    """A run that passes says nothing about these, so it must name them."""
    sent = {call.prompt.name for call in calls}
    unsent = [recording for recording in recordings.chosen if recording.name not in sent]
    if warning := recordings.secrets_warning():
        yield WARNING_NOTE + warning
    edited = [each.name for each in unsent if any(exchange.edited for exchange in each.exchanges)]
    if edited:
        yield f"{WARNING_NOTE}not sent, since they were edited by hand: {some_of(edited)}; record them again"
    lacking = [exchange for exchange in recordings.exchanges if lacks_a_secret(exchange.request)]
    if lacking:
        yield f"not sent, since a secret was taken out of them: {some_of([exchange.id for exchange in lacking])}"
    told = {*edited, *(exchange.recording.name for exchange in lacking)}
    if others := [each.name for each in unsent if each.name not in told]:
        yield f"not sent, since they lean on what the server keeps or cannot be judged: {some_of(others)}"
