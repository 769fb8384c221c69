"""Whether some turns could have come from a prompt's templates, and if not, what those would have given."""

from collections.abc import Iterator, Sequence

from modelseam.contract.model import HistorySlot, MediaSlot
from modelseam.evidence.matching.turns import Pattern, Piece, TextPattern, Turn, TurnPattern, joined_texts
from modelseam.templates.matching import closest_text, fits
from modelseam.templates.template import Shape


def turns_fit(pattern: Pattern, turns: Sequence[Turn]) -> bool:
    reached = {0}  # how many turns the pattern so far can account for
    for wanted in pattern:
        if isinstance(wanted, HistorySlot):
            reached = set(range(min(reached), len(turns) + 1))
            continue
        taken = {count + 1 for count in reached if count < len(turns) and _turn_fits(wanted, turns[count])}
        reached = reached | taken if _may_be_absent(wanted) else taken
        if not reached:
            return False
    return len(turns) in reached


def _may_be_absent(wanted: TurnPattern) -> bool:
    """With no media, or with a text of the system or the model that came out empty, nothing is sent."""
    may_be_empty = wanted.role in ("system", "assistant")
    return all(
        isinstance(piece, MediaSlot) or (may_be_empty and isinstance(piece, TextPattern) and fits(piece.shape, ""))
        for piece in wanted.pieces
    )


def _turn_fits(wanted: TurnPattern, turn: Turn) -> bool:
    if wanted.role != turn.role:
        return False
    # With no media between them, two texts arrive as one.
    has_media = any(piece.kind == "media" for piece in turn.pieces)
    pieces = wanted.pieces if has_media else joined_texts(p for p in wanted.pieces if not isinstance(p, MediaSlot))
    position = 0
    for piece in pieces:
        sent = turn.pieces[position] if position < len(turn.pieces) else None
        if isinstance(piece, MediaSlot):
            while position < len(turn.pieces) and turn.pieces[position].kind == "media":
                position += 1
        elif isinstance(piece, TextPattern):
            is_text = sent is not None and sent.kind == "text"
            if not fits(piece.shape, sent.text if sent and is_text else ""):
                return False
            position += is_text
        elif piece == sent:
            position += 1
        else:
            return False
    return position == len(turn.pieces)


def shapes_in(pattern: Pattern) -> list[Shape]:
    turns = [piece for piece in pattern if isinstance(piece, TurnPattern)]
    return [piece.shape for turn in turns for piece in turn.pieces if isinstance(piece, TextPattern)]


def closest_turns(pattern: Pattern, turns: Sequence[Turn]) -> list[Turn]:
    """The pattern with its vars filled in from the turns, so that the two differ only where no var could."""
    closest: list[Turn] = []
    position = 0
    for index, wanted in enumerate(pattern):
        still_wanted = sum(isinstance(later, TurnPattern) for later in pattern[index + 1 :])
        if isinstance(wanted, HistorySlot):
            history = turns[position : max(position, len(turns) - still_wanted)]
            closest += history
            position += len(history)
            continue
        # Turns that the prompt has no place for are passed over, and so show as added.
        candidates = range(position, min(len(turns), max(position + 1, len(turns) - still_wanted)))
        found = next((place for place in candidates if turns[place].role == wanted.role), None)
        sent = () if found is None else turns[found].pieces
        closest.append(Turn(wanted.role, tuple(_closest_pieces(wanted, list(sent)))))
        position = position if found is None else found + 1
    return closest


def _closest_pieces(wanted: TurnPattern, sent: list[Piece]) -> Iterator[Piece]:
    texts = iter([piece.text for piece in sent if piece.kind == "text"])
    media = [piece for piece in sent if piece.kind == "media"]
    for piece in wanted.pieces:
        if isinstance(piece, MediaSlot):
            yield from media
            media = []
        elif isinstance(piece, TextPattern):
            yield Piece("text", closest_text(piece.shape, next(texts, "")))
        else:
            yield piece
