"""Reads one file that may be a prompt, in the way that the contract would."""

import posixpath
import re
from typing import Any, NamedTuple

from modelseam.adoption.finding import CODE_FILE
from modelseam.adoption.guessing import foreign_format, likely_kinds
from modelseam.contract.calls import sha256
from modelseam.contract.file_settings import unknown_keys
from modelseam.contract.front_matter import has_front_matter, split_front_matter
from modelseam.contract.message_files import MessageDocument
from modelseam.contract.model import PromptFile
from modelseam.contract.prompt_files import ParsedFile, layout_of, parse_prompt_file
from modelseam.contract.reading import Reading
from modelseam.errors import ConfigError
from modelseam.evidence.requests import texts_of
from modelseam.files.folder import Folder

_TEXT_ENDINGS = (".txt", ".md", ".mdx", ".markdown", ".prompt", ".j2", ".jinja", ".jinja2", ".njk", ".tmpl", ".tpl")
_ENDINGS = (*_TEXT_ENDINGS, ".template", ".xml", ".yml", ".yaml", ".json", "")
# An unknown key with one of these words in it probably changes the request, and so cannot just be ignored.
_SHAPES_THE_REQUEST = re.compile(
    r"tool|function|schema|response|config|param|setting|option|system|stop|seed|penalty|token|top_?k|reasoning|think",
    re.I,
)


class Unsuitable(Exception):
    """The file cannot be pinned as a prompt. The message says why."""


class Candidate(NamedTuple):
    file: PromptFile
    layout: str
    reading: Reading
    parsed: ParsedFile
    body: str  # the text that is a template

    @property
    def settings(self) -> dict[str, Any]:
        return self.parsed.settings.data if self.parsed.settings else {}


def read_candidate(folder: Folder, path: str, kinds: list[str] | None = None) -> Candidate:
    """Tries each of `kinds`, or else those that the text suggests. Raises Unsuitable."""
    ending = posixpath.splitext(path)[1].lower()
    if CODE_FILE.search(path):
        raise Unsuitable("it is code")
    if ending not in _ENDINGS and not foreign_format(path, ""):
        raise Unsuitable("it does not look like a prompt")
    try:
        text = folder.read(path)
        return _read(folder, PromptFile(path, text, sha256(text)), kinds)
    except FileNotFoundError:
        raise Unsuitable("it is a broken link") from None
    except ConfigError as error:
        first = error.mistakes[0]
        place = f"line {first.line}" if first.file == path else f"{first.file}, line {first.line}"
        problem = first.message.partition("; ")[0]
        raise Unsuitable(f"{problem} ({place})" if first.line else problem) from None


def _read(folder: Folder, file: PromptFile, kinds: list[str] | None) -> Candidate:
    if name := foreign_format(file.path, file.text):
        raise Unsuitable(f"it is {name}, which modelseam does not render exactly")
    layout = usual_layout = layout_of(file, "user")
    if layout == "text" and file.path.lower().endswith(".json"):
        raise Unsuitable("it is JSON, but not a list of messages")
    if layout == "text" and has_front_matter(file.text):
        layout = "front-matter"
    settings, body = _settings_and_body(file, layout)
    ignored = unknown_keys(settings)
    if risky := [key for key in ignored if _SHAPES_THE_REQUEST.search(key)]:
        raise Unsuitable(f"its key `{risky[0]}` may change the request, in a way that modelseam does not know")
    if not isinstance(settings.get("model", ""), str):
        raise Unsuitable(
            "its `model` is not a name, and so may change the request in a way that modelseam does not know"
        )
    reading = Reading(read_as=None if layout == usual_layout else layout, ignore_keys=tuple(ignored))
    errors = []
    for kind in kinds or likely_kinds(file.path, body):
        reading = reading._replace(kind=kind)
        try:
            return Candidate(file, layout, reading, parse_prompt_file(file, "user", reading, folder.read), body)
        except ConfigError as error:
            errors.append(error)
    raise errors[0]


def _settings_and_body(file: PromptFile, layout: str) -> tuple[dict[str, Any], str]:
    if layout == "front-matter" and (split := split_front_matter(file.path, file.text)):
        return split.front_matter.data if isinstance(split.front_matter.data, dict) else {}, split.body
    if layout != "messages":
        return {}, file.text
    data = MessageDocument(file.path, file.text).data
    if not isinstance(data, dict) or "messages" not in data:
        raise Unsuitable("it is YAML, but not a list of messages")
    return data, "\n".join(texts_of(data["messages"]))
