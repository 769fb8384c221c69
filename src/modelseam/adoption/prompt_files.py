"""`init` with no command: adopts the prompt files that it finds, or writes a sample."""

import os
from collections.abc import Iterator

from modelseam.adoption.contract_text import Draft, draft_contract
from modelseam.adoption.endpoints import only_endpoint
from modelseam.adoption.entries import adopt
from modelseam.adoption.finding import find_prompt_files
from modelseam.adoption.sample import sample_draft, write_sample
from modelseam.adoption.scaffold import InitOptions, Scaffold, endpoint_from
from modelseam.adoption.telling import nothing_to_adopt
from modelseam.errors import ConfigError


def init_prompt_files(options: InitOptions) -> Iterator[str]:
    """Yields the lines to show, as it goes."""
    scaffold = Scaffold(options)
    if not scaffold.folder.exists(scaffold.contract):
        draft = _draft(scaffold, options)
    elif options.prompts or options.sample:
        advice = "add the prompts to it, or move it away and run init again"
        raise ConfigError(f"{scaffold.shown(scaffold.contract)} is there already, and init never changes it; {advice}")
    else:
        draft = Draft("", [], [])
    yield from draft.findings
    yield scaffold.create(scaffold.contract, draft.text)
    scaffold.to_do += draft.to_do
    yield scaffold.write_policy()
    if draft.is_sample:
        yield from write_sample(scaffold)
    yield scaffold.write_workflow(scaffold.read_project(with_cases=False))
    yield from scaffold.closing_lines()


def _draft(scaffold: Scaffold, options: InitOptions) -> Draft:
    endpoint = endpoint_from(options)
    if options.sample and options.prompts:
        raise ConfigError("--sample adopts no prompts, so it cannot go with --prompts")
    if options.sample:
        return sample_draft(scaffold, options, endpoint)
    found = find_prompt_files(scaffold.folder, options.prompts)
    adopted = adopt(scaffold.folder, found)
    if adopted.entries:
        if not (options.url or options.api) and (usual := only_endpoint(options, os.environ)):
            endpoint = usual | ({"model": options.model} if options.model else {})
        return draft_contract(scaffold, options, endpoint, found, adopted)
    # Beside a real program, a sample would make a green check that proves nothing about it.
    if options.prompts or found.code or found.candidates or found.passed_over:
        raise ConfigError(*nothing_to_adopt(found, adopted))
    return sample_draft(scaffold, options, endpoint)
