"""What is done once a command has been recorded: deleting what is out of date, and passing its names on.

An edited prompt is a new kind of request, so it is first saved in a new file. When the old one is deleted, the new one
takes its name, and its exchanges take the names and places of those that they replace. So a diff shows only the edit.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from modelseam.contract.recordings import FOLDER
from modelseam.evidence.explaining.likeness import ALIKE, kind_words, likeness, own_words
from modelseam.evidence.matching.masking import Masks
from modelseam.evidence.pruning.gone import Gone
from modelseam.evidence.replies import echo_of, with_echo, without_echo
from modelseam.evidence.requests import Exchange, Recording, canonical
from modelseam.evidence.storage.files import read_recordings, shared_part, text_of
from modelseam.evidence.storage.lock import locked
from modelseam.evidence.storage.media import MediaFolder, media_of
from modelseam.evidence.storage.naming import exchange_name, unused_name
from modelseam.files.folder import Folder

_MOST_PAIRS = 50_000  # that are weighed one by one


class Run(NamedTuple):
    """What a command did with the exchanges, by their ids."""

    before: Collection[str]  # those that were there when it began
    played: Collection[str]  # replayed or saved
    outdated: Collection[str] = ()  # those that were to be recorded anew
    prunable: Collection[str] = ()  # those that the user has chosen to prune

    def unplayed(self, exchanges: Sequence[Exchange]) -> list[Exchange]:
        return [exchange for exchange in exchanges if exchange.id in self.before and exchange.id not in self.played]

    def fresh(self, exchanges: Sequence[Exchange]) -> list[Exchange]:
        return [exchange for exchange in exchanges if exchange.id not in self.before]


class Tidied(NamedTuple):
    deleted: list[str]  # ids of exchanges
    moved: dict[str, str]  # each kept exchange's id, and the one that it has now


def _to_delete(exchanges: Sequence[Exchange], run: Run, masks: Masks, gone: Gone | None) -> set[Exchange]:
    unplayed, fresh = run.unplayed(exchanges), run.fresh(exchanges)
    replaced = _recorded_anew([each for each in unplayed if each.id in run.outdated], fresh, masks)
    prunable = [each for each in unplayed if each.id in run.prunable]
    if gone is None or not prunable:
        return replaced.union(prunable)
    played = [each for each in exchanges if each.id in run.played]
    # An earlier `record` may have saved the edited prompt already.
    new = [each for each in played if each.id not in run.before or each.recording.replaces]
    return gone.among(prunable, played, new, replaced)


def tidy(folder: Folder, masks: Masks, run: Run, gone: Gone | None) -> Tidied:
    """Deletes what was recorded anew, and those of the prunable exchanges that were not played and are `gone`.

    With no `gone` to ask, all of those are deleted.
    """
    with locked(folder):
        recordings = read_recordings(folder)
        exchanges = [exchange for recording in recordings for exchange in recording.exchanges]
        doomed = _to_delete(exchanges, run, masks, gone)
        unplayed, fresh = set(run.unplayed(exchanges)), set(run.fresh(exchanges))
        ids, media_before = {exchange: exchange.id for exchange in exchanges}, media_of(exchanges)
        idle = {each.name for each in recordings if unplayed.issuperset(each.exchanges)}

        changed = _note_successors(recordings, unplayed, fresh)
        emptied = {each.name: each for each in recordings if doomed.issuperset(each.exchanges)}
        removed = set(emptied)
        for recording in [each for each in recordings if each.name not in emptied]:
            older, newer = recording.exchanges, [each for each in recording.exchanges if each in fresh]
            if predecessor := emptied.pop(recording.replaces or "", None):
                older, newer = predecessor.exchanges, recording.exchanges
                removed = (removed - {predecessor.name}) | {recording.name}
                recording.name, recording.replaces = predecessor.name, predecessor.replaces
            elif run.prunable and recording.replaces and recording.replaces not in idle:
                recording.replaces = None
            elif recording not in changed and doomed.isdisjoint(older):
                continue
            newer = [each for each in newer if each not in doomed]
            recording.exchanges = _in_their_places(older, newer, doomed, unplayed, masks)
            _share_anew(recording)
            folder.write(recording.path, text_of(recording))
        # Last, so that a kill leaves an exchange twice rather than not at all.
        for name in removed:
            os.unlink(os.path.join(folder.real_path(FOLDER), f"{name}.yml"))
        kept = [exchange for exchange in exchanges if exchange not in doomed]
        MediaFolder(folder).remove(media_before - media_of(kept))
        return Tidied([ids[each] for each in exchanges if each in doomed], {ids[each]: each.id for each in kept})


def _share_anew(recording: Recording) -> None:
    """Takes the head from the first exchange that is left. Else an old setting would stay there, overruled by all."""
    replies = [with_echo(each.request, each.reply, recording.echo) for each in recording.exchanges]
    first = recording.exchanges[0].request
    recording.share(shared_part(first), echo_of(first, replies[0]))
    for exchange, reply in zip(recording.exchanges, replies, strict=True):
        exchange.reply = without_echo(exchange.request, reply, recording.echo)


def _recorded_anew(outdated: Sequence[Exchange], fresh: Sequence[Exchange], masks: Masks) -> set[Exchange]:
    """One for each fresh exchange, since the command may have stopped before it came to a request's repeats."""

    def request(exchange: Exchange) -> tuple[str, bytes]:
        return exchange.request.endpoint, masks.digest(exchange.request)

    def last_words(exchange: Exchange) -> str:
        """What is left to know an exchange by, once the request has been edited by hand."""
        return canonical(exchange.request.thread.message or exchange.request.settings.get("input"))

    if not outdated:
        return set()
    unpaired, words = defaultdict(list), set(map(last_words, fresh))
    for exchange in fresh:
        unpaired[request(exchange)].append(exchange)
    replaced = set()
    for exchange in outdated:
        alike = unpaired[request(exchange)]
        twin = next((each for each in alike if masks.agree(exchange.request, each.request)), None)
        if twin:
            alike.remove(twin)
        if twin or (exchange.edited and last_words(exchange) in words):
            replaced.add(exchange)
    return replaced


def _note_successors(recordings: list[Recording], unplayed: set[Exchange], fresh: set[Exchange]) -> set[Recording]:
    """Pairs each new recording with the unplayed one that it is an edit of. Returns those that it changed."""
    new = [each for each in recordings if fresh.issuperset(each.exchanges)]
    idle = [each for each in recordings if unplayed.issuperset(each.exchanges)]
    if not new or not idle:
        return set()
    words = {each: (kind_words(each.shared), own_words(each.exchanges[0].request)) for each in new + idle}

    def score(one: Recording, other: Recording) -> float:
        if one.shared.is_model_call != other.shared.is_model_call:
            return 0.0
        kinds, questions = map(likeness, words[one], words[other])
        return max(kinds, questions) + min(kinds, questions) / 2 if max(kinds, questions) >= ALIKE else 0.0

    if len(new) * len(idle) <= _MOST_PAIRS:
        scored = [(score(one, other), one, other) for one in new for other in idle]
    else:
        by_question = {words[each][1]: each for each in idle}
        scored = [(1.0, one, by_question[words[one][1]]) for one in new if words[one][1] in by_question]
    paired: set[Recording] = set()
    for points, successor, predecessor in sorted(scored, key=lambda each: (-each[0], bool(each[2].replaces))):
        if points and successor not in paired and predecessor not in paired:
            # After a second edit with no prune between, the name to keep is still the first one.
            successor.replaces = predecessor.replaces or predecessor.name
            paired |= {successor, predecessor}
    return paired.intersection(new)


def _in_their_places(
    older: Sequence[Exchange], newer: Sequence[Exchange], doomed: set[Exchange], unplayed: set[Exchange], masks: Masks
) -> list[Exchange]:
    """The exchanges that are kept. Each of `newer` takes the name and place of the doomed one that is most like it."""
    heirs = _heirs([each for each in older if each in doomed], newer, masks)
    for old, new in heirs.items():
        new.name = old.name
    unpaired, moving = set(newer) - set(heirs.values()), set(newer)
    kept = [heirs.get(each, each) for each in older if each in heirs or (each not in doomed and each not in moving)]
    names = {each.name for each in kept}
    for exchange in (each for each in newer if each in unpaired):
        if exchange.name in names:
            exchange.name, _ = unused_name(exchange_name(exchange.request, masks), names)
        names.add(exchange.name)
        kept.append(exchange)

    # The replies to one request are played in the order of the file, so they keep the order in which the command
    # got them. Those that it did not come to are last.
    arrival = {each: number for number, each in enumerate([*(each for each in older if each not in moving), *newer])}
    repeats = defaultdict(list)
    for place, exchange in enumerate(kept):
        repeats[masks.digest(exchange.request)].append(place)
    for places in repeats.values():
        in_order = sorted((kept[place] for place in places), key=lambda each: (each in unplayed, arrival[each]))
        for place, name, exchange in zip(places, [kept[place].name for place in places], in_order, strict=True):
            kept[place], exchange.name = exchange, name
    return kept


def _heirs(doomed: Sequence[Exchange], newer: Sequence[Exchange], masks: Masks) -> dict[Exchange, Exchange]:
    def place(exchange: Exchange) -> tuple[int, str]:
        request = exchange.request
        return request.thread.length, canonical(masks.value(request.thread.message or request.settings.get("input")))

    waiting = defaultdict(list)
    for exchange in reversed(newer):
        waiting[place(exchange)].append(exchange)
    heirs = {old: waiting[place(old)].pop() for old in doomed if waiting[place(old)]}

    taken = set(heirs.values())
    olds, news = [each for each in doomed if each not in heirs], [each for each in newer if each not in taken]
    if len(olds) * len(news) > _MOST_PAIRS:
        return heirs | dict(zip(olds, news, strict=False))
    words = {each: own_words(each.request) for each in olds + news}
    scored = [(likeness(words[old], words[new]), old, new) for old in olds for new in news]
    for points, old, new in sorted(scored, key=lambda each: -each[0]):
        same_turn = old.request.thread.length == new.request.thread.length
        if points >= ALIKE and same_turn and old not in heirs and new not in taken:
            heirs[old] = new
            taken.add(new)
    return heirs
