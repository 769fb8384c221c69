"""A prompt's `cases`: the vars to try it with, and what to expect."""

from collections.abc import Mapping
from typing import Any

from modelseam.bounds import RENDERED_CHARS
from modelseam.contract.calls import address
from modelseam.contract.file_settings import FileSettings, Setting
from modelseam.contract.model import Case, Endpoint, MediaSlot, MessageTemplate, Prompt
from modelseam.contract.named_files import NamedFiles
from modelseam.contract.rendering import render_messages, var_mistakes, var_names
from modelseam.contract.stubs import STUB, stubs_in
from modelseam.errors import ConfigError, Mistake, suggest
from modelseam.files.document import Document
from modelseam.files.folder import Folder, tidy_path
from modelseam.jsondata import KeyPath, show_path
from modelseam.messages import Media


class CaseReader:
    """Notes every mistake in the contract's document, and reads on."""

    def __init__(self, document: Document, folder: Folder, endpoints: Mapping[str, Endpoint]) -> None:
        self._document, self._folder, self._endpoints = document, folder, endpoints
        self._named_files = NamedFiles(document, folder)
        self._media: dict[str, Media] = {}
        self._rendered_chars = 0

    def read_all(
        self, prompt: Prompt, written: Mapping[str, Any], settings: FileSettings | None, *, answers_in_text: bool
    ) -> tuple[Case, ...]:
        """The rows of the file's `testData`, then the contract's cases. A case with a row's name adds to that row."""
        rows = settings.test_cases(var_names(prompt)) if settings else {}
        names = list(dict.fromkeys([*rows, *written])) or ["default"]
        return tuple(
            self._read(prompt, name, written.get(name) or {}, rows.get(name), answers_in_text) for name in names
        )

    def _read(
        self, prompt: Prompt, name: str, fields: Mapping[str, Any], row: Setting | None, answers_in_text: bool
    ) -> Case:
        at = ("prompts", prompt.name, "cases", name)
        case = Case(
            name=name,
            messages=(),
            expect=(fields["expect"],) if "expect" in fields else (),
            expect_tool=fields.get("expect_tool"),
            tool_results=fields.get("tool_results", {}),
        )
        self._check_expectations(at, prompt, case, answers_in_text)
        if not fields.get("allow_todo") and self._note_stubs(at, fields, row):
            return case
        values = self._vars(at, prompt, fields)
        if values is None:
            return case
        if row:
            values = row.value | values
        try:
            case = case._replace(messages=render_messages(prompt, values), vars=values)
            self._check_carried(prompt, case)
        except ConfigError as error:
            self._note_failure(at, prompt, values, error, None if fields else row)
        self._rendered_chars += sum(len(message.text) for message in case.messages)
        if self._rendered_chars > RENDERED_CHARS:
            self._document.note(at, f"all cases together render past the limit of {RENDERED_CHARS:,} characters")
            self._document.raise_any()
        return case

    def _note_stubs(self, at: KeyPath, fields: Mapping[str, Any], row: Setting | None) -> bool:
        """Returns whether the case has any."""
        problem = f'case "{at[-1]}" of prompt "{at[1]}" still has {STUB} in'
        advice = "write a real value, or if that word is meant, set `allow_todo: true` on the case"
        stubs = [path for key in ("vars", "files", "expect") for path in stubs_in(fields.get(key), (key,))]
        for path in stubs:
            self._document.note((*at, *path), f"{problem} {show_path(path, '')}; {advice}")
        if row and (in_row := next(stubs_in(row.value), None)):
            row._replace(at=(*row.at, *in_row)).note(f"{problem} {show_path(in_row, '')}; {advice}")
            return True
        return bool(stubs)

    def _check_expectations(self, at: KeyPath, prompt: Prompt, case: Case, answers_in_text: bool) -> None:
        expects_arguments = case.expect_tool and not case.tool_results
        if case.expect and answers_in_text and not expects_arguments and not isinstance(case.expect[0], str):
            message = "with no `schema` the value is text, so `expect` must be text too; put it in quotes"
            self._document.note((*at, "expect"), message)
        named: dict[KeyPath, str] = {(*at, "tool_results", tool): tool for tool in case.tool_results}
        if case.expect_tool:
            named[(*at, "expect_tool")] = case.expect_tool
        for path, tool in named.items():
            if tool not in prompt.tools:
                self._document.note(
                    path, f'the prompt has no tool "{tool}" under `tools`; {suggest(tool, prompt.tools)}'
                )

    def _check_carried(self, prompt: Prompt, case: Case) -> None:
        if not all(message.is_plain_text for message in case.messages):
            for name in self._endpoints.keys() & prompt.endpoints:
                address(prompt, self._endpoints[name], case.messages)

    def _vars(self, at: KeyPath, prompt: Prompt, fields: Mapping[str, Any]) -> dict[str, Any] | None:
        """With those of `files`. None if one of them cannot be read."""
        values = dict(fields.get("vars") or {})
        mistakes_before = len(self._document.mistakes)
        for var, written in fields.get("files", {}).items():
            place = (*at, "files", var)
            if var in values:
                self._document.note(place, f'"{var}" is under both `vars` and `files`; remove one')
            read = self._read_media if _holds_media(prompt, var) else self._folder.read
            paths = [written] if isinstance(written, str) else written
            contents = [self._named_files.read(place, tidy_path(path), read) for path in paths]
            values[var] = contents[0] if isinstance(written, str) else contents
        return values if len(self._document.mistakes) == mistakes_before else None

    def _read_media(self, path: str) -> Media:
        if path not in self._media:
            data = self._folder.read_bytes(path)
            try:
                self._media[path] = Media(data)
            except ConfigError:
                raise ConfigError(Mistake("this is not a PNG, JPEG, GIF, WebP or PDF file", path)) from None
        return self._media[path]

    def _note_failure(
        self, at: KeyPath, prompt: Prompt, values: Mapping[str, Any], error: ConfigError, row: Setting | None
    ) -> None:
        about_vars = list(var_mistakes(prompt, values))
        for var, message in about_vars:
            if row:
                row._replace(at=(*row.at, var)).note(f'case "{at[-1]}": {message}')
            else:
                self._document.note((*at, "vars", var), f'case "{at[-1]}": {message}')
        for mistake in () if about_vars else error.mistakes:
            message = f'case "{at[-1]}": {mistake.message}'
            if mistake.file:
                self._document.mistakes.append(mistake._replace(message=message))
            else:
                self._document.note(at, message)


def _holds_media(prompt: Prompt, var: str) -> bool:
    return any(MediaSlot(var) in each.parts for each in prompt.templates if isinstance(each, MessageTemplate))
