"""Messages as OpenAI's chat API spells them. Histories, message files and hashes use this spelling too."""

from collections.abc import Iterable, Mapping
from typing import Any

from modelseam.apis.fields import Json, media_from_base64, media_from_url, texts_in, tool_call
from modelseam.apis.wire import other_fields
from modelseam.messages import PDF, Media, Message, Opaque, Part, Text, ToolCall, ToolResult

API = "openai-chat"
ROLES = ("system", "developer", "user", "assistant", "tool")
# In a history, this key holds what only one other API understands, such as a signed reasoning block.
PROVIDER_DATA = "provider_data"
# Servers put many fields in a reply, and refuse most of them in a request.
_FIELDS_SENT_BACK = ("reasoning", "reasoning_content", "reasoning_details", "thinking_blocks", "extra_content")


def read_messages(messages: Iterable[Mapping[str, Any]]) -> tuple[Message, ...]:
    """Raises ValueError, LookupError, TypeError or AttributeError for a malformed message."""
    tool_names: dict[str, str] = {}
    read = []
    for fields in messages:
        message = read_message(fields, tool_names)
        tool_names.update((call.id, call.name) for call in message.tool_calls)
        read.append(message)
    return tuple(read)


def read_message(fields: Mapping[str, Any], tool_names: Mapping[str, str]) -> Message:
    """`tool_names` gives the tool of each earlier call, by its id."""
    role, content = fields["role"], fields.get("content")
    if role == "tool":
        call_id = fields.get("tool_call_id") or ""
        result = ToolResult(call_id, tool_names.get(call_id) or fields.get("name") or "", texts_in(content))
        others = [part for part in _read_content(content) if not isinstance(part, Text)]
        return Message(role, (result, *others))

    parts = _read_content(content)
    parts += map(_read_call, fields.get("tool_calls") or ())
    if rest := other_fields(fields, "role", "content", "tool_calls", "name", "type", PROVIDER_DATA):
        parts.append(Opaque(API, rest))
    for kept in fields.get(PROVIDER_DATA) or ():
        _restore(parts, kept)
    return Message(str(role), tuple(parts), fields.get("name"))


def _read_content(content: Any) -> list[Part]:
    if content is None:
        return []
    if isinstance(content, str):
        return [Text(content)]
    if not isinstance(content, list | tuple):
        raise TypeError("its content must be text, or a list of parts")
    return [_read_part(part) for part in content]


def _read_part(part: Any) -> Part:
    if isinstance(part, Media):
        return part
    kind = part["type"]
    if kind == "text":
        if not isinstance(part["text"], str):
            raise TypeError("a text part must hold text")
        return Text(part["text"], _extra(part, "type", "text"))
    if kind == "image_url":
        image = part["image_url"] if isinstance(part["image_url"], dict) else {"url": part["image_url"]}
        return media_from_url(image["url"], extra=_extra(image, "url"))
    if kind == "file" and (data := part["file"].get("file_data")):
        extra = _extra(part["file"], "file_data")
        return media_from_url(data, PDF, extra) if ":" in data else media_from_base64(data, PDF, extra)
    return Opaque(API, dict(part))


def _read_call(call: Json) -> ToolCall:
    function = call.get("function") or call["custom"]
    arguments = function.get("arguments", function.get("input"))
    return tool_call(call.get("id"), function["name"], arguments, _extra(call, "id", "type", "function", "index"))


def _extra(fields: Mapping[str, Any], *understood: str) -> Opaque | None:
    rest = other_fields(fields, *understood)
    return Opaque(API, rest) if rest else None


def _restore(parts: list[Part], kept: Json) -> None:
    """Puts one entry of `provider_data` back: as a part of its own, or as the other fields of the part there."""
    position = min(kept["position"], len(parts))
    if "part" in kept:
        parts.insert(position, Opaque(kept["api"], kept["part"]))
    elif position < len(parts) and isinstance(part := parts[position], Text | ToolCall):
        parts[position] = part._replace(extra=Opaque(kept["api"], kept["fields"]))


def write_message(message: Message) -> Json:
    """The message as the chat API takes it."""
    if message.is_plain_text and message.name is None:
        return {"role": message.role, "content": message.text}
    written: Json = {"role": message.role}
    content: list[Json] = []
    for part in message.parts:
        if isinstance(part, ToolResult):
            written["tool_call_id"] = part.call_id
            content.append({"type": "text", "text": part.content})
        elif isinstance(part, ToolCall):
            written.setdefault("tool_calls", []).append(_write_call(part))
        elif isinstance(part, Text):
            content.append({"type": "text", "text": part.text, **_own_extra(part)})
        elif isinstance(part, Media):
            content.append(_write_media(part))
        elif part.api == API and "type" in part.data:
            content.append(part.data)
        elif part.api == API:
            written |= fields_sent_back(part.data)
    if message.name:
        written["name"] = message.name
    only_text = all(part.keys() == {"type", "text"} and part["type"] == "text" for part in content)
    if only_text and (len(content) < 2 or message.role == "assistant"):
        written["content"] = texts_in(content) or (None if "tool_calls" in written else "")
    else:
        written["content"] = content
    return written


def fields_sent_back(fields: Mapping[str, Any]) -> Json:
    return {key: value for key, value in fields.items() if key in _FIELDS_SENT_BACK}


def write_turn(message: Message) -> Json:
    """The message for a history: as the chat API takes it, and with what another API will want back."""
    written = write_message(message)
    kept: list[Json] = []
    position, has_text = 0, False
    for part in message.parts:
        if isinstance(part, Text):
            if has_text or not part.text:  # texts are joined into one
                continue
            has_text = True
        if isinstance(part, Opaque) and part.api != API:
            kept.append({"api": part.api, "position": position, "part": part.data})
        elif isinstance(part, Text | ToolCall) and part.extra and part.extra.api != API:
            kept.append({"api": part.extra.api, "position": position, "fields": part.extra.data})
        position += 1
    return written | {PROVIDER_DATA: kept} if kept else written


def _own_extra(part: Text | Media | ToolCall) -> Json:
    return part.extra.data if part.extra and part.extra.api == API else {}


def _write_call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments_text}
    return {"id": call.id, "type": "function", "function": function, **_own_extra(call)}


def _write_media(media: Media) -> Json:
    if media.is_image:
        return {"type": "image_url", "image_url": {"url": media.as_url, **_own_extra(media)}}
    return {"type": "file", "file": {"filename": "document.pdf", "file_data": media.as_url, **_own_extra(media)}}
