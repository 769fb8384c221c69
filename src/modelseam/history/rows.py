"""What the store holds."""

from typing import NamedTuple


class Row(NamedTuple):
    """One attempt. The fields are the columns of the table `results`."""

    created_at: float
    source: str  # library | mock | probe | gate
    run_id: str | None
    prompt: str
    case_name: str | None
    endpoint: str
    model_id: str
    fingerprint: str | None
    prompt_sha: str
    request_sha: str | None  # only of a probe or gate, whose runs are compared by it
    attempt: int
    repair: int  # 1 if the request carried the repair prompt
    final: int  # 1 for the last attempt of an ask or a sample
    status: str  # accepted | rejected | cancelled
    signals: str  # space-separated, the root cause first
    latency_ms: float | None
    first_token_ms: float | None
    input_tokens: int | None
    output_tokens: int | None
    total_tokens: int | None
    step: int = 0  # 0 for a question's first request, counting up through a tool loop
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost: float | None = None  # US dollars; None when unknown


class Observation(NamedTuple):
    """The columns of a probe's attempt that drift is worked out from."""

    run_id: str | None
    request_sha: str
    model_id: str
    fingerprint: str | None
    repair: int
    final: int
    status: str
    latency_ms: float | None
    input_tokens: int | None
    step: int = 0
    signals: str = ""


class RunTotals(NamedTuple):
    """One endpoint's share of one probe. The fields are the columns of the table `runs`."""

    created_at: float
    run_id: str
    endpoint: str
    samples: int
    accepted: int
    latency_ms: float | None
    signals: str
    failed: int = 0  # 1 if a sample of this endpoint failed the run


class CaseTotals(NamedTuple):
    """One request's share of one probe, as its report counted it. The fields are the columns of the table `cases`."""

    run_id: str
    endpoint: str
    prompt: str
    request_sha: str
    samples: int  # as planned, whether or not they were sent
    accepted: int  # a sample that recovered is accepted
    bad_answers: int  # the failures that lay in what the model said, and not in the endpoint


class Tally(NamedTuple):
    """Attempts that are alike in all but time, counted."""

    prompt: str
    endpoint: str
    model_id: str
    source: str
    repair: int
    final: int
    status: str
    signals: str
    attempts: int
    latency_ms: float | None
    tokens: int | None
    cost: float | None
    priced_attempts: int  # those whose cost is known
