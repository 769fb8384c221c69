"""Takes the secrets out of recordings that were saved with them: as they are read, and for good under `record`."""

import os
from collections.abc import Container, Sequence
from typing import Any

from modelseam.apis.recorded import Json
from modelseam.evidence.matching.masking import Masks
from modelseam.evidence.requests import RAW_BODY, Recording, Request, canonical, path_of
from modelseam.evidence.scrubbing import Scrubber
from modelseam.evidence.storage.files import read_recordings, text_of
from modelseam.evidence.storage.lock import locked
from modelseam.evidence.storage.media import MediaFolder, media_of
from modelseam.evidence.storage.naming import exchange_name, recording_name, unused_name
from modelseam.evidence.storage.packing import MEDIA, media_name
from modelseam.files.folder import Folder
from modelseam.secrets import Secrets


def clean(recording: Recording, scrubber: Scrubber, media: MediaFolder) -> set[str]:
    """Cleans it in memory, and returns the kinds of secret that it held."""

    def file(marker: Any) -> Any:
        if type(marker) is not dict or MEDIA not in marker:
            return marker
        data = media.read(marker[MEDIA])
        if (clean_data := scrubber.data(data)) == data:
            return marker
        name = media_name(clean_data, marker[MEDIA].partition(".")[2])
        media.unsaved[name] = clean_data
        return {MEDIA: name}

    def request(old: Request) -> Request:
        if RAW_BODY in old.settings:
            old = old._replace(settings=old.settings | {RAW_BODY: file(old.settings[RAW_BODY])})
        return scrubber.request(old)

    def reply(old: Json) -> Json:
        content_type = old.get("content_type", "json")
        if "reply_file" in old and ("json" in content_type or content_type.startswith("text/")):
            old = old | {"reply_file": file(old["reply_file"])}
        return scrubber.reply(old)

    shared, echo = request(recording.shared), scrubber.body(recording.echo)
    cleaned = [(request(exchange.request), reply(exchange.reply)) for exchange in recording.exchanges]
    kinds, scrubber.found = scrubber.found, set()
    if kinds:
        recording.share(shared, echo)
        for exchange, (clean_request, clean_reply) in zip(recording.exchanges, cleaned, strict=True):
            exchange.request, exchange.reply = clean_request, clean_reply
            exchange.digest = clean_request.digest(recording.shared_digests)
    return kinds


def clean_files(folder: Folder, secrets: Secrets, masks: Masks, fixed_names: Container[str]) -> list[str]:
    """Writes again each recording that holds a secret, and returns the paths that those have now.

    `fixed_names` are those that the contract goes by.
    """
    media, cleaned = MediaFolder(folder), []
    with locked(folder):
        recordings = read_recordings(folder)
        exchanges = [exchange for recording in recordings for exchange in recording.exchanges]
        media_before, taken = media_of(exchanges), {recording.name for recording in recordings}
        for recording in recordings:
            old_name, old_requests = recording.name, [exchange.request for exchange in recording.exchanges]
            if not clean(recording, Scrubber(secrets), media):
                continue
            _rename_exchanges(recording, old_requests, masks)
            first = recording.exchanges[0].request
            if _spells_a_secret(old_name, old_requests[0], first) and old_name not in fixed_names:
                recording.name, _ = unused_name(recording_name(first, masks), taken, fixed_names)
                taken.add(recording.name)
            media.write(media.unsaved)
            folder.write(recording.path, text_of(recording))
            cleaned.append(recording.path)
            if recording.name != old_name:
                os.unlink(folder.real_path(path_of(old_name)))
        media.remove(media_before - media_of(exchanges))
    return cleaned


def _rename_exchanges(recording: Recording, old_requests: Sequence[Request], masks: Masks) -> None:
    taken = {exchange.name for exchange in recording.exchanges}
    for exchange, old_request in zip(recording.exchanges, old_requests, strict=True):
        if _spells_a_secret(exchange.name, old_request, exchange.request):
            exchange.name, _ = unused_name(exchange_name(exchange.request, masks), taken)
            taken.add(exchange.name)


def _spells_a_secret(name: str, old: Request, clean: Request) -> bool:
    """A name is made of a request's first words, so it may have one that has now been taken out."""
    before, after = (f"{request.path} {canonical(request.body)}".lower() for request in (old, clean))
    return any(word in before and word not in after for word in name.split("-"))
