"""Turns today's calls into the same calls for another model."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from modelseam.contract.calls import Call
from modelseam.contract.model import Endpoint
from modelseam.errors import ConfigError, some_of, suggest
from modelseam.jsondata import compact


class Contender(NamedTuple):
    """A model in a comparison, and the calls that it gets."""

    name: str
    calls: Sequence[Call]
    is_current: bool = False
    notes: Sequence[str] = ()


def current_models(calls: Sequence[Call]) -> list[Contender]:
    by_model: dict[str, list[Call]] = {}
    for call in calls:
        by_model.setdefault(call.endpoint.model_id(call.request.model), []).append(call)
    return [Contender(name, own, is_current=True) for name, own in by_model.items()]


def on_another_model(calls: Sequence[Call], model: str) -> Contender:
    """The same endpoints, asked for another model. What the contract says of today's model does not hold for it."""
    for call in calls:
        if call.endpoint.api == "custom" and "model" not in compact(call.endpoint.request):
            raise ConfigError(f'the request of endpoint "{call.endpoint.name}" names no model; compare it by --with')
    endpoints = [call.endpoint._replace(model=model, expect_model=(), price=None) for call in calls]
    return Contender(model, [_moved(call, endpoint) for call, endpoint in zip(calls, endpoints, strict=True)])


def on_another_endpoint(calls: Sequence[Call], endpoint: Endpoint) -> Contender:
    moved: dict[tuple[str, str], Call] = {}
    left_out: dict[str, str] = {}
    for call in calls:
        try:
            moved.setdefault((call.prompt.name, call.case_name), _moved(call, endpoint))
        except ConfigError as error:
            left_out[call.prompt.name] = str(error)
    if not moved:
        raise ConfigError(*left_out.values())
    notes = [f'not sent to "{endpoint.name}": {some_of(list(left_out.values()), 3)}'] if left_out else []
    name = f"{endpoint.model} on {endpoint.name}" if endpoint.model else endpoint.name
    return Contender(name, list(moved.values()), notes=notes)


def _moved(call: Call, endpoint: Endpoint) -> Call:
    if endpoint.model is None and endpoint.api != "custom" and not call.recorded:
        raise ConfigError(f'endpoint "{endpoint.name}" has no "model" to send prompt "{call.prompt.name}" to')
    return call._replace(prompt=call.prompt._replace(known={})).sent_to(endpoint)


def contenders_for(
    calls: Sequence[Call], endpoints: Mapping[str, Endpoint], models: Sequence[str], others: Sequence[str]
) -> list[Contender]:
    """Today's models, and then the candidates: other models on today's endpoints, and other endpoints."""
    if not (models or others) or not all(model.strip() for model in models):
        raise ConfigError("name a candidate, with --model NAME or --with ENDPOINT")
    if unknown := [name for name in others if name not in endpoints]:
        raise ConfigError(*(f'there is no endpoint "{name}"; {suggest(name, endpoints)}' for name in unknown))

    calls = [call for call in calls if not call.prompt.recorded or call.prompt.recorded.is_model_call]
    if not calls:
        raise ConfigError("no chosen recording asks a model for an answer, so there is none to compare")
    # A fallback is not today's model, and neither is an endpoint that is named as a candidate.
    calls = [call for call in calls if call.endpoint.name in call.prompt.endpoints and call.endpoint.name not in others]
    if not calls:
        raise ConfigError("no chosen prompt goes to an endpoint other than the candidates, so there is none to compare")
    return [
        *current_models(calls),
        *(on_another_model(calls, model) for model in dict.fromkeys(models)),
        *(on_another_endpoint(calls, endpoints[name]) for name in dict.fromkeys(others)),
    ]
