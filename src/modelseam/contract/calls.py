"""From a prompt and its vars to the request that is sent, and the hashes that pin them."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

from modelseam.apis import DIALECTS
from modelseam.apis.wire import as_dicts
from modelseam.contract.model import Call, Case, Contract, Endpoint, Prompt, PromptFile
from modelseam.errors import ConfigError, closest
from modelseam.findings import Message
from modelseam.jsondata import compact, merge

_AS_JSON_ESCAPE = "backslashreplace"  # for half a surrogate pair in a var, which UTF-8 cannot hold
_canonical = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors=_AS_JSON_ESCAPE)).hexdigest()


def prompt_sha(files: Mapping[str, PromptFile]) -> str:
    digests = [file.sha256 for file in files.values()]
    return digests[0] if len(digests) == 1 else sha256("\n".join(digests))


def request_sha(call: Call) -> str:
    """Goldens hold this hash, so its form never changes. docs/contract.md spells it out."""
    form = {
        "api": call.endpoint.api,
        "messages": as_dicts(call.messages),
        "model": call.endpoint.model,
        "params": call.params,
        "request": call.endpoint.request,
        "schema": call.sent_schema,
        "tool": call.tool,
    }
    return sha256(_canonical(form))


def var_mistakes(prompt: Prompt, values: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each missing or unused var, and what to say about it."""
    names = {name for _, template in prompt.templates for name in template.names}
    missing = {name for _, template in prompt.templates for name in template.required} - values.keys()
    for name in values:
        if name in names:
            continue
        if meant := closest(str(name), missing):
            missing.remove(meant)
            yield name, f'prompt "{prompt.name}" does not use the var "{name}"; did you mean "{meant}"?'
        else:
            yield name, f'prompt "{prompt.name}" does not use the var "{name}"; remove it, or check `template`'
    for name in sorted(missing):
        yield name, f'prompt "{prompt.name}" needs the var "{name}"; add it to the vars'


def render_messages(prompt: Prompt, values: Mapping[str, Any]) -> tuple[Message, ...]:
    if mistakes := [message for _, message in var_mistakes(prompt, values)]:
        raise ConfigError(*mistakes)
    return tuple(Message(role, template.render(values)) for role, template in prompt.templates)


def address(prompt: Prompt, endpoint: Endpoint, messages: tuple[Message, ...], case: Case | None = None) -> Call:
    own_params = prompt.params.get(endpoint.name)
    params = merge(endpoint.params, own_params) if own_params else endpoint.params
    # A fallback that has no tools is asked for the same JSON as text.
    if not (prompt.tool or prompt.native_schema) or not DIALECTS[endpoint.api].takes_schemas:
        return Call(prompt, endpoint, messages, params, None, None, case)
    schema = prompt.schema.document if prompt.schema else {"type": "object"}
    return Call(prompt, endpoint, messages, params, prompt.tool, schema, case)


def case_calls(contract: Contract, prompt: Prompt) -> list[Call]:
    """The calls that need a golden: each case on each endpoint that the prompt names."""
    endpoints = [contract.endpoints[name] for name in prompt.endpoints]
    return [address(prompt, endpoint, case.messages, case) for case in prompt.cases for endpoint in endpoints]


def case_name(call: Call) -> str:
    return call.case.name if call.case else "default"


def request_body(call: Call, *, malformed: bool = False) -> bytes:
    dialect = DIALECTS[call.endpoint.api]
    body = dialect.malformed(call) if malformed else dialect.encode(call)
    return compact(merge(body, call.params, null_removes=True) if call.params else body).encode(errors=_AS_JSON_ESCAPE)
