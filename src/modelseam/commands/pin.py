"""`pin`: updates goldens with no key, from a written reply or by keeping the old ones."""

from collections.abc import Sequence

from modelseam.bounds import FILE_BYTES
from modelseam.calling.client import assess
from modelseam.commands.selection import Selection, located, sample_of, skipped
from modelseam.contract.calls import case_name, request_sha
from modelseam.contract.model import Call
from modelseam.contract.project import Project
from modelseam.errors import ConfigError, suggest
from modelseam.evidence.golden_files import GoldenFiles, golden_reply
from modelseam.evidence.pins import reply_key
from modelseam.findings import Finding, Reply
from modelseam.judge import judge_text
from modelseam.redaction import Redactor
from modelseam.reports.report import Report, Sample
from modelseam.signals import Action, Signal


def calls_of_case(calls: Sequence[Call], case: str | None) -> list[Call]:
    """`case` may be left out where there is only one."""
    names = list(dict.fromkeys(map(case_name, calls)))
    if case is None and len(names) > 1:
        raise ConfigError(f'prompt "{calls[0].prompt.name}" has several cases; pass --case, and {suggest("", names)}')
    if case is not None and case not in names:
        raise ConfigError(f'prompt "{calls[0].prompt.name}" has no case "{case}"; {suggest(case, names)}')
    return [call for call in calls if case in (None, case_name(call))]


def read_reply(path: str) -> str:
    """Without the final newline, which is the editor's and not the model's."""
    try:
        with open(0 if path == "-" else path, encoding="utf-8-sig", closefd=path != "-") as file:
            text = file.read(FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cannot read the reply from {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"the reply in {path} is not UTF-8; save it with that encoding") from None
    return text.removesuffix("\n")


def pin_reply(project: Project, selection: Selection, case: str | None, text: str) -> Report:
    (calls,) = selection.golden_calls(project.contract).values()
    calls = calls_of_case(calls, case)
    files = GoldenFiles(project, [calls[0].prompt])
    results = [_judged(project, call, text) for call in calls]
    if all(result.accepted for result in results):
        replies = {reply_key(call): golden_reply(call, text, "written", call.endpoint.model_id()) for call in calls}
        files.save(calls[0].prompt, replies)
    return Report("pin", results, notes=files.notes)


def keep_replies(project: Project, selection: Selection) -> Report:
    calls_by_prompt = selection.golden_calls(project.contract)
    files = GoldenFiles(project, [calls[0].prompt for calls in calls_by_prompt.values()])
    results = []
    for calls in calls_by_prompt.values():
        prompt, carried, samples = calls[0].prompt, {}, []
        for call in calls:
            old = files.of(prompt).replies.get(reply_key(call))
            if old is None:
                missing = Finding(Signal.PIN_MISSING, "there is no reply to keep")
                samples.append(skipped(call, located([missing], project.contract, call)))
                continue
            samples.append(_judged(project, call, old.reply))
            if samples[-1].accepted and old.request_sha256 != (sha := request_sha(call)):
                carried[reply_key(call)] = old._replace(source="carried", request_sha256=sha)
        if {"accepted"} <= {sample.status for sample in samples} <= {"accepted", "skipped"}:
            files.save(prompt, carried)
        results += samples
    notes = files.notes
    if project.policy.actions[Signal.GOLDEN_CARRIED] is Action.CLOSED:
        notes.append("`check` fails on a carried reply until it is recorded, unless the policy opens golden.carried")
    return Report("pin", results, notes=notes)


def _judged(project: Project, call: Call, text: str) -> Sample:
    attempt = assess(call, Reply(), judge_text(text, call), project.policy, Redactor())
    return sample_of(attempt, located(attempt.judged.findings, project.contract, call))._replace(latency_ms=None)
