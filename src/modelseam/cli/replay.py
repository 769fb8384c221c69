"""`replay`: a kept raw reply, judged under today's contract."""

import click

from modelseam.cli.options import chosen_format, project_command
from modelseam.contract.project import Project
from modelseam.findings import Reply
from modelseam.past.replay import kept_result, replay
from modelseam.reports.escape import for_log, safe_json
from modelseam.reports.report import Report


@project_command("replay", live=False, selects=False)
@click.argument("row_id", metavar="ID", type=click.IntRange(1, 2**63 - 1))
@click.option("--raw", is_flag=True, help="Show the kept reply, and do not judge it.")
def command(project: Project, row_id: int, raw: bool) -> Report | str:
    """Judge a kept raw reply again, under today's contract."""
    if not raw:
        return replay(project, row_id)
    _, kept = kept_result(project, row_id)
    return _shown(kept.reply)


def _shown(reply: Reply) -> str:
    """As text, the body alone goes to standard output, so that it can be piped. As JSON, nothing in it is defused."""
    body = reply.body.decode(errors="backslashreplace")
    if chosen_format() == "json":
        return safe_json({"status": reply.status, "headers": dict(reply.headers), "body": body}, indent=2) + "\n"
    head = [f"HTTP {reply.status}", *(f"{name}: {value}" for name, value in reply.headers.items())]
    click.echo(for_log("\n".join(head)) + "\n", err=True)
    return for_log(body.replace("\r\n", "\n").removesuffix("\n") + "\n")
