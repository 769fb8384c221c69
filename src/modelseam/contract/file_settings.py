"""What a prompt's file says beside its messages: a model, parameters, a schema and test data.

The keys are those of GitHub's `.prompt.yml`. Each is checked, sent, or known to be for people. Any other is a mistake,
so that nothing in a pinned file is ignored in silence.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from modelseam.contract.model import Endpoint
from modelseam.errors import Mistake, closest
from modelseam.files.bundled import bundled_text
from modelseam.files.document import Document
from modelseam.files.validation import validate
from modelseam.jsondata import KeyPath, merge, parse_strict, type_name
from modelseam.model_names import same_model

# Each way that a file may spell a parameter, and its name in Wire.setting_paths.
_PARAMETERS = {
    "maxTokens": "max_tokens",
    "max_tokens": "max_tokens",
    "maxCompletionTokens": "max_completion_tokens",
    "max_completion_tokens": "max_completion_tokens",
    "temperature": "temperature",
    "topP": "top_p",
    "top_p": "top_p",
}
_SCHEMA_FIELDS = {"name": "schema_name", "description": "schema_description", "strict": "schema_strict"}


class Setting(NamedTuple):
    value: Any
    document: Document
    at: KeyPath
    mistakes: list[Mistake]  # of the whole contract, since several prompts may share the file

    def note(self, message: str) -> None:
        self.mistakes.append(Mistake(message, self.document.file, self.document.line(self.at)))

    @property
    def way_out(self) -> str:
        return f"or add `{self.at[0]}` to the prompt's `ignore_keys` in the contract"


@cache
def known_keys() -> frozenset[str]:
    return frozenset(json.loads(bundled_text("schemas/messages.schema.json"))["properties"])


def unknown_keys(data: Mapping[str, Any]) -> list[str]:
    return [key for key in data if key not in known_keys() and not key.startswith("x-")]


def check_keys(document: Document, ignored: Collection[str], *, has_messages: bool) -> None:
    """Removes the keys that the contract says to ignore, and raises ConfigError if the rest are not in order."""
    data = document.data
    if not isinstance(data, dict) or (has_messages and "messages" not in data):
        found = "has no `messages`" if isinstance(data, dict) else f"holds {type_name(data)}"
        wanted = "a list of messages, each with a role and content" if has_messages else "front matter with keys"
        document.note((), f"expected {wanted}, but the file {found}; to send it as it is, set `read_as: text`")
        document.raise_any()
    for key in ignored:
        if key != "messages" or not has_messages:
            data.pop(key, None)
    misplaced = [] if has_messages or "messages" not in data else ["messages"]
    for key in unknown_keys(data) + misplaced:
        advice = "if it changes nothing that is sent, add it to the prompt's `ignore_keys` in the contract"
        if meant := closest(key, known_keys() - data.keys(), 0.8):
            advice = f'did you mean "{meant}"? Or, {advice}'
        document.note((key,), f'unknown key "{key}"; {advice}')
        del data[key]
    validate(document, "messages")
    document.raise_any()


class FileSettings:
    """The settings of all the files of one prompt."""

    def __init__(self, documents: Sequence[Document], mistakes: list[Mistake]) -> None:
        self._settings: dict[str, Setting] = {}
        for document in documents:
            for name, setting in _settings_in(document, mistakes):
                earlier = self._settings.setdefault(name, setting)
                if earlier.value != setting.value:
                    place = f"{earlier.document.file}, line {earlier.document.line(earlier.at)}"
                    setting.note(f"`{setting.at[-1]}` is set to something else in {place}; remove one")
        self.schema = self._settings.get("schema")
        wanted = self._settings.get("responseFormat")
        self.any_json = wanted if wanted and wanted.value == "json_object" else None
        has_json_schema = any("jsonSchema" in document.data for document in documents)
        if wanted and (wanted.value == "json_schema") != has_json_schema:
            wanted.note("`responseFormat: json_schema` and `jsonSchema` go together; set both or neither")

    def check_endpoints(self, endpoints: Sequence[Endpoint]) -> None:
        """Notes what the prompt's own endpoints would not honour."""
        model = self._settings.get("model")
        if model and endpoints and not any(models_agree(model.value, endpoint.model) for endpoint in endpoints):
            asked = f'endpoint "{endpoints[0].name}" asks for {endpoints[0].model or "no model"}'
            model.note(f"the file's model is {model.value}, but {asked}; change one, {model.way_out}")
        for endpoint in endpoints:
            wire = endpoint.wire
            lost = [self._settings[name] for name in self._parameters() if name not in wire.setting_paths]
            if self.any_json and not wire.any_json_params:
                lost.append(self.any_json)
            if self.schema and not wire.takes_schemas:
                lost.append(self.schema)
            for setting in lost:
                problem = f'`{setting.at[-1]}` cannot be sent to "{endpoint.name}", whose API has no place for it'
                setting.note(f"{problem}; remove it, {setting.way_out}")

    def params_for(self, endpoint: Endpoint) -> dict[str, Any]:
        """The settings in the spelling of the endpoint's API. A fallback gets those that it has a place for."""
        wire = endpoint.wire
        params = dict(wire.any_json_params) if self.any_json else {}
        for name, path in wire.setting_paths.items():
            if name in self._settings:
                nested = self._settings[name].value
                for key in reversed(path):
                    nested = {key: nested}
                params = merge(params, nested)
        return params

    def test_cases(self, names_used: Collection[str]) -> dict[str, Setting]:
        """A case for each row of `testData`. Its vars leave out the columns that only evaluators read."""
        data = self._settings.get("testData")
        if data is None:
            return {}
        evaluators = json.dumps(data.document.data.get("evaluators"))
        for_evaluators = {"expected", *re.findall(r"\{\{\s*([\w.-]+)\s*\}\}", evaluators)}
        if "github/" in evaluators:  # GitHub's own evaluators read these columns without naming them
            for_evaluators |= {"input", "context"}
        cases = {}
        for index, row in enumerate(data.value or ()):
            values = {name: value for name, value in row.items() if name in names_used or name not in for_evaluators}
            cases[f"test-{index + 1}"] = data._replace(value=values, at=(*data.at, index))
        return cases

    def _parameters(self) -> list[str]:
        return [name for name in self._settings if name in _PARAMETERS.values()]


def models_agree(in_file: str, asked_for: str | None) -> bool:
    return asked_for is not None and (same_model(in_file, asked_for) or same_model(asked_for, in_file))


def _settings_in(document: Document, mistakes: list[Mistake]) -> Iterator[tuple[str, Setting]]:
    data: dict[str, Any] = document.data
    for key, value in data.items():
        setting = Setting(value, document, (key,), mistakes)
        if key in ("model", "responseFormat", "testData") or key in _PARAMETERS:
            yield _PARAMETERS.get(key, key), setting
        elif key == "modelParameters":
            for name, number in (value or {}).items():
                yield _PARAMETERS[name], setting._replace(value=number, at=(key, name))
        elif key == "jsonSchema":
            yield from _schema_settings(setting)


def _schema_settings(setting: Setting) -> Iterator[tuple[str, Setting]]:
    """GitHub writes OpenAI's wrapper as JSON text: a `name`, the `schema`, and perhaps `strict`."""
    try:
        wrapper = parse_strict(setting.value) if isinstance(setting.value, str) else setting.value
    except ValueError as error:
        setting.note(f"`jsonSchema` is not valid JSON: {error}")
        return
    if not isinstance(wrapper, dict) or "schema" not in wrapper:
        yield "schema", setting._replace(value=wrapper)
        return
    for key, value in wrapper.items():
        if key == "schema" or key in _SCHEMA_FIELDS:
            yield _SCHEMA_FIELDS.get(key, "schema"), setting._replace(value=value, at=(*setting.at, key))
        else:
            setting.note(f'unknown key "{key}" in jsonSchema; it takes name, description, strict and schema')
