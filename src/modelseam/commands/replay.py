"""`replay`: a kept raw reply, judged under today's contract."""

from modelseam.calling.client import assess
from modelseam.commands.history import reading
from modelseam.commands.probe import with_ping
from modelseam.commands.selection import Selection, located, sample_of
from modelseam.contract.calls import address
from modelseam.contract.project import Project
from modelseam.durations import show_duration
from modelseam.errors import ConfigError
from modelseam.history.store import Store
from modelseam.judge import judge_reply
from modelseam.redaction import Redactor
from modelseam.reports.report import Report


def replay(project: Project, store: Store | None, row_id: int) -> Report:
    with reading(store) as opened:
        found = opened.result(row_id)
    if found is None:
        raise ConfigError(f"the store has no result {row_id}; `modelseam history` lists recent ones")
    row, kept = found
    if kept is None:
        keep = show_duration(project.policy.keep_raw)
        raise ConfigError(f"result {row_id} has no raw reply: none was kept, or it is older than `keep_raw` ({keep})")
    contract = with_ping(project.contract)
    (prompt,) = Selection([row.prompt], [row.endpoint]).prompts(contract)
    endpoint = contract.endpoints[row.endpoint]._replace(api=kept.api, stream=kept.stream)
    if kept.api == "custom" and not endpoint.reply:
        raise ConfigError(f'result {row_id} came from a custom endpoint, which "{endpoint.name}" no longer is')
    if row.source not in ("probe", "gate"):  # the library never rejects an answer for being slow
        prompt = prompt._replace(limits=prompt.limits._replace(latency=None, first_token=None))
    call = address(prompt, endpoint, (), next((case for case in prompt.cases if case.name == row.case_name), None))
    arrivals = [(len(kept.reply.body), row.first_token_ms or 0.0)]
    reply = kept.reply._replace(latency_ms=row.latency_ms or 0.0, arrivals=arrivals, received_at=row.created_at)
    attempt = assess(call, reply, judge_reply(reply, call), project.policy, Redactor())._replace(number=row.attempt)
    sample = sample_of(attempt, located(attempt.judged.findings, contract, call))
    then = f"at the time it was {row.status}{f' ({row.signals})' if row.signals else ''}"
    notes = [then, *["the prompt has changed since"] * (row.prompt_sha != prompt.sha)]
    return Report("replay", [sample._replace(case=row.case_name, prompt_sha=row.prompt_sha)], notes=notes)
