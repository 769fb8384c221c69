"""`replay`: a kept raw reply, judged under today's contract."""

import click

from modelseam.calling.attempt import assess
from modelseam.cli.options import chosen_format, project_command
from modelseam.cli.stores import store_to_read
from modelseam.contract.calls import Call, address
from modelseam.contract.policy import with_any_model
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection, located
from modelseam.durations import show_duration
from modelseam.errors import ConfigError
from modelseam.evidence.collection import Evidence
from modelseam.evidence.like_recorded import LiveCalls
from modelseam.findings import Reply
from modelseam.judge.recorded import judge_reply
from modelseam.probing.plan import with_ping
from modelseam.probing.samples import sample_of
from modelseam.redaction import Redactor
from modelseam.reports.escape import for_log, safe_json
from modelseam.reports.report import Report


@project_command("replay", live=False, selects=False)
@click.argument("row_id", metavar="ID", type=click.IntRange(1, 2**63 - 1))
@click.option("--raw", is_flag=True, help="Show the kept reply, and do not judge it.")
def command(project: Project, row_id: int, raw: bool) -> Report | str:
    """Judge a kept raw reply again, under today's contract."""
    with store_to_read(project) as store:
        found = store.result(row_id)
    if found is None:
        raise ConfigError(f"the store has no result {row_id}; `modelseam history` lists recent ones")
    row, kept = found
    if kept is None:
        keep = show_duration(project.policy.keep_raw)
        raise ConfigError(f"result {row_id} has no raw reply: none was kept, or it is older than `keep_raw` ({keep})")
    if raw:
        return _shown(kept.reply)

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


def _shown(reply: Reply) -> str:
    """As text, the body alone goes to standard output, so that it can be piped. As JSON, nothing in it is defused."""
    body = reply.body.decode(errors="backslashreplace")
    if chosen_format() == "json":
        return safe_json({"status": reply.status, "headers": dict(reply.headers), "body": body}, indent=2) + "\n"
    head = [f"HTTP {reply.status}", *(f"{name}: {value}" for name, value in reply.headers.items())]
    click.echo(for_log("\n".join(head)) + "\n", err=True)
    return for_log(body.replace("\r\n", "\n").removesuffix("\n") + "\n")
