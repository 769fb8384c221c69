"""Finds the pinned case that a request was made from."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from modelseam.apis.custom.wire import ONE_TEXT
from modelseam.apis.wire import Wire
from modelseam.contract.built_in import repair_template
from modelseam.contract.calls import Call
from modelseam.contract.model import HistorySlot
from modelseam.evidence.matching.patterns import closest_turns, shapes_in, turns_fit
from modelseam.evidence.matching.turns import (
    Layout,
    Pattern,
    TextPattern,
    Turn,
    TurnPattern,
    pattern_of,
    transcript,
    turns_of,
)
from modelseam.evidence.model import Pinned
from modelseam.messages import Message, ModelRequest
from modelseam.templates.matching import fits, fixed_chars
from modelseam.templates.template import Gap

_NEARLY_ALL = 0.66


class Hint(NamedTuple):
    """What a caller says that it means. This only breaks ties, and never makes a match."""

    prompt: str | None = None
    case: str | None = None
    endpoint: str | None = None


class Match(NamedTuple):
    pinned: Pinned
    step: int  # how many replies with tool calls the request has after the prompt's own messages


class Cases:
    def __init__(self, pinned: Iterable[Pinned]) -> None:
        self._by_prompt: dict[str, list[Pinned]] = {}
        for case in pinned:
            self._by_prompt.setdefault(case.call.prompt.name, []).append(case)
        cases = [case for cases in self._by_prompt.values() for case in cases]
        self._most_spoken = max((_spoken(case.call.request.messages) for case in cases), default=0)
        # Both are worked out when a layout is first met.
        self._by_turns: dict[Layout, dict[tuple[Turn, ...], list[Pinned]]] = {}
        self._patterns: dict[Layout, dict[str, Pattern]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_prompt)

    def find(self, request: ModelRequest, wire: Wire, hint: Hint, *, may_fit: bool, are_alone: bool) -> Match | None:
        """A case with the very same messages, or else the nearest case of a prompt whose templates they fit.

        `are_alone` says that the program has no recordings, which a bare `{{ question }}` would fit as well.
        """
        layouts, messages = _layouts(request, wire), _without_repair(request.messages)
        starts = _step_starts(messages)
        exact = next(filter(None, (self._exact(messages, starts, layout) for layout in layouts)), list[Match]())
        named = hint.prompt if hint.prompt in self._by_prompt else None
        if may_fit and named and all(match.pinned.call.prompt.name != named for match in exact):
            exact = self._fitted(messages, starts, layouts, named, are_alone) or exact
        if may_fit and not exact:
            exact = self._fitted(messages, starts, layouts, None, are_alone)
        return _best(exact, request, hint)

    def _exact(self, messages: Sequence[Message], starts: list[int], layout: Layout) -> list[Match]:
        if layout not in self._by_turns:
            index: dict[tuple[Turn, ...], list[Pinned]] = {}
            for cases in self._by_prompt.values():
                for case in cases:
                    index.setdefault(turns_of(case.call.request.messages, layout), []).append(case)
            self._by_turns[layout] = index
        for step, start in enumerate(starts):
            # Spelling out every beginning of a long tool loop would take cubic time, and few are as short as a case.
            if step > 0 and _spoken(messages[:start]) > self._most_spoken:
                continue
            cases = self._by_turns[layout].get(turns_of(messages[:start], layout), [])
            if matches := [Match(case, step) for case in cases if step == 0 or case.call.prompt.tools]:
                return matches
        return []

    def _fitted(
        self, messages: Sequence[Message], starts: list[int], layouts: list[Layout], only: str | None, are_alone: bool
    ) -> list[Match]:
        if any(message.role in ("system", "developer") for message in messages[1:]):
            # It may be part of a history.
            layouts = [*layouts, *(layout._replace(system_first=False) for layout in layouts)]
        for step, start in reversed(list(enumerate(starts))):
            for each_layout in layouts:
                turns = turns_of(messages[:start], each_layout)
                name = self._fitting_prompt(turns, each_layout, only, needs_tools=step > 0)
                if name and (only or are_alone or _fixed_words(self._patterns_for(each_layout)[name])):
                    return [Match(case, step) for case in _nearest_cases(self._by_prompt[name], turns, each_layout)]
        return []

    def _fitting_prompt(self, turns: Sequence[Turn], layout: Layout, only: str | None, needs_tools: bool) -> str | None:
        patterns = self._patterns_for(layout)
        for name in [only] if only else patterns:
            if needs_tools and not self._by_prompt[name][0].call.prompt.tools:
                continue
            pattern = _as_our_client_sends(patterns[name]) if only else patterns[name]
            if turns_fit(pattern, turns):
                return name if only or not _would_hide_an_edit(pattern, turns, patterns.values()) else None
        return None

    def _patterns_for(self, layout: Layout) -> dict[str, Pattern]:
        """The fullest templates first, since a bare `{{ question }}` fits anything."""
        if layout not in self._patterns:
            patterns = {name: pattern_of(cases[0].call.prompt, layout) for name, cases in self._by_prompt.items()}
            by_size = sorted(patterns, key=lambda name: -sum(map(fixed_chars, shapes_in(patterns[name]))))
            self._patterns[layout] = {name: patterns[name] for name in by_size}
        return self._patterns[layout]

    def transcripts(self, call: Call, request: ModelRequest, wire: Wire) -> tuple[str, str]:
        """What the call's prompt would have sent with the request's values, and what the request has."""
        layout, messages = _layouts(request, wire)[-1], _without_repair(request.messages)
        turns = turns_of(messages[: _step_starts(messages)[-1]] if call.prompt.tools else messages, layout)
        return transcript(closest_turns(self._patterns_for(layout)[call.prompt.name], turns)), transcript(turns)


def _layouts(request: ModelRequest, wire: Wire) -> list[Layout]:
    one_text = len(request.messages) == 1 and request.messages[0].role == ONE_TEXT
    layout = Layout(one_text=one_text, text_first=not wire.keeps_order_of_parts)
    may_be_joined = wire.joins_turns and any(len(message.parts) > 1 for message in request.messages)
    return [layout, layout._replace(by_part=True)] if may_be_joined else [layout]


def _without_repair(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    is_repair = len(messages) > 2 and fits(repair_template().shape, messages[-1].text)
    if not is_repair:
        return messages
    # The quoted reply may have been joined to a last message of the prompt's that is the model's too.
    own_parts = messages[-2].parts[:-1]
    return (*messages[:-2], Message("assistant", own_parts)) if own_parts else messages[:-2]


def _spoken(messages: Sequence[Message]) -> int:
    """How many messages there are besides system text, which an API may join."""
    return sum(message.role not in ("system", "developer") for message in messages)


def _step_starts(messages: Sequence[Message]) -> list[int]:
    """Where the prompt's own messages end if no step of a tool loop follows them, if one does, and so on."""
    starts = [len(messages)]
    while True:
        end = starts[-1]
        while end and messages[end - 1].role == "tool":
            end -= 1
        if end in (0, starts[-1]) or not messages[end - 1].tool_calls:
            return starts
        starts.append(end - 1)


def _as_our_client_sends(pattern: Pattern) -> Pattern:
    """Our own client names its prompt, and may add to the first text: a repair, or a history's system messages."""
    first = pattern[0]
    has_history = any(isinstance(piece, HistorySlot) for piece in pattern)
    if isinstance(first, HistorySlot) or not isinstance(text := first.pieces[0], TextPattern):
        return pattern
    before: tuple[Gap, ...] = ()
    if first.role == ONE_TEXT:
        addition = ("\n\n", Gap(), "\n\n", *repair_template().shape)
    elif first.role == "system" and has_history:
        addition = ("\n\n", Gap())
        before = (Gap(((), (Gap(), "\n\n"))),)  # the slot may stand before the system text
    else:
        return pattern
    return (TurnPattern(first.role, (TextPattern((*before, *text.shape, Gap(((), addition)))),)), *pattern[1:])


def _would_hide_an_edit(fitted: Pattern, turns: Sequence[Turn], patterns: Iterable[Pattern]) -> bool:
    """A bare `{{ question }}` fits anything, even another prompt with one word changed."""
    if any(isinstance(part, str) and part.strip() for shape in shapes_in(fitted) for part in shape):
        return False
    sent = _words(transcript(turns))
    return any(
        len(fixed) > 2 and len(fixed & sent) >= _NEARLY_ALL * len(fixed) for fixed in map(_fixed_words, patterns)
    )


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _fixed_words(pattern: Pattern) -> set[str]:
    return _words(" ".join(part for shape in shapes_in(pattern) for part in shape if isinstance(part, str)))


def _nearest_cases(cases: list[Pinned], turns: Sequence[Turn], layout: Layout) -> list[Pinned]:
    """Those that share most words with the turns. The last turn, which is the question, counts first."""
    if len(cases) == 1:
        return cases
    question, whole = _words(transcript(turns[-1:])), _words(transcript(turns))

    def likeness(pinned: Pinned) -> tuple[bool, float, float]:
        own = turns_of(pinned.call.request.messages, layout)
        shares = _share(question, _words(transcript(own[-1:]))), _share(whole, _words(transcript(own)))
        return pinned.golden is not None, *shares

    scores = [likeness(case) for case in cases]
    best = max(scores)
    return [case for case, score in zip(cases, scores, strict=True) if score == best]


def _share(left: set[str], right: set[str]) -> float:
    return len(left & right) / (len(left | right) or 1)


def _best(matches: list[Match], request: ModelRequest, hint: Hint) -> Match | None:
    offered = {tool.name for tool in request.tools}

    def misfits(match: Match) -> tuple[bool, ...]:
        call = match.pinned.call
        return (
            call.prompt.name != hint.prompt,
            match.pinned.golden is None,
            hint.case is not None and call.case_name != hint.case,
            call.endpoint.name != hint.endpoint,
            {tool.name for tool in call.request.tools} != offered,
            call.endpoint.model != request.model,
        )

    return min(matches, key=misfits, default=None)
