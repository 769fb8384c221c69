"""What is said to a model and what it says back, in no API's spelling. The client, the judge and the mock share it."""

import base64
import hashlib
import json
import os
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from modelseam.bounds import MEDIA_BYTES, MIB
from modelseam.errors import ConfigError
from modelseam.findings import Usage

SYSTEM_ROLES = ("system", "developer")
OWN_CALL_ID = "modelseam_call_"  # starts the id that we give a tool call which came with none
PDF = "application/pdf"
_FILE_SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
    PDF: rb"%PDF-\d",
}


class Opaque(NamedTuple):
    """Something that one API understands and we do not, such as reasoning. It goes back to that API as it came."""

    api: str
    data: dict[str, Any]


class Text(NamedTuple):
    text: str
    extra: Opaque | None = None  # the part's other fields, such as a signature


class ToolCall(NamedTuple):
    """A model's wish to have a tool run. In a `ToolCalls` outcome, `arguments` are valid under the tool's schema."""

    id: str
    name: str
    arguments: Any
    raw_arguments: str | None = None  # where the API sends them as text
    extra: Opaque | None = None

    @property
    def arguments_text(self) -> str:
        return self.raw_arguments or json.dumps(self.arguments, ensure_ascii=False)


class ToolResult(NamedTuple):
    call_id: str
    name: str
    content: str


class Media:
    """An image or a PDF, from a path, from bytes, or at an http(s) URL that the provider fetches.

    `media_type` is needed only for a file that is not a PNG, JPEG, GIF, WebP or PDF.
    """

    def __init__(
        self, source: str | os.PathLike[str] | bytes, media_type: str | None = None, *, extra: Opaque | None = None
    ) -> None:
        self.extra = extra
        self.url: str | None = None
        self.data = b""
        if isinstance(source, str) and source.startswith(("http://", "https://")):
            self.url = source
            self.media_type = media_type or _type_in_url(source)
            return
        self.data = source if isinstance(source, bytes) else _read_file(source)
        if len(self.data) > MEDIA_BYTES:
            raise ConfigError(f"the image or PDF is past the limit of {MEDIA_BYTES // MIB} MiB")
        found = media_type or media_type_of(self.data)
        if found is None:
            raise ConfigError("this is not a PNG, JPEG, GIF, WebP or PDF; for another kind, give its `media_type`")
        self.media_type = found

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.url.encode() if self.url else self.data).hexdigest()

    @cached_property
    def base64(self) -> str:
        return base64.b64encode(self.data).decode()

    @property
    def as_url(self) -> str:
        return self.url or f"data:{self.media_type};base64,{self.base64}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Media) and self.sha256 == other.sha256

    def __hash__(self) -> int:
        return hash(self.sha256)

    def __repr__(self) -> str:
        return f"Media({self.media_type}, sha256 {self.sha256[:12]})"


def media_type_of(data: bytes) -> str | None:
    return next((name for name, signature in _FILE_SIGNATURES.items() if re.match(signature, data[:16])), None)


def _type_in_url(url: str) -> str:
    import mimetypes  # few programs send a URL

    return mimetypes.guess_type(url.partition("?")[0])[0] or "image/jpeg"


def _read_file(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(os.fspath(path), "rb") as file:
            return file.read(MEDIA_BYTES + 1)
    except (OSError, TypeError, ValueError) as error:
        raise ConfigError(f"cannot read the image or PDF: {str(error)[:300]}") from None


Part = Text | Media | ToolCall | ToolResult | Opaque


class Message(NamedTuple):
    role: str  # system | developer | user | assistant | tool
    parts: tuple[Part, ...]
    name: str | None = None  # of the speaker, which only chat completions can carry

    @property
    def text(self) -> str:
        return "".join([part.text for part in self.parts if isinstance(part, Text)])

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def is_plain_text(self) -> bool:
        return len(self.parts) == 1 and isinstance(self.parts[0], Text) and self.parts[0].extra is None


def text_message(role: str, text: str) -> Message:
    return Message(role, (Text(text),))


def result_message(call: ToolCall, result: Any) -> Message:
    """The message that answers a tool call. A result that is not text goes as JSON."""
    content = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, allow_nan=False)
    return Message("tool", (ToolResult(call.id, call.name, content),))


class Tool(NamedTuple):
    name: str
    description: str | None = None
    schema: Any = None  # of its arguments
    is_function: bool = True  # false for a tool that the API defines, such as a web search


class ModelRequest(NamedTuple):
    model: str | None
    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    tool_choice: str = "auto"  # auto | required | none
    forced_tool: str | None = None
    schema: Any = None  # of the answer; {} asks for any JSON
    params: Mapping[str, Any] = {}  # all the rest, in the API's own spelling
    stream: bool = False


class ModelResponse(NamedTuple):
    parts: tuple[Part, ...] = ()
    finish: Any = None  # the reason, as it was sent
    usage: Usage | None = None
    model: Any = None
    fingerprint: Any = None
    refusal: str | None = None
    cost: Any = None  # the provider's own figure, in US dollars

    @property
    def message(self) -> Message:
        return Message("assistant", self.parts)
