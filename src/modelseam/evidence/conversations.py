"""Tells which conversation an exchange goes on."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from modelseam.evidence.model import Conversation, Exchange, Recording
from modelseam.evidence.requests import Request, canonical, texts_of

_TELLING_CHARS = 8  # a shorter text of a reply may stand in another request by chance
_MOST_AT_ONCE = 100  # conversations that began alike; a later turn of an older one begins a file of its own
_KEYWORD = re.compile(r"[a-z_.]*")  # such as "assistant", which every reply has


class OpenConversations:
    """Those of one recording that may yet go on."""

    def __init__(self) -> None:
        self._by_dialogue: dict[int, dict[Conversation, None]] = defaultdict(dict)
        self._last_places: dict[int, int] = {}  # of the conversation that each dialogue was last added to

    def continued_by(self, request: Request) -> Conversation | None:
        # Repeats are played in the order of their conversations, so a repeat may not join an earlier one.
        thread, earliest = request.thread, self._last_places.get(request.thread.dialogue, -1) + 1
        while thread.before and thread.before.dialogue:
            thread = thread.before
            waiting = list(islice(reversed(self._by_dialogue.get(thread.dialogue, {})), _MOST_AT_ONCE))
            new_text = canonical(request.thread.messages(skip=thread.length)) if waiting else ""
            quoted = {}
            for conversation in waiting:
                last = conversation.exchanges[-1]
                if conversation.place < earliest or last.request.thread.length >= request.thread.length:
                    continue
                # Several may have begun alike, if only with the same examples. A request repeats the reply of its own.
                chars = sum(len(text) for text in said_in(last) if canonical(text) in new_text)
                if chars or last.request.thread.dialogue == thread.dialogue:
                    quoted[conversation] = chars
            if quoted:
                return max(quoted, key=quoted.__getitem__)
        return None

    def add(self, conversation: Conversation, exchange: Exchange) -> None:
        for dialogue in _beginnings(conversation.exchanges[-1].request) if conversation.exchanges else ():
            self._by_dialogue[dialogue].pop(conversation, None)
        conversation.add(exchange)
        self._last_places[exchange.request.thread.dialogue] = conversation.place
        for dialogue in _beginnings(exchange.request):
            self._by_dialogue[dialogue][conversation] = None


def _beginnings(request: Request) -> set[int]:
    """What the next turn may begin with. It may spell the last message anew, as where a cache's marker moves on."""
    thread = request.thread
    return {thread.dialogue, thread.before.dialogue if thread.before else 0} - {0}


def said_in(exchange: Exchange) -> set[str]:
    """The texts by which a later request is known to repeat this reply: its answer, ids, arguments and reasoning."""
    own = {text for text in texts_of(exchange.reply) if len(text) >= _TELLING_CHARS and not _KEYWORD.fullmatch(text)}
    return own | {exchange.answer.text or "", *(name for name, _ in exchange.answer.calls)} - {""}


def grouped(recording: Recording, exchanges: Iterable[Exchange]) -> dict[Exchange, Conversation]:
    """New conversations of these exchanges, each under its first. They have no names yet."""
    conversations: dict[Exchange, Conversation] = {}
    still_open = OpenConversations()
    for exchange in exchanges:
        conversation = still_open.continued_by(exchange.request)
        if conversation is None:
            conversation = conversations[exchange] = Conversation(recording, "", len(conversations) + 1)
        still_open.add(conversation, exchange)
    return conversations
