"""The contract's `prompts`."""

import posixpath
from collections.abc import Mapping
from itertools import islice
from typing import Any, NamedTuple

from modelseam.contract.calls import prompt_sha, sha256
from modelseam.contract.cases import CaseReader
from modelseam.contract.endpoints import params_mistakes
from modelseam.contract.model import Endpoint, Limits, OfferedTool, Prompt, PromptFile
from modelseam.contract.named_files import NamedFiles
from modelseam.contract.prompt_files import Templates, read_templates
from modelseam.contract.schema_files import SchemaFiles
from modelseam.durations import parse_duration
from modelseam.errors import suggest
from modelseam.files.document import Document
from modelseam.files.folder import Folder, tidy_path
from modelseam.jsondata import KeyPath
from modelseam.messages import Tool
from modelseam.schemas.validator import JsonSchema

_NO_ARGUMENTS = {"type": "object", "properties": {}}


class _Source(NamedTuple):
    file: PromptFile
    templates: Templates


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
        self._sources: dict[tuple[str, str, str], _Source] = {}
        self.schemas = SchemaFiles(folder)
        self.limits = read_limits(document.data.get("limits", {}), Limits())

    def read(self, name: str, fields: Mapping[str, Any], with_cases: bool) -> Prompt | None:
        at = ("prompts", name)
        endpoints = self._endpoint_names(at, fields)
        schema = self._schema((*at, "schema"), fields.get("schema"))
        tools = {tool: self._tool((*at, "tools", tool), each or {}) for tool, each in fields.get("tools", {}).items()}
        self._check_combinations(at, fields)
        sources = self._read_sources(at, fields)
        if sources is None:
            return None
        files = {part: source.file for part, source in sources.items()}
        beside = files.get("system") if "user" in fields else files["prompt"]
        prompt = Prompt(
            name=name,
            endpoints=endpoints,
            files=files,
            sha=prompt_sha(files),
            templates=tuple(template for source in sources.values() for template in source.templates),
            limits=read_limits(fields.get("limits", {}), self.limits),
            schema=schema,
            params=fields.get("params", {}),
            tool=fields.get("tool"),
            tools=tools,
            native_schema=fields.get("native_schema", False),
            unwrap=fields.get("unwrap", False),
            repair=fields.get("repair", True),
            stale_max_age=parse_duration(fields["stale_max_age"]) if "stale_max_age" in fields else None,
            template_kind=fields.get("template", "jinja"),
            folder=posixpath.dirname(beside.path) if beside else "prompts",
        )
        if not with_cases or self._is_spoiled(at, "cases", "tools"):
            return prompt
        in_text = not fields.keys() & {"schema", "tool"} and not self._is_spoiled(at, "schema")
        written = fields.get("cases") or {"default": None}
        cases = [self._cases.read(prompt, case, each or {}, answers_in_text=in_text) for case, each in written.items()]
        return prompt._replace(cases=tuple(cases))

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

    def _read_sources(self, at: KeyPath, fields: Mapping[str, Any]) -> dict[str, _Source] | None:
        """The prompt's texts, by part. None if one has a mistake."""
        if self._is_spoiled(at, "file", "system", "user", "template"):
            return None
        kind = fields.get("template", "jinja")
        sources = {}
        if "system" in fields:
            sources["system"] = self._from_file((*at, "system"), fields["system"], "system", kind)
        if "user" in fields:
            sources["prompt"] = self._from_contract((*at, "user"), fields["user"], kind)
        else:
            sources["prompt"] = self._from_file(
                (*at, "file"), fields.get("file", f"prompts/{at[-1]}.txt"), "user", kind
            )
        read = {part: source for part, source in sources.items() if source}
        return read if len(read) == len(sources) else None

    def _from_file(self, at: KeyPath, written: str, role: str, kind: str) -> _Source | None:
        def read(path: str) -> _Source:
            if (path, role, kind) not in self._sources:
                text = self._folder.read(path)
                file = PromptFile(path, text, sha256(text))
                self._sources[path, role, kind] = _Source(file, read_templates(file, role, kind))
            return self._sources[path, role, kind]

        return self._named_files.read(at, tidy_path(written), read)

    def _from_contract(self, at: KeyPath, text: str, kind: str) -> _Source | None:
        file = PromptFile(self._document.file, text, sha256(text), self._document.line(at), is_inline=True)
        return self._named_files.read(at, "", lambda _: _Source(file, read_templates(file, "user", kind)))
