"""recordings/media/: images, documents and long replies, each in a file named by its hash."""

import gzip
import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from modelseam.bounds import MOCK_REQUEST_BYTES
from modelseam.contract.recordings import FOLDER
from modelseam.errors import ConfigError, Mistake
from modelseam.evidence.model import Recording, exchanges_of
from modelseam.evidence.requests import distinct_messages
from modelseam.evidence.storage.packing import JSON, MEDIA, MEDIA_NAME, Media, media_in, media_name, unpack
from modelseam.files.document import Document
from modelseam.files.folder import Folder
from modelseam.jsondata import KeyPath, show

_FOLDER = f"{FOLDER}/media"
# Neither git nor Git LFS may put other bytes in a file that is named by its hash.
_ATTRIBUTES = "* -text -filter\n"
# These may be text, which formatters and commit hooks would change. Compressed, they are left alone.
_COMPRESSED = (".json", ".bin")
_LFS_POINTER = b"version https://git-lfs."


class MediaFolder:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._sound: set[str] = set()
        self.unsaved: Media = {}  # what stands in memory for files that hold a secret
        self.replaced: set[str] = set()  # those files

    def read(self, name: str) -> bytes:
        """Only a file whose bytes have the hash in its name, so a recording can reach no file that it did not bring."""
        if name in self.unsaved:
            return self.unsaved[name]
        if not MEDIA_NAME.fullmatch(name):
            raise ConfigError(Mistake(f"media must be named by their hash, and this is not: {show(name)}"))
        path = next(filter(self._folder.exists, _paths(name)), _paths(name)[0])
        if os.path.islink(os.path.join(self._folder.path, path)):
            raise ConfigError(Mistake("this is a link, and media must be files", path))
        try:
            data = self._folder.read_bytes(path, limit=MOCK_REQUEST_BYTES)
        except FileNotFoundError:
            advice = "commit it with its recording, or restore it if a merge has deleted it"
            raise ConfigError(Mistake(f"this file is missing; {advice}", path)) from None
        if path.endswith(".gz"):
            with suppress(zlib.error):
                data = zlib.decompressobj(wbits=31).decompress(data, MOCK_REQUEST_BYTES)
        for as_saved in (data, data.removesuffix(b"\n")):  # a commit hook may have ended the last line
            if media_name(as_saved, name.partition(".")[2]) == name:
                return as_saved
        if data.startswith(_LFS_POINTER):
            raise ConfigError(Mistake("this is only a pointer of Git LFS; fetch it with `git lfs pull`", path))
        raise ConfigError(Mistake("this file has changed since it was recorded; restore it", path))

    def check_markers(self, document: Document, text: str) -> None:
        """Notes each marker in a file that cannot be unpacked."""
        if MEDIA not in text and JSON not in text:
            return
        places: list[tuple[KeyPath, Any]] = [(("request",), document.data.get("request"))]
        places += [(("exchanges", number), entry) for number, entry in enumerate(document.data.get("exchanges", ()))]
        for path, value in places:
            try:
                unpack(value)
            except (ValueError, RecursionError):
                document.note(path, f"a `{JSON}` here does not hold JSON")
            for name in media_in(value):
                if problem := self.problem_with(str(name)):
                    document.note(path, problem)

    def problem_with(self, name: str) -> str | None:
        if name not in self._sound:
            try:
                self.read(name)
            except ConfigError as error:
                return str(error)
            self._sound.add(name)
        return None

    def write(self, media: Media) -> None:
        attributes = f"{_FOLDER}/.gitattributes"
        if media and not (self._folder.exists(attributes) and "filter" in self._folder.read(attributes)):
            self._folder.write(attributes, _ATTRIBUTES)
        for name, data in media.items():
            path, *other_paths = _paths(name)
            if not self._folder.exists(path) or self.problem_with(name):
                stored = gzip.compress(data, 1, mtime=0) if name.endswith(_COMPRESSED) else data
                self._folder.write_bytes(path, stored, fsync=False, limit=MOCK_REQUEST_BYTES)
                self._remove(other_paths)

    def remove(self, names: Iterable[str]) -> None:
        """Only files that a recording has named, so the user's own are safe."""
        self._remove(path for name in names if MEDIA_NAME.fullmatch(name) for path in _paths(name))

    def _remove(self, paths: Iterable[str]) -> None:
        for path in paths:
            with suppress(FileNotFoundError):
                os.unlink(os.path.join(self._folder.path, path))


def _paths(name: str) -> list[str]:
    """Where it is written, and where else it may lie."""
    path = f"{_FOLDER}/{name}"
    return [f"{path}.gz", path] if name.endswith(_COMPRESSED) else [path]


def media_of(recordings: Iterable[Recording]) -> set[str]:
    recordings = list(recordings)
    exchanges = exchanges_of(recordings)
    requests = [*(recording.shared.request for recording in recordings), *(exchange.request for exchange in exchanges)]
    values = [[request.settings for request in requests], [exchange.reply for exchange in exchanges]]
    return set(map(str, media_in([*values, *distinct_messages(requests)])))
