"""Updates goldens, for `record` and `pin`."""

import threading
import time

from modelseam.contract.calls import request_sha
from modelseam.contract.model import Call, Prompt
from modelseam.contract.project import Project
from modelseam.errors import some_of
from modelseam.evidence.golden import Golden, GoldenReply
from modelseam.evidence.golden_format import read_goldens, write_golden
from modelseam.evidence.pins import repinned
from modelseam.findings import Usage


def golden_reply(call: Call, text: str, source: str, model_id: str, usage: Usage | None = None) -> GoldenReply:
    return GoldenReply(
        text, source, model_id, usage, time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), request_sha(call)
    )


class GoldenFiles:
    """The goldens of some prompts. A file is written only when it would change."""

    def __init__(self, project: Project, prompts: list[Prompt]) -> None:
        self._folder = project.files.folder
        self._goldens = read_goldens(self._folder, prompts)
        self._written: dict[str, None] = {}
        self._dropped: list[str] = []
        self._lock = threading.Lock()

    def of(self, prompt: Prompt) -> Golden:
        return self._goldens[prompt.name][1] or Golden()

    def save(self, prompt: Prompt, replies: dict[tuple[str, str], GoldenReply], *, keep_orphans: bool = True) -> None:
        with self._lock:
            path, old = self._goldens[prompt.name]
            new = repinned(prompt, old or Golden(), replies, keep_orphans)
            if new != old:
                write_golden(self._folder, path, new)
                self._goldens[prompt.name] = path, new
                self._written[path] = None
                self._dropped += [
                    f"{prompt.name} / {c} @ {e}" for c, e in (old.replies if old else ()) if (c, e) not in new.replies
                ]

    @property
    def notes(self) -> list[str]:
        paths = sorted(self._written)
        dropped = [f"dropped the replies of cases that are gone: {some_of(self._dropped)}"] if self._dropped else []
        return [f"wrote {some_of(paths)}; review and commit" if paths else "no golden changed", *dropped]
