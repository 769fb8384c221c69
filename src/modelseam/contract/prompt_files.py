"""Reads a prompt's file: plain text, text with front matter, or a list of messages."""

import posixpath
import re
from functools import partial
from typing import NamedTuple

from modelseam.contract.file_settings import check_keys
from modelseam.contract.front_matter import split_front_matter
from modelseam.contract.includes import ReadText, find_included, folders_to_search
from modelseam.contract.message_files import MessageDocument, Templates, read_messages
from modelseam.contract.model import MessageTemplate, Prompt, PromptFile
from modelseam.contract.reading import Reading
from modelseam.errors import ConfigError, Mistake
from modelseam.files.document import Document
from modelseam.templates import compile_template
from modelseam.templates.template import Template

INCLUDE = "include:"  # starts the name under which an included file is pinned
_MARKDOWN = re.compile(r"\.(md|mdx|markdown)(\.\w+)?$", re.I)  # also as in `task.md.j2`
# Loose on purpose: a list of messages with a slip in it must be a mistake, and not be sent as text.
_JSON_MESSAGES = re.compile(r'[^\[{]*+(\[|\{.*?"messages"\s*:\s*\[)', re.S)
_JSON_ROLE = re.compile(r'"(role|history)"\s*:')


class ParsedFile(NamedTuple):
    templates: Templates
    settings: Document | None = None  # what the file says beside its messages, such as `model`

    @property
    def text_templates(self) -> list[Template]:
        return Prompt(name="", endpoints=(), files={}, sha="", templates=tuple(self.templates)).text_templates

    @property
    def included(self) -> dict[str, str]:
        """The text of each other file that its templates reach, by path."""
        return {each.file or "": each.text for template in self.text_templates for each in template.files}


def layout_of(file: PromptFile, role: str) -> str:
    """How a file is read unless `read_as` says otherwise."""
    ending = posixpath.splitext(file.path)[1].lower()
    if role != "system":
        if ending in (".yml", ".yaml"):
            return "messages"
        if ending == ".json" and _JSON_MESSAGES.match(file.text) and _JSON_ROLE.search(file.text):
            return "messages"
    return "front-matter" if _MARKDOWN.search(file.path) else "text"


def parse_prompt_file(file: PromptFile, role: str, reading: Reading, read: ReadText) -> ParsedFile:
    """`role` is that of a plain text. `read` gives the files that a template includes."""

    def compiled(text: str, first_line: int, *, keeps_lines: bool = True) -> Template:
        options = reading.options
        if reading.kind == "jinja" and "{%" in text:
            folders = list(reading.include_path) or _default_folders(file)
            options = options._replace(find_file=partial(find_included, read, folders))
        return compile_template(text, reading.kind, file.path, first_line, options, keeps_lines=keeps_lines)

    text, first_line, settings = file.text, file.first_line, None
    layout = "text" if file.is_inline else reading.read_as or layout_of(file, role)
    if layout == "messages" and text.strip():
        document = MessageDocument(file.path, text)
        check_keys(document, reading.ignore_keys, has_messages=True)
        return ParsedFile(read_messages(document, compiled), document)
    if layout == "front-matter" and (split := split_front_matter(file.path, text)):
        settings, text, first_line = split
        check_keys(settings, reading.ignore_keys, has_messages=False)
    if not text or text.isspace():
        problem = "the prompt is empty; write it, or remove it from the contract"
        raise ConfigError(Mistake(problem, file.path, file.first_line))
    return ParsedFile([MessageTemplate(role, (compiled(text, first_line),))], settings)


def _default_folders(file: PromptFile) -> list[str]:
    return ["prompts", ""] if file.is_inline else folders_to_search(file.path)
