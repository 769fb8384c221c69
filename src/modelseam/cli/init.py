"""`init`: writes a contract, a policy and a workflow. It never overwrites a file."""

import sys
from typing import Any

import click

from modelseam.adoption.program import init_command
from modelseam.adoption.prompt_files import init_prompt_files
from modelseam.adoption.scaffold import InitOptions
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
        for line in init_prompt_files(InitOptions(**options)):
            print(for_log(line))
    except ConfigError as error:
        sys.stderr.write(render_text(Report("init", errors=error.mistakes)))
        sys.exit(2)
