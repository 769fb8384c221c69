"""The one place where evidence is added to the files. Each conversation is written as it grows, whole or not at all."""

import hashlib
import os
import tempfile
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

import filelock

from modelseam.bounds import FILE_BYTES
from modelseam.contract.model import Prompt
from modelseam.contract.policy import decide
from modelseam.contract.recordings import FOLDER, recording_names
from modelseam.errors import ConfigError, Mistake
from modelseam.evidence.collection import Evidence
from modelseam.evidence.conversations import OpenConversations
from modelseam.evidence.coverage import uncovered_edits
from modelseam.evidence.model import Conversation, Exchange, Recording, case_key, pins_of
from modelseam.evidence.pins import case_keys
from modelseam.evidence.requests import Request
from modelseam.evidence.storage import files
from modelseam.evidence.storage.entries import shared_by
from modelseam.evidence.storage.media import media_of
from modelseam.evidence.storage.naming import Namer, Names
from modelseam.evidence.storage.packing import Media
from modelseam.files.folder import Folder

_FULL_CHARS = FILE_BYTES // 8  # then a conversation goes on in another file


@contextmanager
def locked(folder: Folder) -> Iterator[None]:
    """Other processes may be recording too, as the workers of pytest-xdist do. The lock lies outside the repository."""
    place = f"{os.path.expanduser('~')} {os.path.realpath(folder.path)}"
    path = os.path.join(tempfile.gettempdir(), f"modelseam-{hashlib.sha256(os.fsencode(place)).hexdigest()[:16]}.lock")
    try:
        with filelock.FileLock(path, poll_interval=0.005):
            yield
    except OSError as error:
        raise ConfigError(Mistake(f"cannot write the recordings: {error.strerror}", FOLDER)) from None


class _Growing:
    """A recording that this process adds to. It goes on only with conversations that it has begun itself."""

    def __init__(self, recording: Recording, namer: Namer) -> None:
        self.recording, self._namer, self._open = recording, namer, OpenConversations()
        self._names = Names(conversation.name for conversation in recording.conversations)
        self._place = max((conversation.place for conversation in recording.conversations), default=0)

    def add(self, exchange: Exchange) -> None:
        conversation = self._open.continued_by(exchange.request)
        if conversation is None or sum(map(len, conversation.entries)) > _FULL_CHARS:
            self._namer.learn(exchange.request)
            name = self._names.take(self._namer.conversation(exchange.request))
            self._place += 1
            # Another worker may begin one with the very same exchange, so the tag is random.
            conversation = Conversation(self.recording, name, self._place, tag=os.urandom(2).hex())
            self.recording.conversations.append(conversation)
        self._open.add(conversation, exchange)

    def take_back(self, exchange: Exchange) -> None:
        del exchange.conversation.exchanges[-1], exchange.conversation.entries[exchange.number - 1 :]
        if not exchange.conversation.exchanges:
            self.recording.conversations.remove(exchange.conversation)
        self._open = OpenConversations()


class Saver:
    """It may be called from several threads. It raises ConfigError for what cannot be written."""

    def __init__(self, evidence: Evidence) -> None:
        self.written: set[str] = set()  # the paths of the goldens that it has changed
        self.recordings = list(evidence.all_recordings)  # with those that it has begun
        self._evidence, self._folder, self._masks = evidence, evidence.folder, evidence.masks
        self._by_kind = {self._masks.kind(recording.shared.request): recording for recording in self.recordings}
        self._names = {*evidence.contract.prompts, *(recording.name for recording in self.recordings)}
        self._namer = Namer(self._masks.text, [recording.shared.request for recording in self.recordings])
        self._growing: dict[Recording, _Growing] = {}
        self._turn = threading.Lock()
        self.uncovered = {
            name: decide(uncovered_edits(evidence.contract.prompts[name], golden), evidence.project.policy)
            for name, golden in evidence.goldens.items()
        }

    def recording_for(self, request: Request) -> Recording | None:
        return self._by_kind.get(self._masks.kind(request))

    def name_for(self, request: Request) -> str:
        """That of the recording which the request belongs in, or would begin."""
        recording = self.recording_for(request)
        return recording.name if recording else self._namer.recording(request, self._names)

    def save_exchange(self, exchange: Exchange, media: Media, allow: Collection[str] = ()) -> None:
        """Adds a program's exchange to the recording of its kind."""
        with self._turn:
            self._evidence.media.write(media)
            recording = self.recording_for(exchange.request)
            # A conversation's file is this process's own. Only the head is shared with others.
            if recording and self._folder.exists(recording.path) and set(allow) <= set(recording.allow):
                self._add(recording, exchange)
                return
            with locked(self._folder):
                recording = self._found_recording(exchange.request) or self._new_recording(exchange)
                self._add(recording, exchange)
                on_disk = files.read_recording(self._folder, self._evidence.contract, recording.name)
                recording.allow = sorted({*allow, *recording.allow, *(on_disk.allow if on_disk else ())})
                files.write_head(self._folder, recording)

    def _add(self, recording: Recording, exchange: Exchange) -> None:
        if recording not in self._growing:
            openings = [conversation.opening for conversation in recording.conversations]
            self._growing[recording] = _Growing(recording, Namer(self._masks.text, openings))
        self._growing[recording].add(exchange)
        try:
            files.write_conversation(self._folder, exchange.conversation)
        except ConfigError:
            self._growing[recording].take_back(exchange)
            raise

    def _found_recording(self, request: Request) -> Recording | None:
        """Another process may have begun it, or have taken it away."""
        for name in sorted(set(recording_names(self._folder)) - self._names):
            self._names.add(name)
            if found := files.read_recording(self._folder, self._evidence.contract, name):
                self._by_kind[self._masks.kind(found.shared.request)] = found
        recording = self.recording_for(request)
        if recording and not self._folder.exists(recording.path):
            del self._by_kind[self._masks.kind(request)]
            return None
        return recording

    def _new_recording(self, exchange: Exchange) -> Recording:
        self._namer.learn(exchange.request)
        while self._folder.exists(f"{FOLDER}/{(name := self.name_for(exchange.request))}"):
            self._names.add(name)  # it may be another tool's folder
        recording = Recording(name, shared_by(exchange))
        self._names.add(name)
        self._by_kind[self._masks.kind(exchange.request)] = recording
        self.recordings.append(recording)
        return recording

    def save_cases(
        self, prompt: Prompt, new: Iterable[Conversation] = (), dropped: Collection[Conversation] = ()
    ) -> None:
        """Pins a declared prompt as it is now, with these conversations. Its golden is written only if it changes."""
        golden = self._evidence.goldens[prompt.name]
        with self._turn:
            cases = {case_key(saved): saved for saved in golden.conversations if saved not in dropped}
            for conversation in new:
                old = cases.get(case_key(conversation))
                # The same reply to the same request is no change, so it keeps its date.
                cases[case_key(conversation)] = old if old and _gist(old) == _gist(conversation) else conversation
            conversations = list(({key: cases[key] for key in case_keys(prompt) if key in cases} | cases).values())
            # No reply is evidence for a branch that no case reaches, so such an edit keeps the old pin.
            pins = golden.pins if any(finding.fails for finding in self.uncovered[prompt.name]) else pins_of(prompt)
            if golden.needs_rewriting or (pins, conversations) != (golden.pins, golden.conversations):
                golden.pins, golden.conversations = pins, conversations
                files.write(self._folder, golden)
                self.written.add(golden.path)

    def rewrite_what_needs_it(self) -> list[Recording]:
        """The recordings that are of an older format, or hold a secret."""
        due, media = [recording for recording in self.recordings if recording.needs_rewriting], self._evidence.media
        if not due:
            return due
        with locked(self._folder):
            before = [path for recording in due for path in recording.files]
            media.write({name: media.read(name) for name in media_of(due)})
            for recording in due:
                if recording.has_a_secret_name and recording.name not in self._evidence.contract.recordings.overrides:
                    recording.name = self._namer.recording(recording.conversations[0].opening, self._names)
                    self._names.add(recording.name)
                files.write(self._folder, recording)
            files.remove_unused_files(self._folder, before, due)
            media.remove(media.replaced)
        return due


def _gist(conversation: Conversation) -> list[object]:
    return [
        (exchange.answer, exchange.source, exchange.request_sha256, exchange.request.model, exchange.is_edited)
        for exchange in conversation.exchanges
    ]
