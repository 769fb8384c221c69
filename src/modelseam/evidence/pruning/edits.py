"""Tells whether a new request is an edit of a recorded one, or another test's request that is only like it.

The source must show the edit. Each one that it shows is given as a test for the requests that still hold the old form.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from modelseam.diffs import common_end, common_start
from modelseam.evidence.explaining.differences import ABSENT, Difference, changed_span
from modelseam.evidence.explaining.likeness import own_words
from modelseam.evidence.matching.masking import Masks
from modelseam.evidence.model import Exchange, Recording
from modelseam.evidence.requests import Request, texts_in_requests
from modelseam.jsondata import KeyPath, dig
from modelseam.sources.files import SourceFiles, in_words
from modelseam.sources.removed import PHRASE_WORDS, History, phrases_in

Holds = Callable[[Request], bool]

_WITHIN_A_SCHEMA = {"properties", "required", "$defs", "description"}


class Edits:
    def __init__(self, source: SourceFiles, history: History, masks: Masks, new: Sequence[Exchange]) -> None:
        """`new` are the exchanges that may be edits."""
        self._source, self._history, self._masks = source, history, masks
        self._new_questions = {own_words(exchange.request) for exchange in new}
        self._in_words = cache(in_words)

    def shown_by(self, old: Exchange, new: Request, found: Sequence[Difference]) -> Iterator[Holds]:
        kind = self._masks.kind(old.request)

        def is_of_the_old_kind(request: Request) -> bool:
            return self._masks.kind(request) == kind

        if self._is_another_model(old, new, found) or self._is_another_schema(old, new, found):
            yield is_of_the_old_kind
        if len(found) == 1 and self._is_another_question(old, found[0]):
            yield self._holding_text(found[0].old)
        for path, before, after in found:
            if not self._has_changed(str(before), str(after), old.recording):
                continue
            if type(before) is str and type(after) is str and not str(path[0]).startswith("the "):
                yield from self._in_text(before, after, old.recording)
            elif self._is_another_number(str(path[-1]), before, after, old.recording):
                yield _holding_setting(path, before, is_of_the_old_kind)

    def _is_another_model(self, old: Exchange, new: Request, found: Sequence[Difference]) -> bool:
        was, now = old.request.model, new.model
        if not (was and now and was != now and self._source.count(now)):
            return False
        return self._was_lost(was, old.recording) and (len(found) == 1 or not self._source.count(was))

    def _is_another_schema(self, old: Exchange, new: Request, found: Sequence[Difference]) -> bool:
        """A whole tool more or less, or a schema where there was none, may well be another test's."""
        if (old.request.tools(), old.request.schemas()) == (new.tools(), new.schemas()):
            return False
        if any(_WITHIN_A_SCHEMA.isdisjoint(difference.path) for difference in found):
            return False
        dropped = [str(path[-1]) for path, _, after in found if after is ABSENT and isinstance(path[-1], str)]
        dropped += [before for _, before, _ in found if isinstance(before, str)]
        if dropped:
            return any(self._was_lost(text, old.recording) for text in dropped)
        return self._is_asked_again(old.recording)

    def _is_another_number(self, key: str, before: Any, after: Any, recording: Recording) -> bool:
        if not (_is_a_number(before) and _is_a_number(after)):
            return False
        # Another prompt may have a value of its own, and then only git can tell.
        removed = self._history.removed_since(recording.path)
        was_replaced = removed and not removed.edited.isdisjoint(phrases_in(f"{key} {before}")[-1:])
        if was_replaced and self._source.count(f"{key} {after}") and not self._source.count(f"{key} {before}"):
            return True
        return self._always_follows(key, str(after))

    def _is_another_question(self, old: Exchange, difference: Difference) -> bool:
        """Whether words that the source spelt have given way to others that it spells, as a test's input may."""
        path, before, after = difference
        if type(before) is not str or type(after) is not str:
            return False
        start, old_end, new_end = changed_span(before, after)
        lost, come = before[start:old_end], after[start:new_end]
        if not (phrases_in(lost) and self._source.count(come)) or any(map(self._source.count, phrases_in(lost))):
            return False
        if self._history.removed_since(old.recording.path):
            return self._was_lost(lost, old.recording)
        # With no history to ask, the rest of the recording shows whether the source spells such texts.
        in_its_place = [dig(exchange.request.body, *path) for exchange in old.recording.exchanges]
        others = [text for text in in_its_place if text not in (before, after)]
        return bool(others) and all(type(text) is str and self._source.count(text) for text in others)

    def _in_text(self, old_text: str, new_text: str, recording: Recording) -> Iterator[Holds]:
        old, new, count = in_words(old_text).split(), in_words(new_text).split(), self._source.count
        if old == new:  # only punctuation or white space has changed, and one place cannot spell both
            if any(count(phrase) == 1 for phrase in phrases_in(old_text)):
                yield self._holding_text(old_text)
            return
        start, end = common_start(old, new), common_start(old[::-1], new[::-1])
        lead, tail = " ".join(new[:start][-PHRASE_WORDS:]), " ".join(new[len(new) - end :][:PHRASE_WORDS])
        if 0 < start < len(new) and self._always_follows(lead, new[start]):
            yield self._holding_words(f" {lead} {old[start]} " if start < len(old) else f" {lead} \n")
        elif 0 < end < len(new) and count(tail) == count(f"{new[-end - 1]} {tail}") > 0:
            yield self._holding_words(f" {old[-end - 1]} {tail} " if end < len(old) else f"\n {tail} ")
        elif new and len(new) in (start, end):  # words were cut from one end
            cut = old[start:] if start == len(new) else old[: len(old) - end]
            if count(lead if start == len(new) else tail) and self._was_lost(" ".join(cut), recording):
                yield self._holding_text(old_text)

    def _has_changed(self, before: str, after: str, recording: Recording) -> bool:
        """Whether git shows this change, if it knows the recording. An `if` may have spelt both all along."""
        removed = self._history.removed_since(recording.path)
        if removed is None:
            return True
        old, new = in_words(before).split(), in_words(after).split()
        start = common_start(old, new)
        end = common_end(old, new, start)
        lost, come = (" ".join(words[start : len(words) - end]) for words in (old, new))
        was_on_an_old_line = not removed.on_old_lines.isdisjoint(phrases_in(before if old == new else lost))
        return was_on_an_old_line or not removed.on_new_lines.isdisjoint(phrases_in(come))

    def _always_follows(self, lead: str, word: str) -> bool:
        """A template or a second copy would go on in another way."""
        return self._source.count(lead) == self._source.count(f"{lead} {word}") > 0

    def _was_lost(self, text: str, recording: Recording) -> bool:
        """That the source does not spell a text is not enough: it may come from a variable, or be data."""
        if removed := self._history.removed_since(recording.path):
            return not removed.edited.isdisjoint(phrases_in(text))
        return not any(map(self._source.count, phrases_in(text))) and self._is_asked_again(recording)

    def _is_asked_again(self, recording: Recording) -> bool:
        """Whether each conversation of the recording has been begun anew."""
        return all(own_words(conversation.opening) in self._new_questions for conversation in recording.conversations)

    def _holding_words(self, words: str) -> Holds:
        """A line break in `words` is the start or the end of a text."""
        return lambda request: any(words in f"\n{self._in_words(text)}\n" for text in texts_in_requests([request]))

    def _holding_text(self, text: str) -> Holds:
        return lambda request: any(self._masks.same(held, text) for held in texts_in_requests([request]))


def _is_a_number(value: Any) -> bool:
    return isinstance(value, int | float)


def _holding_setting(path: KeyPath, value: Any, is_of_the_kind: Holds) -> Holds:
    return lambda request: dig(request.settings, *path) == value and is_of_the_kind(request)
