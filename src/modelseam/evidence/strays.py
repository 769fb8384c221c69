"""Finds files that look like prompts or goldens, and that nothing uses."""

import posixpath
from collections.abc import Iterator

from modelseam.contract.model import Contract
from modelseam.contract.project import Project
from modelseam.evidence.golden_format import GOLDEN_ENDINGS
from modelseam.files.folder import Folder, is_readme
from modelseam.files.ignoring import ignored_by_git, matching_globs
from modelseam.findings import Finding
from modelseam.signals import Signal

# Beside a pinned prompt, a file of one of these kinds is as likely to be a document or a setting.
_COMMON_ENDINGS = (".txt", ".md", ".yml", ".yaml", ".json", "")
_WELL_KNOWN = ("license", "licence", "changelog", "changes", "contributing", "notice", "authors", "security", "agents")
_WELL_KNOWN_STARTS = ("modelseam.", "requirements", "constraints", "code_of_conduct", "cmakelists", "claude.")


def stray_files(project: Project) -> Iterator[Finding]:
    folder, contract = project.files.folder, project.contract
    stems = {posixpath.join(prompt.folder, prompt.name) for prompt in contract.prompts.values()}
    own_goldens = {stem + ending for stem in stems for ending in GOLDEN_ENDINGS}
    candidates = [*folder.walk("prompts"), *_beside_pinned_prompts(folder, contract)]
    unused = [path for path in candidates if path not in own_goldens and not folder.was_read(path)]
    unused = [path for path in dict.fromkeys(unused) if not is_readme(path)]
    ignored = matching_globs(contract.ignore, unused) | ignored_by_git(folder, unused)
    for path in unused:
        if path in ignored:
            continue
        if path.endswith(GOLDEN_ENDINGS):
            yield Finding(Signal.GOLDEN_ORPHAN, "no prompt has this golden", file=path, line=1)
        else:
            yield Finding(Signal.PROMPT_UNLISTED, "no prompt uses this file, so nothing pins it", file=path, line=1)


def _beside_pinned_prompts(folder: Folder, contract: Contract) -> Iterator[str]:
    """Outside prompts/, a folder may hold code too. There, only files of a pinned prompt's own kind count."""
    endings: dict[str, set[str]] = {}
    for prompt in contract.prompts.values():
        for file in prompt.files.values():
            if not file.is_inline and not file.path.startswith(("prompts/", "../")):
                endings.setdefault(posixpath.dirname(file.path), set()).add(posixpath.splitext(file.path)[1])
    for home, pinned_endings in sorted(endings.items()):
        for path in folder.walk(home or ".", deep=False):
            if path.endswith(GOLDEN_ENDINGS) or _looks_like_a_prompt(path, home, pinned_endings):
                yield path


def _looks_like_a_prompt(path: str, home: str, pinned_endings: set[str]) -> bool:
    name = posixpath.basename(path).lower()
    ending = posixpath.splitext(path)[1]
    if ending not in pinned_endings or name.partition(".")[0] in _WELL_KNOWN or name.startswith(_WELL_KNOWN_STARTS):
        return False
    # The contract's own folder is usually the project's top, where all sorts of files lie.
    return bool(home) or ending not in _COMMON_ENDINGS or "prompt" in name
