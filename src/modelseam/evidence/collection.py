"""A project's recordings, read once, and what their replies show."""

import json
import os
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, islice
from typing import Any

from modelseam.bounds import MESSAGE_CHARS
from modelseam.contract.calls import Call
from modelseam.contract.known_secrets import known_secrets
from modelseam.contract.model import Known
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.errors import ConfigError, Mistake, some_of, suggest
from modelseam.evidence.calls import api_of, call_of, is_judged
from modelseam.evidence.like_recorded import shaped_like
from modelseam.evidence.matching.masking import Masks
from modelseam.evidence.replies import RawReply, raw_reply
from modelseam.evidence.requests import RAW_BODY, Exchange, Recording, by_recording, recorded_api
from modelseam.evidence.scrubbing import Scrubber, lacks_a_secret
from modelseam.evidence.storage.cleaning import clean, clean_files
from modelseam.evidence.storage.files import line_of, read_recordings
from modelseam.evidence.storage.lock import recover
from modelseam.evidence.storage.media import MediaFolder
from modelseam.evidence.storage.packing import unpack
from modelseam.findings import Finding, Reply
from modelseam.judge.judgement import Judgement
from modelseam.judge.payload import payload_of
from modelseam.judge.recorded import as_recorded
from modelseam.judge.reply import judge
from modelseam.signals import Signal
from modelseam.sources.dates import Spelled
from modelseam.sources.files import SourceFiles

_MOST_EXAMPLES = 50  # of one recording, read for their model ids and the types of their keys


class Recordings:
    def __init__(self, project: Project, selection: Selection) -> None:
        """Raises ConfigError for a damaged recording, or one that does not fit the contract."""
        self.project, self._contract, self._folder = project, project.contract, project.files.folder
        self.source = SourceFiles(self._folder)
        self.masks = Masks(project.contract.recordings.masks, Spelled(self.source))
        self.media = MediaFolder(self._folder)
        recover(self._folder)
        self.all = read_recordings(self._folder)
        if mistakes := [mistake for recording in self.all for mistake in self._mistakes(recording)]:
            raise ConfigError(*mistakes)
        self.secrets = known_secrets(project, os.environ)
        self.scrubber = Scrubber(self.secrets)  # for what the program sends, too
        kinds = {recording.path: clean(recording, self.scrubber, self.media) for recording in self.all}
        self._secrets_in = {path: found for path, found in kinds.items() if found}
        self.chosen = [each for each in self.all if selection.takes_recording(each.name, each.shared.endpoint)]
        self.exchanges = [exchange for recording in self.chosen for exchange in recording.exchanges]
        self._examples = cache(self._read_examples)

    def _mistakes(self, recording: Recording) -> Iterator[Mistake]:
        def mistake(message: str, *path: str | int) -> Mistake:
            return Mistake(message, recording.path, line_of(self._folder, recording, *path))

        endpoint = recording.shared.endpoint
        if endpoint not in self._contract.endpoints:
            advice = suggest(endpoint, self._contract.endpoints)
            yield mistake(f'the contract has no endpoint "{endpoint}"; {advice}', "endpoint")
        if recording.name in self._contract.prompts:
            yield mistake(f'the contract has a prompt named "{recording.name}" too; rename this file')
        for number, signal in enumerate(recording.allow):
            if signal not in set(Signal):
                yield mistake(f'there is no signal "{signal}"; {suggest(signal, map(str, Signal))}', "allow", number)

    def _secrets_in_words(self, paths: list[str]) -> str:
        kinds = sorted({kind for found in self._secrets_in.values() for kind in found})
        return f"{some_of(paths)} ({some_of(kinds, 10)})"

    def secrets_warning(self) -> str | None:
        if not self._secrets_in:
            return None
        where, remove = self._secrets_in_words(list(self._secrets_in)), self.project.files.command("record")
        return f"there are secrets in {where}. Rotate them, and remove them with `{remove}`"

    def remove_secrets(self) -> str | None:
        """From the files, which must then be read anew. Returns what the user must know, if any held one."""
        if not self._secrets_in:
            return None
        fixed_names = {*self._contract.recordings.overrides, *self._contract.prompts}
        where = self._secrets_in_words(clean_files(self._folder, self.secrets, self.masks, fixed_names))
        return f"secrets were removed from {where}. Git's history may still hold them: rotate them"

    def demand_known_overrides(self) -> None:
        """An override with a misspelt name would hold nothing to anything."""
        names, locate = [recording.name for recording in self.all], self._contract.locate
        mistakes = [
            Mistake(
                f'there is no recording "{name}"; {suggest(name, names)}', *locate(("recordings", "overrides", name))
            )
            for name in self._contract.recordings.overrides
            if name not in names
        ]
        if mistakes:
            raise ConfigError(*mistakes)

    def raw_reply(self, exchange: Exchange) -> RawReply:
        recording = exchange.recording
        read_media = self.media.read if recording.is_packed else None
        return raw_reply(exchange.request, exchange.reply, recording.echo, read_media)

    def call(self, exchange: Exchange) -> Call:
        """The exchange's request, held to what that names itself and to the contract."""
        recording, request = exchange.recording, exchange.request
        body = self._body(exchange)
        text = json.dumps(body, ensure_ascii=False, separators=(",", ":")) if request.method != "GET" else ""
        # Until it is pruned, the recording that this one replaces has the name that overrides go by.
        overrides = self._contract.recordings.overrides
        name = recording.replaces if recording.replaces in overrides else recording.name
        call = call_of(self._contract, request, body, text.encode(errors="backslashreplace"), str(name), exchange.name)
        assert call.prompt.recorded
        rules = call.prompt.recorded._replace(file=recording.path, allow=frozenset(recording.allow))
        return call._replace(prompt=call.prompt._replace(name=recording.name, recorded=rules))

    def is_judged(self, exchange: Exchange) -> bool:
        return is_judged(self._contract, exchange.request, self._body(exchange))

    def _body(self, exchange: Exchange) -> Any:
        body = exchange.request.body
        return unpack(body, self.media.read) if exchange.recording.is_packed else body

    def reply(self, exchange: Exchange) -> Reply:
        raw = self.raw_reply(exchange)
        return Reply(raw.status, {"content-type": raw.content_type, **raw.headers}, b"".join(raw.pieces))

    def judged(self, exchange: Exchange) -> tuple[Call, Judgement]:
        """The recorded reply, judged under today's contract. Review has accepted the model that it names."""
        call, reply = self.call(exchange), self.reply(exchange)
        call = call._replace(
            prompt=call.prompt._replace(limits=call.prompt.limits._replace(latency=None, first_token=None))
        )
        judged = as_recorded(call, reply, judge(call.request, reply, call.expectations))
        if call.endpoint.expect_model:
            return call, judged
        findings = tuple(each for each in judged.findings if each.signal is not Signal.MODEL_UNEXPECTED)
        return call, judged._replace(findings=findings)

    def needs_judging(self, recording: Recording) -> bool:
        """Each reply was judged when it was recorded, so only what the contract adds can have changed since."""
        overrides, limits = self._contract.recordings.overrides, self._contract.limits
        if recording.name in overrides or recording.replaces in overrides:
            return True
        has_limits = any(limit is not None for limit in (limits.output_chars, limits.total_tokens, limits.cost))
        return has_limits or bool(self._contract.endpoints[recording.shared.endpoint].expect_model)

    def edited_findings(self, exchanges: Sequence[Exchange]) -> Iterator[Finding]:
        """One for each recording, since an edit to what its exchanges share breaks them all."""
        for recording, edited in by_recording([each for each in exchanges if each.edited]).items():
            names = some_of([each.name for each in edited])
            message = f"the sha256 no longer fits the request and reply of {names}"[:MESSAGE_CHARS]
            line = line_of(self._folder, recording, "exchanges", recording.exchanges.index(edited[0]))
            yield Finding(Signal.GOLDEN_EDITED, message, file=recording.path, line=line)

    def model_ids(self, endpoint: str, model: str | None) -> frozenset[str]:
        """Those that have answered for this model, in any recording."""
        alike = self._by_model.get((endpoint, model), ())
        return frozenset(judged.model for each in alike for _, judged in self._examples(each) if judged.model)

    @cached_property
    def _by_model(self) -> dict[tuple[str, str | None], list[Recording]]:
        found: dict[tuple[str, str | None], list[Recording]] = {}
        for recording in self.all:
            found.setdefault((recording.shared.endpoint, recording.shared.model), []).append(recording)
        return found

    def _read_examples(self, recording: Recording) -> list[tuple[Call, Judgement]]:
        return [self.judged(exchange) for exchange in recording.exchanges[:_MOST_EXAMPLES] if not exchange.edited]

    def is_probed(self, exchange: Exchange) -> bool:
        """Whether a key may be sent with this request when no program is there to ask for it."""
        request = exchange.request
        api, endpoint = recorded_api(request.api), self._contract.endpoints[request.endpoint]
        return (
            not exchange.edited
            and ".." not in (request.model or "")  # a probe also asks for the model's record, by its name
            and RAW_BODY not in request.settings
            and request.api == api_of(endpoint, request.method, request.path)
            and api.is_safe_to_repeat(request.method, request.path)
            and not api.leans_on_server(request.body)
            and not lacks_a_secret(request)
            and self.is_judged(exchange)
        )

    def probe_calls(self, per_recording: int) -> list[Call]:
        """The same few of each recording every time. Calls to a model come last."""
        chosen = [each for recording in self.chosen for each in self._sample(recording, per_recording)]
        return [self.held_to_its_reply(each) for each in sorted(chosen, key=lambda each: each.request.is_model_call)]

    def _sample(self, recording: Recording, count: int) -> list[Exchange]:
        """The first request, then the last turn of its conversation, which has the answer, then others in order."""
        probed = (each for each in recording.exchanges if self.is_probed(each))
        if (first := next(probed, None)) is None:
            return []
        opening = first.request.thread
        later_turns = (
            each
            for each in reversed(recording.exchanges)
            if each.request.thread.length > opening.length > 0
            and each.request.thread.first(opening.length).digest == opening.digest
            and self.is_probed(each)
        )
        sample: dict[bytes, Exchange] = {}
        for exchange in chain([first], islice(later_turns, 1), probed):
            if len(sample) == count:
                break
            sample.setdefault(self.masks.digest(exchange.request), exchange)
        return list(sample.values())

    def held_to_its_reply(self, exchange: Exchange) -> Call:
        """The call for a live reply, which must also be like the recorded one."""
        call, judged = self.call(exchange), self.judged(exchange)[1]
        request, recording, rules = exchange.request, exchange.recording, call.prompt.recorded
        assert rules
        if rules.allow and not self._was_an_error(call, exchange):
            # One test that means to be refused must not let the endpoint refuse the others unseen.
            rules = rules._replace(allow=frozenset(each for each in rules.allow if not each.startswith("error.")))
        model_ids = {each.model for _, each in [(call, judged), *self._examples(recording)] if each.model}
        known = Known(frozenset(model_ids), counts_tokens=bool(judged.usage and judged.usage.total_tokens))
        rules = rules._replace(payload=payload_of(call, self.reply(exchange)))
        rules = shaped_like(call, judged, self._examples(recording), rules, self.masks)
        return call._replace(prompt=call.prompt._replace(known={request.endpoint: known}, recorded=rules))

    def _was_an_error(self, call: Call, exchange: Exchange) -> bool:
        findings = judge(call.request, self.reply(exchange), call.expectations).findings
        return any(finding.signal.startswith("error.") for finding in findings)
