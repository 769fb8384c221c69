"""Records the goldens of declared prompts, and saves each as it comes."""

from modelseam.calling.attempt import Attempt, assess
from modelseam.calling.attempts import Done, Rules
from modelseam.calling.client import Client
from modelseam.calling.driver import Driver
from modelseam.calling.ledger import Ledger
from modelseam.contract.calls import Call
from modelseam.contract.policy import decide, with_any_model, with_failing_root
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection, located
from modelseam.evidence.golden import GoldenCall, GoldenReply, GoldenStep, reply_key
from modelseam.evidence.golden_files import GoldenFiles, new_reply
from modelseam.evidence.known import known_answers, with_known_answers
from modelseam.evidence.pins import current_reply
from modelseam.evidence.stored_replies import judge_golden, recording_findings
from modelseam.jsondata import compact
from modelseam.probing.cases import SampledCase
from modelseam.probing.sampler import LiveProgress, Sampler, Taken
from modelseam.probing.samples import sample_of, skipped
from modelseam.probing.sequential import Evidence
from modelseam.reports.report import Report, Sample


def record_goldens(
    project: Project, selection: Selection, progress: LiveProgress, *, everything: bool = False
) -> Report:
    files = GoldenFiles(project, selection.golden_prompts(project.contract))
    contract = with_known_answers(project.contract, files.goldens)
    calls = selection.golden_calls(contract)
    wanted = [call for group in calls.values() for call in group if everything or _is_due(project, files, call)]
    recorder = _Recorder(project._replace(contract=contract), files, wanted, progress)
    results = recorder.record()

    # Orphans go only once a prompt is whole. This also pins an edit that changes no request, such as a comment.
    for name in calls.keys() - {result.prompt for result in results if not result.accepted}:
        files.save(contract.prompts[name], {}, keep_orphans=False)
    return Report(
        "record",
        results,
        files.findings,
        spent=recorder.ledger.spent,
        notes=recorder.sampler.notes + files.notes,
        interrupted=recorder.sampler.cancel.cancelled,
    )


def _is_due(project: Project, files: GoldenFiles, call: Call) -> bool:
    """Whether it has no current recorded reply, or one that is no longer within the contract."""
    golden = current_reply(files.of(call.prompt), call)
    if golden is None or golden.source != "recorded" or golden.is_edited:
        return True
    judged = judge_golden(golden, call)
    findings = decide([*judged.findings, *recording_findings(golden, call)], project.policy)
    return any(finding.fails for finding in findings)


class _Recorder:
    """Rides out outages and chance failures as a probe does, but stops at a case's first good reply."""

    def __init__(self, project: Project, files: GoldenFiles, calls: list[Call], progress: LiveProgress) -> None:
        self._project, self._files = project, files
        self._cases = [SampledCase(call, Evidence(1, one_pass_is_enough=True)) for call in calls]
        self.ledger = Ledger()
        self.sampler = Sampler(self._cases, self.ledger, progress, sequential=project.policy.probe.confirm != 0)
        self._client = Client(project)
        self._client.prepare(queue.endpoint for queue in self.sampler.queues.values())
        # A first recording takes the model that answers, with a warning. Review then makes it the expected one.
        self._first_time_client = Client(project._replace(policy=with_any_model(project.policy)))
        self._recorded_before = {
            name: known_answers(project.contract, project.contract.prompts[name], file.golden)
            for name, file in files.goldens.items()
        }

    def record(self) -> list[Sample]:
        self.sampler.run(self._record_one)
        self._client.close()
        self._first_time_client.close()
        return [result for case in self._cases for result in case.results(self._project.policy)]

    def _record_one(self, call: Call) -> Taken:
        queue, cancel, policy = self.sampler.queues[call.endpoint.name], self.sampler.cancel, self._project.policy
        is_first_time = call.endpoint.name not in self._recorded_before[call.prompt.name]
        client = self._first_time_client if is_first_time and not call.endpoint.expect_model else self._client
        driver = Driver(client, self.ledger, cancel=cancel, wait_for_turn=queue.wait_for_turn)
        done = driver.run(call, Rules(policy, slow_only_warns=True))
        queue.learn_from(done)
        if not done.attempts or (cancel.cancelled and not done.accepted):
            return Taken(skipped(call))

        last, findings = done.attempts[-1], done.findings
        if done.accepted:
            golden = _golden_of(call, done)
            # Its secrets are now redacted, which can make it invalid.
            if (stored := judge_golden(golden, call)).valid:
                self._files.save(call.prompt, {reply_key(call): golden})
            else:
                last = assess(call, last.reply, stored, policy, last.redactor, offline=True)._replace(cost=last.cost)
                prefix = "once its secrets are redacted: "
                findings = tuple(each._replace(message=prefix + each.message) for each in last.judged.findings)
        elif not last.judged.valid:  # no policy makes up for a golden that was not recorded
            findings = with_failing_root(findings)
        return Taken(sample_of(last, located(findings, self._project.contract, call)), last.judged.retry_after)


def _golden_of(call: Call, done: Done) -> GoldenReply:
    last = done.attempts[-1]
    text = None if last.judged.tool_calls else last.redactor.text(last.judged.text or "")
    steps = tuple(_step_of(attempt) for attempt in done.steps if attempt.judged.tool_calls)
    return new_reply(call, text, "recorded", model_id=last.model_id, usage=last.judged.usage, steps=steps)


def _step_of(attempt: Attempt) -> GoldenStep:
    judged, redactor = attempt.judged, attempt.redactor
    calls = tuple(GoldenCall(call.name, compact(redactor.value(call.arguments))) for call in judged.tool_calls)
    return GoldenStep(calls, redactor.text(judged.text or ""), judged.usage)
