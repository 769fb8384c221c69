"""The contract's `prompts`, and the files that they name."""

import posixpath
from collections.abc import Callable, Mapping
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from modelseam.apis import DIALECTS
from modelseam.bounds import RENDERED_CHARS
from modelseam.contract.calls import prompt_sha, render_messages, sha256, var_mistakes
from modelseam.contract.endpoints import params_mistakes
from modelseam.contract.model import Case, Endpoint, Limits, Prompt, PromptFile
from modelseam.contract.schema_files import SchemaFiles
from modelseam.durations import parse_duration
from modelseam.errors import ConfigError, Mistake, closest, suggest
from modelseam.files.bundled import bundled_text
from modelseam.files.document import Document
from modelseam.files.folder import Folder, tidy_path
from modelseam.files.validation import validate
from modelseam.findings import Message
from modelseam.jsondata import KeyPath
from modelseam.schemas.validator import JsonSchema
from modelseam.templates import compile_template
from modelseam.templates.template import Template

T = TypeVar("T")
Templates = list[tuple[str, Template]]

MESSAGE_FILE_ENDINGS = (".yml", ".yaml")


def read_limits(written: Mapping[str, Any], inherited: Limits) -> Limits:
    own: Any = {key: parse_duration(value) if isinstance(value, str) else int(value) for key, value in written.items()}
    return inherited._replace(**own) if own else inherited


def built_in_prompt(name: str, endpoints: tuple[str, ...] = (), limits: Limits | None = None) -> Prompt:
    text = bundled_text(f"prompts/{name}.txt")
    file = PromptFile(f"prompts/{name}.txt", text, sha256(text))
    templates = (("user", compile_template(text, "jinja")),)
    cases = (Case("default", (Message("user", text),)),)
    return Prompt(name, endpoints, {"prompt": file}, file.sha256, templates, limits or Limits(), cases)


@cache
def repair_template() -> Template:
    return built_in_prompt("repair").templates[0][1]


def read_templates(file: PromptFile, role: str, kind: str) -> Templates:
    if not file.text or file.text.isspace():
        raise ConfigError(Mistake("the prompt is empty; write it, or remove it from the contract", file.path, 1))
    if role == "system" or not file.path.endswith(MESSAGE_FILE_ENDINGS):
        return [(role, compile_template(file.text, kind, file.path))]
    document = Document(file.path, file.text)
    validate(document, "messages")
    document.raise_any()
    templates = []
    for index, message in enumerate(document.data["messages"]):
        try:
            templates.append((message["role"], compile_template(message["content"], kind, file.path)))
        except ConfigError as error:
            document.note(("messages", index, "content"), error.mistakes[0].message)
    document.raise_any()
    return templates


class PromptReader:
    """Notes every mistake in the contract's document, and reads on."""

    def __init__(
        self, document: Document, spoiled: set[KeyPath], folder: Folder, endpoints: Mapping[str, Endpoint]
    ) -> None:
        self._document, self._folder, self._endpoints = document, folder, endpoints
        self._spoiled = {path[:3] for path in spoiled}
        self.schemas = SchemaFiles(folder)
        self.limits = read_limits(document.data.get("limits", {}), Limits())
        self._rendered_chars = 0
        self._files: dict[tuple[str, str, str], tuple[PromptFile, Templates]] = {}

    def read(self, name: str, fields: Mapping[str, Any], with_cases: bool) -> Prompt | None:
        at = ("prompts", name)
        endpoints = self._endpoint_names(at, fields)
        schema = self._schema(at, fields)
        if self._spoiled and not self._spoiled.isdisjoint([(*at, "file"), (*at, "system"), (*at, "template")]):
            return None
        kind, default_file = fields.get("template", "jinja"), f"prompts/{name}.txt"
        parts = {"system": self._part((*at, "system"), fields["system"], "system", kind)} if "system" in fields else {}
        parts["prompt"] = self._part((*at, "file"), fields.get("file", default_file), "user", kind)
        read = {part: found for part, found in parts.items() if found}
        if len(read) < len(parts):
            return None
        files = {part: file for part, (file, _) in read.items()}
        prompt = Prompt(
            name=name,
            endpoints=endpoints,
            files=files,
            sha=prompt_sha(files),
            templates=tuple(template for _, templates in read.values() for template in templates),
            limits=read_limits(fields.get("limits", {}), self.limits),
            schema=schema,
            params=fields.get("params", {}),
            tool=fields.get("tool"),
            native_schema=fields.get("native_schema", False),
            unwrap=fields.get("unwrap", False),
            repair=fields.get("repair", True),
            stale_max_age=parse_duration(fields["stale_max_age"]) if "stale_max_age" in fields else None,
        )
        if not with_cases or (*at, "cases") in self._spoiled:
            return prompt
        is_text = not fields.keys() & {"schema", "tool"} and (*at, "schema") not in self._spoiled
        cases = fields.get("cases") or {"default": None}
        return prompt._replace(
            cases=tuple(self._case(prompt, case, given or {}, is_text) for case, given in cases.items())
        )

    def _endpoint_names(self, at: KeyPath, fields: Mapping[str, Any]) -> tuple[str, ...]:
        written = fields.get("endpoint") or islice(self._endpoints, 1)
        names = (written,) if isinstance(written, str) else tuple(written)
        for name in names:
            if name not in self._endpoints:
                self._unknown_endpoint((*at, "endpoint"), name)
            elif not DIALECTS[self._endpoints[name].api].takes_schemas:
                for key in filter(fields.get, ("tool", "native_schema")):
                    self._document.note((*at, key), f'the custom endpoint "{name}" cannot take `{key}`; remove it')
        for name, params in fields.get("params", {}).items():
            if name not in self._endpoints:
                self._unknown_endpoint((*at, "params", name), name)
                continue
            for key, message in params_mistakes(params, self._endpoints[name].api):
                self._document.note((*at, "params", name, key), message)
        return names

    def _unknown_endpoint(self, at: KeyPath, name: str) -> None:
        if self._endpoints:
            self._document.note(at, f'there is no endpoint "{name}"; {suggest(name, self._endpoints)}')

    def _schema(self, at: KeyPath, fields: Mapping[str, Any]) -> JsonSchema | None:
        written = fields.get("schema")
        if written is None:
            if fields.get("native_schema") and (*at, "schema") not in self._spoiled:
                self._document.note((*at, "native_schema"), "`native_schema` needs a `schema`; add one")
            return None
        at = (*at, "schema")
        if isinstance(written, str):
            return self._attempt(at, written, lambda: self.schemas.from_file(tidy_path(written)))
        return self._attempt(at, "", lambda: self.schemas.compile(written, self._document, at))

    def _part(self, at: KeyPath, written: str, role: str, kind: str) -> tuple[PromptFile, Templates] | None:
        path = tidy_path(written)

        def read() -> tuple[PromptFile, Templates]:
            text = self._folder.read(path)
            file = PromptFile(path, text, sha256(text))
            self._files[path, role, kind] = file, read_templates(file, role, kind)
            return self._files[path, role, kind]

        return self._files.get((path, role, kind)) or self._attempt(at, path, read)

    def _case(self, prompt: Prompt, name: str, fields: Mapping[str, Any], is_text: bool) -> Case:
        at = ("prompts", prompt.name, "cases", name)
        values = fields.get("vars") or {}
        expect = (fields["expect"],) if "expect" in fields else ()
        if expect and is_text and not isinstance(expect[0], str):
            message = "with no `schema` the value is text, so `expect` must be text too; put it in quotes"
            self._document.note((*at, "expect"), message)
        try:
            case = Case(name, render_messages(prompt, values), expect)
        except ConfigError as error:
            about_vars = list(var_mistakes(prompt, values))
            for var, message in about_vars:
                self._document.note((*at, "vars", var), f'case "{name}": {message}')
            if not about_vars:
                self._document.mistakes += [m._replace(message=f'case "{name}": {m.message}') for m in error.mistakes]
            return Case(name, ())
        self._rendered_chars += sum(len(message.content) for message in case.messages)
        if self._rendered_chars > RENDERED_CHARS:
            self._document.note(at, f"all cases together render past the limit of {RENDERED_CHARS:,} characters")
            self._document.raise_any()
        return case

    def _attempt(self, at: KeyPath, path: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except FileNotFoundError:
            meant = closest(path, self._neighbours(path), 0.75)
            advice = f'did you mean "{meant}"?' if meant else f"create it, or name another in `{at[-1]}`"
            self._document.note(at, f"the file {path} does not exist; {advice}")
        except ConfigError as error:
            for mistake in error.mistakes:
                if mistake.line:
                    self._document.mistakes.append(mistake)
                else:
                    self._document.note(at, str(mistake))
        return None

    def _neighbours(self, path: str) -> list[str]:
        if len(self._document.mistakes) > 20:  # comparing every missing file with every other is quadratic
            return []
        files = self._folder.walk(posixpath.dirname(path) or ".", deep=False)
        return [name for name in files if ".golden." not in name]
