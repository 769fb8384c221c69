"""`render`: a prompt as it would be sent."""

import click

from modelseam.cli.options import chosen_format, project_command
from modelseam.contract.calls import pinned_form, request_sha
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection, calls_of_case
from modelseam.messages import Media, Part, Text, ToolCall, ToolResult
from modelseam.reports.escape import for_log, safe_json


@project_command("render", live=False, formats=("text", "json"), selects=False)
@click.argument("name")
@click.option("--case", help="Default: the first.")
def command(project: Project, name: str, case: str | None) -> str:
    """Print a prompt's messages and its prompt_sha."""
    calls = Selection([name]).declared_calls(project.contract)
    calls = calls_of_case(calls, case or calls[0].case_name)
    messages = calls[0].request.messages
    heading = {"prompt": name, "case": calls[0].case_name, "prompt_sha": calls[0].prompt.sha}
    if chosen_format() == "json":
        hashes = {call.endpoint.name: request_sha(call) for call in calls}
        document = heading | {"request_sha256": hashes, "messages": [pinned_form(message) for message in messages]}
        return safe_json(document, indent=2) + "\n"
    lines = [f"{key}: {value}" for key, value in heading.items()]
    for message in messages:
        lines += [f"--- {message.role} ---", *map(_shown, message.parts)]
    return for_log("\n".join(lines) + "\n")


def _shown(part: Part) -> str:
    if isinstance(part, Text):
        return part.text.removesuffix("\n")
    if isinstance(part, Media):
        return f"<{part.media_type}, sha256 {part.sha256[:12]}>"
    if isinstance(part, ToolCall):
        return f"{part.name}({part.arguments_text})"
    return part.content if isinstance(part, ToolResult) else safe_json(part.data)
