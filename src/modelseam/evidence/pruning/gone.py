"""Which of the exchanges that a command did not send are known to be of no more use.

Not being sent shows nothing: the test may have been skipped, or left out of the run. So an exchange counts as gone
only where the source shows that the program can no longer send it.
"""

from collections.abc import Collection, Sequence
from functools import cache
from itertools import islice

from modelseam.evidence.explaining.differences import Nearest
from modelseam.evidence.explaining.likeness import texts_in_requests, texts_of
from modelseam.evidence.matching.masking import Masks
from modelseam.evidence.pruning.edits import Edits
from modelseam.evidence.requests import Exchange, Recording, by_recording, canonical
from modelseam.files.folder import Folder
from modelseam.sources.files import SourceFiles, in_words
from modelseam.sources.removed import History, phrases_in

_SHORTEST_QUOTE = 16  # characters of a reply, by which a later request is known to have come from it
_MOST_SEARCHES = 300


class Gone:
    def __init__(self, folder: Folder, source: SourceFiles, masks: Masks) -> None:
        self._source, self._history, self._masks = source, History(folder), masks

    def among(
        self, unplayed: Sequence[Exchange], played: Sequence[Exchange], new: Sequence[Exchange], replaced: set[Exchange]
    ) -> set[Exchange]:
        """`new` are those of `played` that may be edits of the unplayed ones. `replaced` are known to go already."""
        gone = set(replaced)

        def left() -> list[Exchange]:
            return [exchange for exchange in unplayed if exchange not in gone]

        gone |= self._edited(left(), played, new)
        gone |= self._deleted(left(), played)
        while following := self._following(gone, left(), played):
            gone |= following
        return gone

    def _edited(
        self, unplayed: Sequence[Exchange], played: Sequence[Exchange], new: Sequence[Exchange]
    ) -> set[Exchange]:
        """Those that hold text or a setting which the source now has in another form."""
        edits = Edits(self._source, self._history, self._masks, new)
        left, seen = list(unplayed), set[tuple[Recording, str]]()
        nearest = Nearest(left, self._masks)
        # Each kind comes early, so that a long run of one prompt does not use up the searches.
        firsts = [exchanges[0] for exchanges in by_recording(new).values()]
        for exchange in islice(dict.fromkeys([*firsts, *new]), _MOST_SEARCHES):
            old, found = nearest.to(exchange.request) or (None, [])
            if old is None or (old.recording, repr(found)) in seen:
                continue
            seen.add((old.recording, repr(found)))
            for holds in edits.shown_by(old, exchange.request, found):
                if not any(holds(other.request) for other in played):
                    left = [other for other in left if not holds(other.request)]
                    nearest = Nearest(left, self._masks)
        return set(unplayed) - set(left)

    def _deleted(self, unplayed: Sequence[Exchange], played: Sequence[Exchange]) -> set[Exchange]:
        """Those with a phrase that was deleted from the repository, and not moved or put together anew."""
        in_use = cache(lambda: "\n".join(map(in_words, texts_in_requests([other.request for other in played]))))

        @cache
        def was_deleted(text: str, recording: Recording) -> bool:
            removed = self._history.removed_since(recording)
            if removed is None:
                return False
            phrases = [phrase for phrase in phrases_in(text) if phrase in removed.deleted]
            phrases = [phrase for phrase in phrases if not removed.added.issuperset(phrase.split())]
            return any(not self._source.count(phrase) and f" {phrase} " not in in_use() for phrase in phrases)

        return {
            exchange
            for exchange in unplayed
            if any(was_deleted(text, exchange.recording) for text in texts_in_requests([exchange.request]))
        }

    def _following(self, gone: set[Exchange], left: Sequence[Exchange], played: Sequence[Exchange]) -> set[Exchange]:
        """Those that quote a reply which will never be given again: later turns, and calls that are chained to it."""
        if not left:
            return set()
        held = {exchange: canonical(exchange.request.thread.messages()) for exchange in left}
        everything = "\n".join(held.values())
        in_json = {canonical(quote)[1:-1]: quote for quote in _said_in(gone) - _said_in([*left, *played])}
        quoted = [text for text, quote in in_json.items() if text in everything and not self._source.count(quote)]
        return {exchange for exchange in left if any(text in held[exchange] for text in quoted)}


def _said_in(exchanges: Collection[Exchange]) -> set[str]:
    return {text for exchange in exchanges for text in texts_of(exchange.reply) if len(text) >= _SHORTEST_QUOTE}
