"""Finds the contract and the policy, and reads both."""

import os
import shlex
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from modelseam.contract.loading import read_contract
from modelseam.contract.model import Contract
from modelseam.contract.policy import Policy, read_policy
from modelseam.errors import ConfigError, Mistake
from modelseam.files.folder import Folder, is_within, repository_root
from modelseam.files.paths import relative_path

T = TypeVar("T")

CONTRACT, POLICY = "modelseam.contract", "modelseam.policy"
_ENDINGS = (".yml", ".yaml", ".json")


class Files(NamedTuple):
    """Where the project's files are. Their names are relative to the folder."""

    folder: Folder
    contract: str
    policy: str | None
    options: tuple[str, ...] = ()  # what a command needs in order to find them again

    def command(self, *words: str) -> str:
        return shlex.join(["modelseam", *words, *self.options])


class Project(NamedTuple):
    files: Files
    contract: Contract
    policy: Policy
    may_call_live: bool = False  # set only once the run is known to be one that may spend a key


def named_file(folder: str, stem: str) -> str | None:
    found = [stem + ending for ending in _ENDINGS if os.path.lexists(os.path.join(folder, stem + ending))]
    if len(found) > 1:
        raise ConfigError(f"both {found[0]} and {found[1]} exist; remove one")
    return found[0] if found else None


def find_files(contract: str | None, policy: str | None, environ: Mapping[str, str], *, confined: bool = True) -> Files:
    """`contract` is a file or a folder. With none, the search goes up from the working directory."""
    start = os.path.abspath(contract or ".")
    if contract and not os.path.exists(start):
        raise ConfigError(f"the contract {contract} does not exist; check the path, or run `modelseam init`")
    path, name = (start, named_file(start, CONTRACT)) if os.path.isdir(start) else os.path.split(start)
    top = repository_root(path)
    while not name and not contract and path not in (top, os.path.dirname(path)):
        path = os.path.dirname(path)
        name = named_file(path, CONTRACT)
    if not name:
        where = contract or "this folder or above it"
        raise ConfigError(f"there is no {CONTRACT}.yml in {where}; run `modelseam init`, or pass --contract")

    # A checkout with no .git, as from an archive, still ends at the workspace.
    workspace = os.path.abspath(environ.get("GITHUB_WORKSPACE") or path)
    root = top or (workspace if is_within(path, workspace) else path)
    if policy and not os.path.exists(policy):
        raise ConfigError(f"the policy {policy} does not exist; check the path")
    policy_name = relative_path(policy, path) if policy else named_file(path, POLICY)
    options = (*(["--contract", contract] if contract else []), *(["--policy", policy] if policy else []))
    return Files(Folder(path, root if confined else None), name, policy_name, options)


def read_project(files: Files, *, with_cases: bool = True) -> Project:
    mistakes: list[Mistake] = []

    def attempt(name: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except FileNotFoundError:
            mistakes.append(Mistake("this is a link to a file that does not exist", name))
        except ConfigError as error:
            mistakes.extend(error.mistakes)
        return None

    folder, contract_name, policy_name, _ = files
    # Only the command line can name a policy above the contract's folder, and that choice is the caller's.
    policy_folder = Folder(folder.path, None) if policy_name and policy_name.startswith("../") else folder
    contract = attempt(contract_name, lambda: read_contract(folder, contract_name, with_cases=with_cases))
    policy = attempt(policy_name, lambda: read_policy(policy_folder, policy_name)) if policy_name else Policy()
    if contract is None or policy is None:
        raise ConfigError(*mistakes)
    return Project(files, contract, policy)
