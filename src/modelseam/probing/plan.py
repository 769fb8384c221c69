"""Which calls a live run makes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from modelseam.contract.built_in import built_in_prompt
from modelseam.contract.calls import Call, address
from modelseam.contract.model import Contract
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.errors import ConfigError, Mistake, some_of
from modelseam.evidence.calls import api_of
from modelseam.evidence.collection import Evidence
from modelseam.evidence.like_recorded import LiveCalls
from modelseam.evidence.model import Exchange, Recording, exchanges_of
from modelseam.evidence.requests import RAW_BODY, recorded_api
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
    evidence = Evidence(project, Selection())
    if evidence.goldens or evidence.recordings or evidence.contract.recordings.overrides:
        evidence.demand_something()
    contract = with_ping(evidence.contract)
    chosen_recordings = [
        recording
        for recording in evidence.recordings
        if selection.takes_recording(recording.name, recording.shared.request.endpoint)
    ]
    calls = []
    for prompt in selection.prompts(contract):
        endpoints = {endpoint.name: endpoint for name in prompt.endpoints for endpoint in contract.with_fallbacks(name)}
        chosen = [endpoint for name, endpoint in endpoints.items() if selection.takes(name)]
        for case in prompt.cases:
            for endpoint in chosen:
                with suppress(ConfigError):  # the library passes over a fallback that cannot carry a request, too
                    calls.append(address(prompt, endpoint, case.messages, case))
    for endpoint in (call.endpoint for call in calls if call.request.model is None and call.endpoint.api != "custom"):
        message = f'endpoint "{endpoint.name}" has no "model"; add the name of the model to call'
        raise ConfigError(Mistake(message, *contract.locate(("endpoints", endpoint.name))))
    # An endpoint's last call is the one that tries its error contract, which an embedding cannot.
    per_recording = project.policy.probe.per_recording
    exchanges = [
        exchange for recording in chosen_recordings for exchange in _sample(evidence, recording, per_recording)
    ]
    exchanges.sort(key=lambda exchange: exchange.request.is_model_call)
    calls = [*map(LiveCalls(evidence).of, exchanges), *calls]
    if not calls and chosen_recordings:
        why = "each held a secret, leans on what the server keeps, cannot be judged, or was edited or outdated"
        raise ConfigError(Mistake(f"no recorded request can be sent again: {why}", chosen_recordings[0].path))
    if not calls:
        raise selection.nothing_to_do(contract)
    return Plan(calls, list(_left_out(evidence, chosen_recordings, calls)))


def _sample(evidence: Evidence, recording: Recording, count: int) -> list[Exchange]:
    """The same few every time: the first request, the last turn of its conversation, then others in order."""
    probed = (exchange for exchange in recording.exchanges if _may_be_probed(evidence, exchange))
    first = next(probed, None)
    if first is None:
        return []
    opening = first.request.thread
    later_turns = (
        exchange
        for exchange in reversed(recording.exchanges)
        if exchange.request.thread.length > opening.length == exchange.request.thread.shared_with(opening) > 0
        and _may_be_probed(evidence, exchange)
    )
    sample: dict[bytes, Exchange] = {}
    for exchange in chain([first], islice(later_turns, 1), probed):
        if len(sample) == count:
            break
        sample.setdefault(evidence.masks.digest(exchange.request), exchange)
    return list(sample.values())


def _may_be_probed(evidence: Evidence, exchange: Exchange) -> bool:
    """Whether a key may be sent with this request when no program is there to ask for it."""
    request = exchange.request
    api, endpoint = recorded_api(request.api), evidence.contract.endpoints[request.endpoint]
    return (
        exchange.is_sound
        and exchange.is_judged
        and ".." not in (request.model or "")  # a probe also asks for the model's record, by its name
        and RAW_BODY not in request.settings
        and request.api == api_of(endpoint, request.method, request.path)
        and api.is_safe_to_repeat(request.method, request.path)
        and not api.leans_on_server(request.body)
        and not lacks_a_secret(request)
    )


def _left_out(evidence: Evidence, recordings: Sequence[Recording], calls: Sequence[Call]) -> Iterator[str]:
    """A run that passes says nothing about these, so it must name them."""
    sent = {call.prompt.name for call in calls}
    unsent = [recording for recording in recordings if recording.name not in sent]
    if warning := evidence.secrets_warning():
        yield WARNING_NOTE + warning
    edited = [recording.name for recording in unsent if not all(exchange.is_sound for exchange in recording.exchanges)]
    if edited:
        yield f"{WARNING_NOTE}not sent, since they were edited or outdated: {some_of(edited)}; record them again"
    lacking = [exchange for exchange in exchanges_of(recordings) if lacks_a_secret(exchange.request)]
    if lacking:
        names = [f"{exchange.recording.name}/{exchange.name}" for exchange in lacking]
        yield f"not sent, since a secret was taken out of them: {some_of(names)}"
    told = {*edited, *(exchange.recording.name for exchange in lacking)}
    if others := [recording.name for recording in unsent if recording.name not in told]:
        yield f"not sent, since they lean on what the server keeps or cannot be judged: {some_of(others)}"
