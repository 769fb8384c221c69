"""`init -- COMMAND`: adopts a program by recording the model calls that it makes."""

import json
import math
import os
import shlex
from collections.abc import Mapping, Sequence

from modelseam.adoption.endpoints import Fields, starting_endpoints
from modelseam.adoption.scaffold import USUAL_CHARS, USUAL_SECONDS, USUAL_TOKENS, InitOptions, Scaffold, contract_head
from modelseam.contract.known_secrets import known_secrets
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.errors import ConfigError, some_of
from modelseam.files.paths import relative_path
from modelseam.files.yaml_writer import write_yaml
from modelseam.github.context import refuse_commit_events
from modelseam.intercept.other_hosts import OtherHosts, as_yaml
from modelseam.recording.program import RecordingSession
from modelseam.reports.escape import for_log
from modelseam.reports.report import Report, Sample
from modelseam.reports.text import render_text

_FIRST_TIMEOUT = "10m"  # nothing is known yet of how long the program's calls take
_HEADROOM = 2  # the limits that we write are at least this many times what was seen


def init_command(options: InitOptions, command: Sequence[str]) -> int:
    """Prints what it does as it goes, and returns the exit status."""
    refuse_commit_events("init")
    if options.prompts or options.sample:
        raise ConfigError("--prompts and --sample are for prompt files; leave them out, or leave out the command")
    scaffold = Scaffold(options)
    if scaffold.folder.exists(scaffold.contract):
        if options.url or options.key_env or options.api or options.model:
            raise ConfigError(
                f"{scaffold.shown(scaffold.contract)} is there already, and init never changes it; "
                "add the endpoint to it, and run this again without the endpoint's options"
            )
        report, _, others = _record(scaffold, command)
        if advice := others.advice_for_check():
            scaffold.to_do.append(advice)
        contract_line = scaffold.create(scaffold.contract, "")
    else:
        report = _record_with_a_new_contract(scaffold, starting_endpoints(options, os.environ), command)
        contract_line = f"wrote  {scaffold.shown(scaffold.contract)}"
    if not scaffold.folder.exists(scaffold.contract):
        print(render_text(_without_files(report)), end="")
        _say("Nothing was recorded, so no file was written.")
        return report.exit_status or 1

    print(render_text(report))
    project = _project(scaffold)
    command = _without_secrets(command, project)
    if report.exit_status:
        scaffold.to_do.append(f"Mend what failed above, then run `{_with_command(project, 'record', command)}`.")
    scaffold.to_do.append(f"Run `{_with_command(project, 'check', command)}`. It needs no key and no network.")
    _say(contract_line)
    _say(scaffold.write_policy())
    _say(scaffold.write_workflow(project, command))
    scaffold.to_do.append('In the workflow, install what the command needs, under "Your set-up steps".')
    scaffold.to_do.append("Read the files in recordings/, which hold whatever the command sent, and commit everything.")
    for line in scaffold.closing_lines():
        _say(line)
    return report.exit_status


def _record_with_a_new_contract(scaffold: Scaffold, endpoints: Mapping[str, Fields], command: Sequence[str]) -> Report:
    """Leaves a contract with the endpoints that have recordings, or no contract if none has."""
    # It is on disk meanwhile, so that a run which is killed leaves recordings that can be used.
    first_draft = {"version": 1, "endpoints": endpoints, "limits": {"timeout": _FIRST_TIMEOUT}}
    scaffold.create(scaffold.contract, write_yaml(first_draft))
    used: set[str] = set()
    try:
        report, used, others = _record(scaffold, command)
    except ConfigError as error:
        report = Report("init", errors=error.mistakes)
    if used:
        kept = {name: fields for name, fields in endpoints.items() if name in used}
        hosts = others.to_allow
        scaffold.folder.write(scaffold.contract, _contract_text(kept, report.results) + _hosts_to_allow(hosts))
        if hosts:
            scaffold.to_do.append(
                f"The command also reached {some_of(hosts)}, which `check` will refuse. If no model answers there, "
                "allow it under `pass_through` in the contract."
            )
    else:
        os.remove(os.path.join(scaffold.folder.path, scaffold.contract))
    return report


def _record(scaffold: Scaffold, command: Sequence[str]) -> tuple[Report, set[str], OtherHosts]:
    """Also returns the names of the endpoints that now have recordings, and where else the command went."""
    project = _project(scaffold)
    _say(f"Running `{shlex.join(_without_secrets(command, project))}`. Its model calls are real, and go to:")
    for endpoint in project.contract.endpoints.values():
        key = f"with the key in {endpoint.key_env}" if endpoint.key_env else "with no key"
        _say(f"  {endpoint.name}: {endpoint.url}, {key}")
    session = RecordingSession(project, Selection(), command)
    report = session.run()._replace(command="init", folder=relative_path(project.files.folder.path))
    used = {sample.endpoint for sample in report.results if sample.status != "rejected"}
    used |= {recording.shared.request.endpoint for recording in session.evidence.recordings}
    others = session.mock.other_hosts
    if not any(served.endpoint for served in session.mock.calls) and (report.command_status == 0 or others.tried):
        report = report._replace(notes=[*report.notes, _why_no_call_came(sorted(others.tried))])
    return report, used, others


def _hosts_to_allow(hosts: Sequence[str]) -> str:
    if not hosts:
        return ""
    head = "pass_through: # the command also reached these. `check` refuses each until you allow it\n"
    return head + "".join(f"#  - {as_yaml(host)}\n" for host in hosts)


def _why_no_call_came(hosts: Sequence[str]) -> str:
    seen = f"the command connected to {some_of(hosts)}" if hosts else "the command called none of these endpoints"
    return f"{seen}; if its model is elsewhere, name that endpoint with --url, --key-env and --api"


def _project(scaffold: Scaffold) -> Project:
    """The commands that it advises name the contract only where modelseam would not find it."""
    project = scaffold.read_project()
    is_found = scaffold.shown(scaffold.contract).startswith("modelseam.contract.")
    options = [] if is_found else ["--contract", scaffold.shown(scaffold.contract)]
    options += project.files.options[2:]
    return project._replace(files=project.files._replace(options=tuple(options)), may_call_live=True)


def _contract_text(endpoints: Mapping[str, Fields], samples: Sequence[Sample]) -> str:
    """The usual limits, widened where the recorded calls come near them."""
    tokens = max((sample.usage.total_tokens or 0 for sample in samples if sample.usage), default=0)
    seconds = max(((sample.latency_ms or 0) / 1000 for sample in samples), default=0)
    chars = max((len(json.dumps(sample.value, default=str)) for sample in samples), default=0)
    answers = [sample for sample in samples if sample.accepted and sample.value is not None]  # a list of models is none
    are_counted = all(sample.usage and sample.usage.total_tokens for sample in answers)
    return contract_head(
        endpoints,
        max(USUAL_TOKENS, _HEADROOM * tokens) if are_counted else None,
        latency_seconds=max(USUAL_SECONDS, math.ceil(_HEADROOM * seconds)),
        output_chars=max(USUAL_CHARS, _HEADROOM * chars),
    )


def _without_files(report: Report) -> Report:
    """For when the contract that findings point at has been removed again."""
    results = [
        sample._replace(findings=tuple(finding._replace(file=None, line=None, fix=None) for finding in sample.findings))
        for sample in report.results
    ]
    return report._replace(
        results=results, errors=[mistake._replace(file=None, line=None) for mistake in report.errors]
    )


def _without_secrets(command: Sequence[str], project: Project) -> list[str]:
    secrets = known_secrets(project, os.environ)
    return [secrets.removed_from(word) for word in command]


def _with_command(project: Project, name: str, command: Sequence[str]) -> str:
    return f"{project.files.command(name)} -- {shlex.join(command)}"


def _say(line: str) -> None:
    print(for_log(line), flush=True)
