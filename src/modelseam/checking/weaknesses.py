"""Finds the places where a contract would let a damaged answer through."""

from collections.abc import Iterator, Sequence

from modelseam.apis.fields import json_or_text
from modelseam.contract.model import Contract, Prompt
from modelseam.contract.selection import at
from modelseam.findings import Finding
from modelseam.reports.report import Sample
from modelseam.schemas.weakness import accepted_damage, misspellings
from modelseam.signals import Signal


def weaknesses(contract: Contract, names: Sequence[str], results: Sequence[Sample]) -> Iterator[Finding]:
    values: dict[str, list[object]] = {name: [] for name in names}
    for sample in results:
        if sample.accepted and not _ends_at_a_tool_call(contract.prompts[sample.prompt], sample):
            values[sample.prompt].append(sample.value)
    for name, answers in values.items():
        prompt = contract.prompts[name]
        for path, message in _prompt_weaknesses(prompt, answers).items():
            yield at(Finding(Signal.CONTRACT_WEAK, f'prompt "{name}": {message}'), contract, ("prompts", name, *path))


def _ends_at_a_tool_call(prompt: Prompt, sample: Sample) -> bool:
    calls = sample.value if prompt.tools and isinstance(sample.value, list) else []
    return any(isinstance(call, dict) and call.keys() == {"name", "arguments"} for call in calls)


def _prompt_weaknesses(prompt: Prompt, answers: Sequence[object]) -> dict[tuple[str | int, ...], str]:
    """What to say, by its place in the prompt's entry."""
    found: dict[tuple[str | int, ...], str] = {}
    for name, offered in prompt.tools.items():
        for weakness in misspellings(offered.schema) if offered.schema else ():
            found.setdefault(("tools", name, "schema", *weakness.path), weakness.message)
    if prompt.schema is None:
        values = [json_or_text(answer) if isinstance(answer, str) else answer for answer in answers]
        if any(isinstance(value, dict | list) and value for value in values):
            found[()] = "its golden is JSON, but it has no `schema`, so any reply would pass; add one"
        return found
    # A misspelt keyword is the root cause of the damage that it lets through.
    misspelt = list(misspellings(prompt.schema))
    for weakness in misspelt or [damage for answer in answers for damage in accepted_damage(prompt.schema, answer)]:
        found.setdefault(("schema", *weakness.path), weakness.message)
    return found
