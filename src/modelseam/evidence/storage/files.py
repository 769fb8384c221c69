"""Reads and writes recordings/NAME.yml.

The head of a file has what its exchanges share. The exchanges come last, so that a new one can be appended.
"""

import os
import re
from typing import Any

from modelseam.apis import API_NAMES
from modelseam.apis.recorded import Json
from modelseam.contract.recordings import recording_names
from modelseam.errors import ConfigError, Mistake, suggest
from modelseam.evidence.replies import REPLY_KEYS
from modelseam.evidence.requests import (
    RAW_BODY,
    Exchange,
    Recording,
    Request,
    Thread,
    canonical,
    path_of,
    recorded_api,
    request_from,
)
from modelseam.evidence.storage.media import MediaFolder
from modelseam.evidence.storage.packing import JSON, MEDIA, media_in, unpack
from modelseam.files.document import Document
from modelseam.files.folder import Folder
from modelseam.files.validation import validate
from modelseam.files.yaml_writer import write_yaml
from modelseam.jsondata import KeyPath, show

FIRST_LINE = "# Written by `modelseam record`. Commit it. To change it, record again: each exchange has a sha256.\n"
EXCHANGE_NAME = re.compile(r"^- name: '?([\w-]+)", re.M)

_ADVICE = " (or delete this recording, and record it again)"
_OURS = re.compile(r"^(# Written by `modelseam|['\"]?(exchanges|endpoint)['\"]? *:| +sha256: )", re.M)
_TOP_KEY = re.compile(r"^(?:- )?([\w-]+):(?: [^\[{\n]*| \[.*\]| \{.*\})?$", re.M)
_VARYING_KEYS = ("input", "prompt", "content", "contents", "requests", "query", "documents", "texts", RAW_BODY)


def read_recordings(folder: Folder) -> list[Recording]:
    """Raises ConfigError with the mistakes of every file."""
    recordings, mistakes = [], list[Mistake]()
    for name in recording_names(folder):
        try:
            if recording := read_recording(folder, name):
                recordings.append(recording)
        except ConfigError as error:
            mistakes += [mistake._replace(message=mistake.message + _ADVICE) for mistake in error.mistakes]
    if mistakes:
        raise ConfigError(*mistakes)
    return recordings


def read_recording(folder: Folder, name: str) -> Recording | None:
    """None for another tool's file: a folder named `recordings` may hold those too."""
    if os.path.islink(os.path.join(folder.path, path_of(name))):
        raise ConfigError(Mistake("this is a link, and a recording must be a file", path_of(name)))
    try:
        text = folder.read(path_of(name))
    except FileNotFoundError:  # another process has just pruned it
        return None
    if not _OURS.search(text) and set(_TOP_KEY.findall(text)) - {"version"}:
        return None
    document = Document(path_of(name), text)
    validate(document, "recording")
    document.raise_any()
    if (api := document.data["api"]) not in API_NAMES:
        document.note(("api",), f"there is no API {show(api)}; {suggest(api, API_NAMES)}")
        document.raise_any()
    recording = _Reader(document, name).recording()
    if MEDIA in text or JSON in text or "$$" in text:
        recording.is_packed = True
        _check_markers(document, MediaFolder(folder))
    document.raise_any()
    return recording


def line_of(folder: Folder, recording: Recording, *path: str | int) -> int:
    return Document(recording.path, folder.read(recording.path)).line(path)


class _Reader:
    def __init__(self, document: Document, name: str) -> None:
        self._document, head = document, document.data
        shared = request_from(
            endpoint=head["endpoint"],
            api=head["api"],
            method=head.get("method", "POST"),
            path=head["path"],
            headers=head.get("headers", {}),
            body=head.get("request", {}),
        )
        self._recording = Recording(name, shared, head.get("echo", {}))
        self._recording.allow, self._recording.replaces = head.get("allow", []), head.get("replaces")
        self._messages_key = recorded_api(shared.api).messages_key
        self._threads: dict[str, Thread] = {}

    def recording(self) -> Recording:
        for number, fields in enumerate(self._document.data["exchanges"]):
            if fields["name"] in self._threads:
                self._document.note(("exchanges", number), f'a second exchange is named "{fields["name"]}"; rename it')
            request = self._request(fields, number)
            reply = {key: fields[key] for key in REPLY_KEYS if key in fields}
            exchange = Exchange(self._recording, fields["name"], request, reply)
            exchange.edited = exchange.sha256() != fields["sha256"]
            self._threads[exchange.name] = request.thread
            self._recording.exchanges.append(exchange)
        return self._recording

    def _request(self, fields: Json, number: int) -> Request:
        shared = self._recording.shared
        thread, settings = shared.thread, shared.settings | fields.get("request", {})
        if "after" in fields:
            if fields["after"] not in self._threads:
                self._document.note(("exchanges", number, "after"), f'no exchange above is named "{fields["after"]}"')
            thread = self._threads.get(fields["after"], thread)
        if "keep" in fields:
            thread = thread.first(fields["keep"])
        messages = settings.get(self._messages_key)
        if type(messages) is list and messages:
            thread = thread.plus(settings.pop(self._messages_key))
        for key in fields.get("without", ()):
            settings.pop(key, None)
        path, headers = fields.get("path", shared.path), fields.get("headers", shared.headers)
        return Request(shared.endpoint, shared.api, shared.method, path, headers, settings, thread)


def _check_markers(document: Document, media: MediaFolder) -> None:
    places: list[tuple[KeyPath, Any]] = [((key,), document.data.get(key)) for key in ("request", "echo")]
    places += [(("exchanges", number), fields) for number, fields in enumerate(document.data["exchanges"])]
    for path, value in places:
        try:
            unpack(value, lambda _: b"")
        except (ValueError, RecursionError):
            document.note(path, f"a `{JSON}` here does not hold JSON")
        for name in media_in(value):
            if problem := media.problem_with(name):
                document.note(path, problem)


def shared_part(request: Request) -> Request:
    """What the other requests of this kind will most likely send too."""
    varying = {*_VARYING_KEYS, recorded_api(request.api).messages_key} - set(recorded_api(request.api).system_keys)
    settings = {key: value for key, value in request.settings.items() if key not in varying}
    return request._replace(settings=settings, thread=request.thread.first(len(request.system_messages())))


class Writer:
    """Gives the text of a recording, piece by piece, and never repeats messages that it has written."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._shared = {key: canonical(value) for key, value in recording.shared.settings.items()}
        # For each beginning of a conversation, the exchange that holds it (None is the head), and that one's length.
        self._holders: dict[bytes, tuple[str | None, int]] = {}
        self.remember(None, recording.shared.thread)
        self._holders[b""] = None, recording.shared.thread.length

    def head(self) -> str:
        recording, shared = self._recording, self._recording.shared
        fields = {
            "version": 1,
            "endpoint": shared.endpoint,
            "api": shared.api,
            "method": None if shared.method == "POST" else shared.method,
            "headers": dict(shared.headers),
            "allow": recording.allow,
            "replaces": recording.replaces,
        }
        head = {key: value for key, value in fields.items() if value} | {"path": shared.path}
        head |= {key: value for key, value in (("request", shared.body), ("echo", recording.echo)) if value}
        return f"{FIRST_LINE}{write_yaml(head, compact=True)}exchanges:\n"

    def exchange(self, exchange: Exchange) -> str:
        request, shared = exchange.request, self._recording.shared
        fields: Json = {"name": exchange.name}
        known, _ = request.thread.since(self._holders)
        holder, length = self._holders[known.digest]
        if holder:
            fields["after"] = holder
        if known.length != length:
            fields["keep"] = known.length
        if request.path != shared.path:
            fields["path"] = request.path
        if request.headers != shared.headers:
            fields["headers"] = dict(request.headers)
        if without := [key for key in shared.settings if key not in request.settings]:
            fields["without"] = without
        own = {key: value for key, value in request.settings.items() if canonical(value) != self._shared.get(key)}
        if messages := request.thread.messages(skip=known.length):
            own[recorded_api(request.api).messages_key] = messages
        if own:
            fields["request"] = own
        self.remember(exchange.name, request.thread)
        # An edited exchange stays marked as one when its file is written again.
        sha256 = "0" * 64 if exchange.edited else exchange.sha256()
        return write_yaml([fields | exchange.reply | {"sha256": sha256}], compact=True, anchor_prefix=exchange.name)

    def remember(self, name: str | None, thread: Thread) -> None:
        _, unseen = thread.since(self._holders)
        for beginning in unseen:
            self._holders[beginning.digest] = name, thread.length


def text_of(recording: Recording) -> str:
    writer = Writer(recording)
    return writer.head() + "".join(map(writer.exchange, recording.exchanges))
