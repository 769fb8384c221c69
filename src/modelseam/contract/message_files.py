"""Reads a file that holds a list of messages, in YAML or JSON."""

import re
from functools import cached_property
from typing import Any, Protocol

from modelseam.apis.fields import tool_call
from modelseam.contract.model import HistorySlot, MediaSlot, MessageTemplate
from modelseam.errors import ConfigError
from modelseam.files.document import Document
from modelseam.jsondata import KeyPath
from modelseam.messages import ToolCall, ToolResult
from modelseam.templates.template import Template

Templates = list[MessageTemplate | HistorySlot]
_STARTS_A_BLOCK = re.compile(r":\s+([|>])[-+0-9]*\s*(#.*)?$")


class CompileText(Protocol):
    def __call__(self, text: str, first_line: int, *, keeps_lines: bool) -> Template: ...


class MessageDocument(Document):
    """A bare list of messages reads as if it stood under `messages`."""

    def __init__(self, file: str, text: str) -> None:
        super().__init__(file, text)
        self._source = text
        self._is_bare = isinstance(self.data, list)
        if self._is_bare:
            self.data = {"messages": self.data}

    def line(self, path: KeyPath) -> int:
        return super().line(path[1:] if self._is_bare else path)

    def start_of_text(self, path: KeyPath) -> tuple[int, bool]:
        """The line on which a text starts, and whether its own lines are lines of the file."""
        line = self.line(path)
        block = _STARTS_A_BLOCK.search(self._lines[line - 1]) if line <= len(self._lines) else None
        return (line + 1, block[1] == "|") if block else (line, False)

    @cached_property
    def _lines(self) -> list[str]:
        return self._source.split("\n")


def read_messages(document: MessageDocument, compile_text: CompileText) -> Templates:
    """The document must be valid under messages.schema.json."""
    return _MessageFile(document, compile_text).read()


class _MessageFile:
    def __init__(self, document: MessageDocument, compile_text: CompileText) -> None:
        self._document, self._compile_text = document, compile_text
        self._unanswered: dict[str, str] = {}  # the tool of each call that has had no result yet, by its id

    def read(self) -> Templates:
        written = self._document.data["messages"]
        templates = [self._entry(("messages", index), entry) for index, entry in enumerate(written)]
        self._note_unanswered(("messages", len(written) - 1))
        self._document.raise_any()
        return templates

    def _entry(self, at: KeyPath, entry: dict[str, Any]) -> MessageTemplate | HistorySlot:
        role, content = entry.get("role"), entry.get("content")
        if role != "tool":
            self._note_unanswered(at)
        if "history" in entry:
            if len(entry) > 1:
                self._document.note(at, "a `history` entry stands alone, with no `role` or `content`")
            return HistorySlot(entry["history"])
        if role is None or (content is None and "tool_calls" not in entry):
            self._document.note(at, "a message needs a `role` and a `content`")
            return MessageTemplate("user", ())
        for key, needed in (("tool_calls", "assistant"), ("tool_call_id", "tool")):
            if key in entry and role != needed:
                self._document.note((*at, key), f"`{key}` is only for the role {needed}")
        if role == "tool":
            return MessageTemplate(role, (self._result(at, entry),))
        calls = [self._call((*at, "tool_calls", index), call) for index, call in enumerate(entry.get("tool_calls", ()))]
        return MessageTemplate(role, (*self._content((*at, "content"), content, role), *calls))

    def _content(self, at: KeyPath, content: Any, role: str) -> list[Template | MediaSlot]:
        parts: list[Template | MediaSlot] = []
        for index, part in enumerate([{"text": content}] if isinstance(content, str) else content or ()):
            if ("text" in part) == ("media" in part):
                self._document.note((*at, index), "a part has either `text` or `media`")
                continue
            if "media" in part:
                if role != "user":
                    self._document.note((*at, index), "only a user's message can hold `media`")
                parts.append(MediaSlot(part["media"]))
                continue
            line, keeps_lines = self._document.start_of_text((*at, index, "text"))
            try:
                parts.append(self._compile_text(part["text"], line, keeps_lines=keeps_lines))
            except ConfigError as error:
                self._document.mistakes += error.mistakes
        return parts

    def _call(self, at: KeyPath, written: dict[str, Any]) -> ToolCall:
        call = tool_call(written["id"], written["function"]["name"], written["function"].get("arguments"))
        if not isinstance(call.arguments, dict):
            self._document.note((*at, "function", "arguments"), "the arguments must be a JSON object")
        self._unanswered[call.id] = call.name
        return call

    def _result(self, at: KeyPath, entry: dict[str, Any]) -> ToolResult:
        call_id, content = entry.get("tool_call_id", ""), entry.get("content")
        if call_id not in self._unanswered:
            self._document.note(at, "a tool's message needs the `tool_call_id` of a call just before it")
        if not isinstance(content, str):
            self._document.note((*at, "content"), "a tool's result must be text")
        return ToolResult(call_id, self._unanswered.pop(call_id, ""), str(content))

    def _note_unanswered(self, at: KeyPath) -> None:
        for call_id in self._unanswered:
            self._document.note(at, f'the tool call "{call_id}" has no result; add a message with the role tool')
        self._unanswered.clear()
