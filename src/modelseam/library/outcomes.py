"""What the library hands back."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic

from modelseam.contract.calls import Call
from modelseam.findings import Finding, Usage
from modelseam.messages import Message, ToolCall
from modelseam.signals import Signal

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    T = TypeVar("T", default=Any)  # so that a bare `Result` needs no argument; type checkers bring this module
else:
    from typing import TypeVar

    T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Result(Generic[T]):
    """An answer that is within the contract. A stale one has the provenance of the call that made it."""

    __match_args__ = ("value",)

    value: T = field(repr=False)  # results get logged, and a value may be private
    model_id: str
    prompt_sha: str
    attempt: int
    endpoint: str
    created_at: float
    findings: tuple[Finding, ...] = ()
    stale: bool = False
    usage: Usage | None = None
    cost: float | None = None  # US dollars, for all of this question's requests
    latency_ms: float | None = None
    id: int | None = None
    skipped: tuple[str, ...] = ()  # endpoints that the breaker left alone
    turns: list[dict[str, Any]] = field(default_factory=list, repr=False)  # ready to add to a history


@dataclass(frozen=True, kw_only=True)
class Question:
    """A question on its way to an answer."""

    call: Call
    new_messages: tuple[Message, ...]  # those that a history should gain, so far
    earlier_costs: tuple[float | None, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ToolCalls(Generic[T]):
    """The model wants tools run before it answers. Every call is valid; give their results to `resume`."""

    __match_args__ = ("calls",)

    calls: tuple[ToolCall, ...] = field(repr=False)
    text: str = field(repr=False)  # what the model said beside the calls, which is not judged as an answer
    model_id: str
    prompt_sha: str
    attempt: int
    endpoint: str
    findings: tuple[Finding, ...] = ()
    usage: Usage | None = None
    cost: float | None = None
    latency_ms: float | None = None
    id: int | None = None
    skipped: tuple[str, ...] = ()  # endpoints that the breaker left alone
    question: Question = field(repr=False, compare=False)  # for `resume`


@dataclass(frozen=True, kw_only=True)
class Rejected:
    """No answer. `signal` and `message` are those of the root cause."""

    __match_args__ = ("signal", "message")

    signal: Signal
    message: str
    model_id: str
    prompt_sha: str
    attempt: int
    endpoint: str
    findings: tuple[Finding, ...] = ()
    id: int | None = None
    skipped: tuple[str, ...] = ()  # endpoints that the breaker left alone


@dataclass(frozen=True, slots=True)
class Status:
    """Progress, and never any content."""

    phase: str  # sending | receiving | validating | retrying | repairing | falling_back
    attempt: int
    endpoint: str
    bytes_received: int = 0


Outcome = Result[T] | ToolCalls[T] | Rejected
