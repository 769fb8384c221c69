"""`pin`: updates the evidence with no key, from a written reply or by keeping the old ones."""

from collections.abc import Sequence

import click

from modelseam.bounds import FILE_BYTES
from modelseam.cli.options import project_command
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.errors import ConfigError
from modelseam.evidence.model import Answer
from modelseam.jsondata import parse_strict
from modelseam.recording.keyless import keep_replies as carry_over
from modelseam.recording.keyless import pin_reply
from modelseam.reports.report import Report


@project_command("pin", live=False, takes_program=True)
@click.option("--reply", metavar="FILE", help="A reply that you wrote, or - for standard input.")
@click.option("--call", "calls", multiple=True, nargs=2, metavar="TOOL JSON", help="A tool call before the reply.")
@click.option("--case", help="The case that the reply is for.")
@click.option("--keep-replies", is_flag=True, help="Carry the old replies over the change.")
def command(
    project: Project,
    selection: Selection,
    reply: str | None,
    calls: Sequence[tuple[str, str]],
    case: str | None,
    keep_replies: bool,
    program: list[str],
) -> Report:
    """Update the evidence with no key."""
    is_written = reply is not None or bool(calls)
    if keep_replies and not is_written and case is None:
        return carry_over(project, selection, program)
    if not is_written or keep_replies or program or len(selection.prompt_names) != 1:
        raise ConfigError("use `pin NAME --reply FILE [--case CASE]`, or `pin [NAME...] --keep-replies [-- COMMAND]`")
    answers = [_read_step(tool, arguments) for tool, arguments in calls]
    return pin_reply(project, selection, case, answers if reply is None else [*answers, Answer(_read_reply(reply))])


def _read_step(tool: str, arguments: str) -> Answer:
    try:
        return Answer(calls=((tool, parse_strict(arguments)),))
    except ValueError as error:
        raise ConfigError(f"the arguments of --call {tool} are not JSON: {error}") from None


def _read_reply(path: str) -> str:
    """Without the final newline, which is the editor's and not the model's."""
    try:
        with open(0 if path == "-" else path, encoding="utf-8-sig", closefd=path != "-") as file:
            text = file.read(FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cannot read the reply from {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"the reply in {path} is not UTF-8; save it with that encoding") from None
    return text.removesuffix("\n")
