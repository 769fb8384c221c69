"""Answers a program from its recordings."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from modelseam.apis import mock_for
from modelseam.evidence.collection import Recordings
from modelseam.evidence.matching.player import Player
from modelseam.evidence.requests import Exchange
from modelseam.faults.good_reply import GoodReply
from modelseam.findings import Fault
from modelseam.intercept.addresses import Located
from modelseam.judge.body import BodyReader
from modelseam.messages import ModelResponse, Text, ToolCall
from modelseam.mock.sent import Sent, read_sent
from modelseam.server.server import Incoming, Outgoing

if TYPE_CHECKING:
    from modelseam.evidence.explaining.misses import Misses

_VERSION = re.compile(r"^(/openai|/api)?/v\d\w*(?=/)")


class Replay:
    """One run through the recordings, which starts at the first reply to each repeated request."""

    def __init__(self, recordings: Recordings, exchanges: Iterable[Exchange]) -> None:
        self.recordings = recordings
        self.player = Player(exchanges, recordings.masks)

    @cached_property
    def misses(self) -> "Misses":
        from modelseam.evidence.explaining.misses import Misses  # only a failure pays for it

        return Misses(self.recordings)

    def readings(self, incoming: Incoming, located: Located) -> Iterator[Sent]:
        """The request as its address gives it, and then as each recorded address that it may stand for.

        A caller may be given the mock's bare URL, and an endpoint's own URL may be unknown where nothing is recorded.
        """
        endpoints, scrubber = self.recordings.project.contract.endpoints, self.recordings.scrubber
        if located.endpoint:
            yield read_sent(incoming, located.endpoint, located.path, scrubber)
        elif incoming.origin:
            return
        bare = _VERSION.sub("", located.path)
        for name, path in self.player.addresses:
            is_another = name == located.endpoint.name and path != located.path if located.endpoint else True
            if is_another and _VERSION.sub("", path) == bare:
                yield read_sent(incoming, endpoints[name], path, scrubber)

    def outgoing(self, exchange: Exchange) -> Outgoing:
        raw = self.recordings.raw_reply(exchange)
        return Outgoing(raw.status, raw.content_type, raw.pieces, raw.streamed, raw.headers)

    def has_an_answer(self, exchange: Exchange) -> bool:
        return exchange.request.is_model_call and self.recordings.is_judged(exchange)

    def good_reply(self, exchange: Exchange) -> GoodReply:
        """The recorded reply in the form that a fault can spoil."""
        call = self.recordings.held_to_its_reply(exchange)
        reader = BodyReader(call.request, self.recordings.reply(exchange), call.endpoint.wire, call.prompt.limits)
        with suppress(Fault):  # an embedding has no answer to spoil, but its endpoint can still fail
            reader.read()
        prompt, rules = call.prompt, call.prompt.recorded
        if rules and rules.schemas and not call.request.schema and not rules.tool:
            prompt = prompt._replace(schema=next(iter(rules.schemas.values())), unwrap=rules.unwrap)
        api = mock_for(call.endpoint.api).for_path(call.endpoint.called_at).configured(call.endpoint.reply)
        # The mock writes the spoiled reply in its own words, which have no place for reasoning or a provider's reasons.
        said = reader.response
        parts = tuple(part for part in said.parts if isinstance(part, Text | ToolCall))
        model = said.model if isinstance(said.model, str) else call.endpoint.model_id()
        return GoodReply(api, call.request, ModelResponse(parts, "stop", said.usage, model), prompt)
