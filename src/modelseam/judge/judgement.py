"""What the judge makes of one reply."""

from typing import Any, NamedTuple

from modelseam.findings import Finding, Usage
from modelseam.messages import Message, ToolCall


class Judgement(NamedTuple):
    """`value`, `tool_calls` and `message` mean something only when `valid`."""

    findings: tuple[Finding, ...]
    valid: bool = False
    value: Any = None
    text: str | None = None  # the model's own words; None when the provider or the transport failed first
    tool_calls: tuple[ToolCall, ...] = ()  # with these, the reply is a step on the way, and has no value
    message: Message | None = None  # the reply as the next request must repeat it
    model: str | None = None
    fingerprint: str | None = None
    usage: Usage | None = None
    reported_cost: float | None = None  # the provider's own figure, in US dollars
    body: Any = None  # the reply's JSON; for a stream, what it would have been unstreamed
    first_token_ms: float | None = None
    retry_after: float | None = None

    @property
    def accepted(self) -> bool:
        return self.valid and not any(finding.fails for finding in self.findings)
