"""All of a project's evidence, read once."""

import os
from collections.abc import Iterator
from functools import cache, cached_property

from modelseam.contract.calls import Call, request_sha
from modelseam.contract.known_secrets import known_secrets
from modelseam.contract.model import Known
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.errors import ConfigError, Mistake, some_of, suggest
from modelseam.evidence.calls import call_to_send, reply_of
from modelseam.evidence.goldens import known_from, with_known_answers
from modelseam.evidence.matching.masking import Masks
from modelseam.evidence.model import Exchange, Pinned, Recording, case_key, exchanges_of
from modelseam.evidence.scrubbing import Scrubber
from modelseam.evidence.storage.cleaning import clean
from modelseam.evidence.storage.files import read_goldens, read_recordings
from modelseam.evidence.storage.media import MediaFolder
from modelseam.files.document import Document
from modelseam.findings import Reply
from modelseam.judge.judgement import Judgement
from modelseam.judge.recorded import judge_reply
from modelseam.secrets import Secrets
from modelseam.signals import Signal
from modelseam.sources.dates import Spelled
from modelseam.sources.files import SourceFiles


class Evidence:
    def __init__(self, project: Project, selection: Selection) -> None:
        """Raises ConfigError for a damaged file, or one that does not fit the contract."""
        self.folder, self._selection = project.files.folder, selection
        self.goldens = read_goldens(self.folder, project.contract, selection.golden_prompts(project.contract))
        self.all_recordings = read_recordings(self.folder, project.contract)
        # The folder may hold another tool's files too.
        rules = project.contract.recordings._replace(names=tuple(recording.name for recording in self.all_recordings))
        self.contract = with_known_answers(project.contract, self.goldens)._replace(recordings=rules)
        self.project = project._replace(contract=self.contract)
        if mistakes := [mistake for recording in self.all_recordings for mistake in self._mistakes(recording)]:
            raise ConfigError(*mistakes)
        self.recordings = [
            recording
            for recording in self.all_recordings
            if selection.takes_recording(recording.name, recording.shared.request.endpoint)
        ]
        self.media, self.source = MediaFolder(self.folder), SourceFiles(self.folder)
        self.masks = Masks(rules.masks, Spelled(self.source))
        self.secrets_found = {
            recording: clean(recording, self.scrubber, self.media) for recording in self.all_recordings
        }
        self.exchanges = exchanges_of(self.recordings)
        self._saved_before = exchanges_of(self.all_recordings)
        for exchange in self._saved_before:
            declared = self.contract.prompts.get(exchange.fits.prompt) if exchange.fits else None
            if declared and exchange.fits and declared.sha != exchange.fits.sha256:
                exchange.is_outdated = True
        self.known = cache(self._known)

    @cached_property
    def secrets(self) -> Secrets:
        return known_secrets(self.project, os.environ)

    @cached_property
    def scrubber(self) -> Scrubber:
        return Scrubber(self.secrets)

    @cached_property
    def pinned(self) -> dict[str, list[Pinned]]:
        """By prompt, each chosen case on each chosen endpoint."""
        pinned: dict[str, list[Pinned]] = {}
        for name, calls in self._selection.golden_calls(self.contract).items():
            saved = {case_key(conversation): conversation for conversation in self.goldens[name].conversations}
            pinned[name] = [Pinned(call, saved.get((call.case_name, call.endpoint.name))) for call in calls]
            for call, conversation in pinned[name]:
                sha = request_sha(call)
                for exchange in conversation.exchanges if conversation else ():
                    exchange.is_outdated = exchange.request_sha256 != sha
        return pinned

    def _mistakes(self, recording: Recording) -> Iterator[Mistake]:
        if recording.name in self.contract.prompts:
            message = f'the contract has a prompt named "{recording.name}" too; rename this file and its folder'
            yield Mistake(message, recording.path, 1)
        for signal in recording.allow:
            if signal not in set(Signal):
                line = Document(recording.path, self.folder.read(recording.path)).line(("allow",))
                yield Mistake(
                    f'there is no signal "{signal}"; {suggest(signal, map(str, Signal))}', recording.path, line
                )

    def demand_something(self) -> None:
        """A run that would check nothing is refused. So is an override with a misspelt name, which holds nothing."""
        rules, locate = self.contract.recordings, self.contract.locate
        mistakes = [
            Mistake(
                f'there is no recording "{name}"; {suggest(name, rules.names)}',
                *locate(("recordings", "overrides", name)),
            )
            for name in rules.overrides
            if name not in rules.names
        ]
        if mistakes:
            raise ConfigError(*mistakes)
        if not self.goldens and not self.recordings:
            raise self._selection.nothing_to_do(self.contract)

    def secrets_in_words(self) -> str | None:
        """Which files hold secrets, and of what kinds."""
        paths = [recording.path for recording, kinds in self.secrets_found.items() if kinds]
        kinds = sorted({kind for kinds in self.secrets_found.values() for kind in kinds})
        return f"{some_of(paths)} ({some_of(kinds, 10)})" if paths else None

    def secrets_warning(self) -> str | None:
        where, remove = self.secrets_in_words(), self.project.files.command("record")
        return where and f"there are secrets in {where}. Rotate them, and remove them with `{remove}`"

    def _known(self, endpoint: str, model: str | None) -> Known:
        """The ids that have answered a program for this model, in any recording."""
        return Known(known_from(self._saved_before, endpoint, model).model_ids)

    def call(self, exchange: Exchange) -> Call:
        """A recorded request, as a call that can be sent and judged."""
        recording = exchange.recording
        # Until it is pruned, the recording that this one replaces has the name that overrides go by.
        name = recording.replaces if recording.replaces in self.contract.recordings.overrides else recording.name
        call = call_to_send(self.contract, exchange.request, self.media.read, str(name), exchange.name, exchange.fits)
        assert call.prompt.recorded
        rules = call.prompt.recorded._replace(file=exchange.conversation.file, allow=frozenset(recording.allow))
        return call._replace(prompt=call.prompt._replace(name=recording.name, recorded=rules))

    def reply(self, exchange: Exchange) -> Reply:
        return reply_of(exchange, self.media.read)

    def judged(self, exchange: Exchange) -> tuple[Call, Judgement]:
        """A recorded reply, judged under today's contract. Review has accepted the model that it names."""
        call = self.call(exchange).untimed()
        judged = judge_reply(call, self.reply(exchange))
        if call.endpoint.expect_model:
            return call, judged
        findings = tuple(finding for finding in judged.findings if finding.signal is not Signal.MODEL_UNEXPECTED)
        return call, judged._replace(findings=findings)

    def needs_judging(self, exchange: Exchange) -> bool:
        """Each reply was judged when it was recorded, so only what the contract adds can have changed since."""
        overrides, limits = self.contract.recordings.overrides, self.contract.limits
        recording = exchange.recording
        if exchange.fits or recording.name in overrides or recording.replaces in overrides:
            return True
        has_limits = any(limit is not None for limit in (limits.output_chars, limits.total_tokens, limits.cost))
        return has_limits or bool(self.contract.endpoints[recording.shared.request.endpoint].expect_model)
