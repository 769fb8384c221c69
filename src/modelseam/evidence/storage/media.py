"""recordings/media/: images, documents and long replies, each in a file named by its hash."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from modelseam.bounds import MOCK_REQUEST_BYTES
from modelseam.contract.recordings import FOLDER
from modelseam.errors import ConfigError, Mistake
from modelseam.evidence.requests import Exchange, by_recording, distinct_messages
from modelseam.evidence.storage.packing import MEDIA_NAME, Media, media_in, media_name
from modelseam.files.folder import Folder
from modelseam.jsondata import show

MEDIA_FOLDER = f"{FOLDER}/media"
# Git must not change the line ends of a file that is named by its hash.
_ATTRIBUTES = "* -text\n"


class MediaFolder:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._sound: set[str] = set()
        self.unsaved: Media = {}  # what stands in memory for files that hold a secret

    def read(self, name: str) -> bytes:
        """Only a file whose bytes have the hash in its name, so a recording can reach no file that it did not bring."""
        return self.unsaved[name] if name in self.unsaved else self._read_file(name)

    def _read_file(self, name: str) -> bytes:
        path = f"{MEDIA_FOLDER}/{name}"
        if not MEDIA_NAME.fullmatch(name):
            raise ConfigError(Mistake(f"media must be named by their hash, and this is not: {show(name)}"))
        if os.path.islink(os.path.join(self._folder.path, path)):
            raise ConfigError(Mistake("this is a link, and media must be files", path))
        try:
            data = self._folder.read_bytes(path, limit=MOCK_REQUEST_BYTES)
        except FileNotFoundError:
            raise ConfigError(Mistake("this file is missing; commit it with its recording", path)) from None
        if media_name(data, name.partition(".")[2]) != name:
            raise ConfigError(Mistake("this file has changed since it was recorded; restore it", path))
        return data

    def problem_with(self, name: Any) -> str | None:
        if str(name) not in self._sound:
            try:
                self._read_file(str(name))
            except ConfigError as error:
                return str(error)
            self._sound.add(name)
        return None

    def write(self, media: Media) -> None:
        if media and not self._folder.exists(f"{MEDIA_FOLDER}/.gitattributes"):
            self._folder.write(f"{MEDIA_FOLDER}/.gitattributes", _ATTRIBUTES)
        for name, data in media.items():
            if self.problem_with(name):
                self._folder.write_bytes(f"{MEDIA_FOLDER}/{name}", data, fsync=False, limit=MOCK_REQUEST_BYTES)
                self._sound.add(name)

    def remove(self, names: Iterable[str]) -> None:
        """Only files that a recording has named, so the user's own are safe."""
        for name in names:
            with suppress(FileNotFoundError):
                os.unlink(os.path.join(self._folder.real_path(MEDIA_FOLDER), name))


def media_of(exchanges: Sequence[Exchange]) -> set[str]:
    packed = [exchange for exchange in exchanges if exchange.recording.is_packed]
    values: list[Any] = [[recording.echo, recording.shared.body] for recording in by_recording(packed)]
    values += [[exchange.request.settings, exchange.reply] for exchange in packed]
    values += distinct_messages(exchange.request for exchange in packed)
    return set(media_in(values))
