"""Tells which conversation an exchange goes on."""

from collections import defaultdict
from collections.abc import Iterable

from modelseam.evidence.model import Conversation, Exchange, Recording
from modelseam.evidence.requests import Request, canonical, texts_of

_TELLING_CHARS = 8  # a shorter text of a reply may stand in another request by chance


class OpenConversations:
    """Those of one recording that may yet go on."""

    def __init__(self) -> None:
        self._by_dialogue: dict[int, dict[Conversation, None]] = defaultdict(dict)

    def continued_by(self, request: Request) -> Conversation | None:
        thread = request.thread
        while thread.before and thread.before.dialogue:
            thread = thread.before
            waiting = self._by_dialogue.get(thread.dialogue, ())
            shorter = [each for each in waiting if each.exchanges[-1].request.thread.length < request.thread.length]
            if shorter:
                # Several may have begun alike. The request repeats the reply of its own.
                new_text = canonical(request.thread.messages(skip=thread.length))
                return max(shorter, key=lambda conversation: _quoted(conversation.exchanges[-1], new_text))
        return None

    def add(self, conversation: Conversation, exchange: Exchange) -> None:
        for dialogue in _beginnings(conversation.exchanges[-1].request) if conversation.exchanges else ():
            self._by_dialogue[dialogue].pop(conversation, None)
        conversation.add(exchange)
        for dialogue in _beginnings(exchange.request):
            self._by_dialogue[dialogue][conversation] = None


def _beginnings(request: Request) -> set[int]:
    """What the next turn may begin with. It may spell the last message anew, as where a cache's marker moves on."""
    thread = request.thread
    return {thread.dialogue, thread.before.dialogue if thread.before else 0} - {0}


def _quoted(exchange: Exchange, request_text: str) -> int:
    said = {text for text in texts_of(exchange.reply) if len(text) >= _TELLING_CHARS} | {exchange.answer.text or ""}
    return sum(len(text) for text in said if canonical(text) in request_text)


def grouped(recording: Recording, exchanges: Iterable[Exchange]) -> dict[Exchange, Conversation]:
    """New conversations of these exchanges, each under its first. They have no names yet."""
    conversations: dict[Exchange, Conversation] = {}
    still_open = OpenConversations()
    for exchange in exchanges:
        conversation = still_open.continued_by(exchange.request)
        if conversation is None:
            conversation = conversations[exchange] = Conversation(recording, "")
        still_open.add(conversation, exchange)
    return conversations
