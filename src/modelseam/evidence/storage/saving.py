"""Saves each exchange as it comes, by appending it to its recording.

The work for one exchange does not grow with the number saved. Other processes may be saving too, as the workers of
pytest-xdist do, so a file is looked at again whenever it is not as this process left it.
"""

import os
import re
import threading
from collections.abc import Container, Iterable, Sequence

from modelseam.apis.recorded import Json
from modelseam.bounds import FILE_BYTES, MIB
from modelseam.contract.recordings import recording_names
from modelseam.errors import ConfigError, Mistake
from modelseam.evidence.matching.masking import Masks
from modelseam.evidence.replies import echo_of, without_echo
from modelseam.evidence.requests import Exchange, Recording, Request, path_of
from modelseam.evidence.storage.files import EXCHANGE_NAME, Writer, read_recording, shared_part, text_of
from modelseam.evidence.storage.lock import Lock, locked
from modelseam.evidence.storage.media import MediaFolder
from modelseam.evidence.storage.naming import exchange_name, recording_name, unused_name
from modelseam.evidence.storage.packing import Media
from modelseam.files.folder import Folder

_FULL_BYTES = FILE_BYTES // 2  # then the kind goes on in another file
_OUR_ENDING = re.compile(rb"\n  sha256: '?[0-9a-f]{64}'?\n\Z")


class _OpenFile:
    """A recording that is being added to."""

    def __init__(self, recording: Recording, status: os.stat_result) -> None:
        self.recording, self.status = recording, status
        recording.is_packed = True  # what is added may be
        self.writer = Writer(recording)
        self.names = {exchange.name for exchange in recording.exchanges}
        self._numbers: dict[str, int] = {}
        for exchange in recording.exchanges:
            if not exchange.edited:
                self.writer.remember(exchange.name, exchange.request.thread)

    def exchange(self, name: str, request: Request, reply: Json) -> Exchange:
        unused, self._numbers[name] = unused_name(name, self.names, start=self._numbers.get(name, 1))
        self.names.add(unused)
        return Exchange(self.recording, unused, request, without_echo(request, reply, self.recording.echo))


class Saver:
    def __init__(self, folder: Folder, recordings: Sequence[Recording], masks: Masks, prompts: Container[str]) -> None:
        """`prompts` has the names of the declared prompts, which no recording may take."""
        self._folder, self._masks, self._prompts = folder, masks, prompts
        self._media = MediaFolder(folder)
        self._names = {masks.kind(each.shared): each.name for each in recordings}
        self._known = {each.name for each in recordings}
        self._open: dict[str, _OpenFile] = {}
        self._numbers: dict[str, int] = {}
        self._turn = threading.Lock()

    def name_for(self, request: Request) -> str:
        """That of the recording which the request belongs in. For a new kind, it may yet get a number."""
        if name := self._names.get(self._masks.kind(request)):
            return name
        stem = recording_name(request, self._masks)
        with self._turn:
            return unused_name(stem, self._prompts, self._known, start=self._numbers.get(stem, 1))[0]

    def exchange_name(self, request: Request) -> str:
        return exchange_name(request, self._masks)

    def save(self, request: Request, reply: Json, media: Media, allow: Iterable[str] = ()) -> Exchange:
        """Raises ConfigError if the exchange cannot be written."""
        kind = self._masks.kind(request)
        with self._turn, locked(self._folder) as lock:
            self._media.write(media)
            try:
                file = self._file_of(kind) or self._file_by_name(kind, request)
                if file:
                    return self._append(lock, file, request, reply, set(allow))
                return self._create(kind, request, reply, sorted(allow))
            except BaseException:
                self._open.pop(self._names.get(kind, ""), None)  # it may know of an exchange that was never written
                raise

    def _file_of(self, kind: str) -> _OpenFile | None:
        file = self._current(self._names[kind]) if kind in self._names else None
        return file if file and file.status.st_size < _FULL_BYTES else None

    def _file_by_name(self, kind: str, request: Request) -> _OpenFile | None:
        """The file that another process has begun for this kind. Else None, with a free name chosen."""
        if not request.system_text():
            # Such a file may be named after its first question, so another process would have chosen another name.
            for name in sorted(set(recording_names(self._folder)) - self._known):
                self._known.add(name)
                if file := self._current(name):
                    self._names.setdefault(self._masks.kind(file.recording.shared), name)
            if file := self._file_of(kind):
                return file
        stem = recording_name(request, self._masks)
        while True:
            name, number = unused_name(stem, self._prompts, start=self._numbers.get(stem, 1))
            self._names[kind] = name
            if not self._folder.exists(path_of(name)):
                return None
            self._numbers[stem] = number + 1
            if file := self._current(name):
                self._names[self._masks.kind(file.recording.shared)] = name
                if self._masks.kind(file.recording.shared) == kind and file.status.st_size < _FULL_BYTES:
                    return file

    def _current(self, name: str) -> _OpenFile | None:
        path = self._folder.real_path(path_of(name))
        try:
            status = os.stat(path)
        except FileNotFoundError:
            return None
        file = self._open.get(name)
        if file and os.path.samestat(file.status, status) and file.status.st_size <= status.st_size:
            if file.status.st_size == status.st_size:
                return file
            with open(path, "rb") as stream:
                stream.seek(file.status.st_size)
                added = stream.read().decode(errors="replace")
            if EXCHANGE_NAME.match(added):
                file.names.update(EXCHANGE_NAME.findall(added))
                file.status = status
                return file
        recording = read_recording(self._folder, name)
        if recording is None:
            return None
        # A formatter may have laid the file out so that an exchange cannot follow its last line.
        if not _OUR_ENDING.search(self._folder.read_bytes(recording.path)[-100:]):
            self._folder.write(recording.path, text_of(recording))
        self._open[name] = _OpenFile(recording, os.stat(path))
        return self._open[name]

    def _append(self, lock: Lock, file: _OpenFile, request: Request, reply: Json, allow: set[str]) -> Exchange:
        name = file.recording.name
        exchange = file.exchange(exchange_name(request, self._masks), request, reply)
        lock.append(name, _checked(file.writer.exchange(exchange), name).encode())
        if not allow <= set(file.recording.allow) and (whole := read_recording(self._folder, name)):
            whole.allow = file.recording.allow = sorted(allow.union(whole.allow))
            self._folder.write(whole.path, text_of(whole))
        file.status = os.stat(self._folder.real_path(path_of(name)))
        return exchange

    def _create(self, kind: str, request: Request, reply: Json, allow: list[str]) -> Exchange:
        recording = Recording(self._names[kind], shared_part(request), echo_of(request, reply))
        recording.allow = allow
        file = _OpenFile(recording, os.stat(self._folder.path))
        exchange = file.exchange(exchange_name(request, self._masks), request, reply)
        text = _checked(file.writer.head() + file.writer.exchange(exchange), recording.name)
        self._folder.write_bytes(recording.path, text.encode(), fsync=False)
        file.status = os.stat(self._folder.real_path(recording.path))
        self._open[recording.name] = file
        self._known.add(recording.name)
        return exchange


def _checked(text: str, name: str) -> str:
    if len(text.encode()) > FILE_BYTES - _FULL_BYTES:
        limit = (FILE_BYTES - _FULL_BYTES) // MIB
        raise ConfigError(
            Mistake(f"an exchange is past the limit of {limit} MiB of text, and was not saved", path_of(name))
        )
    return text
