"""What the library hands back."""

import json
from dataclasses import dataclass, field
from typing import Any

from modelseam.apis import DIALECTS
from modelseam.contract.calls import request_body
from modelseam.contract.model import Call
from modelseam.findings import Finding, Usage
from modelseam.signals import Signal


@dataclass(frozen=True, slots=True)
class Result:
    """An answer that is within the contract. A stale one has the provenance of the call that made it."""

    value: Any = field(repr=False)  # results get logged, and a value may be private
    model_id: str
    prompt_sha: str
    attempt: int
    endpoint: str
    created_at: float
    findings: tuple[Finding, ...] = ()
    stale: bool = False
    usage: Usage | None = None
    latency_ms: float | None = None
    id: int | None = None


@dataclass(frozen=True, slots=True)
class Rejected:
    """No answer. `signal` and `message` are those of the root cause."""

    signal: Signal
    message: str
    model_id: str
    prompt_sha: str
    attempt: int
    endpoint: str
    findings: tuple[Finding, ...] = ()
    id: int | None = None


@dataclass(frozen=True, slots=True)
class Status:
    """Progress, and never any content."""

    phase: str  # sending | receiving | validating | retrying | repairing | falling_back
    attempt: int
    endpoint: str
    bytes_received: int = 0


class Request:
    """A rendered prompt, for a call that you make yourself."""

    def __init__(self, call: Call) -> None:
        self.call = call

    @property
    def messages(self) -> list[Any]:
        """Dictionaries with `role` and `content`, as chat SDKs take them."""
        return [message._asdict() for message in self.call.messages]

    @property
    def prompt_sha(self) -> str:
        return self.call.prompt.sha

    @property
    def model(self) -> str:
        return self.call.endpoint.model_id()

    @property
    def params(self) -> dict[str, Any]:
        """The rest of the pinned request: the contract's params, and any tool or schema, in the API's spelling."""
        bare = self.call._replace(messages=(), endpoint=self.call.endpoint._replace(stream=False))
        given_apart = ("model", "stream", DIALECTS[bare.endpoint.api].input_key)
        return {key: value for key, value in json.loads(request_body(bare)).items() if key not in given_apart}

    def __repr__(self) -> str:
        return f"Request(prompt={self.call.prompt.name!r}, prompt_sha={self.prompt_sha!r})"


Outcome = Result | Rejected
