"""Joins the fragments of tool calls in a chat-completions stream, which servers number and repeat in many ways."""

from typing import Any

from modelseam.apis.wire import Json, optional, slot
from modelseam.jsondata import parse_json

_MOST_RESTARTS_TRIED = 20  # each try parses all that came before


class _Call:
    def __init__(self) -> None:
        self.name: Any = None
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

    def add(self, deltas: list[Json]) -> None:
        for delta in deltas:
            function = optional(delta.get("function"), dict, "tool_calls[].function")
            name, arguments = function.get("name"), function.get("arguments")
            call = self._open.get(slot(delta))
            opens_an_object = isinstance(arguments, dict) or str(arguments).startswith("{")
            if call and opens_an_object and call.is_whole():
                if call.arguments in ("{}", {}) and name in (None, "", call.name):  # only a placeholder
                    call.fragments, call.value = [], None
                else:  # the next call, or the same one sent again
                    name, call = name or call.name, None
            elif call and name and call.name and (name != call.name or call.is_whole()):
                call = None
            if call is None:
                call = self._open[slot(delta)] = _Call()
                self._calls.append(call)
            call.name = call.name or name
            if isinstance(arguments, dict):
                call.value = arguments
            elif arguments not in (None, ""):
                call.fragments.append(str(arguments))

    def whole(self) -> list[Json]:
        return [{"function": {"name": call.name, "arguments": call.arguments}} for call in self._calls]
