"""`render`: a prompt as it would be sent."""

from modelseam.apis.wire import as_dicts
from modelseam.commands.pin import calls_of_case
from modelseam.commands.selection import Selection
from modelseam.contract.calls import case_name, request_sha
from modelseam.contract.project import Project
from modelseam.reports.escape import for_log, safe_json


def render(project: Project, name: str, case: str | None, output_format: str) -> str:
    calls = Selection([name]).golden_calls(project.contract)[name]
    calls = calls_of_case(calls, case or case_name(calls[0]))
    call = calls[0]
    heading = {"prompt": name, "case": case_name(call), "prompt_sha": call.prompt.sha}
    if output_format == "json":
        hashes = {each.endpoint.name: request_sha(each) for each in calls}
        return safe_json(heading | {"request_sha256": hashes, "messages": as_dicts(call.messages)}, indent=2) + "\n"
    blocks = [f"--- {role} ---\n{content.removesuffix(chr(10))}\n" for role, content in call.messages]
    return for_log("".join(f"{key}: {value}\n" for key, value in heading.items()) + "".join(blocks))
