"""Finds edits in the branches of a template that no case reaches, and for which no reply can be evidence."""

from contextlib import suppress

from modelseam.contract.model import Prompt
from modelseam.contract.prompt_files import INCLUDE, parse_prompt_file
from modelseam.errors import ConfigError
from modelseam.evidence.model import Recording, pins_of
from modelseam.findings import Finding
from modelseam.signals import Signal


def uncovered_edits(prompt: Prompt, golden: Recording) -> list[Finding]:
    if not golden.pins or golden.pins == pins_of(prompt):
        return []
    cases = [case.vars for case in prompt.cases]
    unreached = [branch for template in prompt.text_templates for branch in template.unreached(cases)]
    if not unreached:
        return []
    pinned_branches = _pinned_branches(prompt, golden)
    message = f'prompt "{prompt.name}" changed in a branch that none of its cases reaches'
    findings = [
        Finding(Signal.PROMPT_UNCOVERED, message, file=branch.file, line=branch.line)
        for branch in unreached
        if branch.form not in pinned_branches
    ]
    return list(dict.fromkeys(findings))


def _pinned_branches(prompt: Prompt, golden: Recording) -> set[str]:
    """The branches of the prompt as the golden has it, with the files that it included then."""

    def read_pinned(path: str) -> str:
        if INCLUDE + path not in golden.pins:
            raise FileNotFoundError(path)
        return golden.pins[INCLUDE + path].text

    forms: set[str] = set()
    for part, role in (("system", "system"), ("prompt", "user")):
        if part not in golden.pins or part not in prompt.files:
            continue
        file = prompt.files[part]._replace(text=golden.pins[part].text)
        # If the old text was of another kind, or has since moved, every branch is new.
        with suppress(ConfigError):
            for template in parse_prompt_file(file, role, prompt.reading, read_pinned).text_templates:
                forms |= template.branches
    return forms
