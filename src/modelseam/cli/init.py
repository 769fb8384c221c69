"""`init`: writes a contract, a policy and a workflow. It never overwrites a file."""

import os
import sys
from collections.abc import Iterator
from typing import Any

import click

from modelseam.adoption.contract_text import Draft, draft_contract
from modelseam.adoption.endpoints import only_endpoint
from modelseam.adoption.entries import adopt
from modelseam.adoption.finding import find_prompt_files
from modelseam.adoption.program import init_command
from modelseam.adoption.sample import sample_draft, write_sample
from modelseam.adoption.scaffold import InitOptions, Scaffold, endpoint_from
from modelseam.adoption.telling import nothing_to_adopt
from modelseam.apis import API_NAMES
from modelseam.cli.options import TakesProgram, file_options
from modelseam.errors import ConfigError
from modelseam.reports.escape import for_log
from modelseam.reports.report import Report
from modelseam.reports.text import render_text


@click.command("init", params=file_options(), cls=TakesProgram)
@click.option("--prompts", metavar="PATH", multiple=True, help="A folder or file of prompts. Default: look for them.")
@click.option("--sample", is_flag=True, help="Write a sample prompt to try, and adopt none of yours.")
@click.option("--api", type=click.Choice(API_NAMES), help="The API that the endpoint speaks.")
@click.option("--url", help="The endpoint's base URL.")
@click.option("--model", help="The model to ask for.")
@click.option("--key-env", metavar="NAME", help="The environment variable that holds the key.")
@click.option("--action", metavar="OWNER/REPO@REF", help="Where the workflow finds modelseam.")
def command(program: list[str], **options: Any) -> None:
    """Write a contract, a policy and a workflow. Overwrites nothing.

    With a command, such as `modelseam init -- pytest`, runs it and records its model calls. Without one, adopts your
    prompt files.
    """
    try:
        if program:
            sys.exit(init_command(InitOptions(**options), program))
        for line in init(InitOptions(**options)):
            print(for_log(line))
    except ConfigError as error:
        sys.stderr.write(render_text(Report("init", errors=error.mistakes)))
        sys.exit(2)


def init(options: InitOptions) -> Iterator[str]:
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
