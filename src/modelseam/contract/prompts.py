"""The contract's `prompts`."""

import posixpath
from collections.abc import Mapping
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from modelseam.contract.calls import prompt_sha, sha256
from modelseam.contract.cases import CaseReader
from modelseam.contract.endpoints import params_mistakes
from modelseam.contract.file_settings import FileSettings
from modelseam.contract.model import Endpoint, Limits, OfferedTool, Prompt, PromptFile
from modelseam.contract.named_files import NamedFiles
from modelseam.contract.prompt_files import INCLUDE, ParsedFile, parse_prompt_file
from modelseam.contract.reading import READING_KEYS, Reading, reading_of
from modelseam.contract.schema_files import SchemaFiles
from modelseam.durations import parse_duration
from modelseam.errors import suggest
from modelseam.files.document import Document
from modelseam.files.folder import Folder, tidy_path
from modelseam.jsondata import KeyPath, merge
from modelseam.messages import Tool
from modelseam.schemas.validator import JsonSchema

_NO_ARGUMENTS = {"type": "object", "properties": {}}


class _Source(NamedTuple):
    file: PromptFile
    parsed: ParsedFile


def read_limits(written: Mapping[str, Any], inherited: Limits) -> Limits:
    own: dict[str, Any] = {}
    for key, value in written.items():
        if isinstance(value, str):
            own[key] = parse_duration(value)
        else:
            own[key] = value if key == "cost" else int(value)
    return inherited._replace(**own) if own else inherited


class PromptReader:
    """Notes every mistake in the contract's document, and reads on."""

    def __init__(
        self, document: Document, spoiled: set[KeyPath], folder: Folder, endpoints: Mapping[str, Endpoint]
    ) -> None:
        self._document, self._folder, self._endpoints = document, folder, endpoints
        self._spoiled = {path[:3] for path in spoiled}
        self._named_files = NamedFiles(document, folder)
        self._cases = CaseReader(document, folder, endpoints)
        self._read_included = cache(folder.read)
        self._sources: dict[tuple[str, str, Reading], _Source] = {}
        self.schemas = SchemaFiles(folder)
        self.limits = read_limits(document.data.get("limits", {}), Limits())

    def read(self, name: str, fields: Mapping[str, Any], with_cases: bool) -> Prompt | None:
        at = ("prompts", name)
        endpoints = self._endpoint_names(at, fields)
        schema = self._schema((*at, "schema"), fields.get("schema"))
        tools = {tool: self._tool((*at, "tools", tool), each or {}) for tool, each in fields.get("tools", {}).items()}
        self._check_combinations(at, fields)
        reading = reading_of(fields)
        sources = self._read_sources(at, fields, reading)
        if sources is None:
            return None
        files = {part: source.file for part, source in sources.items()}
        beside = files.get("system") if "user" in fields else files["prompt"]
        for source in sources.values():
            for path, text in source.parsed.included.items():
                files[INCLUDE + path] = PromptFile(path, text, sha256(text))
        prompt = Prompt(
            name=name,
            endpoints=endpoints,
            files=files,
            sha=prompt_sha(files),
            templates=tuple(template for source in sources.values() for template in source.parsed.templates),
            limits=read_limits(fields.get("limits", {}), self.limits),
            schema=schema,
            params=fields.get("params", {}),
            tool=fields.get("tool"),
            tools=tools,
            native_schema=fields.get("native_schema", False),
            unwrap=fields.get("unwrap", False),
            repair=fields.get("repair", True),
            stale_max_age=parse_duration(fields["stale_max_age"]) if "stale_max_age" in fields else None,
            reading=reading,
            folder=posixpath.dirname(beside.path) if beside else "prompts",
        )
        documents = [source.parsed.settings for source in sources.values() if source.parsed.settings]
        settings = FileSettings(documents, self._document.mistakes) if documents else None
        if settings:
            prompt = self._with_settings(prompt, settings)
        if not with_cases or self._is_spoiled(at, "cases", "tools"):
            return prompt
        answers_in_json = prompt.schema or fields.keys() & {"schema", "tool"} or self._is_spoiled(at, "schema")
        cases = self._cases.read_all(prompt, fields.get("cases") or {}, settings, answers_in_text=not answers_in_json)
        return prompt._replace(cases=cases)

    def _with_settings(self, prompt: Prompt, settings: FileSettings) -> Prompt:
        """Adds what the prompt's files say beside their messages. The prompt's own `params` come after theirs."""
        settings.check_endpoints([self._endpoints[name] for name in prompt.endpoints if name in self._endpoints])
        params = dict(prompt.params)
        for name, endpoint in self._endpoints.items():
            if from_files := settings.params_for(endpoint):
                params[name] = merge(from_files, params.get(name, {}))
        prompt = prompt._replace(params=params)
        if asked := settings.schema or settings.any_json:
            if prompt.tool or (settings.any_json and prompt.native_schema):
                other = "tool" if prompt.tool else "native_schema"
                asked.note(f"the contract asks for JSON in another way, with `{other}`; remove that, {asked.way_out}")
            elif settings.schema and prompt.schema and prompt.schema.document != asked.value:
                asked.note(f"the contract gives this prompt another `schema`; remove that, {asked.way_out}")
            elif not prompt.schema:
                written = asked.value if settings.schema else {"type": "object"}
                at = ("prompts", prompt.name)
                schema = self._named_files.read(
                    at, "", lambda _: self.schemas.compile(written, asked.document, asked.at)
                )
                prompt = prompt._replace(schema=schema)
        return prompt._replace(native_schema=True) if settings.schema else prompt

    def _is_spoiled(self, at: KeyPath, *keys: str) -> bool:
        """Whether one of these keys had a mistake, about which nothing more should be said."""
        return bool(self._spoiled) and any((*at, key) in self._spoiled for key in keys)

    def _check_combinations(self, at: KeyPath, fields: Mapping[str, Any]) -> None:
        if fields.get("native_schema") and "schema" not in fields and not self._is_spoiled(at, "schema"):
            self._document.note((*at, "native_schema"), "`native_schema` needs a `schema`; add one")
        if "tool" in fields and "tools" in fields:
            advice = "for a structured answer after tools, use `schema` with `native_schema`"
            self._document.note((*at, "tool"), f"`tool` forces one call, so it cannot stand beside `tools`; {advice}")
        if "user" in fields and "file" in fields:
            self._document.note((*at, "user"), "`user` stands in place of `file`; remove one")

    def _endpoint_names(self, at: KeyPath, fields: Mapping[str, Any]) -> tuple[str, ...]:
        written = fields.get("endpoint") or islice(self._endpoints, 1)
        names = (written,) if isinstance(written, str) else tuple(written)
        for name in names:
            if name not in self._endpoints:
                self._unknown_endpoint((*at, "endpoint"), name)
            elif not self._endpoints[name].wire.takes_schemas:
                for key in filter(fields.get, ("tool", "tools", "native_schema")):
                    api = self._endpoints[name].api
                    self._document.note((*at, key), f'the {api} endpoint "{name}" cannot take `{key}`; remove it')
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

    def _schema(self, at: KeyPath, written: Any) -> JsonSchema | None:
        if written is None:
            return None
        if isinstance(written, str):
            return self._named_files.read(at, tidy_path(written), self.schemas.from_file)
        return self._named_files.read(at, "", lambda _: self.schemas.compile(written, self._document, at))

    def _tool(self, at: KeyPath, fields: Mapping[str, Any]) -> OfferedTool:
        schema = self._schema((*at, "schema"), fields.get("schema"))
        return OfferedTool(
            Tool(str(at[-1]), fields.get("description"), schema.document if schema else _NO_ARGUMENTS), schema
        )

    def _read_sources(self, at: KeyPath, fields: Mapping[str, Any], reading: Reading) -> dict[str, _Source] | None:
        """The prompt's texts, by part. None if one has a mistake."""
        if self._is_spoiled(at, "file", "system", "user", *READING_KEYS):
            return None
        sources = {}
        if "system" in fields:
            sources["system"] = self._from_file((*at, "system"), fields["system"], "system", reading)
        if "user" in fields:
            sources["prompt"] = self._from_contract((*at, "user"), fields["user"], reading)
        else:
            path = fields.get("file", f"prompts/{at[-1]}.txt")
            if "system" in fields and "file" not in fields and not self._folder.exists(path):
                advice = f"write it under `user`, name its `file`, or create {path}"
                self._document.note((*at, "system"), f'prompt "{at[-1]}" has no message from the user; {advice}')
                return None
            sources["prompt"] = self._from_file((*at, "file"), path, "user", reading)
        read = {part: source for part, source in sources.items() if source}
        return read if len(read) == len(sources) else None

    def _from_file(self, at: KeyPath, written: str, role: str, reading: Reading) -> _Source | None:
        def read(path: str) -> _Source:
            if (path, role, reading) not in self._sources:
                text = self._folder.read(path)
                self._sources[path, role, reading] = self._parsed(PromptFile(path, text, sha256(text)), role, reading)
            return self._sources[path, role, reading]

        return self._named_files.read(at, tidy_path(written), read)

    def _from_contract(self, at: KeyPath, text: str, reading: Reading) -> _Source | None:
        file = PromptFile(self._document.file, text, sha256(text), self._document.line(at), is_inline=True)
        return self._named_files.read(at, "", lambda _: self._parsed(file, "user", reading))

    def _parsed(self, file: PromptFile, role: str, reading: Reading) -> _Source:
        return _Source(file, parse_prompt_file(file, role, reading, self._read_included))
