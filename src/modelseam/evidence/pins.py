"""Holds a prompt to its golden: is there evidence for exactly what would be sent?"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from modelseam.contract.calls import case_name, request_sha
from modelseam.contract.model import Call, Contract, Prompt
from modelseam.diffs import compare
from modelseam.evidence.golden import Golden, GoldenReply, Pin
from modelseam.findings import Finding
from modelseam.signals import Signal


class PinCheck(NamedTuple):
    findings: list[Finding]
    current: list[tuple[Call, GoldenReply]]  # the replies that were given to today's requests


def reply_key(call: Call) -> tuple[str, str]:
    return case_name(call), call.endpoint.name


def current_reply(golden: Golden, call: Call) -> GoldenReply | None:
    reply = golden.replies.get(reply_key(call))
    return reply if reply and reply.request_sha256 == request_sha(call) else None


def check_pins(contract: Contract, prompt: Prompt, calls: Sequence[Call], golden: Golden | None, file: str) -> PinCheck:
    """`file` is the golden's own path."""
    if golden is None:
        message = f'prompt "{prompt.name}" has no golden; it would be {file}'
        return PinCheck([Finding(Signal.PIN_MISSING, message, file=prompt.files["prompt"].path, line=1)], [])
    # A changed file outdates every reply, so it alone is the root cause.
    if changed := list(_changed_files(prompt, golden)):
        return PinCheck(changed, [])

    result = PinCheck([], [])
    for call in calls:
        if reply := current_reply(golden, call):
            result.current.append((call, reply))
            if reply.source != "carried":
                continue
            signal, problem = Signal.GOLDEN_CARRIED, "has a reply that was kept over a change"
        elif reply_key(call) in golden.replies:
            signal = Signal.GOLDEN_OUTDATED
            problem = "has no reply since its vars, model, params, sent schema or pinned text last changed"
        else:
            signal, problem = Signal.PIN_MISSING, "has no golden reply"
        where, line = contract.locate(("prompts", prompt.name, "cases", case_name(call)))
        label = f'prompt "{prompt.name}", case "{case_name(call)}" on "{call.endpoint.name}"'
        result.findings.append(Finding(signal, f"{label} {problem}", file=where, line=line))
    for case, endpoint in sorted(golden.replies.keys() - wanted_keys(prompt)):
        message = f'prompt "{prompt.name}" has no case "{case}" on "{endpoint}"'
        result.findings.append(Finding(Signal.GOLDEN_ORPHAN, message, file=file, line=1))
    return result


def _changed_files(prompt: Prompt, golden: Golden) -> Iterator[Finding]:
    for part in dict.fromkeys([*prompt.files, *golden.pins]):
        file, pin = prompt.files.get(part), golden.pins.get(part)
        if file and pin and file.sha256 == pin.sha256:
            continue
        change = compare(pin.text if pin else "", file.text if file else "")
        if not (file and pin):
            what = f"{'gained' if file else 'lost'} its {part} file"
        elif pin.text == file.text:
            what = f"has the hash {file.sha256[:12]}, but its golden pins {pin.sha256[:12]}"
        else:
            what = "changed in white space only" if change.only_white_space else "changed"
            what += f" (sha256 {pin.sha256[:12]} is now {file.sha256[:12]})"
        path = (file or prompt.files["prompt"]).path
        message = f'prompt "{prompt.name}" {what}'
        yield Finding(Signal.PIN_CHANGED, message, file=path, line=change.line, diff=change.diff or None)


def wanted_keys(prompt: Prompt) -> dict[tuple[str, str], None]:
    return dict.fromkeys((case.name, endpoint) for case in prompt.cases for endpoint in prompt.endpoints)


def repinned(prompt: Prompt, golden: Golden, new: dict[tuple[str, str], GoldenReply], keep_orphans: bool) -> Golden:
    """The golden with today's pins and the new replies, in the contract's order."""
    replies = dict(golden.replies)
    for key, reply in new.items():
        # The same reply to the same request is no change, so it keeps its date.
        if key not in replies or replies[key]._replace(recorded_at=reply.recorded_at) != reply:
            replies[key] = reply
    pins = {part: Pin(file.sha256, file.text) for part, file in prompt.files.items()}
    ordered = {key: replies[key] for key in wanted_keys(prompt) if key in replies}
    return Golden(pins, ordered | replies if keep_orphans else ordered)
