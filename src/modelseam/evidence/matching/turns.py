"""Messages and templates in one form that any API's request can be compared with."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from modelseam.apis.custom.wire import ONE_TEXT
from modelseam.apis.fields import json_or_text
from modelseam.contract.model import HistorySlot, MediaSlot, MessageTemplate, Prompt
from modelseam.messages import SYSTEM_ROLES, Media, Message, Opaque, Part, Text, ToolCall, ToolResult
from modelseam.templates.template import Gap, Shape, Template

_OPTIONAL_NEWLINE = Gap((("\n",), ()))


class Layout(NamedTuple):
    """What an API does to messages on their way."""

    one_text: bool = False  # all messages are joined, with no roles
    text_first: bool = False  # a message's texts are joined, and come before its images
    system_first: bool = True  # all system text is joined at the start, wherever it stood
    by_part: bool = False  # each part counts as a turn, since messages in a row may have been joined


class Piece(NamedTuple):
    """A part of a message, without ids and other fields that change from run to run."""

    kind: str  # text | media | tool call | tool result | other
    text: str


class Turn(NamedTuple):
    role: str
    pieces: tuple[Piece, ...]

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.pieces if piece.kind == "text")


class TextPattern(NamedTuple):
    shape: Shape


class TurnPattern(NamedTuple):
    role: str
    pieces: tuple[TextPattern | MediaSlot | Piece, ...]


Pattern = tuple[TurnPattern | HistorySlot, ...]


def turns_of(messages: Sequence[Message], layout: Layout) -> tuple[Turn, ...]:
    joined: list[str] = []
    turns: list[Turn] = []
    for message in messages:
        if _is_joined(message.role, layout, at_start=not turns):
            joined.append(message.text)
        elif layout.by_part:
            turns += _turns_by_part(message)
        elif not _is_silent(message):
            turns.append(Turn(message.role, _pieces(message, layout)))
    if joined and (layout.one_text or any(joined)):  # an empty system text is left out by most APIs
        turns.insert(0, Turn(ONE_TEXT if layout.one_text else "system", (Piece("text", "\n\n".join(joined)),)))
    return tuple(turns)


def _turns_by_part(message: Message) -> list[Turn]:
    """Media in a row stay together, since one var may hold them all."""
    turns: list[Turn] = []
    for piece in _telling_pieces(message):
        if turns and piece.kind == turns[-1].pieces[0].kind == "media":
            turns[-1] = Turn(message.role, (*turns[-1].pieces, piece))
        elif piece.text.strip():
            turns.append(Turn(message.role, (piece,)))
    return turns


def _is_silent(message: Message) -> bool:
    """A turn in which the model said nothing, which some APIs refuse and so never get."""
    return (
        message.role == "assistant"
        and not message.text.strip()
        and all(isinstance(part, Text | Opaque) for part in message.parts)
    )


def _is_joined(role: str, layout: Layout, *, at_start: bool) -> bool:
    return layout.one_text or (role in SYSTEM_ROLES and (layout.system_first or at_start))


def _pieces(message: Message, layout: Layout) -> tuple[Piece, ...]:
    if message.is_plain_text:
        return (Piece("text", message.text),)
    pieces = _telling_pieces(message)
    if layout.text_first:
        pieces.sort(key=lambda piece: piece.kind != "text")
    merged: list[Piece] = []
    for piece in pieces:
        if merged and piece.kind == merged[-1].kind == "text":
            merged[-1] = Piece("text", merged[-1].text + piece.text)
        else:
            merged.append(piece)
    return tuple(merged) or (Piece("text", ""),)


def _telling_pieces(message: Message) -> list[Piece]:
    """The model's reasoning is sent back by some clients and not by others."""
    pieces = map(_piece, message.parts)
    return [piece for piece in pieces if piece.text and (piece.kind != "other" or message.role != "assistant")]


def _piece(part: Part) -> Piece:
    if isinstance(part, Text):
        return Piece("text", part.text)
    if isinstance(part, Media):
        return Piece("media", f"{'image' if part.is_image else 'file'} {part.sha256[:16]}")
    if isinstance(part, ToolCall):
        return Piece("tool call", f"{part.name} {_canonical(part.arguments)}")
    if isinstance(part, ToolResult):
        value = json_or_text(part.content)
        if isinstance(value, dict) and value.keys() in ({"result"}, {"output"}):  # Gemini wants an object around it
            (value,) = value.values()
        return Piece("tool result", _canonical(json_or_text(value) if isinstance(value, str) else value))
    return Piece("other", _canonical(part.data))


def _canonical(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def pattern_of(prompt: Prompt, layout: Layout) -> Pattern:
    """What `turns_of` gives for this prompt, whatever its vars."""
    joined: list[str | Gap] = []
    pattern: list[TurnPattern | HistorySlot] = []
    separator: Shape = ()
    for template in prompt.templates:
        if isinstance(template, HistorySlot) and layout.one_text:
            joined.append(Gap())
        elif isinstance(template, HistorySlot):
            pattern.append(template)
        elif _is_joined(template.role, layout, at_start=not pattern):
            texts = [piece.shape for piece in _piece_patterns(template, layout) if isinstance(piece, TextPattern)]
            joined += [*separator, *(part for shape in texts for part in shape)]
            separator = ("\n\n",)
        elif layout.by_part:
            pattern += [TurnPattern(template.role, (_piece_pattern(part),)) for part in template.parts]
        else:
            pattern.append(TurnPattern(template.role, tuple(_piece_patterns(template, layout))))
    if joined:
        pattern.insert(0, TurnPattern(ONE_TEXT if layout.one_text else "system", (TextPattern(tuple(joined)),)))
    return tuple(pattern)


def _piece_patterns(template: MessageTemplate, layout: Layout) -> list[TextPattern | MediaSlot | Piece]:
    pieces = list(map(_piece_pattern, template.parts))
    if layout.text_first:
        pieces.sort(key=lambda piece: not isinstance(piece, TextPattern))
    return list(joined_texts(pieces))


def _piece_pattern(part: Template | MediaSlot | ToolCall | ToolResult) -> TextPattern | MediaSlot | Piece:
    if isinstance(part, MediaSlot):
        return part
    if isinstance(part, ToolCall | ToolResult):
        return _piece(part)
    return TextPattern(_with_optional_newline(part.shape))


def joined_texts(pieces: Iterable[TextPattern | MediaSlot | Piece]) -> Iterator[TextPattern | MediaSlot | Piece]:
    """Texts that follow each other arrive as one."""
    text: Shape | None = None
    for piece in pieces:
        if isinstance(piece, TextPattern):
            text = (*(text or ()), *piece.shape)
            continue
        if text is not None:
            yield TextPattern(text)
        text = None
        yield piece
    if text is not None:
        yield TextPattern(text)


def _with_optional_newline(shape: Shape) -> Shape:
    """Stock Jinja and `.strip()` both drop a file's final newline."""
    parts = [part for part in shape if part != ""]
    if parts and isinstance(last := parts[-1], str) and last.endswith("\n"):
        return (*parts[:-1], last[:-1], _OPTIONAL_NEWLINE)
    return shape


def transcript(turns: Sequence[Turn]) -> str:
    """The turns as a text to show in a diff."""
    if len(turns) == 1 and turns[0].role in ("user", ONE_TEXT) and [p.kind for p in turns[0].pieces] == ["text"]:
        return turns[0].text
    lines = []
    for turn in turns:
        lines.append(f"[{turn.role}]")
        lines += [piece.text if piece.kind == "text" else f"<{piece.kind}: {piece.text}>" for piece in turn.pieces]
    return "\n".join(lines)
