"""What is measured and found about one call."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from modelseam.signals import Action, Signal


class Usage(NamedTuple):
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    cached_tokens: int | None = None  # this and the next are among the input tokens
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None  # among the output tokens

    def as_dict(self) -> dict[str, int | None]:
        """The three main counts, and those of the others that are known."""
        main = ("input_tokens", "output_tokens", "total_tokens")
        return {name: count for name, count in self._asdict().items() if name in main or count is not None}


class Spent(NamedTuple):
    calls: int = 0
    tokens: int = 0
    cost: float | None = None  # in US dollars; None unless the cost of every answered call is known


class Finding(NamedTuple):
    """A signal with its evidence. `action` is what the policy made of it."""

    signal: Signal
    message: str
    action: Action = Action.CLOSED
    file: str | None = None
    line: int | None = None
    diff: str | None = None
    fix: str | None = None
    prompt: str | None = None  # this and the next are set where a finding belongs to no one call
    endpoint: str | None = None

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


class Fault(Exception):
    """Ends a stage of the judge that leaves no value to read."""

    def __init__(self, signal: Signal, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.finding = Finding(signal, message)
        self.retry_after = retry_after
