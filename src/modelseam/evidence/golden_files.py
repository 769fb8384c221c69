"""Updates goldens, for `record` and `pin`."""

import threading
import time
from collections.abc import Iterable, Mapping

from modelseam.contract.calls import Call, address, request_sha
from modelseam.contract.model import Prompt
from modelseam.contract.policy import decide
from modelseam.contract.project import Project
from modelseam.errors import some_of
from modelseam.evidence.coverage import uncovered_edits
from modelseam.evidence.golden import Golden, GoldenFile, GoldenReply, GoldenStep, ReplyKey, pins_of
from modelseam.evidence.golden_format import read_goldens, write_golden
from modelseam.evidence.pins import wanted_keys
from modelseam.findings import Finding, Usage


def new_reply(
    call: Call,
    text: str | None,
    source: str,
    *,
    model_id: str,
    usage: Usage | None = None,
    steps: tuple[GoldenStep, ...] = (),
) -> GoldenReply:
    return GoldenReply(
        reply=text,
        source=source,
        model_id=model_id,
        usage=usage,
        recorded_at=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        request_sha256=request_sha(call),
        steps=steps,
        asked_for=call.endpoint.model if source == "recorded" else None,
    ).sealed()


class GoldenFiles:
    """The goldens of some prompts. A file is written only when it would change."""

    def __init__(self, project: Project, prompts: Iterable[Prompt]) -> None:
        self._project = project
        self.goldens = read_goldens(project.files.folder, prompts)
        self._uncovered = {
            name: decide(uncovered_edits(project.contract.prompts[name], file.golden or Golden()), project.policy)
            for name, file in self.goldens.items()
        }
        self._written: set[str] = set()
        self._dropped: list[str] = []
        self._lock = threading.Lock()

    def of(self, prompt: Prompt) -> Golden:
        return self.goldens[prompt.name].golden or Golden()

    def save(self, prompt: Prompt, replies: Mapping[ReplyKey, GoldenReply], *, keep_orphans: bool = True) -> None:
        with self._lock:
            path, old = self.goldens[prompt.name].path, self.of(prompt)
            # No reply is evidence for a branch that no case reaches, so such an edit keeps the old pin.
            is_uncovered = any(finding.fails for finding in self._uncovered[prompt.name])
            merged = _merged(self._upgraded(prompt, old), replies)
            wanted = {key: merged[key] for key in wanted_keys(prompt) if key in merged}
            new = Golden(old.pins if is_uncovered else pins_of(prompt), wanted | merged if keep_orphans else wanted)
            if new == self.goldens[prompt.name].golden:
                return
            write_golden(self._project.files.folder, path, new)
            self.goldens[prompt.name] = GoldenFile(path, new)
            self._written.add(path)
            gone = [key for key in old.replies if key not in new.replies]
            self._dropped += [f"{prompt.name} / {case} @ {endpoint}" for case, endpoint in gone]

    def _upgraded(self, prompt: Prompt, golden: Golden) -> dict[ReplyKey, GoldenReply]:
        """Format 1 does not say which model was asked for. A reply to today's request was asked of today's."""
        replies = dict(golden.replies)
        for case in prompt.cases if golden.version == 1 else ():
            for name in prompt.endpoints:
                reply, endpoint = replies.get((case.name, name)), self._project.contract.endpoints[name]
                if reply is None or reply.source != "recorded" or reply.is_edited:
                    continue
                if reply.request_sha256 == request_sha(address(prompt, endpoint, case.messages, case)):
                    replies[case.name, name] = reply._replace(asked_for=endpoint.model).sealed()
        return replies

    @property
    def findings(self) -> list[Finding]:
        return [finding for findings in self._uncovered.values() for finding in findings]

    @property
    def notes(self) -> list[str]:
        notes = [f"wrote {some_of(sorted(self._written))}; review and commit" if self._written else "no golden changed"]
        if self._dropped:
            notes.append(f"dropped the replies of cases that are gone: {some_of(self._dropped)}")
        return notes


def _merged(old: dict[ReplyKey, GoldenReply], new: Mapping[ReplyKey, GoldenReply]) -> dict[ReplyKey, GoldenReply]:
    for key, reply in new.items():
        # The same reply to the same request is no change, so it keeps its date.
        if key not in old or old[key]._replace(recorded_at=reply.recorded_at) != reply:
            old[key] = reply
    return old
