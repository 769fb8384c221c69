"""The files that `init` writes, with or without a command. It never overwrites one."""

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from modelseam.adoption.workflow import workflow_path, workflow_text
from modelseam.calling.transport.routes import is_loopback
from modelseam.contract.endpoints import VARIABLE, read_endpoints
from modelseam.contract.model import Contract
from modelseam.contract.project import CONTRACT, POLICY, Project, find_files, named_file, read_project
from modelseam.errors import ConfigError
from modelseam.files.document import Document
from modelseam.files.folder import Folder, repository_root
from modelseam.files.paths import relative_path
from modelseam.files.validation import validate
from modelseam.files.yaml_writer import write_yaml
from modelseam.release import MAJOR_TAG, REPOSITORY

EXAMPLE_ENDPOINT = {"api": "openai-chat", "url": "https://openrouter.ai/api/v1", "key_env": "OPENROUTER_API_KEY"}
_LIMITS = """\
limits: # for each call; past one, the run fails. Tighten them to what you expect
  timeout: {timeout}s
  latency: {latency}s
  output_chars: {output_chars}
"""
_TOKEN_LIMIT = "  total_tokens: {} # input and output together\n"
_NO_TOKEN_LIMIT = "  # total_tokens: 20000, but some replies gave no token counts, so this could not be checked\n"
USUAL_TOKENS, USUAL_SECONDS, USUAL_CHARS = 20_000, 45, 20_000
_POLICY = """\
# What to do when the contract does not hold. Under `signals`, closed fails the run and open only warns.
version: 1
probe:
  samples: 1 # live calls for each case, each night; one that fails leads to more
  budget: { calls: 500 }
"""


class InitOptions(NamedTuple):
    contract: str | None = None
    policy: str | None = None
    action: str | None = None
    api: str | None = None
    url: str | None = None
    model: str | None = None
    key_env: str | None = None
    prompts: tuple[str, ...] = ()
    sample: bool = False


def endpoint_from(options: InitOptions) -> dict[str, Any]:
    """The endpoint that the options describe, or an example if they give no URL. It may have no model."""
    given = {key: value for key in ("api", "url", "key_env", "model") if (value := getattr(options, key))}
    if "url" not in given and given.get("api", "openai-chat") != "openai-chat":
        raise ConfigError("--api needs --url too")
    endpoint = ({"api": "openai-chat"} if "url" in given else EXAMPLE_ENDPOINT) | given
    # Checked before anything is written, since a wrong option may be the key itself.
    document = Document("options", write_yaml({"version": 1, "endpoints": {"main": endpoint}}))
    read_endpoints(document, validate(document, "contract"))
    if document.mistakes:
        raise ConfigError(*(f"the options make no valid endpoint: {mistake.message}" for mistake in document.mistakes))
    return endpoint


def contract_head(
    endpoints: Mapping[str, Mapping[str, Any]],
    total_tokens: int | None = USUAL_TOKENS,
    *,
    latency_seconds: int = USUAL_SECONDS,
    output_chars: int = USUAL_CHARS,
) -> str:
    """A new contract, as far as its limits."""
    head = "# What must hold between your code and the model.\nversion: 1\n"
    limits = _LIMITS.format(timeout=latency_seconds * 4 // 3, latency=latency_seconds, output_chars=output_chars)
    limits += _TOKEN_LIMIT.format(total_tokens) if total_tokens else _NO_TOKEN_LIMIT
    return head + write_yaml({"endpoints": endpoints}) + limits


class Scaffold:
    """Where a project's files go. Each method that writes one returns the line to show."""

    def __init__(self, options: InitOptions) -> None:
        self._options = options
        given = os.path.abspath(options.contract or ".")
        is_file = given.endswith((".yml", ".yaml", ".json"))
        path = os.path.dirname(given) if is_file else given
        self.folder = Folder(path, repository_root(path) or path)
        self.contract = os.path.basename(given) if is_file else named_file(path, CONTRACT) or f"{CONTRACT}.yml"
        self.policy = named_file(path, POLICY) or f"{POLICY}.yml"
        if options.policy:
            self.policy = relative_path(options.policy, path)
        self.to_do: list[str] = []
        if self.contract.endswith(".json") and not self.folder.exists(self.contract):
            raise ConfigError("init writes YAML; name the contract .yml")

    def shown(self, name: str) -> str:
        """A file's path from the working directory."""
        return relative_path(os.path.join(self.folder.path, name))

    def create(self, name: str, text: str) -> str:
        if self.folder.exists(name):
            return f"kept   {self.shown(name)}"
        # The options may put the policy anywhere.
        Folder(self.folder.path, None).write(name, text)
        return f"wrote  {self.shown(name)}"

    def write_policy(self) -> str:
        return self.create(self.policy, _POLICY)

    def read_project(self, *, with_cases: bool = True) -> Project:
        files = find_files(os.path.join(self.folder.path, self.contract), self._options.policy, os.environ)
        return read_project(files, with_cases=with_cases)

    def write_workflow(self, project: Project, command: Sequence[str] = ()) -> str:
        """Each contract of a repository gets a workflow of its own."""
        root = repository_root(self.folder.path) or self.folder.path
        working_directory = relative_path(self.folder.path, root)
        contract = None if posixpath.splitext(self.contract)[0] == CONTRACT else self.contract
        name = relative_path(os.path.join(root, workflow_path(root, working_directory, contract)), self.folder.path)
        if not self.folder.exists(name):
            self.to_do += self._workflow_steps(project.contract, self.shown(name))
        text = workflow_text(
            action=self._options.action or f"{REPOSITORY}@{MAJOR_TAG}",
            working_directory=working_directory,
            contract=contract,
            policy=project.files.policy if self._options.policy else None,
            variables=_variables(project.contract),
            live=not _is_out_of_reach(project.contract),
            command=command,
        )
        return self.create(name, text)

    def _workflow_steps(self, contract: Contract, workflow: str) -> Iterator[str]:
        if self._options.action is None and REPOSITORY.startswith("OWNER/"):
            yield f"In {workflow}, replace OWNER with the account that hosts modelseam."
        if _is_out_of_reach(contract):
            yield (
                "The endpoint is on loopback, which a GitHub runner cannot reach, so the workflow has only the commit "
                "job. Run `modelseam probe` on this machine."
            )
        elif variables := _variables(contract):
            yield f"For the nightly and release jobs, add these repository secrets: {', '.join(variables)}."

    def closing_lines(self) -> Iterator[str]:
        if self.to_do:
            yield "\nLeft to do:"
        yield from (f"  {number}. {step}" for number, step in enumerate(self.to_do, 1))


def _is_out_of_reach(contract: Contract) -> bool:
    """Whether every endpoint is on the user's own machine."""
    urls = [VARIABLE.sub("variable", endpoint.url) for endpoint in contract.endpoints.values()]
    return all(is_loopback(urlsplit(url).hostname or "") for url in urls)


def _variables(contract: Contract) -> list[str]:
    """The environment variables that live calls need."""
    names: list[str] = []
    for endpoint in contract.endpoints.values():
        if endpoint.key_env:
            names.append(endpoint.key_env)
        names += [found[1] for text in (endpoint.url, *endpoint.headers.values()) for found in VARIABLE.finditer(text)]
    return list(dict.fromkeys(names))
