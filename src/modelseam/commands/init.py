"""`init`: writes a contract, a policy and a workflow. It never overwrites a file."""

import os
import posixpath
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import click

from modelseam.apis import API_NAMES
from modelseam.calling.transport.routes import is_loopback
from modelseam.commands.adopt import adopt
from modelseam.commands.init_workflow import workflow_text
from modelseam.commands.options import file_options
from modelseam.commands.pin import pin_reply
from modelseam.contract.endpoints import VARIABLE, note_missing_models, read_endpoints
from modelseam.contract.model import Contract
from modelseam.contract.project import CONTRACT, POLICY, Project, find_files, named_file, read_project
from modelseam.contract.selection import Selection
from modelseam.errors import ConfigError
from modelseam.files.document import Document
from modelseam.files.folder import Folder, repository_root
from modelseam.files.paths import relative_path
from modelseam.files.validation import validate
from modelseam.files.yaml_writer import write_yaml
from modelseam.release import MAJOR_TAG, REPOSITORY
from modelseam.reports.escape import for_log
from modelseam.reports.report import Report
from modelseam.reports.text import render_text

_WORKFLOW = ".github/workflows/modelseam.yml"
_SAMPLE_ENDPOINT = {
    "api": "openai-chat",
    "url": "https://openrouter.ai/api/v1",
    "key_env": "OPENROUTER_API_KEY",
    "model": "meta-llama/llama-3.3-70b-instruct:free",
}
_SAMPLE_PROMPT = """\
Answer the question. Reply with one JSON object and nothing else, with the keys
"answer" (a string) and "confidence" (a number from 0 to 1).

Question: {{ question }}
"""
_SAMPLE_PROMPTS = """\
prompts:
  answer:                     # its text is in prompts/answer.txt
    schema:
      type: object
      required: [answer, confidence]
      properties:
        answer: {type: string}
        confidence: {type: number, minimum: 0, maximum: 1}
    cases:
      arithmetic:
        vars: {question: "is 2+2 4?"}
"""
_SAMPLE_REPLY = '{"answer": "yes", "confidence": 0.99}'
_POLICY = """\
# What to do when the contract does not hold: closed fails, open warns.
version: 1
probe:
  samples: 1                  # live calls for each case, each night
  budget: {calls: 500}
"""


class Options(NamedTuple):
    contract: str | None = None
    policy: str | None = None
    action: str | None = None
    api: str | None = None
    url: str | None = None
    model: str | None = None
    key_env: str | None = None


@click.command("init", params=file_options())
@click.option("--api", type=click.Choice(API_NAMES))
@click.option("--url", help="The endpoint's base URL.")
@click.option("--model", help="The model to ask for.")
@click.option("--key-env", metavar="NAME", help="The environment variable that holds the key.")
@click.option("--action", metavar="OWNER/REPO@REF", help="Where the workflow finds modelseam.")
def command(**options: str | None) -> None:
    """Write a contract, a policy and a workflow. Adopts your prompts, and overwrites nothing."""
    try:
        for line in init(Options(**options)):
            print(for_log(line))
    except ConfigError as error:
        sys.stderr.write(render_text(Report("init", errors=error.mistakes)))
        sys.exit(2)


def init(options: Options) -> Iterator[str]:
    """Yields the lines to show, as it goes."""
    given = os.path.abspath(options.contract or ".")
    is_file = given.endswith((".yml", ".yaml", ".json"))
    path = os.path.dirname(given) if is_file else given
    folder = Folder(path, None)
    contract = os.path.basename(given) if is_file else named_file(path, CONTRACT) or f"{CONTRACT}.yml"
    policy = relative_path(options.policy, path) if options.policy else named_file(path, POLICY) or f"{POLICY}.yml"
    to_do: list[str] = []

    def create(name: str, text: str, home: Folder = folder) -> str:
        shown = relative_path(os.path.join(home.path, name))
        if home.exists(name):
            return f"kept   {shown}"
        home.write(name, text)
        return f"wrote  {shown}"

    is_sample, again = False, folder.exists(contract)
    if again:
        yield create(contract, "")
    elif contract.endswith(".json"):
        raise ConfigError("init writes YAML; name the contract .yml")
    else:
        head = "# What must hold between your code and the model.\nversion: 1\n"
        head += write_yaml({"endpoints": {"main": _endpoint(options)}}) + "limits:\n  timeout: 60s\n"
        adopted = adopt(folder)
        is_sample = not adopted.names
        if is_sample and folder.exists("prompts/answer.txt"):
            raise ConfigError("prompts/answer.txt is empty or unreadable; mend it or remove it, then run init again")
        yield create(contract, head + adopted.text + _SAMPLE_PROMPTS * is_sample)
        to_do += [f"In {contract}, set the endpoint's url, key_env and model."] * (options.url is None) + adopted.to_do
    if is_sample:
        yield create("prompts/answer.txt", _SAMPLE_PROMPT)
    yield create(policy, _POLICY)

    project = read_project(find_files(os.path.join(path, contract), options.policy, os.environ), with_cases=is_sample)
    if is_sample and not folder.exists("prompts/answer.golden.yml"):
        pin_reply(project, Selection(["answer"]), None, _SAMPLE_REPLY)
        yield f"wrote  {relative_path(os.path.join(path, 'prompts/answer.golden.yml'))}"
        to_do.append(
            "Run `modelseam check`. It passes now, on a written reply; `modelseam record --all` gets a real one."
        )
    else:
        to_do.append("Run `modelseam record`, then `modelseam check`, and commit the goldens.")
    root = Folder(repository_root(path) or path, None)
    if not root.exists(_WORKFLOW):
        to_do += _workflow_to_do(project, options)
    elif not again:
        to_do.append(f"{_WORKFLOW} was there already, so add jobs for this contract to it.")
    yield create(_WORKFLOW, _workflow(project, root, options), root)
    yield "\nLeft to do:"
    yield from (f"  {number}. {step}" for number, step in enumerate(to_do, 1))


def _endpoint(options: Options) -> dict[str, Any]:
    given = {key: value for key in ("api", "url", "key_env", "model") if (value := getattr(options, key))}
    if "url" not in given and given.get("api", "openai-chat") != "openai-chat":
        raise ConfigError("--api needs --url too")
    endpoint = ({"api": "openai-chat"} if "url" in given else _SAMPLE_ENDPOINT) | given
    # Checked before anything is written, since a wrong option may be the key itself.
    document = Document("options", write_yaml({"version": 1, "endpoints": {"main": endpoint}}))
    spoiled = validate(document, "contract")
    note_missing_models(document, spoiled, read_endpoints(document, spoiled).values())
    if document.mistakes:
        raise ConfigError(*(f"the options make no valid endpoint: {each.message}" for each in document.mistakes))
    return endpoint


def _is_out_of_reach(contract: Contract) -> bool:
    """Whether every endpoint is on the user's own machine."""
    urls = [VARIABLE.sub(lambda found: "variable", endpoint.url) for endpoint in contract.endpoints.values()]
    return all(is_loopback(urlsplit(url).hostname or "") for url in urls)


def _variables(contract: Contract) -> list[str]:
    names: list[str] = []
    for endpoint in contract.endpoints.values():
        names += filter(None, [endpoint.key_env])
        names += [found[1] for text in (endpoint.url, *endpoint.headers.values()) for found in VARIABLE.finditer(text)]
    return list(dict.fromkeys(names))


def _workflow(project: Project, root: Folder, options: Options) -> str:
    name = project.contract.file
    return workflow_text(
        action=options.action or f"{REPOSITORY}@{MAJOR_TAG}",
        working_directory=relative_path(project.files.folder.path, root.path),
        contract=None if posixpath.splitext(name)[0] == CONTRACT else name,
        policy=project.files.policy if options.policy else None,
        variables=_variables(project.contract),
        live=not _is_out_of_reach(project.contract),
    )


def _workflow_to_do(project: Project, options: Options) -> Iterator[str]:
    if options.action is None and REPOSITORY.startswith("OWNER/"):
        yield f"In {_WORKFLOW}, replace OWNER with the account that hosts modelseam."
    if _is_out_of_reach(project.contract):
        yield (
            "The endpoint is on loopback, which a GitHub runner cannot reach, so the workflow has only the commit job. "
            "Run `modelseam probe` on this machine."
        )
    elif variables := _variables(project.contract):
        yield f"For the nightly and release jobs, add these repository secrets: {', '.join(variables)}."
