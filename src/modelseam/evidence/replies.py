"""A reply as a recording holds it, and as bytes again.

It has `status` and `content_type` unless they are the usual ones, any `reply_headers`, and one of `reply` (JSON),
`stream` (events, with `each_event` for what they all hold), `reply_text` and `reply_file`.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from modelseam.apis.recorded import Event, Json, Recorded
from modelseam.evidence.requests import Request, canonical, recorded_api
from modelseam.evidence.scrubbing import Scrubber
from modelseam.evidence.storage.packing import MEDIA, Media, media_name, pack, unpack
from modelseam.jsondata import KeyPath, dig, replaced
from modelseam.redaction import Redactor

REPLY_KEYS = ("status", "content_type", "reply_headers", "reply", "each_event", "stream", "reply_text", "reply_file")
KEPT_HEADERS = (
    *("retry-after", "retry-after-ms", "x-amzn-errortype", "x-ms-served-model"),
    *("x-amzn-bedrock-input-token-count", "x-amzn-bedrock-output-token-count"),
)

_JSON, _SSE = "application/json", "text/event-stream"
_MOST_PIECES = 8  # a run of deltas is replayed in several pieces, for programs that count on more than one
_TAG = re.compile(r"</?\w+>")  # some frameworks know `<think>` only as a delta of its own
_LONGEST_OTHER_REPLY = 4096  # of a call to which no model replies; nobody reviews an embedding
_LONGEST_REPLY = 2 * 1024 * 1024


class RawReply(NamedTuple):
    status: int
    content_type: str
    headers: Mapping[str, str]  # names in lower case
    pieces: list[bytes]
    streamed: bool = False


def stored_reply(request: Request, raw: RawReply, media: Media, keys: Redactor, scrubber: Scrubber) -> Json:
    """`keys` marks the endpoint's own key as it was marked in the reply that the program got."""
    body, content_type = keys.data(b"".join(raw.pieces)), raw.content_type.partition(";")[0].strip().lower()
    content, own_media = _content(recorded_api(request.api), content_type, body), Media()
    as_it_came = {key: pack(value, own_media) for key, value in content.items() if key != "stream"}
    if "stream" in content:
        as_it_came["stream"] = [item | {"data": pack(item["data"], own_media)} for item in content["stream"]]
    packed = scrubber.reply(as_it_came)
    longest = _LONGEST_REPLY if request.is_model_call or "stream" in content else _LONGEST_OTHER_REPLY
    if not content or (len(body) > longest and len(canonical(packed)) > longest):
        if packed is not as_it_came:
            clean = raw_reply(request, packed | {"content_type": content_type}, own_media.__getitem__)
            body = b"".join(clean.pieces)
        name = media_name(body, "json" if "reply" in content else None)
        own_media, packed = {name: body}, {"reply_file": {MEDIA: name}}
    media.update(own_media)

    stored: Json = {}
    if raw.status != 200:
        stored["status"] = raw.status
    if content_type != (_SSE if "stream" in packed else _JSON):
        stored["content_type"] = content_type if "stream" in packed or "reply" in packed else raw.content_type
    if headers := {name: keys.text(raw.headers[name]) for name in KEPT_HEADERS if name in raw.headers}:
        stored["reply_headers"] = headers
    return stored | packed


def _content(api: Recorded, content_type: str, body: bytes) -> Json:
    try:
        events = api.read_stream(content_type, body)
        if events is None:
            return {"reply": json.loads(body)}
        return _stream(list(_joined(api, events)), api)
    except (ValueError, RecursionError):
        try:
            return {"reply_text": body.decode()}
        except UnicodeDecodeError:
            return {}


def _joined(api: Recorded, events: list[Event]) -> Iterator[tuple[Event, int]]:
    """Each run of deltas that differ only in their text as one event, with the run's length."""
    start = 0
    while start < len(events):
        first, end = events[start], start + 1
        paths = api.delta_texts(first)
        if paths and (frame := _without_text(api, first, paths)):
            while end < len(events) and _without_text(api, events[end], paths) == frame:
                end += 1
        run, data = events[start:end], events[end - 1].data
        for path in paths if len(run) > 1 else ():
            text = "".join(dig(event.data, *path) for event in run)
            # The halves of an emoji may have come in two deltas.
            data = replaced(data, path, text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass"))
        yield Event(first.name, data), len(run)
        start = end


def _without_text(api: Recorded, event: Event, paths: list[KeyPath]) -> Event | None:
    """All of a delta that the others of its run must have too. None if it is part of no run."""
    data = event.data
    for path in paths:
        text = dig(data, *path)
        if type(text) is not str or _TAG.fullmatch(text):
            return None
        data = replaced(data, path, "")
    # Whether a changing key is set still counts, so that a later null cannot take the place of a value.
    return Event(event.name, data | {key: bool(data.get(key)) for key in api.changing_keys})


def _stream(events: list[tuple[Event, int]], api: Recorded) -> Json:
    objects = [event.data for event, _ in events if type(event.data) is dict]
    common = {}
    if len(objects) > 1:
        scalars = {key: value for key, value in objects[0].items() if not isinstance(value, dict | list)}
        common = {key: value for key, value in scalars.items() if all(_holds(other, key, value) for other in objects)}
    items = []
    for event, count in events:
        item: Json = {} if event.name == _usual_name(api, event.data) else {"event": event.name}
        is_object = type(event.data) is dict
        item["data"] = (
            {key: value for key, value in event.data.items() if key not in common} if is_object else event.data
        )
        items.append(item | {"deltas": count} if count > 1 else item)
    return {"each_event": common, "stream": items} if common else {"stream": items}


def _holds(data: Json, key: str, value: Any) -> bool:
    return key in data and type(data[key]) is type(value) and data[key] == value


def _usual_name(api: Recorded, data: Any) -> str:
    return str(dig(data, "type") or "") if api.names_events else ""


def raw_reply(request: Request, reply: Json, read_media: Callable[[str], bytes]) -> RawReply:
    """The reply as it goes to a program."""
    status, headers = reply.get("status", 200), reply.get("reply_headers", {})
    content_type = reply.get("content_type", _SSE if "stream" in reply else _JSON)
    if "reply_file" in reply:
        return RawReply(status, content_type, headers, [read_media(reply["reply_file"][MEDIA])])
    reply = unpack(reply, read_media)
    if "stream" in reply:
        api = recorded_api(request.api)
        pieces = [api.write_event(content_type, event) for event in _events(api, reply)]
        return RawReply(status, content_type, headers, pieces, streamed=True)
    text = reply["reply_text"] if "reply_text" in reply else json.dumps(reply.get("reply"))
    return RawReply(status, content_type, headers, [text.encode(errors="replace")])


def _events(api: Recorded, reply: Json) -> Iterator[Event]:
    common = reply.get("each_event", {})
    for item in reply["stream"]:
        data = common | item["data"] if type(item["data"]) is dict else item["data"]
        event = Event(item.get("event", _usual_name(api, data)), data)
        paths = api.delta_texts(event) if "deltas" in item else []
        if not paths:
            yield event
            continue
        texts = {path: dig(data, *path) for path in paths}
        count = min(int(item["deltas"]), _MOST_PIECES, *map(len, texts.values()))
        for number in range(count):
            piece = data
            for path, text in texts.items():
                piece = replaced(piece, path, text[len(text) * number // count : len(text) * (number + 1) // count])
            if api.counter_key and type(last := data.get(api.counter_key)) is int:
                piece = piece | {api.counter_key: last - (count - 1 - number)}
            yield Event(event.name, piece)
