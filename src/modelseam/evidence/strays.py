"""Finds files that look like prompts or goldens, and that nothing uses."""

import posixpath
import re
from collections.abc import Collection, Iterator

from modelseam.contract.project import Project
from modelseam.evidence.storage.files import GOLDEN_ENDINGS
from modelseam.files.folder import Folder, is_readme
from modelseam.files.ignoring import git_ignores, matching_globs
from modelseam.findings import Finding
from modelseam.signals import Signal

_PROMPT_FOLDER = re.compile(r"(.*[-_.])?prompts|prompt|(llm|ai|system)[-_]prompt|prompt[-_]?(templates?|files)", re.I)
_TEMPLATE_ENDINGS = (".j2", ".jinja", ".jinja2", ".prompt", ".prompt.yml", ".prompt.yaml")
# Beside a pinned prompt, a file of one of these kinds is as likely to be a document or a setting.
_COMMON_ENDINGS = (".txt", ".md", ".yml", ".yaml", ".json", "")
_WELL_KNOWN = ("license", "licence", "changelog", "changes", "contributing", "notice", "authors", "security", "agents")
_WELL_KNOWN_STARTS = ("modelseam.", "requirements", "constraints", "code_of_conduct", "cmakelists", "claude.")


def stray_files(project: Project) -> Iterator[Finding]:
    folder, contract = project.files.folder, project.contract
    stems = {posixpath.join(prompt.folder, prompt.name) for prompt in contract.prompts.values()}
    own_goldens = {stem + ending for stem in stems for ending in GOLDEN_ENDINGS}
    pinned = {file.path for prompt in contract.prompts.values() for file in prompt.files.values() if not file.is_inline}
    candidates = prompt_like_files(folder, pinned)
    unused = [path for path in candidates if path not in own_goldens and not folder.was_read(path)]
    unused = [path for path in dict.fromkeys(unused) if not is_readme(path)]
    if not unused:
        return
    listed, is_ignored = matching_globs(contract.ignore, unused), git_ignores(folder.path)
    for path in unused:
        if path in listed or is_ignored(path):
            continue
        if path.endswith(GOLDEN_ENDINGS):
            yield Finding(Signal.GOLDEN_ORPHAN, "no prompt has this golden", file=path, line=1)
        else:
            yield Finding(Signal.PROMPT_UNLISTED, "no prompt uses this file, so nothing pins it", file=path, line=1)


def prompt_like_files(folder: Folder, pinned: Collection[str]) -> Iterator[str]:
    """The files that would be taken for prompts or goldens, given the paths that are pinned.

    That is all of prompts/. Any other folder may hold code too, so there a file's ending must suit.
    """
    yield from folder.walk("prompts")
    endings: dict[str, set[str]] = {}
    for path in pinned:
        if not path.startswith(("prompts/", "../")):
            endings.setdefault(posixpath.dirname(path), set()).add(posixpath.splitext(path)[1])
    for home in sorted(set(filter(None, map(prompt_folder_in, endings)))):
        for path in folder.walk(home):
            if path.endswith(GOLDEN_ENDINGS) or path.lower().endswith((*_TEMPLATE_ENDINGS, ".txt", ".md")):
                yield path
    for home, pinned_endings in sorted(endings.items()):
        for path in folder.walk(home or ".", deep=False):
            if path.endswith(GOLDEN_ENDINGS) or _looks_like_a_prompt(path, home, pinned_endings):
                yield path


def prompt_folder_in(path: str) -> str | None:
    """The outermost folder of this path whose name says that it holds prompts."""
    names = path.split("/")
    for depth, name in enumerate(names, 1):
        if _PROMPT_FOLDER.fullmatch(name):
            return "/".join(names[:depth])
    return None


def _looks_like_a_prompt(path: str, home: str, pinned_endings: set[str]) -> bool:
    name = posixpath.basename(path).lower()
    ending = posixpath.splitext(path)[1]
    if ending not in pinned_endings or name.partition(".")[0] in _WELL_KNOWN or name.startswith(_WELL_KNOWN_STARTS):
        return False
    # The contract's own folder is usually the project's top, where all sorts of files lie.
    return bool(home) or ending not in _COMMON_ENDINGS or "prompt" in name
