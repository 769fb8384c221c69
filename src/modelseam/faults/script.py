"""Which fault each request is to get, and what came of showing it."""

import itertools
from collections.abc import Iterable, Iterator, Mapping

from modelseam.faults.good_reply import DoesNotApply, GoodReply
from modelseam.faults.table import MockFault, read_script
from modelseam.server.server import Outgoing
from modelseam.signals import Signal

FAULT_HEADER = "x-modelseam-fault"


class FaultScript:
    def __init__(self) -> None:
        self.not_applied: str | None = None  # why the last fault could not be shown
        self.longest_stall: float | None = None
        self.outwaited = False  # a client sat out a whole silence
        self._faults = _in_turn(())
        self._by_header: dict[str, Iterator[MockFault | None]] = {}

    def set(self, names: Iterable[str]) -> None:
        self._faults = _in_turn(names)

    def next(self, headers: Mapping[str, str]) -> MockFault | None:
        """Raises ConfigError if the request's own header names an unknown fault."""
        names = headers.get(FAULT_HEADER)
        if names and names not in self._by_header:
            self._by_header[names] = _in_turn([names])
        return next(self._by_header[names] if names else self._faults)

    def spoil(self, fault: MockFault, good: GoodReply) -> Outgoing | None:
        """None if the fault does not apply."""
        rules = good.prompt.recorded
        try:
            if rules and not rules.is_model_call and not fault.signal.startswith(("transport.", "error.")):
                raise DoesNotApply("no model replies to this call")
            reply = fault.spoil(good)
        except DoesNotApply as reason:
            self.not_applied = str(reason)
            return None
        if fault.signal is not Signal.TIMEOUT or reply.stall is None:
            return reply
        stall = reply.stall if self.longest_stall is None else min(reply.stall, self.longest_stall)
        return reply._replace(stall=stall, on_stall_end=self._stall_ended if stall == reply.stall else None)

    def _stall_ended(self, client_gave_up: bool) -> None:
        self.outwaited = self.outwaited or not client_gave_up
        if self.longest_stall is not None:
            self.longest_stall = 0.001  # the point is made; a client's retries need not wait too


def _in_turn(names: Iterable[str]) -> Iterator[MockFault | None]:
    script = read_script(names) or (None,)
    return itertools.chain(script, itertools.repeat(script[-1]))
