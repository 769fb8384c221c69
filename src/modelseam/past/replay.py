"""A kept raw reply, judged under today's contract."""

from modelseam.calling.attempt import assess
from modelseam.contract.calls import Call, address
from modelseam.contract.policy import with_any_model
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection, located
from modelseam.durations import show_duration
from modelseam.errors import ConfigError
from modelseam.evidence.collection import Evidence
from modelseam.evidence.like_recorded import LiveCalls
from modelseam.history.opening import store_to_read
from modelseam.history.rows import Row
from modelseam.history.store import KeptReply
from modelseam.judge.recorded import judge_reply
from modelseam.probing.plan import with_ping
from modelseam.probing.samples import sample_of
from modelseam.redaction import Redactor
from modelseam.reports.report import Report


def kept_result(project: Project, row_id: int) -> tuple[Row, KeptReply]:
    with store_to_read(project) as store:
        found = store.result(row_id)
    if found is None:
        raise ConfigError(f"the store has no result {row_id}; `modelseam history` lists recent ones")
    row, kept = found
    if kept is None:
        keep = show_duration(project.policy.keep_raw)
        raise ConfigError(f"result {row_id} has no raw reply: none was kept, or it is older than `keep_raw` ({keep})")
    return row, kept


def replay(project: Project, row_id: int) -> Report:
    row, kept = kept_result(project, row_id)
    evidence = Evidence(project, Selection())
    contract, policy = with_ping(evidence.contract), project.policy
    selection = Selection([row.prompt], [row.endpoint])
    prompts = selection.prompts(contract)
    endpoint = contract.endpoints[row.endpoint]._replace(api=kept.api, stream=kept.stream)
    if kept.api == "custom" and not endpoint.reply:
        raise ConfigError(f'result {row_id} came from a custom endpoint, which "{endpoint.name}" no longer is')
    if prompts:
        prompt = prompts[0]
        if row.source not in ("probe", "gate"):  # the library never rejects an answer for being slow
            prompt = prompt._replace(limits=prompt.limits._replace(latency=None, first_token=None))
            policy = with_any_model(policy)
        case = next((case for case in prompt.cases if case.name == row.case_name), None)
        call = address(prompt, endpoint, (), case)._replace(step=row.step)
    else:
        call = _recorded_call(evidence, row.prompt, row.case_name)
        call = call._replace(endpoint=call.endpoint._replace(api=kept.api))
    arrivals = [(len(kept.reply.body), row.first_token_ms or 0.0)]
    reply = kept.reply._replace(latency_ms=row.latency_ms or 0.0, arrivals=arrivals, received_at=row.created_at)
    judged = judge_reply(call, reply)
    attempt = assess(call, reply, judged, policy, Redactor(), offline=True)
    sample = sample_of(attempt._replace(number=row.attempt), located(attempt.judged.findings, contract, call))

    notes = [f"at the time it was {row.status} ({row.signals})" if row.signals else f"at the time it was {row.status}"]
    if row.prompt_sha != call.prompt.sha:
        notes.append("the prompt has changed since")
    return Report("replay", [sample._replace(case=row.case_name, prompt_sha=row.prompt_sha)], notes=notes)


def _recorded_call(evidence: Evidence, name: str, case: str | None) -> Call:
    for exchange in evidence.exchanges:
        if (exchange.recording.name, exchange.name) == (name, case):
            return LiveCalls(evidence).of(exchange)
    raise ConfigError(f'recording "{name}" no longer has the exchange "{case}"; --raw still shows the reply')
