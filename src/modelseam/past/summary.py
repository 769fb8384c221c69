"""What the store holds of the last hours or days, by model and by prompt."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from modelseam.contract.model import Known
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.durations import show_duration
from modelseam.evidence.collection import Evidence
from modelseam.history.opening import store_to_read
from modelseam.history.rows import Tally
from modelseam.judge.reply import is_expected_model
from modelseam.reports.history import by_model, by_prompt

_MOST_REJECTED = 5


def summary_of(project: Project, selection: Selection, window: float) -> dict[str, Any]:
    """It is also the JSON that `history` prints. `window` is in seconds."""

    def chosen(prompt: str, endpoint: str) -> bool:
        return prompt in (selection.prompt_names or [prompt]) and selection.takes(endpoint)

    since = time.time() - window
    with store_to_read(project) as opened:
        tallies = [tally for tally in opened.tallies(since) if chosen(tally.prompt, tally.endpoint)]
        rejected = [
            result for result in opened.latest_rejected(since, 100) if chosen(result[1].prompt, result[1].endpoint)
        ]
    _refuse_unknown_names(project, selection, tallies)
    return {
        "version": 1,
        "since": show_duration(window),
        "from_mock": sum(tally.attempts for tally in tallies if tally.source == "mock"),
        "models": by_model(tallies, partial(_is_unexpected, Evidence(project, Selection()))),
        "prompts": by_prompt(tallies),
        "rejected": [
            {"id": row_id, "prompt": row.prompt, "endpoint": row.endpoint, "signal": row.signals.partition(" ")[0]}
            for row_id, row in rejected[:_MOST_REJECTED]
        ],
    }


def _refuse_unknown_names(project: Project, selection: Selection, tallies: Sequence[Tally]) -> None:
    """A name that is in neither the store nor the contract is a typo."""
    stored_prompts, stored_endpoints = {tally.prompt for tally in tallies}, {tally.endpoint for tally in tallies}
    not_stored = Selection(
        prompt_names=[name for name in selection.prompt_names if name not in stored_prompts],
        endpoint_names=[name for name in selection.endpoint_names if name not in stored_endpoints],
    )
    not_stored.prompts(project.contract)


def _is_unexpected(evidence: Evidence, tally: Tally) -> bool:
    endpoint, prompt = evidence.contract.endpoints.get(tally.endpoint), evidence.contract.prompts.get(tally.prompt)
    if endpoint is None or tally.model_id == endpoint.model_id():
        return False
    model, known = endpoint.model, Known()
    if prompt:
        known = prompt.known.get(endpoint.name, known)
    elif recording := next((saved for saved in evidence.recordings if saved.name == tally.prompt), None):
        model = recording.shared.request.model  # the program chooses it, and the contract does not
        known = evidence.known(endpoint.name, model)
    return not is_expected_model(tally.model_id, model, endpoint.expect_model, known)
