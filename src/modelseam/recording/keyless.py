"""Evidence with no key: a reply that a person wrote, or old replies that are carried over a change."""

from collections.abc import Sequence

from modelseam.calling.attempt import assess
from modelseam.contract.calls import Call, request_sha
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection, calls_of_case, located
from modelseam.errors import ConfigError
from modelseam.evidence.calls import answer_in, call_to_judge
from modelseam.evidence.collection import Evidence
from modelseam.evidence.explaining.differences import Difference
from modelseam.evidence.explaining.likeness import ALIKE, likeness, own_words
from modelseam.evidence.explaining.nearest import Nearest
from modelseam.evidence.goldens import judge_golden
from modelseam.evidence.model import Answer, Conversation, Exchange
from modelseam.evidence.requests import Request
from modelseam.evidence.storage.saving import Saver
from modelseam.findings import Finding, Reply
from modelseam.judge.judgement import Judgement
from modelseam.judge.recorded import judge_reply
from modelseam.mock.answers import as_recorded
from modelseam.mock.mock import Forwarded
from modelseam.mock.sent import Sent
from modelseam.mock.session import MockSession
from modelseam.probing.samples import sample_of, skipped
from modelseam.recording.declared import uncovered_findings, written_note
from modelseam.recording.program import RecordingSession
from modelseam.recording.recorder import Recorder, case_conversation
from modelseam.recording.relay import Relay, Taken
from modelseam.redaction import Redactor
from modelseam.reports.report import Report, Sample
from modelseam.signals import Action, Signal
from modelseam.sources.files import in_words


def pin_reply(project: Project, selection: Selection, case: str | None, answers: Sequence[Answer]) -> Report:
    calls = calls_of_case(selection.declared_calls(project.contract), case)
    name, goes_on = calls[0].case_name, bool(calls[0].case and calls[0].case.tool_results)
    if goes_on and answers[-1].calls:
        raise ConfigError(f'case "{name}" has `tool_results`, so it ends with an answer; add --reply')
    if not goes_on and len(answers) > 1:
        raise ConfigError(f'case "{name}" has no `tool_results`, so it ends at its first tool call')
    evidence = Evidence(project, selection)
    saver, golden = Saver(evidence), evidence.goldens[calls[0].prompt.name]
    written = [case_conversation(golden, call, answers, "written") for call in calls]
    results = [_sample(project, call, judge_golden(saved, call)) for call, saved in zip(calls, written, strict=True)]
    if all(result.accepted for result in results):
        saver.save_cases(calls[0].prompt, written)
    return Report("pin", results, uncovered_findings(saver), notes=[written_note(saver)])


def keep_replies(project: Project, selection: Selection, program: Sequence[str]) -> Report:
    evidence = Evidence(project, selection)
    evidence.demand_something()
    if evidence.recordings and not program and (selection.prompt_names or not evidence.goldens):
        command = MockSession(evidence).command("pin", *selection.prompt_names, "--keep-replies")
        raise ConfigError(f"only your program can show what its requests now are; run `{command}`")
    saver = Saver(evidence)
    results = [result for name in evidence.goldens for result in _carry_golden(evidence, saver, name)]
    report = Report("pin", results, uncovered_findings(saver), notes=[written_note(saver)] if evidence.goldens else [])
    if program and not report.exit_status:
        report = report.followed_by(RecordingSession(project, selection, program, relay=_Carrier).run())
    if project.policy.actions[Signal.GOLDEN_CARRIED] is Action.CLOSED:
        note = "`check` fails on a carried reply until it is recorded, unless the policy opens golden.carried"
        report = report._replace(notes=[*report.notes, note])
    return report


def _carry_golden(evidence: Evidence, saver: Saver, name: str) -> list[Sample]:
    carried, samples = [], []
    for call, old in evidence.pinned[name]:
        if old is None or old.exchanges[-1].is_edited:
            finding = Finding(Signal.GOLDEN_EDITED if old else Signal.PIN_MISSING, "there is no reply to keep")
            samples.append(skipped(call, located([finding], evidence.contract, call)))
            continue
        samples.append(_sample(evidence.project, call, judge_golden(old, call)))
        if old.exchanges[0].is_outdated:
            carried.append(Conversation(old.recording, old.name))
            for exchange in old.exchanges:
                carried[-1].add(_carried(exchange, exchange.request, request_sha(call)))
    statuses = {sample.status for sample in samples}
    if "accepted" in statuses and "rejected" not in statuses:
        saver.save_cases(evidence.contract.prompts[name], carried)
    return samples


def _carried(old: Exchange, request: Request, sha256: str | None = None) -> Exchange:
    return Exchange(request, old.answer, old.reply, "carried", old.is_judged, sha256, old.recorded_at)


def _sample(project: Project, call: Call, judged: Judgement) -> Sample:
    attempt = assess(call, Reply(), judged, project.policy, Redactor(), offline=True)
    return sample_of(attempt, located(attempt.judged.findings, project.contract, call))._replace(latency_ms=None)


class _Carrier(Relay):
    """In place of the endpoint, it answers an edited request with the reply that the old one got."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder, is_live=False)
        usable = [exchange for exchange in self._evidence.exchanges if exchange.reply and not exchange.is_edited]
        self._nearest = Nearest(usable, (), self._evidence.masks)
        self._by_digest: dict[bytes, list[Exchange]] = {}
        for exchange in usable:
            self._by_digest.setdefault(exchange.request.digest(), []).append(exchange)

    def is_due(self, exchange: Exchange, session: MockSession) -> bool:
        return exchange.is_outdated

    def forward(self, sent: Sent, as_it_arrives: bool) -> Forwarded | None:
        request, evidence = sent.requests[0], self._evidence
        old = self._edited_into(request)
        if old is None:
            return None
        call = call_to_judge(
            evidence.contract, request, sent.media.__getitem__, old.recording.name, old.name, sent.fits
        ).untimed()
        judged = judge_reply(call, evidence.reply(old))
        # A whole reply is no answer to a request that now streams. And a merge may have changed what it refers to.
        is_garbled = old.is_outdated and answer_in(judged, old.reply)[:2] != old.answer[:2]
        if is_garbled or any(finding.signal is Signal.CONTENT_TYPE for finding in judged.findings):
            return None
        excused = (Signal.MODEL_UNEXPECTED, *old.recording.allow)
        findings = [finding for finding in judged.findings if finding.signal not in excused]
        sample = _sample(
            evidence.project, call, judged._replace(findings=tuple(findings), valid=judged.valid or not findings)
        )
        saved = None if sample.fails else _carried(old, request)
        if saved:
            saved.fits = sent.fits
            self._recorder.saver.save_exchange(saved, sent.media, old.recording.allow)
            self.carried_from.add(old)
        self.taken.append(Taken(sample._replace(evidence="carried"), request, saved))
        return Forwarded(old.recording.name, as_recorded(old, evidence), saved)

    def _edited_into(self, request: Request) -> Exchange | None:
        near, found = self._nearest.to(request) or (None, [])
        if near is None or not isinstance(near.saved, Exchange):
            return None
        if near.request.thread.dialogue != request.thread.dialogue and any(map(self._is_still_spelt, found)):
            return None
        # Each repeat of a request has a reply of its own.
        repeats = self._by_digest[near.request.digest()]
        old = next((exchange for exchange in repeats if exchange not in self.carried_from), None)
        was, now = (side.thread.length - side.thread.system.length for side in (near.request, request))
        return old if was == now and likeness(own_words(near.request), own_words(request)) >= ALIKE else None

    def _is_still_spelt(self, difference: Difference) -> bool:
        """Then the new text is another test's, and no edit of this one."""
        _, old, new = difference
        if not isinstance(old, str) or not isinstance(new, str):
            return False
        count = self._evidence.source.count
        return count(old) > (count(new) if in_words(old) in in_words(new) else 0)
