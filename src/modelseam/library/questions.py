"""Turns the arguments of `ask` and `resume` into a question, and names the caller's mistakes."""

import dataclasses
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, get_args

from modelseam.contract.calls import address
from modelseam.contract.endpoints import params_mistakes
from modelseam.contract.model import Prompt
from modelseam.contract.project import Project
from modelseam.contract.rendering import new_turns, render_messages
from modelseam.errors import ConfigError, some_of, suggest
from modelseam.evidence.goldens import known_answers
from modelseam.evidence.storage.files import read_goldens
from modelseam.jsondata import compact
from modelseam.library.outcomes import Question, ToolCalls
from modelseam.library.typed import with_type
from modelseam.messages import result_message

Vars = Mapping[str, Any] | None
_SYSTEM_KEYS = ("system", "instructions", "systemInstruction", "system_instruction")


class Questions:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._prompts: dict[str, Prompt] = {}

    def new(
        self, name: str, vars: Vars, *, endpoint: str | None, into: Any, timeout: float | None, params: Vars
    ) -> Question:
        prompt = self._prompt(name)
        require("vars", vars, Mapping | None)
        if endpoint is not None and endpoint not in prompt.endpoints:
            raise ConfigError(f'prompt "{name}" names no endpoint "{endpoint}"; {suggest(endpoint, prompt.endpoints)}')
        chosen = self._project.contract.endpoints[endpoint or prompt.endpoints[0]]
        if params is not None:
            _check_params(params, chosen.api)
        messages = render_messages(prompt, vars or {})
        call = address(_with_timeout(prompt, timeout), chosen, messages, own_params=params)
        return Question(call=call if into is None else with_type(call, into), new_messages=new_turns(prompt, messages))

    def _prompt(self, name: str) -> Prompt:
        """With what its golden shows of the endpoint. That is read when the prompt is first used."""
        contract = self._project.contract
        if name not in contract.prompts:
            raise ConfigError(f'there is no prompt "{name}"; {suggest(str(name), contract.prompts)}')
        if name not in self._prompts:
            prompt = contract.prompts[name]
            with suppress(ConfigError):  # a damaged golden is for `check` to tell, and must not stop a service
                golden = read_goldens(self._project.files.folder, contract, [prompt])[name]
                prompt = prompt._replace(known=known_answers(contract, prompt, golden))
            self._prompts[name] = prompt
        return self._prompts[name]


def resumed(step: ToolCalls[Any], results: Mapping[str, Any], timeout: float | None) -> Question:
    """The question that goes on from some tool calls, given the result of each by its id."""
    require("step", step, ToolCalls)
    require("results", results, Mapping)
    ids = [call.id for call in step.calls]
    if lacking := [f"{call.id} ({call.name})" for call in step.calls if call.id not in results]:
        raise ConfigError(f"`results` needs the result of each call, by its id, and lacks {some_of(lacking)}")
    if unknown := [str(call_id) for call_id in results if call_id not in ids]:
        raise ConfigError(f"`results` has ids of no call in this step: {some_of(unknown)}")
    try:
        messages = tuple(result_message(call, _plain(results[call.id])) for call in step.calls)
    except (TypeError, ValueError, RecursionError) as error:
        raise ConfigError(f"a tool's result must be text, or fit for JSON: {error}") from None
    before = step.question
    call = before.call.next_step(*messages)
    return Question(
        call=call._replace(prompt=_with_timeout(call.prompt, timeout)),
        new_messages=before.new_messages + messages,
        earlier_costs=before.earlier_costs,
    )


def _plain(result: Any) -> Any:
    """With Pydantic models and dataclasses as mappings, wherever they lie."""
    if isinstance(result, type):
        return result
    if hasattr(result, "model_dump"):
        return result.model_dump(mode="json")
    if dataclasses.is_dataclass(result):
        return {field.name: _plain(getattr(result, field.name)) for field in dataclasses.fields(result)}
    if isinstance(result, Mapping):
        return {key: _plain(value) for key, value in result.items()}
    return list(map(_plain, result)) if isinstance(result, list | tuple) else result


def _with_timeout(prompt: Prompt, timeout: float | None) -> Prompt:
    if timeout is None:
        return prompt
    if type(timeout) not in (int, float) or not 0 < timeout < math.inf:
        raise ConfigError("`timeout` must be a number of seconds above zero")
    return prompt._replace(limits=prompt.limits._replace(timeout=timeout))


def _check_params(params: Mapping[str, Any], api: str) -> None:
    require("params", params, dict)
    if mistakes := [message for _, message in params_mistakes(params, api)]:
        raise ConfigError(*mistakes)
    for key in params.keys() & _SYSTEM_KEYS:
        raise ConfigError(f'"{key}" cannot be set in params, since it would replace the pinned system text')
    try:
        compact(params)
    except (TypeError, ValueError) as error:
        raise ConfigError(f"`params` must be fit for JSON: {error}") from None


def require(name: str, value: object, kind: Any) -> None:
    """Refuses an argument of the wrong type."""
    if not isinstance(value, kind):
        wanted = (get_args(kind) or [kind])[0].__name__
        raise ConfigError(f"`{name}` must be a {wanted}, not {type(value).__name__}")
