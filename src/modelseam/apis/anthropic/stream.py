"""Joins a Messages stream into the reply that it would have been."""

from collections.abc import Iterable

from modelseam.apis.fields import Json, event_index, json_or_text, latest, optional

_JOINED_FIELDS = ("text", "partial_json", "thinking", "signature", "content")


def assemble(events: Iterable[Json]) -> tuple[Json, bool]:
    body: Json = {}
    finished = False
    blocks: dict[int, Json] = {}
    fragments: dict[tuple[int, str], list[str]] = {}
    for event in events:
        kind = event.get("type")
        if kind == "content_block_delta":
            for field, piece in optional(event.get("delta"), dict, "delta").items():
                if field in _JOINED_FIELDS and piece:
                    fragments.setdefault((event_index(event), field), []).append(optional(piece, str, f"delta.{field}"))
                elif field == "citation" and (block := blocks.get(event_index(event))):
                    block["citations"] = [*optional(block.get("citations"), list, "citations"), piece]
        elif kind == "content_block_start":
            blocks[event_index(event)] = optional(event.get("content_block"), dict, "content_block")
        elif kind == "message_start":
            body = optional(event.get("message"), dict, "message")
            blocks, fragments, finished = {}, {}, False  # a gateway that retries starts the message again
        elif kind == "message_delta":
            delta = optional(event.get("delta"), dict, "delta")
            body |= {key: value for key, value in delta.items() if value}
            body["usage"] = latest(body.get("usage"), event.get("usage"))
            # Some gateways never send `message_stop`. The answer is whole once its stop reason has come.
            finished = finished or bool(delta.get("stop_reason"))
        elif kind == "message_stop":
            finished = True
    for (index, field), pieces in fragments.items():
        _add_to_block(blocks.setdefault(index, {"type": "text"}), field, "".join(pieces))
    return body | {"content": [blocks[index] for index in sorted(blocks)]}, finished


def _add_to_block(block: Json, field: str, text: str) -> None:
    if block.get("type") == "tool_use":
        block["input"] = text  # as text, so that the strict parser judges it
    elif field == "partial_json" and block.get("type") != "text":
        block["input"] = json_or_text(text)
    else:
        field = "text" if field == "partial_json" else field
        block[field] = optional(block.get(field), str, f"content_block.{field}") + text
