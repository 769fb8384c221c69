"""A client that hands each request to the mock in memory, for replaying goldens.

The request is encoded, matched, answered, limited in size, decoded and judged as any other. Only the socket is left
out: between two parts of one process it shows nothing about the contract, and it took a third of the time of `check`.
"""

from collections.abc import Callable

from modelseam.calling.client import Client, outgoing
from modelseam.calling.transport.deadline import Cancel
from modelseam.calling.transport.exchange import Exchange, Listeners
from modelseam.calling.transport.targets import Target
from modelseam.contract.calls import Call
from modelseam.contract.project import Project
from modelseam.findings import Reply
from modelseam.server.server import Incoming, Outgoing


class DirectClient(Client):
    """It cannot show a fault of the connection, so the mock must be set to give good replies."""

    def __init__(self, project: Project, mock_url: str, respond: Callable[[Incoming], Outgoing]) -> None:
        super().__init__(project, mock_url=lambda: mock_url)
        self._respond = respond

    def post(
        self,
        call: Call,
        target: Target,
        *,
        malformed: bool = False,
        cancel: Cancel | None = None,
        on_bytes: Callable[[int], object] | None = None,
    ) -> Reply:
        target, body = outgoing(call, target, malformed=malformed)
        exchange = Exchange(call.prompt.limits, Listeners(on_bytes=on_bytes))
        exchange.start()
        headers = {name.lower(): value for name, value in target.headers.items()}
        reply = self._respond(Incoming("POST", target.path, headers, body))
        exchange.add_head(reply.status, [("content-type", reply.content_type), *reply.headers.items()])
        exchange.finished = exchange.add_chunk(b"".join(reply.pieces))
        return exchange.reply()
