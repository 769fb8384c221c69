"""Finds the pinned prompt that a request was made from."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from modelseam.apis.mock import Asked
from modelseam.contract.model import Call
from modelseam.diffs import Change, compare
from modelseam.evidence.golden import GoldenReply
from modelseam.findings import Message
from modelseam.templates.matching import fits, fixed_chars
from modelseam.templates.template import Gap, Shape

Turns = tuple[tuple[str, Shape], ...]

_NEARLY_ALL = 0.66


class Pinned(NamedTuple):
    call: Call
    golden: GoldenReply | None


def _hoisted(turns: Iterable[tuple[str, Shape]], flat: bool) -> Turns:
    """Messages as every API can carry them: all system text first, as one. Flat, everything is one."""
    first: Shape = ()
    rest = []
    for role, shape in turns:
        if flat or role in ("system", "developer"):
            first = (*first, "\n\n", *shape) if first else shape
        else:
            rest.append((role, shape))
    return (("user" if flat else "system", first), *rest) if first else tuple(rest)


def _key(messages: Sequence[Message], flat: bool = False) -> tuple[tuple[str, str], ...]:
    if len(messages) == 1 and messages[0].role == "user":
        return tuple(messages)
    turns = _hoisted(((role, (content,)) for role, content in messages), flat)
    return tuple((role, "".join(map(str, shape))) for role, shape in turns)


class Matcher:
    def __init__(self, pinned: Iterable[Pinned], repair: Shape) -> None:
        self._repair = repair
        self._by_prompt: dict[str, list[Pinned]] = {}
        self._by_messages: dict[tuple[tuple[str, str], ...], list[Pinned]] = {}
        for each in pinned:
            self._by_prompt.setdefault(each.call.prompt.name, []).append(each)
            self._by_messages.setdefault(_key(each.call.messages), []).append(each)

    @cached_property
    def _by_flat_text(self) -> dict[tuple[tuple[str, str], ...], list[Pinned]]:
        found: dict[tuple[tuple[str, str], ...], list[Pinned]] = {}
        for cases in self._by_prompt.values():
            for each in cases:
                found.setdefault(_key(each.call.messages, flat=True), []).append(each)
        return found

    @cached_property
    def _shapes(self) -> dict[str, Turns]:
        """The fullest templates first: a bare `{{ question }}` fits anything."""
        prompts = [cases[0].call.prompt for cases in self._by_prompt.values()]
        shapes = {prompt.name: tuple((role, each.shape) for role, each in prompt.templates) for prompt in prompts}
        return dict(sorted(shapes.items(), key=lambda item: -sum(fixed_chars(shape) for _, shape in item[1])))

    def find(self, asked: Asked, prompt: str | None, case: str | None, endpoint: str | None) -> Pinned | None:
        """The last three say which is meant where several match. They never make a match."""
        messages = asked.messages
        if len(messages) > 2 and fits(self._repair, messages[-1].content):
            messages = messages[:-2]
        key = _key(messages)
        found = (self._by_flat_text if asked.flat else self._by_messages).get(key, [])
        if prompt in self._by_prompt and not any(each.call.prompt.name == prompt for each in found):
            found = self._fitting(key, asked.flat, [prompt]) or found
        if not found:
            found = self._fitting(key, asked.flat, self._shapes)
            if found and self._would_hide_an_edit(found[0].call, asked):
                return None
        if len(found) < 2:
            return found[0] if found else None
        return min(
            found,
            key=lambda each: (
                each.call.prompt.name != prompt,
                each.golden is None,
                case is not None and (each.call.case is None or each.call.case.name != case),
                each.call.endpoint.name != endpoint,
                (each.call.prompt.tool in asked.tools) != bool(asked.tools),
                each.call.endpoint.model != asked.model,
            ),
        )

    def _fitting(self, key: Sequence[tuple[str, str]], flat: bool, names: Iterable[str]) -> list[Pinned]:
        for name in names:
            turns = _hoisted(self._shapes[name], flat)
            if flat:  # a repair follows in the same text
                turns = (("user", (*turns[0][1], Gap(((), ("\n\n", Gap(), "\n\n", *self._repair))))),)
            same_roles = [role for role, _ in turns] == [role for role, _ in key]
            if same_roles and all(fits(shape, text) for (_, shape), (_, text) in zip(turns, key, strict=True)):
                return self._by_prompt[name]
        return []

    def _would_hide_an_edit(self, fitted: Call, asked: Asked) -> bool:
        """A bare `{{ question }}` fits anything, even another prompt with one word changed."""
        if any(
            isinstance(part, str) and part.strip() for _, shape in self._shapes[fitted.prompt.name] for part in shape
        ):
            return False
        sent = {word for message in asked.messages for word in message.content.split()}
        for turns in self._shapes.values():
            fixed = {word for _, shape in turns for part in shape if isinstance(part, str) for word in part.split()}
            if len(fixed) > 2 and len(fixed & sent) >= _NEARLY_ALL * len(fixed):
                return True
        return False

    def nearest(self, asked: Asked) -> tuple[Call, Change] | None:
        """The case that shares most words with a request, and how the two differ."""
        sent = _transcript(_key(asked.messages))
        words = set(sent.split())

        def likeness(call: Call) -> float:
            own = {word for message in call.messages for word in message.content.split()}
            return len(own & words) / (len(own | words) or 1)

        call = max((each.call for cases in self._by_prompt.values() for each in cases), key=likeness, default=None)
        return call and (call, compare(_transcript(_key(call.messages, asked.flat)), sent))


def _transcript(turns: Sequence[tuple[str, str]]) -> str:
    if len(turns) == 1 and turns[0][0] == "user":
        return turns[0][1]
    return "\n".join(f"[{role}]\n{text}" for role, text in turns)
