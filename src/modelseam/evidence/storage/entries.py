"""One exchange as an entry of a file: what a reviewer reads, and then one line of bookkeeping, `meta`.

An entry holds only what is new in it. What the recording shares, and what the turn before it said, it refers to.
"""

import json
import re
from typing import Any

from modelseam.apis.recorded import Json
from modelseam.contract.calls import sha256_of_json
from modelseam.evidence.model import Answer, Conversation, Exchange, Fit, Shared, declared_request
from modelseam.evidence.requests import Request, canonical, recorded_api
from modelseam.evidence.storage.packing import JSON, MEDIA, pack, unpack
from modelseam.evidence.storage.references import References, patch_for, patched, resolved
from modelseam.files.validation import is_valid
from modelseam.findings import Usage
from modelseam.jsondata import compact, dig

SEAL_CHARS = 16
_ROLES = ("user", "assistant", "model", "system", "developer", "tool")
_TEXT_KEYS = ("content", "text", "output", "arguments")
_DATA_KEYS = ("input", "args", "arguments", "response", "json")
_LONGEST_BODY_SHOWN = 600  # of a reply that holds no answer, such as an error
# A keyword of the API, such as "chat.completion", or a reference to a whole value.
_SHARED_WORD = re.compile(r"[A-Za-z_./\[\]-]{1,40}|@[\w.]+(\|json|\|compact)?")
# Keys of a request that hold its question, in APIs that take no messages.
_QUESTION_KEYS = ("input", "prompt", "content", "contents", "requests", "query", "documents", "texts", "$body")


def shared_by(exchange: Exchange) -> Shared:
    """What the other exchanges of its kind will most likely have too: all but the question and the answer."""
    request, api = exchange.request, recorded_api(exchange.request.api)
    own_keys = {*_QUESTION_KEYS, api.messages_key} - set(api.system_keys)
    settings = {key: value for key, value in request.settings.items() if key not in own_keys}
    thread = request.thread
    request = request._replace(settings=settings, thread=thread.before if thread.before and thread.dialogue else thread)
    sent = canonical([settings, exchange.answer.model_id])

    def emptied(value: Any, key: str = "") -> Any:
        """With no id, time or count, so that two branches which begin one recording write the same file."""
        if isinstance(value, dict):
            return {name: emptied(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [emptied(item) for item in value]
        if isinstance(value, str):
            is_shared = canonical(value) in sent or (_SHARED_WORD.fullmatch(value) and key not in api.changing_keys)
            return value if is_shared else ""
        return 0 if type(value) in (int, float) else value

    return Shared(request, exchange.answer.model_id, emptied(_reply_with_references(exchange, _shown(exchange))))


def _shown(exchange: Exchange) -> Json:
    """What references may point at."""
    answer, body = exchange.answer, exchange.reply.get("reply", exchange.reply.get("reply_text"))
    has_answer = answer.text is not None or answer.calls or answer.model_id
    return {
        "reply": pack(answer.text),
        "calls": [pack(arguments) for _, arguments in answer.calls],
        "body": None if has_answer or len(canonical(body)) > _LONGEST_BODY_SHOWN else body,
        "request": exchange.request.settings,
    }


def _reply_with_references(exchange: Exchange, shown: Json) -> Json:
    references = References()
    references.offer_answer(shown)
    references.offer(shown["body"], "body")
    for key, value in shown["request"].items():
        if key.isidentifier() and key != "model":
            references.offer(value, f"request.{key}")
    return {key: references.used_in(value) for key, value in exchange.reply.items()}


def _as_the_turn_before(exchange: Exchange | None) -> Json:
    return {"before": _shown(exchange) | {"raw": exchange.reply}} if exchange else {}


def write_entry(exchange: Exchange, head: str) -> Json:
    """`head` is the sha256 of what its recording shares."""
    answer, shown, shared = exchange.answer, _shown(exchange), exchange.recording.shared
    entry: Json = {}
    meta: Json = {}
    if exchange.recording.is_golden:
        meta = {"asked_for": exchange.request.model, "at": exchange.recorded_at}
        meta["request_sha256"] = exchange.request_sha256
    else:
        entry, meta = _request_fields(exchange)
        meta["raw"] = patch_for(shared.envelope, _reply_with_references(exchange, shown))
        meta["fits"] = list(exchange.fits) if exchange.fits else None
        meta["unjudged"] = None if exchange.is_judged else True
        meta["head"] = "earlier" if exchange.is_outdated else head
    calls = [{name: arguments} for (name, _), arguments in zip(answer.calls, shown["calls"], strict=True)]
    said = {"reply": shown["reply"], "calls": calls or None, "body": shown["body"]}
    entry |= {key: value for key, value in said.items() if value is not None}
    if answer.model_id != shared.model_id:
        entry["model_id"] = answer.model_id
    if exchange.source != "recorded" or exchange.recording.is_golden:
        entry["source"] = exchange.source
    if answer.usage:
        meta["tokens"] = list(answer.usage[: 6 if any(count is not None for count in answer.usage[3:]) else 3])
    meta = {key: value for key, value in meta.items() if value is not None}
    # An edited exchange stays marked as one when its file is written again.
    seal = "edited" if exchange.is_edited else _seal(entry, meta, exchange.recording.is_golden)
    return entry | {"meta": compact(meta | {"sha256": seal} if seal else meta)}


def _seal(entry: Json, meta: Json, is_golden: bool) -> str | None:
    """A written reply has none, since people may edit it."""
    return None if is_golden and entry.get("source") == "written" else sha256_of_json([entry, meta])[:SEAL_CHARS]


def _request_fields(exchange: Exchange) -> tuple[Json, Json]:
    """What is shown of its request, and what goes in `meta`."""
    request, shared = exchange.request, exchange.recording.shared.request
    before = exchange.before
    earlier = (before.request if before else shared).thread
    kept = request.thread.shared_with(earlier)
    sent, messages = _lifted(request, request.thread.messages(skip=kept), before)
    entry = {
        "path": request.path if request.path != shared.path else None,
        "headers": dict(request.headers) if request.headers != shared.headers else None,
        "without": [key for key in shared.settings if key not in request.settings] or None,
        "request": _own_settings(request, shared) or None,
        "sent": sent or None,
    }
    meta = {
        "keep": kept if kept != earlier.length else None,
        "messages": messages if messages != _plain_messages(sent) else None,
    }
    return {key: value for key, value in entry.items() if value is not None}, meta


def _own_settings(request: Request, shared: Request) -> Json:
    """The order of keys counts here, since a model writes a schema's fields in theirs."""
    return {
        key: value
        for key, value in request.settings.items()
        if key not in shared.settings or compact(value) != compact(shared.settings[key])
    }


def _lifted(request: Request, messages: list[Any], before: Exchange | None) -> tuple[list[Json], list[Any]]:
    """What the messages say, each part under its speaker; and the messages with references in its place."""
    references, sent, speaker = References(), list[Json](), ""
    if before:
        references.offer_answer(_shown(before), "before.")
        references.offer_parts(before.reply, "before.raw")

    def lift(key: str, value: Any) -> str | None:
        is_text = isinstance(value, str) and key in _TEXT_KEYS
        if not is_text and not (isinstance(value, dict) and (key in _DATA_KEYS or MEDIA in value or JSON in value)):
            return None
        sent.append({speaker: value})
        return f"@sent.{len(sent) - 1}"

    with_references = []
    for message in messages:
        role = dig(message, "role")
        is_a_result = role in ("user", None) and recorded_api(request.api).call_ids(message)
        speaker = "tool" if is_a_result else role if role in _ROLES else "user"
        with_references.append(references.used_in(message, lift))
    return sent, with_references


def _plain_messages(sent: list[Json]) -> list[Json]:
    """Most messages are only a role and a text, and those need no bookkeeping."""
    return [{"role": role, "content": f"@sent.{number}"} for number, part in enumerate(sent) for role in part]


def read_entry(entry: Json, conversation: Conversation, endpoint: str, head: str) -> Exchange:
    """The next exchange of the conversation. Raises ValueError if its bookkeeping cannot be read."""
    recording, meta = conversation.recording, json.loads(entry["meta"])
    if not is_valid(meta, "recording#meta"):
        raise ValueError("it has a key or a value that modelseam does not write")
    calls = [call for pair in entry.get("calls", ()) for call in pair.items()]
    answer = Answer(
        text=unpack(entry.get("reply")),
        calls=tuple((name, unpack(arguments)) for name, arguments in calls),
        model_id=entry.get("model_id", recording.shared.model_id),
        usage=Usage(*meta["tokens"]) if "tokens" in meta else None,
    )
    exchange = Exchange(
        declared_request(endpoint, meta.get("asked_for")), answer, source=entry.get("source", "recorded")
    )
    exchange.request_sha256, exchange.recorded_at = meta.get("request_sha256"), meta.get("at")
    before, seal = next(reversed(conversation.exchanges), None), meta.pop("sha256", None)
    shown_fields = {key: value for key, value in entry.items() if key != "meta"}
    # A later turn is spelt in terms of the one before, so an edit to that changes it too.
    exchange.is_edited = seal != _seal(shown_fields, meta, recording.is_golden) or bool(before and before.is_edited)
    if recording.is_golden:
        return exchange

    exchange.request = _read_request(entry, meta, recording.shared.request, before)
    exchange.is_judged, exchange.is_outdated = "unjudged" not in meta, meta.get("head") != head
    exchange.fits = Fit(*meta["fits"]) if "fits" in meta else None
    shown = {"reply": entry.get("reply"), "calls": [arguments for _, arguments in calls], "body": entry.get("body")}
    reply = resolved(
        patched(recording.shared.envelope, meta.get("raw", {})), shown | {"request": exchange.request.settings}
    )
    if is_valid(reply, "recording#raw"):
        exchange.reply = reply
    elif exchange.is_sound:
        raise ValueError("it does not spell a reply")
    return exchange


def _read_request(entry: Json, meta: Json, shared: Request, before: Exchange | None) -> Request:
    sent = entry.get("sent", [])
    shown = {"sent": [value for part in sent for value in part.values()]} | _as_the_turn_before(before)
    earlier = (before.request if before else shared).thread
    messages = resolved(meta.get("messages", _plain_messages(sent)), shown)
    settings = shared.settings | entry.get("request", {})
    return shared._replace(
        path=entry.get("path", shared.path),
        headers=entry.get("headers", shared.headers),
        settings={key: value for key, value in settings.items() if key not in entry.get("without", ())},
        thread=earlier.first(meta.get("keep", earlier.length)).plus(messages),
    )
