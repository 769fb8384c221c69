"""Which of the exchanges that a command did not send are known to be of no more use.

Not being sent shows nothing: the test may have been skipped, or left out of the run. So an exchange counts as gone
only where the source shows that the program can no longer send it.
"""

from collections.abc import Sequence
from functools import cache
from itertools import islice

from modelseam.evidence.collection import Evidence
from modelseam.evidence.explaining.nearest import Nearest
from modelseam.evidence.model import Exchange, Recording, by_recording
from modelseam.evidence.pruning.edits import Edits
from modelseam.evidence.requests import texts_in_requests
from modelseam.sources.files import in_words
from modelseam.sources.removed import History, phrases_in

_MOST_SEARCHES = 300


class Gone:
    def __init__(self, evidence: Evidence) -> None:
        self._source, self._history, self._masks = evidence.source, History(evidence.folder), evidence.masks

    def among(self, unplayed: Sequence[Exchange], played: Sequence[Exchange], new: Sequence[Exchange]) -> set[Exchange]:
        """`new` are those of `played` that may be edits of the unplayed ones."""
        edited = self._edited(unplayed, played, new)
        return edited | self._deleted([exchange for exchange in unplayed if exchange not in edited], played)

    def _edited(
        self, unplayed: Sequence[Exchange], played: Sequence[Exchange], new: Sequence[Exchange]
    ) -> set[Exchange]:
        """Those that hold text or a setting which the source now has in another form."""
        edits = Edits(self._source, self._history, self._masks, new)
        left, seen = list(unplayed), set[tuple[Recording, str]]()
        nearest = Nearest(left, (), self._masks)
        # Each kind comes early, so that a long run of one prompt does not use up the searches.
        firsts = [exchanges[0] for exchanges in by_recording(new).values()]
        for exchange in islice(dict.fromkeys([*firsts, *new]), _MOST_SEARCHES):
            near, found = nearest.to(exchange.request) or (None, [])
            old = near.saved if near else None
            if not isinstance(old, Exchange) or (old.recording, repr(found)) in seen:
                continue
            seen.add((old.recording, repr(found)))
            for holds in edits.shown_by(old, exchange.request, found):
                if not any(holds(other.request) for other in played):
                    left = [other for other in left if not holds(other.request)]
                    nearest = Nearest(left, (), self._masks)
        return set(unplayed) - set(left)

    def _deleted(self, unplayed: Sequence[Exchange], played: Sequence[Exchange]) -> set[Exchange]:
        """Those with a phrase that was deleted from the repository, and not moved or put together anew."""
        in_use = cache(lambda: "\n".join(map(in_words, texts_in_requests([other.request for other in played]))))

        @cache
        def was_deleted(text: str, recording: Recording) -> bool:
            removed = self._history.removed_since(recording.path)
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
