"""Reads a prompt's schema. A `$ref` reaches files of the repository, and never the network."""

import posixpath
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import jsonschema_rs

from modelseam.errors import ConfigError, Mistake, suggest
from modelseam.files.document import Document
from modelseam.files.folder import Folder, tidy_path
from modelseam.jsondata import KeyPath, show_path
from modelseam.schemas.validator import JsonSchema

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")


class SchemaFiles:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._base = Path(folder.path).as_uri().rstrip("/") + "/"
        self._documents: dict[str, Document] = {}
        self._compiled: dict[str, JsonSchema] = {}

    def document(self, name: str) -> Document:
        name = tidy_path(name)
        if name not in self._documents:
            document = Document(name, self._folder.read(name))
            document.raise_any()
            self._documents[name] = document
        return self._documents[name]

    def from_file(self, name: str) -> JsonSchema:
        if name not in self._compiled:
            document = self.document(name)
            self._compiled[name] = self.compile(document.data, document, (), Path(self._folder.path, name).as_uri())
        return self._compiled[name]

    def compile(self, schema: Any, document: Document, path: KeyPath, uri: str | None = None) -> JsonSchema:
        """`document` and `path` say where the schema is written."""
        if not isinstance(schema, dict | bool):
            raise ConfigError(Mistake("a schema must be a mapping", document.file, document.line(path)))
        try:
            return JsonSchema(schema, uri or self._base, self._retrieve)
        except jsonschema_rs.ValidationError as error:
            inner = tuple(error.instance_path)
            problem = error.message.partition("retrieving it failed: ConfigError: ")[2] or error.message
            if inner[-1:] == ("type",):
                problem = f'there is no type "{error.instance}"; {suggest(str(error.instance), _TYPES)}'
            elif inner[-1:] == ("required",):
                problem = "`required` is a list of names, written beside `properties`"
            message = f"{show_path(inner, 'schema')} is not valid JSON Schema: {problem[:300]}"
            raise ConfigError(Mistake(message, document.file, document.line(path + inner))) from None
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise ConfigError(
                Mistake(f"not a valid JSON Schema: {error}", document.file, document.line(path))
            ) from None

    def _retrieve(self, uri: str) -> Any:
        if not uri.startswith("file:///"):
            raise ConfigError(f"a $ref never reaches the network; copy {uri} into the repository")
        name = posixpath.relpath(unquote(uri.removeprefix("file://")), unquote(self._base.removeprefix("file://")))
        try:
            return self.document(name).data
        except FileNotFoundError:
            raise ConfigError(f"the $ref names {name}, which does not exist") from None
