"""A parsed YAML or JSON file that can say on which line a key stands."""

import re
from functools import cached_property
from typing import Any

import yaml

from modelseam.errors import ConfigError, Mistake
from modelseam.files.yaml_reader import read_yaml
from modelseam.jsondata import KeyPath, parse_strict


class Document:
    def __init__(self, file: str, text: str) -> None:
        self.file, self._text = file, text
        self.mistakes: list[Mistake] = []
        self.data: Any = self._json() if file.endswith(".json") else read_yaml(text, file, self.mistakes)
        self._children: dict[int, dict[str, tuple[Any, Any]]] = {}

    def _json(self) -> Any:
        try:
            return parse_strict(self._text)
        except ValueError as error:
            line = re.search(r" at line (\d+)", str(error))
            raise ConfigError(Mistake(f"not valid JSON: {error}", self.file, int(line[1]) if line else 1)) from None

    def note(self, path: KeyPath, message: str) -> None:
        self.mistakes.append(Mistake(message, self.file, self.line(path)))

    def raise_any(self) -> None:
        if self.mistakes:
            raise ConfigError(*sorted(self.mistakes, key=lambda each: (each.file != self.file, each.line or 0)))

    def line(self, path: KeyPath) -> int:
        """The line of a key, or of as much of its path as exists. Only failures need this, so it is lazy."""
        node, line = self._tree, 0
        for step in path:
            if isinstance(node, yaml.MappingNode) and step in (children := self._keys_of(node)):
                key, node = children[step]
                line = key.start_mark.line
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
                line = node.start_mark.line
            else:
                break
        return int(line) + 1

    @cached_property
    def _tree(self) -> Any:
        # JSON is YAML, but for tabs and escaped surrogates, and neither moves a line.
        text = self._text.replace("\t", " ").replace("\\u", "_u") if self.file.endswith(".json") else self._text
        try:
            return next(yaml.compose_all(text, yaml.CBaseLoader), None)
        except yaml.YAMLError:
            return None

    def _keys_of(self, node: yaml.MappingNode) -> dict[str, tuple[Any, Any]]:
        if id(node) not in self._children:
            children = self._children[id(node)] = {}
            for key, value in node.value:
                if key.value != "<<":
                    children[key.value] = (key, value)
                    continue
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if isinstance(source, yaml.MappingNode):
                        children |= self._keys_of(source) | children
        return self._children[id(node)]
