"""Compares a text with a template, when the vars are not known."""

from modelseam.templates.nearest import nearest_rendering
from modelseam.templates.template import Gap, Shape


def fits(shape: Shape, text: str) -> bool:
    """Whether the template could have produced the text. It never backtracks."""
    ends, open_from = _advance(shape, text, {0}, None)
    return len(text) in ends or open_from is not None


def closest_text(shape: Shape, text: str) -> str:
    """The text nearest to `text` that the template could have produced, with its gaps filled from `text`.

    A diff of the two shows how the text departs from the template, and leaves the vars out.
    """
    return text if fits(shape, text) else nearest_rendering(shape, text)


def fixed_chars(shape: Shape) -> int:
    """How much of a template is fixed text. Where several templates fit a text, the one with most is meant."""
    return sum(len(part) for part in shape if isinstance(part, str))


def _advance(shape: Shape, text: str, ends: set[int], open_from: int | None) -> tuple[set[int], int | None]:
    """Where the shape can end: at any of `ends`, or anywhere from `open_from` on."""
    for index, part in enumerate(shape):
        if not ends and open_from is None:
            break
        if isinstance(part, str):
            if part:
                # With free text next, only the earliest match matters.
                earliest_only = shape[index + 1 : index + 2] == (Gap(),)
                ends, open_from = _after_literal(part, text, ends, open_from, earliest_only), None
        elif not part.options:
            ends, open_from = set(), min(ends if open_from is None else {*ends, open_from})
        else:
            ends, open_from = _after_options(part, text, ends, open_from)
    return ends, open_from


def _after_literal(literal: str, text: str, ends: set[int], open_from: int | None, earliest_only: bool) -> set[int]:
    found = {end + len(literal) for end in ends if text.startswith(literal, end)}
    position = -1 if open_from is None else text.find(literal, open_from)
    while position >= 0:
        found.add(position + len(literal))
        position = -1 if earliest_only else text.find(literal, position + 1)
    return found


def _after_options(gap: Gap, text: str, ends: set[int], open_from: int | None) -> tuple[set[int], int | None]:
    reached: set[int] = set()
    reached_from = None
    while ends or open_from is not None:
        results = [_advance(option, text, ends, open_from) for option in gap.options]
        ends = {end for option_ends, _ in results for end in option_ends} - reached
        open_from = min((start for _, start in results if start is not None), default=None)
        if open_from is not None and reached_from is not None and open_from >= reached_from:
            open_from = None
        reached |= ends
        reached_from = reached_from if open_from is None else open_from
        if not gap.repeats:
            break
    return reached, reached_from
