"""Runs the user's program against a mock."""

import os
from collections.abc import Sequence
from contextlib import nullcontext

from modelseam.github.context import in_actions
from modelseam.github.relay import relayed_output
from modelseam.github.runner import WARNING_NOTE
from modelseam.intercept.environment import program_environment
from modelseam.intercept.processes import running, wait_for
from modelseam.mock.mock import Mock

_STANDARD_ERROR = 2


def run_program(command: Sequence[str], mock: Mock, url: str | None = None) -> int:
    """Returns the command's exit status. It writes to standard error, since standard output belongs to the report.

    `url` is what its base-URL variables point at, if not the mock.
    """
    output = relayed_output() if in_actions() else nullcontext((_STANDARD_ERROR, _STANDARD_ERROR))
    with (
        program_environment(mock.contract, mock.server, mock.other_hosts, os.environ, url) as environment,
        output as (stdout, stderr),
        running(command, environment, None, stdout, stderr) as process,
    ):
        try:
            return wait_for(process)
        except KeyboardInterrupt:
            mock.close()  # the program gets a moment to end, and must not spend it on more calls
            raise


def host_warnings(mock: Mock) -> list[str]:
    return [WARNING_NOTE + warning for warning in mock.other_hosts.warnings()]
