"""Finds edits in the branches of a template that no case reaches, and for which no reply can be evidence."""

from modelseam.contract.model import Prompt
from modelseam.contract.prompt_files import read_templates
from modelseam.errors import ConfigError
from modelseam.evidence.golden import Golden, pins_of
from modelseam.findings import Finding
from modelseam.signals import Signal


def uncovered_edits(prompt: Prompt, golden: Golden) -> list[Finding]:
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


def _pinned_branches(prompt: Prompt, golden: Golden) -> set[str]:
    forms: set[str] = set()
    for part, file in prompt.files.items():
        if part not in golden.pins:
            continue
        role = "system" if part == "system" else "user"
        try:
            templates = read_templates(file._replace(text=golden.pins[part].text), role, prompt.template_kind)
        except ConfigError:  # the old text was of another kind, so every branch is new
            continue
        for template in prompt._replace(templates=tuple(templates)).text_templates:
            forms |= template.branches
    return forms
