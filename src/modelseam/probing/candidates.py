"""Turns today's calls into the same calls for another model."""

from collections.abc import Sequence
from typing import NamedTuple

from modelseam.contract.calls import Call
from modelseam.contract.model import Endpoint
from modelseam.errors import ConfigError, some_of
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
