"""Sends the requests that declared prompts generate, for the recorder to save.

It rides out outages and chance failures as a probe does, but stops at a case's first good reply.
"""

from modelseam.calling.attempts import Rules
from modelseam.contract.calls import Call
from modelseam.contract.policy import decide, with_failing_root
from modelseam.contract.selection import located
from modelseam.errors import some_of
from modelseam.evidence.collection import Evidence
from modelseam.evidence.goldens import judge_golden, known_answers, model_and_usage_findings
from modelseam.evidence.model import Pinned, case_key
from modelseam.evidence.pins import flaw_of
from modelseam.evidence.pruning.pruner import cases_that_go
from modelseam.evidence.storage.saving import Saver
from modelseam.findings import Finding
from modelseam.probing.cases import SampledCase
from modelseam.probing.sampler import LiveProgress, Sampler, Taken
from modelseam.probing.samples import sample_of, skipped
from modelseam.probing.sequential import Repeats, Standing
from modelseam.recording.recorder import Recorder
from modelseam.reports.report import Report


def record_declared(evidence: Evidence, progress: LiveProgress, *, everything: bool = False) -> Report:
    contract, policy, recorder = evidence.contract, evidence.project.policy, Recorder(evidence)
    due = [case.call for cases in evidence.pinned.values() for case in cases if everything or _is_due(evidence, case)]
    repeats = Repeats(one_pass_is_enough=True, most=0 if policy.probe.confirm == 0 else None)
    cases = [SampledCase(call, Standing(1, repeats=repeats)) for call in due]
    sampler = Sampler(recorder.ledger, progress)
    sampler.add(cases)
    recorder.client.prepare(queue.endpoint for queue in sampler.queues.values())
    known = {name: known_answers(contract, contract.prompts[name], golden) for name, golden in evidence.goldens.items()}

    def take(call: Call) -> Taken:
        client = recorder.client_for(call, is_first_time=call.endpoint.name not in known[call.prompt.name])
        done = sampler.ask(client, call, Rules(policy, slow_only_warns=True))
        if not done.attempts or (sampler.cancel.cancelled and not done.accepted):
            return Taken(skipped(call))
        last, findings = done.attempts[-1], done.findings
        if not last.judged.valid:  # no policy makes up for a golden that was not recorded
            findings = with_failing_root(findings)
        elif done.accepted:
            steps = [attempt for attempt in done.steps if attempt.judged.tool_calls and attempt is not last]
            if refused := recorder.keep_case(call, [*steps, last]):
                last, findings = refused, refused.judged.findings
        return Taken(sample_of(last, located(findings, contract, call)), last.judged.retry_after)

    sampler.run(take)
    recorder.close()
    results = [result for case in cases for result in case.results(policy)]

    # Old cases go only once a prompt is whole. This also pins an edit that changes no request, such as a comment.
    failed, dropped = {result.prompt for result in results if not result.accepted}, []
    for name in (name for name in evidence.goldens if name not in failed):
        going = cases_that_go(contract.prompts[name], evidence.goldens[name])
        recorder.saver.save_cases(contract.prompts[name], dropped=going)
        dropped += [f"{name} / {case} @ {endpoint}" for case, endpoint in map(case_key, going)]
    notes = [*sampler.notes, written_note(recorder.saver)]
    if dropped:
        notes.append(f"dropped the replies of cases that are gone: {some_of(dropped)}")
    findings = uncovered_findings(recorder.saver)
    return Report(
        "record", results, findings, spent=recorder.ledger.spent, notes=notes, interrupted=sampler.cancel.cancelled
    )


def _is_due(evidence: Evidence, case: Pinned) -> bool:
    """Whether it has no current recorded reply, or one that is no longer within the contract."""
    call, golden = case
    if golden is None or any(map(flaw_of, golden.exchanges)):
        return True
    findings = [*judge_golden(golden, call).findings, *model_and_usage_findings(golden, call)]
    return any(finding.fails for finding in decide(findings, evidence.project.policy))


def written_note(saver: Saver) -> str:
    return f"wrote {some_of(sorted(saver.written))}; review and commit" if saver.written else "no golden changed"


def uncovered_findings(saver: Saver) -> list[Finding]:
    return [finding for findings in saver.uncovered.values() for finding in findings]
