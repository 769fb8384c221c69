"""Carries out what the pruner has decided, and gives what is new its lasting name.

An edited prompt is a new kind of request, so it is first saved as a new recording. When the old one goes, the new one
takes its name, and each conversation the name and place of the one that it replaces. So a diff shows only the edit.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from modelseam.contract.recordings import FOLDER
from modelseam.evidence.collection import Evidence
from modelseam.evidence.conversations import grouped
from modelseam.evidence.explaining.likeness import ALIKE, kind_words, likeness, own_words
from modelseam.evidence.matching.masking import Masks
from modelseam.evidence.model import Conversation, Exchange, Recording
from modelseam.evidence.pruning.pruner import Run
from modelseam.evidence.requests import Request, canonical
from modelseam.evidence.storage import files
from modelseam.evidence.storage.entries import shared_by
from modelseam.evidence.storage.media import media_of
from modelseam.evidence.storage.naming import Namer, Names, unused_name
from modelseam.evidence.storage.saving import locked

_MOST_PAIRS = 50_000  # of recordings, that are weighed one by one


def tidy(evidence: Evidence, recordings: Sequence[Recording], run: Run, going: set[Exchange], *, prune: bool) -> None:
    """`recordings` are all that there are, with those that the command began."""
    masks, saved, played = evidence.masks, set(run.saved), {*run.saved, *run.replayed}
    files_before = [path for recording in recordings for path in recording.files]
    media_before = media_of(recordings) if going else set()
    state_before = {recording: (recording.name, recording.replaces) for recording in recordings}
    idle = {recording.name: recording for recording in recordings if played.isdisjoint(recording.exchanges)}
    emptied = {name: recording for name, recording in idle.items() if going.issuperset(recording.exchanges)}
    kept = [recording for recording in recordings if recording.exchanges and recording.name not in emptied]
    new = [recording for recording in kept if saved.issuperset(recording.exchanges)]
    recent = {*run.saved, *run.saved_earlier}
    unpaired = [recording for recording in kept if recent.issuperset(recording.exchanges) and not recording.replaces]
    _note_successors(unpaired, list(idle.values()))

    changed = []
    for recording in kept:
        predecessor = emptied.pop(recording.replaces or "", None)
        if predecessor:
            recording.name, recording.replaces = predecessor.name, predecessor.replaces
            new = [other for other in new if other is not recording]
        elif prune and recording.replaces not in idle:
            recording.replaces = None
        is_touched = predecessor or any(exchange in saved or exchange in going for exchange in recording.exchanges)
        if is_touched:
            _arrange(recording, predecessor, going, saved, recent, played, masks)
        if is_touched or state_before[recording] != (recording.name, recording.replaces):
            changed.append(recording)

    with locked(evidence.folder):
        _name_recordings(evidence, new, kept)
        for recording in changed:
            files.write(evidence.folder, recording)
        files.remove_unused_files(evidence.folder, files_before, kept)
        if going:
            evidence.media.remove(media_before - media_of(kept))


def _note_successors(new: Sequence[Recording], idle: Sequence[Recording]) -> None:
    """Pairs each new recording with the unplayed one that it is an edit of."""
    if not new or not idle:
        return
    words = {
        recording: (kind_words(recording.shared.request), own_words(recording.conversations[0].opening))
        for recording in (*new, *idle)
    }
    few_enough = len(new) * len(idle) <= _MOST_PAIRS
    by_question = {words[old][1]: [old] for old in idle}
    scored = []
    for recording in new:
        for old in idle if few_enough else by_question.get(words[recording][1], ()):
            low, high = sorted(map(likeness, words[recording], words[old]))
            if high >= ALIKE and recording.shared.request.is_model_call == old.shared.request.is_model_call:
                scored.append((high + low / 2, not old.replaces, recording, old))
    paired: set[Recording] = set()
    for _, _, recording, old in sorted(scored, key=lambda pair: pair[:2], reverse=True):
        if paired.isdisjoint((recording, old)):
            recording.replaces = old.replaces or old.name  # after a second edit, the name to keep is still the first
            paired |= {recording, old}


def _name_recordings(evidence: Evidence, new: Sequence[Recording], kept: Sequence[Recording]) -> None:
    """Only now is it known what sets each apart from all the others."""
    namer = Namer(evidence.masks.text, [recording.shared.request for recording in kept if not recording.replaces])
    taken = {*evidence.contract.prompts, *(recording.name for recording in kept)}
    for recording in new:
        if recording.name in evidence.contract.recordings.overrides:
            continue
        taken.remove(recording.name)
        opening, name = recording.conversations[0].opening, recording.name
        better = unused_name(recording.replaces, taken) if recording.replaces else namer.recording(opening, taken)
        if not any(evidence.folder.exists(f"{FOLDER}/{better}{ending}") for ending in ("", ".yml")):
            recording.name = better
        taken |= {name, recording.name}


def _arrange(
    recording: Recording,
    predecessor: Recording | None,
    going: set[Exchange],
    saved: set[Exchange],
    recent: set[Exchange],
    played: set[Exchange],
    masks: Masks,
) -> None:
    """Leaves out what goes, and gives each conversation its name and place."""
    lost = [
        conversation for conversation in (predecessor or recording).conversations if conversation.exchanges[0] in going
    ]
    if not going.isdisjoint(recording.exchanges):
        _regroup(recording, going)
    conversations = recording.conversations
    namer = Namer(masks.text, [conversation.opening for conversation in conversations])
    unnamed = [
        conversation
        for conversation in conversations
        if not conversation.name or conversation.exchanges[0] in saved or predecessor
    ]

    # An heir begins with the same words, or else would be given the same name.
    heirs = _heirs(
        lost,
        [conversation for conversation in conversations if conversation.exchanges[0] in played],
        lambda request: _opening_words(request, masks),
    )
    others = [*unnamed, *(conversation for conversation in conversations if conversation.exchanges[0] in recent)]
    others = [conversation for conversation in dict.fromkeys(others) if conversation not in heirs]
    heirs |= _heirs([old for old in lost if old not in heirs.values()], others, namer.conversation)
    for heir, old in heirs.items():
        heir.name, heir.place, heir.tag = old.name, old.place, old.tag
    unnamed = [conversation for conversation in unnamed if conversation not in heirs]
    named = set(conversations).difference(unnamed)
    names = Names(conversation.name for conversation in named)
    last_place = max((conversation.place for conversation in [*named, *lost]), default=0)
    for place, conversation in enumerate(unnamed, last_place + 1):
        conversation.name, conversation.place = names.take(namer.conversation(conversation.opening)), place
    conversations.sort(key=lambda conversation: conversation.place)


def _regroup(recording: Recording, going: set[Exchange]) -> None:
    """A turn that was recorded anew now joins the conversation whose old turn has gone."""
    old = {conversation.exchanges[0]: conversation for conversation in recording.conversations}
    new = grouped(recording, [exchange for exchange in recording.exchanges if exchange not in going])
    recording.conversations = list(new.values())
    # An old setting must not stay in the head, overruled by all. But each change of the head outdates other branches.
    shared = recording.shared.request
    is_head_in_use = any(_begins_with(conversation.opening, shared) for conversation in recording.conversations)
    if not is_head_in_use:
        recording.shared = shared_by(recording.exchanges[0])
    for first, conversation in new.items():
        if first in old:
            conversation.name, conversation.place, conversation.tag = old[first].name, old[first].place, old[first].tag
            if is_head_in_use and conversation.exchanges == old[first].exchanges:
                conversation.saved_at = old[first].saved_at


def _begins_with(request: Request, shared: Request) -> bool:
    has_settings = all(request.settings.get(key) == value for key, value in shared.settings.items())
    return has_settings and request.thread.shared_with(shared.thread) == shared.thread.length


def _opening_words(request: Request, masks: Masks) -> str:
    dialogue = request.thread.messages(skip=request.thread.system.length)
    return canonical(masks.value(dialogue or sorted(own_words(request))))


def _heirs(
    lost: Sequence[Conversation], candidates: Sequence[Conversation], key: Callable[[Request], Hashable]
) -> dict[Conversation, Conversation]:
    """Pairs those that have the same key, in their order."""
    waiting = defaultdict(list)
    for old in reversed(lost):
        waiting[key(old.opening)].append(old)
    keys = {conversation: key(conversation.opening) for conversation in candidates} if lost else {}
    return {conversation: waiting[own].pop() for conversation, own in keys.items() if waiting[own]}
