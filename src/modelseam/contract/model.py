"""The contract, once read and found free of mistakes."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from modelseam.bounds import MIB
from modelseam.findings import Message
from modelseam.jsondata import KeyPath
from modelseam.schemas.validator import JsonSchema
from modelseam.templates.template import Template


class Limits(NamedTuple):
    timeout: float = 60.0
    latency: float | None = None
    first_token: float | None = None
    body_bytes: int = 16 * MIB
    output_chars: int | None = None
    total_tokens: int | None = None


class Endpoint(NamedTuple):
    name: str
    api: str
    url: str  # as written: ${NAME} is filled in only for a live call
    model: str | None = None
    key_env: str | None = None
    key_header: str | None = None
    headers: Mapping[str, str] = {}
    stream: bool = False
    params: Mapping[str, Any] = {}
    expect_model: tuple[str, ...] = ()
    fallback: str | None = None
    concurrency: int = 1
    requests_per_minute: float | None = None
    error_format: str = "json"
    request: Mapping[str, Any] | None = None
    reply: Mapping[str, str] = {}

    def model_id(self, reported: str | None = None) -> str:
        return reported or self.model or f"endpoint:{self.name}"


class PromptFile(NamedTuple):
    path: str
    text: str
    sha256: str


class Case(NamedTuple):
    name: str
    messages: tuple[Message, ...]
    expect: tuple[Any, ...] = ()  # empty or one item, since null is a fair thing to expect


class Prompt(NamedTuple):
    name: str
    endpoints: tuple[str, ...]
    files: Mapping[str, PromptFile]  # by part: "system", if there is one, then "prompt"
    sha: str
    templates: tuple[tuple[str, Template], ...]  # (role, template) for each message
    limits: Limits = Limits()
    cases: tuple[Case, ...] = ()
    schema: JsonSchema | None = None
    params: Mapping[str, Mapping[str, Any]] = {}
    tool: str | None = None
    native_schema: bool = False
    unwrap: bool = False
    repair: bool = True
    stale_max_age: float | None = None


class Call(NamedTuple):
    """A prompt, rendered and addressed to one endpoint."""

    prompt: Prompt
    endpoint: Endpoint
    messages: tuple[Message, ...]
    params: Mapping[str, Any]
    tool: str | None
    sent_schema: Any
    case: Case | None = None


class Contract(NamedTuple):
    file: str
    endpoints: Mapping[str, Endpoint]
    prompts: Mapping[str, Prompt]
    locate: Callable[[KeyPath], tuple[str, int | None]]  # the file and line of a key
    limits: Limits = Limits()
    ignore: tuple[str, ...] = ()

    def with_fallbacks(self, name: str) -> list[Endpoint]:
        chain = {name: self.endpoints[name]}
        while (following := chain[name].fallback) and following not in chain:
            name = following
            chain[name] = self.endpoints[name]
        return list(chain.values())
