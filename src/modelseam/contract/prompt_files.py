"""Reads the text of a prompt's file into templates."""

from typing import Any

from modelseam.apis.fields import tool_call
from modelseam.contract.model import HistorySlot, MediaSlot, MessageTemplate, PromptFile
from modelseam.errors import ConfigError, Mistake
from modelseam.files.document import Document
from modelseam.files.validation import validate
from modelseam.jsondata import KeyPath
from modelseam.messages import ToolCall, ToolResult
from modelseam.templates import compile_template
from modelseam.templates.template import Template

Templates = list[MessageTemplate | HistorySlot]
MESSAGE_FILE_ENDINGS = (".yml", ".yaml")


def read_templates(file: PromptFile, role: str, kind: str) -> Templates:
    """A file's messages. `role` is that of a plain text, and `kind` the placeholder syntax."""
    if not file.text or file.text.isspace():
        problem = "the prompt is empty; write it, or remove it from the contract"
        raise ConfigError(Mistake(problem, file.path, file.first_line))
    if role == "system" or file.is_inline or not file.path.endswith(MESSAGE_FILE_ENDINGS):
        return [MessageTemplate(role, (compile_template(file.text, kind, file.path, file.first_line),))]
    return _MessageFile(Document(file.path, file.text), kind).read()


class _MessageFile:
    def __init__(self, document: Document, kind: str) -> None:
        self._document, self._kind = document, kind
        self._unanswered: dict[str, str] = {}  # the tool of each call that has had no result yet, by its id

    def read(self) -> Templates:
        document = self._document
        validate(document, "messages")
        document.raise_any()
        written = document.data["messages"]
        templates = [self._entry(("messages", index), entry) for index, entry in enumerate(written)]
        self._note_unanswered(("messages", len(written) - 1))
        document.raise_any()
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
            try:
                parts.append(compile_template(part["text"], self._kind, self._document.file))
            except ConfigError as error:
                self._document.note((*at, index), error.mistakes[0].message)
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
