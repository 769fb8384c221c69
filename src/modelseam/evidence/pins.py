"""Holds a prompt to its golden: is there evidence for exactly what would be sent?"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from modelseam.contract.calls import Call, request_sha
from modelseam.contract.model import Contract, Prompt
from modelseam.contract.project import Project
from modelseam.contract.prompt_files import INCLUDE
from modelseam.diffs import compare
from modelseam.evidence.coverage import uncovered_edits
from modelseam.evidence.golden import Golden, GoldenFile, GoldenReply, Goldens, Pinned, ReplyKey, reply_key
from modelseam.findings import Finding
from modelseam.signals import Signal

_MOST_NAMES_IN_A_FIX = 5
_SOURCE_PROBLEMS = {
    "carried": (Signal.GOLDEN_CARRIED, "has a reply that was kept over a change"),
    "written": (Signal.GOLDEN_WRITTEN, "has a reply that no model gave"),
}


class PinCheck(NamedTuple):
    findings: list[Finding]
    current: list[Pinned]  # the replies that were given to today's requests


def check_pins(project: Project, calls: Mapping[str, Sequence[Call]], goldens: Goldens) -> PinCheck:
    """What is wrong with the pins of these goldens' prompts, each with the command that mends it."""
    checks = {name: _check_prompt(project.contract, calls[name], file) for name, file in goldens.items()}
    faulty = [name for name, check in checks.items() if check.findings]
    fix = project.files.command("record", *(faulty if len(faulty) <= _MOST_NAMES_IN_A_FIX else ()))
    findings = [finding._replace(fix=fix) for check in checks.values() for finding in check.findings]
    return PinCheck(findings, [pinned for check in checks.values() for pinned in check.current])


def current_reply(golden: Golden, call: Call) -> GoldenReply | None:
    reply = golden.replies.get(reply_key(call))
    return reply if reply and reply.request_sha256 == request_sha(call) else None


def wanted_keys(prompt: Prompt) -> list[ReplyKey]:
    return [(case.name, endpoint) for case in prompt.cases for endpoint in prompt.endpoints]


def _check_prompt(contract: Contract, calls: Sequence[Call], file: GoldenFile) -> PinCheck:
    prompt, golden = calls[0].prompt, file.golden
    if golden is None:
        source = prompt.files["prompt"]
        message = f'prompt "{prompt.name}" has no golden; it would be {file.path}'
        return PinCheck([Finding(Signal.PIN_MISSING, message, file=source.path, line=source.first_line)], [])
    # A changed file outdates every reply, so it alone is the root cause.
    if changed := list(_changed_files(prompt, golden)):
        return PinCheck([*changed, *uncovered_edits(prompt, golden)], [])

    result = PinCheck([], [])
    for call in calls:
        reply = current_reply(golden, call)
        if reply and not reply.is_edited:
            result.current.append(Pinned(call, reply))
            if reply.source not in _SOURCE_PROBLEMS:
                continue
            signal, problem = _SOURCE_PROBLEMS[reply.source]
        elif reply:
            result.current.append(Pinned(call, reply))
            signal, problem = Signal.GOLDEN_EDITED, "has a reply that no longer fits its own sha256"
        elif reply_key(call) in golden.replies:
            signal = Signal.GOLDEN_OUTDATED
            problem = "has no reply since its vars, model, params, tools, sent schema or pinned text last changed"
        else:
            signal, problem = Signal.PIN_MISSING, "has no golden reply"
        place = contract.locate(("prompts", prompt.name, "cases", call.case_name))
        path, line = (file.path, 1) if signal is Signal.GOLDEN_EDITED else place
        label = f'prompt "{prompt.name}", case "{call.case_name}" on "{call.endpoint.name}"'
        result.findings.append(Finding(signal, f"{label} {problem}", file=path, line=line))
    for case, endpoint in sorted(golden.replies.keys() - set(wanted_keys(prompt))):
        message = f'prompt "{prompt.name}" has no case "{case}" on "{endpoint}"'
        result.findings.append(Finding(Signal.GOLDEN_ORPHAN, message, file=file.path, line=1))
    return result


def _changed_files(prompt: Prompt, golden: Golden) -> Iterator[Finding]:
    for part in dict.fromkeys([*prompt.files, *golden.pins]):
        file, pin = prompt.files.get(part), golden.pins.get(part)
        if file and pin and file.sha256 == pin.sha256:
            continue
        change = compare(pin.text if pin else "", file.text if file else "")
        if not (file and pin) and part.startswith(INCLUDE):
            what = f"{'now' if file else 'no longer'} includes {part.removeprefix(INCLUDE)}"
        elif not (file and pin):
            what = f"{'gained' if file else 'lost'} its {part} file"
        elif pin.text == file.text:
            what = f"has the hash {file.sha256[:12]}, but its golden pins {pin.sha256[:12]}"
        else:
            what = "changed in white space only" if change.only_white_space else "changed"
            what += f" (sha256 {pin.sha256[:12]} is now {file.sha256[:12]})"
        source = file or prompt.files["prompt"]
        line = source.first_line + (change.line - 1 if file else 0)
        message = f'prompt "{prompt.name}" {what}'
        yield Finding(Signal.PIN_CHANGED, message, file=source.path, line=line, diff=change.diff or None)
