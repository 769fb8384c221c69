"""Holds evidence to what would be sent today: a golden to its prompt's pins, and each reply to its hashes."""

from collections.abc import Iterable, Iterator, Sequence

from modelseam.contract.model import Contract, Prompt
from modelseam.contract.prompt_files import INCLUDE
from modelseam.diffs import compare
from modelseam.errors import some_of
from modelseam.evidence.coverage import uncovered_edits
from modelseam.evidence.model import Conversation, Exchange, Pinned, Recording, case_key
from modelseam.findings import Finding
from modelseam.signals import Signal

_FLAWS = {
    Signal.GOLDEN_OUTDATED: "was saved for a request that has changed since",
    Signal.GOLDEN_EDITED: "no longer fits its own sha256",
    Signal.GOLDEN_CARRIED: "was kept over a change",
    Signal.GOLDEN_WRITTEN: "was given by no model",
}


def flaw_of(exchange: Exchange) -> Signal | None:
    """What keeps it from being a model's own answer to today's request."""
    if not exchange.is_sound:
        return Signal.GOLDEN_OUTDATED if exchange.is_outdated else Signal.GOLDEN_EDITED
    return {"carried": Signal.GOLDEN_CARRIED, "written": Signal.GOLDEN_WRITTEN}.get(exchange.source)


def flaw_findings(exchanges: Iterable[Exchange]) -> Iterator[Finding]:
    """One for each flaw of each recording, since a change to what its exchanges share reaches them all."""
    flawed: dict[tuple[Recording, Signal], dict[Conversation, None]] = {}
    for exchange in exchanges:
        if flaw := flaw_of(exchange):
            flawed.setdefault((exchange.recording, flaw), {})[exchange.conversation] = None
    for (recording, flaw), conversations in flawed.items():
        cases = some_of([f'"{name}" on "{endpoint}"' for name, endpoint in map(case_key, conversations)])
        is_whole = len(conversations) == len(recording.conversations) > 1
        file = recording.path if is_whole else next(iter(conversations)).file
        yield Finding(flaw, f'in "{recording.name}", the reply of {cases} {_FLAWS[flaw]}', file=file, line=1)


def golden_findings(contract: Contract, golden: Recording, pinned: Sequence[Pinned]) -> list[Finding]:
    prompt = contract.prompts[golden.name]
    if not golden.files:
        source = prompt.files["prompt"]
        message = f'prompt "{prompt.name}" has no golden; it would be {golden.path}'
        return [Finding(Signal.PIN_MISSING, message, file=source.path, line=source.first_line)]
    # A changed file outdates every reply, so it alone is the root cause.
    if changed := list(_changed_files(prompt, golden)):
        return [*changed, *uncovered_edits(prompt, golden)]
    findings = list(flaw_findings(exchange for _, saved in pinned if saved for exchange in saved.exchanges))
    for call in (call for call, saved in pinned if saved is None):
        file, line = contract.locate(("prompts", prompt.name, "cases", call.case_name))
        message = f'prompt "{prompt.name}", case "{call.case_name}" on "{call.endpoint.name}" has no golden reply'
        findings.append(Finding(Signal.PIN_MISSING, message, file=file, line=line))
    for case, endpoint in map(case_key, orphans(prompt, golden)):
        message = f'prompt "{prompt.name}" has no case "{case}" on "{endpoint}"'
        findings.append(Finding(Signal.GOLDEN_ORPHAN, message, file=golden.path, line=1))
    return findings


def current(golden: Recording, pinned: Sequence[Pinned]) -> list[Pinned]:
    """The cases whose replies were given to today's requests."""
    if any(_changed_files(pinned[0].call.prompt, golden)):
        return []
    return [case for case in pinned if case.golden and not case.golden.exchanges[0].is_outdated]


def case_keys(prompt: Prompt) -> list[tuple[str, str]]:
    return [(case.name, endpoint) for case in prompt.cases for endpoint in prompt.endpoints]


def orphans(prompt: Prompt, golden: Recording) -> list[Conversation]:
    wanted = set(case_keys(prompt))
    return [conversation for conversation in golden.conversations if case_key(conversation) not in wanted]


def _changed_files(prompt: Prompt, golden: Recording) -> Iterator[Finding]:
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
