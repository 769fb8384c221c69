"""`record`: new evidence from the live endpoint, saved as each reply comes."""

from functools import partial

from modelseam.calling.client import Client, assess
from modelseam.calling.conversation import Rules, converse
from modelseam.calling.ledger import Ledger
from modelseam.calling.scheduler import Lane, Progress, run_lanes
from modelseam.calling.transport.deadline import Cancel
from modelseam.commands.selection import Selection, located, sample_of, skipped
from modelseam.contract.model import Call
from modelseam.contract.policy import decide, with_failing_root
from modelseam.contract.project import Project
from modelseam.evidence.golden import Golden
from modelseam.evidence.golden_files import GoldenFiles, golden_reply
from modelseam.evidence.pins import current_reply, reply_key
from modelseam.judge import judge_text
from modelseam.judge.usage import usage_finding
from modelseam.reports.report import Report


def record(project: Project, selection: Selection, progress: Progress, *, everything: bool = False) -> Report:
    contract = project.contract
    calls = selection.golden_calls(contract)
    prompts = [contract.prompts[name] for name in calls]
    files = GoldenFiles(project, prompts)
    wanted = [
        call
        for prompt in prompts
        for call in calls[prompt.name]
        if everything or _is_due(project, files.of(prompt), call)
    ]
    client, cancel, ledger = Client(contract, project.policy), Cancel(), Ledger()
    lanes = {call.endpoint.name: Lane(call.endpoint, cancel) for call in wanted}
    client.prepare(lane.endpoint for lane in lanes.values())
    results = list(map(skipped, wanted))

    def job(index: int, call: Call, lane: Lane) -> None:
        conversation = converse(
            client, call, Rules(ledger, slow_only_warns=True, cancel=cancel, before_call=lane.wait_for_turn)
        )
        lane.learn_from(conversation)
        if not conversation.attempts or (cancel.cancelled and not conversation.accepted):
            return
        attempt = conversation.attempts[-1]
        findings = conversation.findings
        text = attempt.redactor.text(attempt.judged.text or "")
        if attempt.judged.accepted and text != attempt.judged.text and not (again := judge_text(text, call)).valid:
            attempt = assess(call, attempt.reply, again, project.policy, attempt.redactor)
            findings = tuple(
                f._replace(message=f"once its secrets are redacted: {f.message}") for f in attempt.judged.findings
            )
        if attempt.judged.accepted:
            reply = golden_reply(call, text, "recorded", attempt.model_id, attempt.judged.usage)
            files.save(call.prompt, {reply_key(call): reply})
        elif not attempt.judged.valid:  # no policy makes up for a golden that was not recorded
            findings = with_failing_root(findings)
        results[index] = sample_of(attempt, located(findings, contract, call))

    for index, call in enumerate(wanted):
        lanes[call.endpoint.name].jobs.append(partial(job, index, call, lanes[call.endpoint.name]))
    run_lanes(list(lanes.values()), cancel, progress)
    client.close()
    # Orphans go only once a prompt is whole. This also pins an edit that changes no request, such as a comment.
    for name in calls.keys() - {result.prompt for result in results if not result.accepted}:
        files.save(contract.prompts[name], {}, keep_orphans=False)
    notes = [note for lane in lanes.values() for note in lane.note] + files.notes
    return Report("record", results, spent=ledger.spent, notes=notes, interrupted=cancel.cancelled)


def _is_due(project: Project, golden: Golden, call: Call) -> bool:
    """Missing, outdated or carried; or no longer within the contract, as after a stricter schema."""
    reply = current_reply(golden, call)
    if reply is None or reply.source == "carried":
        return True
    judged = judge_text(reply.reply, call, reply.model_id if reply.source == "recorded" else None)
    findings = judged.findings
    if reply.source == "recorded":
        findings += tuple(filter(None, [usage_finding(reply.usage, call.prompt.limits.total_tokens)]))
    return any(finding.fails for finding in decide(findings, project.policy))
