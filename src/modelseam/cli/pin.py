"""`pin`: updates goldens with no key, from a written reply or by keeping the old ones."""

from collections.abc import Sequence

import click

from modelseam.bounds import FILE_BYTES
from modelseam.calling.attempt import assess
from modelseam.cli.options import project_command
from modelseam.contract.calls import Call, request_sha
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection, calls_of_case, located
from modelseam.errors import ConfigError
from modelseam.evidence.golden import GoldenCall, GoldenReply, GoldenStep, reply_key
from modelseam.evidence.golden_files import GoldenFiles, new_reply
from modelseam.evidence.stored_replies import judge_golden
from modelseam.findings import Finding, Reply
from modelseam.jsondata import compact, parse_strict
from modelseam.probing.samples import sample_of, skipped
from modelseam.redaction import Redactor
from modelseam.reports.report import Report, Sample
from modelseam.signals import Action, Signal


@project_command("pin", live=False)
@click.option("--reply", metavar="FILE", help="A reply that you wrote, or - for standard input.")
@click.option("--call", "calls", multiple=True, nargs=2, metavar="TOOL JSON", help="A tool call before the reply.")
@click.option("--case", help="The case that the reply is for.")
@click.option("--keep-replies", is_flag=True, help="Carry the old replies over the change.")
def command(
    project: Project,
    selection: Selection,
    reply: str | None,
    calls: Sequence[tuple[str, str]],
    case: str | None,
    keep_replies: bool,
) -> Report:
    """Update a golden with no key."""
    is_written = reply is not None or bool(calls)
    if keep_replies and selection.prompt_names and not is_written and case is None:
        return _keep_replies(project, selection)
    if not is_written or keep_replies or len(selection.prompt_names) != 1:
        raise ConfigError("use `pin NAME --reply FILE [--case CASE]`, or `pin NAME... --keep-replies`")
    steps = tuple(_read_step(tool, arguments) for tool, arguments in calls)
    return pin_reply(project, selection, case, None if reply is None else _read_reply(reply), steps)


def _read_step(tool: str, arguments: str) -> GoldenStep:
    try:
        return GoldenStep((GoldenCall(tool, compact(parse_strict(arguments))),))
    except ValueError as error:
        raise ConfigError(f"the arguments of --call {tool} are not JSON: {error}") from None


def _read_reply(path: str) -> str:
    """Without the final newline, which is the editor's and not the model's."""
    try:
        with open(0 if path == "-" else path, encoding="utf-8-sig", closefd=path != "-") as file:
            text = file.read(FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cannot read the reply from {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"the reply in {path} is not UTF-8; save it with that encoding") from None
    return text.removesuffix("\n")


def pin_reply(
    project: Project, selection: Selection, case: str | None, text: str | None, steps: tuple[GoldenStep, ...] = ()
) -> Report:
    (calls,) = selection.golden_calls(project.contract).values()
    calls = calls_of_case(calls, case)
    _refuse_unplayable(calls[0], text, steps)
    files = GoldenFiles(project, [calls[0].prompt])
    replies = {
        reply_key(call): new_reply(call, text, "written", model_id=call.endpoint.model_id(), steps=steps)
        for call in calls
    }
    results = [_judged(project, call, replies[reply_key(call)]) for call in calls]
    if all(result.accepted for result in results):
        files.save(calls[0].prompt, replies)
    return Report("pin", results, files.findings, notes=files.notes)


def _refuse_unplayable(call: Call, text: str | None, steps: tuple[GoldenStep, ...]) -> None:
    """A case goes on after a tool call exactly when it has `tool_results`."""
    goes_on = bool(call.case and call.case.tool_results)
    if goes_on and text is None:
        raise ConfigError(f'case "{call.case_name}" has `tool_results`, so it ends with an answer; add --reply')
    if not goes_on and len(steps) + (text is not None) > 1:
        raise ConfigError(f'case "{call.case_name}" has no `tool_results`, so it ends at its first tool call')


def _keep_replies(project: Project, selection: Selection) -> Report:
    files = GoldenFiles(project, selection.golden_prompts(project.contract))
    results = []
    for calls in selection.golden_calls(project.contract).values():
        prompt, carried, samples = calls[0].prompt, {}, []
        for call in calls:
            old = files.of(prompt).replies.get(reply_key(call))
            if old is None or old.is_edited:
                signal = Signal.GOLDEN_EDITED if old else Signal.PIN_MISSING
                samples.append(
                    skipped(call, located([Finding(signal, "there is no reply to keep")], project.contract, call))
                )
                continue
            samples.append(_judged(project, call, old))
            if samples[-1].accepted and old.request_sha256 != (sha := request_sha(call)):
                carried[reply_key(call)] = old._replace(source="carried", request_sha256=sha).sealed()
        statuses = {sample.status for sample in samples}
        if "accepted" in statuses and "rejected" not in statuses:
            files.save(prompt, carried)
        results += samples
    notes = files.notes
    if project.policy.actions[Signal.GOLDEN_CARRIED] is Action.CLOSED:
        notes.append("`check` fails on a carried reply until it is recorded, unless the policy opens golden.carried")
    return Report("pin", results, files.findings, notes=notes)


def _judged(project: Project, call: Call, golden: GoldenReply) -> Sample:
    attempt = assess(call, Reply(), judge_golden(golden, call), project.policy, Redactor(), offline=True)
    return sample_of(attempt, located(attempt.judged.findings, project.contract, call))._replace(latency_ms=None)
