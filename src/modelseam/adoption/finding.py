"""Looks through a repository for files that may be prompts."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from modelseam.contract.project import CONTRACT
from modelseam.errors import ConfigError
from modelseam.evidence.storage.files import GOLDEN_ENDINGS
from modelseam.evidence.strays import prompt_folder_in
from modelseam.files.folder import Folder, is_readme
from modelseam.files.ignoring import own_files
from modelseam.files.paths import relative_path

CODE_FILE = re.compile(
    r"\.(py|ipynb|[mc]?[jt]s|[jt]sx|go|rb|rs|java|kt|cs|php|swift|scala|exs?|c|cpp|dart|lua|sh|r)$", re.I
)

# Outside a prompt folder: `triage.prompt.yml`, `triage.prompty`, `system_prompt.txt`.
_PROMPT_FILE = re.compile(r".+\.prompty?|(.*[-_.])?(system|user)?prompt\.(txt|md|j2|jinja2?|ya?ml|json)", re.I)
_NOT_THE_PRODUCT = frozenset({"tests", "test", "__tests__", "fixtures", "__fixtures__", "testdata", "docs"})


class Found(NamedTuple):
    candidates: dict[str, str]  # each file, and the folder that its prompt's name starts from
    passed_over: list[str]  # files among tests and docs
    code: list[str]


def find_prompt_files(folder: Folder, given: Sequence[str]) -> Found:
    """`given` are the files and folders of `--prompts`. With none, names show where the prompts are."""
    files = list(_files_under(folder, ""))
    found = Found({}, [], [path for path in files if CODE_FILE.search(path)])
    for written in given:
        found.candidates.update(_given_files(folder, written))
    for path in () if given else filter(may_be_a_prompt, files):
        home = _home_of(path)
        if home is None:
            continue
        if _NOT_THE_PRODUCT.isdisjoint(home.lower().split("/")):
            found.candidates[path] = home
        else:
            found.passed_over.append(path)
    return found


def _given_files(folder: Folder, written: str) -> dict[str, str]:
    if not os.path.exists(written):
        raise ConfigError(f"--prompts {written} does not exist; check the path")
    path = relative_path(os.path.abspath(written), folder.path)
    folder.real_path(path)  # raises for a path outside the repository
    if not os.path.isdir(written):
        return {path: posixpath.dirname(path)}
    home = "" if path == "." else path
    return dict.fromkeys(filter(may_be_a_prompt, _files_under(folder, home)), home)


def may_be_a_prompt(path: str) -> bool:
    name = posixpath.basename(path)
    return not (is_readme(path) or name.endswith(GOLDEN_ENDINGS) or name.startswith("modelseam."))


def _home_of(path: str) -> str | None:
    """The outermost prompt folder that holds the file, or its own folder if its name marks it as a prompt."""
    parent, name = posixpath.split(path)
    if path.startswith(".github/") and name.endswith(".md"):  # these are for an editor's assistant
        return None
    return prompt_folder_in(parent) or (parent if _PROMPT_FILE.fullmatch(name) else None)


def _files_under(folder: Folder, start: str) -> Iterator[str]:
    """Leaves out hidden files, and projects with a contract of their own."""

    def is_hidden(path: str) -> bool:
        name = posixpath.basename(path)
        return name.startswith(".") and name not in (".github", ".prompts")

    def enters(home: str, names: list[str]) -> bool:
        stands_apart = home.endswith("third_party") or any(name.startswith(f"{CONTRACT}.") for name in names)
        return not stands_apart and not is_hidden(home)

    return (path for path in own_files(folder.path, enters, start) if not is_hidden(path))
