"""Writes YAML that reads well in a pull request, and reads back exactly."""

import re
from typing import Any

import yaml

from modelseam.files.yaml_reader import plain_value

# YAML takes these for line ends or drops them, unless they are escaped.
_NEEDS_ESCAPES = re.compile("[\r\x85\u2028\u2029\ufeff]")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    style: str | None
    if _NEEDS_ESCAPES.search(text):
        style = '"'
    elif "\n" in text:
        style = "|"
    else:
        style = None if plain_value(text) is text else "'"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


def write_yaml(value: Any) -> str:
    text = yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=100)
    # The end marker that follows a kept blank line would stop the pieces of a file from being joined.
    return text[:-4] if text.endswith("\n...\n") else text
