"""`history`: what the store holds."""

import time
from collections.abc import Sequence
from functools import partial

import click

from modelseam.cli.options import chosen_format, duration, project_command
from modelseam.cli.stores import store_to_read
from modelseam.contract.model import Known
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.durations import show_duration
from modelseam.evidence.collection import Evidence
from modelseam.history.rows import Tally
from modelseam.judge.reply import is_expected_model
from modelseam.reports.escape import for_log, safe_json
from modelseam.reports.history import by_model, by_prompt, tables
from modelseam.reports.layout import plural
from modelseam.reports.markdown import table_blocks
from modelseam.reports.text import table_lines

_MOST_REJECTED = 5


@project_command("history", live=False, formats=("text", "json", "markdown"))
@click.option("--since", "window", default="24h", callback=duration, metavar="DURATION", show_default=True)
def command(project: Project, selection: Selection, window: float) -> str:
    """Show which models answered, how each prompt fared, and what it cost."""
    output_format = chosen_format()

    def chosen(prompt: str, endpoint: str) -> bool:
        return prompt in (selection.prompt_names or [prompt]) and selection.takes(endpoint)

    since = time.time() - window
    with store_to_read(project) as opened:
        tallies = [tally for tally in opened.tallies(since) if chosen(tally.prompt, tally.endpoint)]
        rejected = [each for each in opened.latest_rejected(since, 100) if chosen(each[1].prompt, each[1].endpoint)]
    _refuse_unknown_names(project, selection, tallies)
    from_mock = sum(tally.attempts for tally in tallies if tally.source == "mock")
    summary = {
        "version": 1,
        "since": show_duration(window),
        "from_mock": from_mock,
        "models": by_model(tallies, partial(_is_unexpected, Evidence(project, Selection()))),
        "prompts": by_prompt(tallies),
        "rejected": [
            {"id": row_id, "prompt": row.prompt, "endpoint": row.endpoint, "signal": row.signals.partition(" ")[0]}
            for row_id, row in rejected[:_MOST_REJECTED]
        ],
    }
    if output_format == "json":
        return safe_json(summary, indent=2) + "\n"
    if not tallies:
        return f"The store holds no attempts from the last {show_duration(window)}. Try a longer --since.\n"

    blocks = [f"The last {show_duration(window)}:"]
    if from_mock:
        blocks.append(
            f"Warning: {plural(from_mock, 'attempt')} went to the mock, and not to a model. "
            "Outside a test, unset `MODELSEAM_MOCK_URL`."
        )
    for table in tables(summary):
        if table.rows:
            lines = table_lines(table) if output_format == "text" else table_blocks(table, len(table.rows))
            blocks.append("\n".join(lines))
    return for_log("\n\n".join(blocks) + "\n")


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
    elif recording := next((each for each in evidence.recordings if each.name == tally.prompt), None):
        model = recording.shared.request.model  # the program chooses it, and the contract does not
        known = evidence.known(endpoint.name, model)
    return not is_expected_model(tally.model_id, model, endpoint.expect_model, known)
