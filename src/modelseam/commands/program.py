"""Runs the user's program against one of our servers."""

import os
from collections.abc import Sequence
from contextlib import nullcontext

from modelseam.contract.model import Contract
from modelseam.github.context import in_actions
from modelseam.github.relay import relayed_output
from modelseam.serving.environment import program_environment
from modelseam.serving.processes import running
from modelseam.serving.server import Server

_STANDARD_ERROR = 2


def run_program(command: Sequence[str], contract: Contract, server: Server, url: str | None = None) -> int:
    """Returns the command's exit status. It writes to standard error, since standard output belongs to the report.

    `url` is what its base-URL variables point at, if not the server.
    """
    output = relayed_output() if in_actions() else nullcontext((_STANDARD_ERROR, _STANDARD_ERROR))
    with (
        program_environment(contract, server, os.environ, url) as environment,
        output as (stdout, stderr),
        running(command, environment, None, stdout, stderr) as process,
    ):
        return process.wait()
