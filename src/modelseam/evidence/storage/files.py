"""Reads and writes the files of recordings and goldens.

recordings/NAME.yml               what a recording's exchanges share
recordings/NAME/CASE.TAG.yml      one conversation, so that branches which add tests touch different files
FOLDER/NAME.golden.yml            a golden's pins and conversations, in the order of the contract's cases
"""

import json
import os
import posixpath
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar

from modelseam.apis import API_NAMES
from modelseam.apis.recorded import Json
from modelseam.contract.calls import sha256_of_json
from modelseam.contract.model import Contract, Prompt
from modelseam.contract.recordings import FOLDER, recording_names
from modelseam.errors import ConfigError, Mistake, suggest
from modelseam.evidence.model import Conversation, Pin, Recording, Shared, declared_request
from modelseam.evidence.requests import request_from
from modelseam.evidence.storage import older
from modelseam.evidence.storage.entries import SEAL_CHARS, read_entry, write_entry
from modelseam.evidence.storage.media import MediaFolder
from modelseam.evidence.storage.naming import Names
from modelseam.files.document import Document
from modelseam.files.folder import Folder
from modelseam.files.validation import validate
from modelseam.files.yaml_writer import write_yaml
from modelseam.jsondata import KeyPath, compact, dig, show

_Item = TypeVar("_Item")

VERSION = 3
GOLDEN_ENDINGS = (".golden.yml", ".golden.yaml")
_GOLDEN_COMMENT = "# Written by `modelseam record` and `modelseam pin`. Commit it with its prompt.\n"
_RECORDING_COMMENT = "# Written by `modelseam record`. Commit it, with the folder of the same name.\n"
_OURS = re.compile(r"^(# Written by `modelseam|['\"]?(exchanges|endpoint)['\"]? *:| +sha256: )", re.M)
_TOP_KEY = re.compile(r"^(?:- )?([\w-]+):(?: [^\[{\n]*| \[.*\]| \{.*\})?$", re.M)
_CONVERSATION_FILE = re.compile(r"([\w-]{1,100})(?:\.([\w-]+))?\.yml", re.ASCII)
_NOT_SEALED = ("version", "endpoint", "allow", "replaces", "sha256")  # people may change these


def read_goldens(folder: Folder, contract: Contract, prompts: Iterable[Prompt]) -> dict[str, Recording]:
    """By prompt. One that has no file yet is empty."""
    goldens = _read_each(prompts, lambda prompt: _read_golden(folder, contract, prompt), "golden")
    return {golden.name: golden for golden in goldens}


def read_recordings(folder: Folder, contract: Contract) -> list[Recording]:
    return _read_each(recording_names(folder), lambda name: read_recording(folder, contract, name), "recording")


def _read_each(items: Iterable[_Item], read: Callable[[_Item], Recording | None], kind: str) -> list[Recording]:
    """Raises ConfigError with the mistakes of all."""
    recordings, mistakes = [], list[Mistake]()
    for item in items:
        try:
            recordings.append(read(item))
        except ConfigError as error:
            advice = f" (or delete this {kind}, and record it again)"
            mistakes += [mistake._replace(message=mistake.message + advice) for mistake in error.mistakes]
    if mistakes:
        raise ConfigError(*mistakes)
    return list(filter(None, recordings))


def _read_golden(folder: Folder, contract: Contract, prompt: Prompt) -> Recording:
    paths = [posixpath.join(prompt.folder, prompt.name) + ending for ending in GOLDEN_ENDINGS]
    golden = Recording(prompt.name, Shared(declared_request("", None), None, {}), golden_path=paths[0])
    for path in paths:
        with suppress(FileNotFoundError):
            document = Document(path, folder.read(path))
            break
    else:
        return golden
    golden.golden_path, golden.files = path, {path}
    if dig(document.data, "version") in older.GOLDEN_VERSIONS:
        return older.read_golden(document, golden, contract, prompt)
    validate(document, "golden")
    document.raise_any()
    golden.pins = {part: Pin(**pin) for part, pin in document.data["pins"].items()}
    for number, fields in enumerate(document.data["conversations"]):
        conversation = Conversation(golden, fields["case"])
        _read_exchanges(document, ("conversations", number), conversation, fields["endpoint"], "")
    return golden


def read_recording(folder: Folder, contract: Contract, name: str) -> Recording | None:
    """None for another tool's file: a folder named `recordings` may hold those too."""
    path, media = f"{FOLDER}/{name}.yml", MediaFolder(folder)
    text = _read_text(folder, path)
    if text is None or (not _OURS.search(text) and set(_TOP_KEY.findall(text)) - {"version"}):
        return None
    document = Document(path, text)
    is_older = dig(document.data, "version") in older.RECORDING_VERSIONS
    validate(document, "older/recording" if is_older else "recording")
    document.raise_any()
    head = document.data
    for key, known in (("api", API_NAMES), ("endpoint", contract.endpoints)):
        if head[key] not in known:
            what = "there is no API" if key == "api" else "the contract has no endpoint"
            document.note((key,), f"{what} {show(head[key])}; {suggest(head[key], known)}")
    media.check_markers(document, text)
    document.raise_any()

    address = head["endpoint"], head["api"], head.get("method", "POST"), head["path"], head.get("headers", {})
    shared = Shared(request_from(*address, head.get("request", {})), head.get("model_id"), {})
    recording = Recording(name, shared, allow=head.get("allow", []), replaces=head.get("replaces"), files={path})
    if is_older:
        return older.read_recording(document, recording, contract, media)
    recording.shared = Shared(shared.request, shared.model_id, _read_envelope(document))
    _read_conversations(folder, recording, head["sha256"], media)
    if not recording.conversations:
        advice = "if you have renamed this file, give that folder the same name"
        raise ConfigError(Mistake(f"there is no conversation in {FOLDER}/{name}/; {advice}", path, 1))
    if _head_sha256(head) != head["sha256"]:
        for exchange in recording.exchanges:
            exchange.is_edited = True
    return recording


def _read_text(folder: Folder, path: str) -> str | None:
    if os.path.islink(os.path.join(folder.path, path)):
        raise ConfigError(Mistake("this is a link, and a recording must be a file", path))
    try:
        return folder.read(path)
    except FileNotFoundError:  # another process has just pruned it
        return None


def _read_envelope(document: Document) -> Json:
    with suppress(ValueError, RecursionError):
        if type(envelope := json.loads(document.data["meta"])) is dict:
            return envelope
    raise ConfigError(Mistake("`meta` is damaged; undo the edit", document.file, document.line(("meta",))))


def _read_conversations(folder: Folder, recording: Recording, head: str, media: MediaFolder) -> None:
    for path in folder.walk(f"{FOLDER}/{recording.name}", deep=False):
        text = _read_text(folder, path) if path.endswith(".yml") else None
        if text is None:
            continue
        named = _CONVERSATION_FILE.fullmatch(posixpath.basename(path))
        if named is None:
            raise ConfigError(Mistake("a conversation's name may have only letters, digits, `-` and `_`", path))
        document = Document(path, text)
        validate(document, "recording#conversation")
        media.check_markers(document, text)
        document.raise_any()
        conversation = Conversation(recording, named[1], document.data["place"], named[2] or "")
        _read_exchanges(document, (), conversation, recording.shared.request.endpoint, head)
        recording.files.add(path)
    recording.conversations.sort(key=lambda conversation: conversation.place)
    # Two branches, or two workers, may have chosen one name.
    names = Names()
    for conversation in recording.conversations:
        conversation.name = names.take(conversation.name)


def _read_exchanges(document: Document, at: KeyPath, conversation: Conversation, endpoint: str, head: str) -> None:
    for number, entry in enumerate(dig(document.data, *at, "exchanges")):
        try:
            conversation.add(read_entry(entry, conversation, endpoint, head))
        except (ValueError, RecursionError) as error:
            document.note((*at, "exchanges", number, "meta"), f"`meta` is damaged ({error}); undo the edit")
            document.raise_any()
    conversation.saved_at = document.file
    conversation.recording.conversations.append(conversation)


def write(folder: Folder, recording: Recording) -> None:
    """Brings its files in line with it. One that has not changed is left as it is, whoever laid it out."""
    if recording.is_golden:
        folder.write(recording.path, _golden_text(recording))
        recording.files = {recording.path}
    else:
        # The head comes last, since a folder without one is not read. A kill then leaves nothing half done.
        for conversation in recording.conversations:
            if conversation.saved_at != conversation.path or recording.needs_rewriting:
                write_conversation(folder, conversation)
        write_head(folder, recording)
    recording.needs_rewriting = False


def write_conversation(folder: Folder, conversation: Conversation) -> None:
    entries = _entries_text(conversation, "  ")
    conversation.tag = conversation.tag or sha256_of_json(entries)[:4]
    folder.write(conversation.path, f"place: {conversation.place}\nexchanges:\n{entries}", fsync=False)
    conversation.saved_at = conversation.path
    conversation.recording.files.add(conversation.path)


def write_head(folder: Folder, recording: Recording) -> None:
    head = _head(recording)
    with suppress(FileNotFoundError, ConfigError):
        if Document(recording.path, folder.read(recording.path)).data == head:
            return
    folder.write(recording.path, _RECORDING_COMMENT + write_yaml(head, compact=True), fsync=False)
    recording.files.add(recording.path)


def remove_unused_files(folder: Folder, before: Iterable[str], recordings: Iterable[Recording]) -> None:
    """Those of `before` that hold nothing of these recordings now. It is done last, so that a kill loses nothing."""
    in_use = set()
    for recording in recordings:
        recording.files = {recording.path, *(conversation.file for conversation in recording.conversations)}
        in_use |= recording.files
    for path in sorted(set(before) - in_use):
        with suppress(FileNotFoundError):
            os.unlink(folder.real_path(path))
        with suppress(OSError):  # unless it is empty, it stays
            os.rmdir(os.path.dirname(folder.real_path(path)))


def _golden_text(golden: Recording) -> str:
    pins = {part: pin._asdict() for part, pin in golden.pins.items()}
    # Each ends with a line that recording again leaves alone, so git can merge a case that a branch adds after it.
    conversations = [
        write_yaml([{"case": conversation.name}], indent="  ")
        + f"    exchanges:\n{_entries_text(conversation, '      ')}"
        + write_yaml({"endpoint": conversation.opening.endpoint}, indent="    ")
        for conversation in golden.conversations
    ]
    listed = "".join(["conversations:\n", *conversations]) if conversations else "conversations: []\n"
    return _GOLDEN_COMMENT + write_yaml({"version": VERSION, "pins": pins}) + listed


def _entries_text(conversation: Conversation, indent: str) -> str:
    recording = conversation.recording
    head = "" if recording.is_golden else _shared_sha256(recording.shared)
    for exchange in conversation.exchanges[len(conversation.entries) :]:
        conversation.entries.append(write_yaml([write_entry(exchange, head)], indent=indent, compact=True))
    return "".join(conversation.entries)


def _head(recording: Recording) -> Json:
    return _head_fields(recording.shared, recording.allow, recording.replaces) | {
        "sha256": _shared_sha256(recording.shared)
    }


def _head_fields(shared: Shared, allow: list[str], replaces: str | None) -> Json:
    request = shared.request
    fields: dict[str, Any] = {
        "version": VERSION,
        "endpoint": request.endpoint,
        "api": request.api,
        "method": None if request.method == "POST" else request.method,
        "path": request.path,
        "headers": dict(request.headers),
        "allow": allow,
        "replaces": replaces,
        "request": request.body,
        "model_id": shared.model_id,
        "meta": compact(shared.envelope),
    }
    return {key: value for key, value in fields.items() if value or key == "path"}


@lru_cache(maxsize=64)  # every exchange that is saved names it
def _shared_sha256(shared: Shared) -> str:
    return _head_sha256(_head_fields(shared, [], None))


def _head_sha256(head: Json) -> str:
    return sha256_of_json({key: value for key, value in head.items() if key not in _NOT_SEALED})[:SEAL_CHARS]
