"""Joins the fragments of tool calls in a chat-completions stream, which servers number and repeat in many ways."""

from typing import Any

from modelseam.apis.fields import Json, event_index, optional
from modelseam.jsondata import parse_json

_MOST_RESTARTS_TRIED = 20  # each try parses all that came before


class _Call:
    def __init__(self) -> None:
        self.name: Any = None
        self.fields: Json = {}  # its id, and any signature
        self.fragments: list[str] = []
        self.value: Any = None  # arguments that came as an object
        self._tries = 0

    def is_whole(self) -> bool:
        if self.value is not None:
            return True
        if not self.fragments or not self.fragments[-1].rstrip().endswith("}") or self._tries > _MOST_RESTARTS_TRIED:
            return False
        self._tries += 1
        try:
            return isinstance(parse_json("".join(self.fragments).encode()), dict)
        except ValueError:
            return False

    @property
    def arguments(self) -> Any:
        return "".join(self.fragments) if self.fragments else self.value


class StreamedToolCalls:
    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._open: dict[int, _Call] = {}

    @property
    def is_empty(self) -> bool:
        return not self._calls

    def add(self, deltas: list[Json]) -> None:
        for delta in deltas:
            function = optional(delta.get("function"), dict, "tool_calls[].function")
            arguments = function.get("arguments")
            call = self._call_for(delta, function.get("name"), arguments)
            given = {key: value for key, value in delta.items() if value and key not in ("function", "index")}
            call.fields = given | call.fields
            if isinstance(arguments, dict):
                call.value = arguments
            elif arguments not in (None, ""):
                call.fragments.append(str(arguments))

    def _call_for(self, delta: Json, name: Any, arguments: Any) -> _Call:
        """The call that a delta goes on with, or a new one."""
        call = self._open.get(event_index(delta))
        if call is None:
            return self._start(delta, name)
        opens_an_object = isinstance(arguments, dict) or str(arguments).startswith("{")
        if opens_an_object and call.is_whole():
            if call.arguments not in ("{}", {}) or name not in (None, "", call.name):
                return self._start(delta, name or call.name)  # the next call, or the same one sent again
            call.fragments, call.value = [], None  # what it had was only a placeholder
        elif name and call.name and name != call.name:
            has_another_id = delta.get("id") not in (None, "", call.fields.get("id"))
            if has_another_id or call.arguments is not None:
                return self._start(delta, name)
            # The name itself comes in pieces, or is sent again as it grows.
            call.name = name if str(name).startswith(str(call.name)) else f"{call.name}{name}"
        elif name and call.name and call.is_whole():
            return self._start(delta, name)
        call.name = call.name or name
        return call

    def _start(self, delta: Json, name: Any) -> _Call:
        call = self._open[event_index(delta)] = _Call()
        call.name = name
        self._calls.append(call)
        return call

    def whole(self) -> list[Json]:
        """A call that was sent again under its id counts once. One that is only a repeated name does not count."""
        calls: list[_Call] = []
        for call in self._calls:
            if not (calls and _repeats(call, calls[-1])):
                calls.append(call)
        return [call.fields | {"function": {"name": call.name, "arguments": call.arguments}} for call in calls]


def _repeats(call: _Call, before: _Call) -> bool:
    call_id = call.fields.get("id")
    if call.name != before.name or call_id not in (None, before.fields.get("id")):
        return False
    return call.arguments is None or (call_id is not None and call.arguments == before.arguments)
