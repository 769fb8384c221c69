"""One call, from the request to the verdict."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from modelseam.signals import Action, Signal


class Message(NamedTuple):
    role: str
    content: str


class Usage(NamedTuple):
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None


class Spent(NamedTuple):
    calls: int = 0
    tokens: int = 0


class Finding(NamedTuple):
    """A signal with its evidence. `action` is what the policy made of it."""

    signal: Signal
    message: str
    action: Action = Action.CLOSED
    file: str | None = None
    line: int | None = None
    diff: str | None = None
    fix: str | None = None

    @property
    def fails(self) -> bool:
        return self.action is Action.CLOSED


class Reply(NamedTuple):
    """What came back, as measured and not yet judged. `broken` is set when the transport itself failed."""

    status: int = 0
    headers: Mapping[str, str] = {}  # names in lower case
    body: bytes = b""
    latency_ms: float = 0.0
    arrivals: Sequence[tuple[int, float]] = ()  # (bytes so far, milliseconds) after each read
    received_at: float = 0.0
    broken: Finding | None = None


class Judgement(NamedTuple):
    """What the judge made of one reply. `value` means something only when `valid`."""

    findings: tuple[Finding, ...]
    valid: bool = False
    value: Any = None
    text: str | None = None  # the model's own words; None when the provider or the transport failed first
    model: str | None = None
    fingerprint: str | None = None
    usage: Usage | None = None
    first_token_ms: float | None = None
    retry_after: float | None = None

    @property
    def accepted(self) -> bool:
        return self.valid and not any(finding.fails for finding in self.findings)


class Fault(Exception):
    """Ends a stage of the judge that leaves no value to read."""

    def __init__(self, signal: Signal, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.finding = Finding(signal, message)
        self.retry_after = retry_after
