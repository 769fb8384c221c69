"""Adapts a conversation to the APIs that take less than OpenAI's chat API does."""

import hashlib
import re
from collections.abc import Iterable, Iterator

from modelseam.messages import OWN_CALL_ID, Message, Opaque, Part, Text, ToolCall, ToolResult


def with_results_joined(messages: Iterable[Message]) -> list[Message]:
    """For APIs that want the results of parallel tool calls in one message."""
    joined: list[Message] = []
    for message in messages:
        if message.role == "tool" and joined and joined[-1].role == "tool":
            joined[-1] = Message("tool", joined[-1].parts + message.parts)
        else:
            joined.append(message)
    return joined


def without_silent_turns(messages: Iterable[Message], api: str) -> list[Message]:
    """For APIs that refuse a turn in which the model said nothing, or nothing that this API can take."""

    def says_something(part: Part) -> bool:
        if isinstance(part, Text):
            return bool(part.text.strip())
        return not isinstance(part, Opaque) or part.api == api

    return [each for each in messages if each.role != "assistant" or any(map(says_something, each.parts))]


def with_acceptable_ids(messages: Iterable[Message], acceptable: re.Pattern[str]) -> Iterator[Message]:
    """Renames each tool call whose id another provider gave and this one would refuse, or that is used twice."""
    used: set[str] = set()
    new_ids: dict[str, str] = {}

    def renamed(part: Part) -> Part:
        if isinstance(part, ToolResult):
            return part._replace(call_id=new_ids.get(part.call_id, part.call_id))
        if not isinstance(part, ToolCall):
            return part
        new_id = part.id
        if new_id in used or not acceptable.fullmatch(new_id):
            new_id = OWN_CALL_ID + hashlib.sha256(f"{len(used)} {part.id!a}".encode()).hexdigest()[:16]
        used.add(new_id)
        new_ids[part.id] = new_id
        return part._replace(id=new_id)

    for message in messages:
        yield message if message.is_plain_text else message._replace(parts=tuple(map(renamed, message.parts)))
