"""Splits a stream, such as SSE or NDJSON, into JSON events. It works on the whole body, so reads cannot matter."""

import io
import re
from collections.abc import Iterator
from typing import Any

from modelseam.apis.wire import RawEvent
from modelseam.findings import Fault
from modelseam.judge.envelope import BOM, excerpt, parse_envelope
from modelseam.signals import Signal

_SSE_START = re.compile(rb"\s*+(data|event|id|retry|error)?:")
_KEEP_ALIVES = (b"ping", b"keepalive", b"keep-alive", b"heartbeat")


def looks_like_sse(body: bytes) -> bool:
    return bool(_SSE_START.match(body, len(BOM) if body.startswith(BOM) else 0))


def _lines(body: bytes) -> Iterator[bytes]:
    """Lines end at LF, CRLF or a lone CR, and keep their length so that offsets stay true."""
    if b"\r" in body:
        body = body.replace(b"\r\n", b" \n").replace(b"\r", b"\n")
    return io.BytesIO(body.removeprefix(BOM))


class Events:
    """Iterates over a stream's objects, and stops at the first thing that is wrong with it."""

    def __init__(self, body: bytes, framed: Iterator[RawEvent] | None = None) -> None:
        """`framed` is the body as its API has split it, where that has a framing of its own."""
        self._body, self._framed = body, framed
        self.offset = 0  # where the newest event ended
        self.said_done = False
        self.fault: Fault | None = None

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for name, data, whole in self._split():
            try:
                event = parse_envelope(data)
            except ValueError:
                yield from self._not_json(name, data.strip(), whole)
                if self.fault:
                    return
                continue
            if name == b"error" and not (type(event) is dict and "error" in event):
                yield {"error": event or "an error event with no message"}
            elif type(event) is dict:
                if name and "type" not in event:
                    event["type"] = name.decode(errors="replace")
                yield event
            elif type(event) is list:
                yield from (item for item in event if type(item) is dict)
            elif event is not None and name not in _KEEP_ALIVES:
                self.fault = Fault(Signal.BODY_WRONG_TYPE, f"a stream event is not an object: {excerpt(data)}")
                return

    def _not_json(self, name: bytes, data: bytes, whole: bool) -> Iterator[dict[str, Any]]:
        if data == b"[DONE]":
            self.said_done = True
        elif name == b"error":
            yield {"error": data.decode(errors="replace") or "an error event with no message"}
        elif not data or data.startswith(b":") or name in _KEEP_ALIVES or data.lower() in _KEEP_ALIVES:
            return
        elif data.startswith(b"{") and b"\n" in data:
            # Some servers put no blank line between events.
            lines = Events(data + b"\n" if whole else data)
            yield from lines
            self.said_done, self.fault = self.said_done or lines.said_done, lines.fault
        elif whole:
            self.fault = Fault(Signal.BODY_NOT_JSON, f"a stream event is not JSON: {excerpt(data)}")
        else:
            self.fault = Fault(Signal.INCOMPLETE, f"the stream ended in the middle of an event: {excerpt(data)}")

    def _split(self) -> Iterator[tuple[bytes, bytes, bool]]:
        """Yields each event's name, its data, and whether its framing was closed."""
        if self._framed is not None:
            return self._own_framing(self._framed)
        return self._sse() if looks_like_sse(self._body) else self._ndjson()

    def _own_framing(self, framed: Iterator[RawEvent]) -> Iterator[tuple[bytes, bytes, bool]]:
        try:
            for event in framed:
                self.offset = event.end
                yield event.name.encode(), event.data, True
        except Fault as fault:
            self.fault = fault

    def _ndjson(self) -> Iterator[tuple[bytes, bytes, bool]]:
        for line in _lines(self._body):
            self.offset += len(line)
            if not line.isspace():
                yield b"", line, line.endswith(b"\n")

    def _sse(self) -> Iterator[tuple[bytes, bytes, bool]]:
        name, offset = b"", 0
        data: list[bytes] = []
        bare: list[bytes] = []  # some servers report an error as plain JSON, outside any field
        for line in _lines(self._body):
            offset += len(line)
            if line.startswith(b"data:"):
                data.append(line[5:])
            elif line.isspace():
                self.offset = offset
                if data or name == b"error":
                    yield name, b"".join(data), True
                if bare:
                    yield b"", b"".join(bare), True
                    bare = []
                name, data = b"", []
            elif line.startswith(b"event:"):
                name = line[6:].strip()
            elif line.startswith(b"error:"):
                yield b"error", line[6:], True
            elif bare or line.startswith((b"{", b"[")):
                bare.append(line)
        self.offset = offset
        for rest in (data, bare):
            if rest:
                yield name, b"".join(rest), False
