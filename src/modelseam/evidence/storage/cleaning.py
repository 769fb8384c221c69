"""Takes the secrets out of a recording that was saved with them, as it is read. `record` then writes it again."""

from typing import Any

from modelseam.apis.recorded import Json
from modelseam.evidence.model import Exchange, Recording
from modelseam.evidence.requests import RAW_BODY, Request, canonical
from modelseam.evidence.scrubbing import Scrubber
from modelseam.evidence.storage.entries import shared_by
from modelseam.evidence.storage.media import MediaFolder
from modelseam.evidence.storage.naming import Namer, Names
from modelseam.evidence.storage.packing import MEDIA, media_name


def clean(recording: Recording, scrubber: Scrubber, media: MediaFolder) -> set[str]:
    """Returns the kinds of secret that it held."""

    def file(marker: Any) -> Any:
        if type(marker) is not dict or MEDIA not in marker:
            return marker
        data = media.read(marker[MEDIA])
        if (clean_data := scrubber.data(data)) == data:
            return marker
        name = media_name(clean_data, marker[MEDIA].partition(".")[2])
        media.unsaved[name] = clean_data
        media.replaced.add(marker[MEDIA])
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

    openings = {conversation: conversation.opening for conversation in recording.conversations}
    request(recording.shared.request)
    for exchange in recording.exchanges:
        exchange.request, exchange.reply = request(exchange.request), reply(exchange.reply)
    kinds, scrubber.found = scrubber.found, set()
    if not kinds:
        return kinds

    for exchange in recording.exchanges:
        exchange.answer = scrubber.answer(exchange.answer)
    scrubber.found.clear()
    recording.shared, recording.needs_rewriting = shared_by(recording.exchanges[0]), True
    namer, names = Namer(str), Names(conversation.name for conversation in recording.conversations)
    recording.has_a_secret_name = _spells_a_secret(
        recording.name, next(iter(openings.values())), recording.exchanges[0]
    )
    for conversation, opening in openings.items():
        if _spells_a_secret(conversation.name, opening, conversation.exchanges[0]):
            conversation.name = names.take(namer.conversation(conversation.opening))
    return kinds


def _spells_a_secret(name: str, old: Request, clean: Exchange) -> bool:
    """A name is made of a request's words, so it may have one that has now been taken out."""
    before, after = (f"{request.path} {canonical(request.body)}".lower() for request in (old, clean.request))
    return any(word in before and word not in after for word in name.split("-"))
