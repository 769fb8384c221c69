"""Describes the prompts that a repository already has, for the contract that `init` writes."""

import posixpath
import re
from typing import Any, NamedTuple

from modelseam.contract.calls import sha256
from modelseam.contract.model import Prompt, PromptFile
from modelseam.contract.prompt_files import read_templates
from modelseam.errors import ConfigError
from modelseam.evidence.golden_format import GOLDEN_ENDINGS
from modelseam.files.folder import Folder, is_readme
from modelseam.files.yaml_writer import write_yaml

STUB = "TODO"
_ENDINGS = (".txt", ".md", ".prompt", ".j2", ".jinja", ".jinja2", ".tmpl", ".tpl", ".xml", ".yml", ".yaml", "")
# In order of how seldom each is there by accident.
_SIGNS = {
    "jinja": r"\{%|\{\{-?\s*[A-Za-z_]\w*\s*(\}\}|[|.\[(~])",
    "dollar": r"\$\{[A-Za-z_]\w*\}",
    "format": r"(?<!\{)\{[A-Za-z_]\w*(![rsa])?(:[^{}\s]*)?\}",
}


class Adopted(NamedTuple):
    names: list[str]
    text: str  # the contract's `ignore` and `prompts`
    to_do: list[str]


def adopt(folder: Folder) -> Adopted:
    prompts: dict[str, dict[str, Any]] = {}
    ignored, to_do = [], []
    for path in folder.walk("prompts"):
        if path.endswith(GOLDEN_ENDINGS) or is_readme(path):
            continue
        try:
            if posixpath.splitext(path)[1].lower() not in _ENDINGS:
                raise ConfigError("it does not look like a prompt")
            text = folder.read(path)
            fields, doubt = _describe(PromptFile(path, text, sha256(text)))
        except (ConfigError, FileNotFoundError) as error:
            ignored.append(re.sub(r"([\[*?])", r"[\1]", path))
            reason = error.mistakes[0].message if isinstance(error, ConfigError) else "it is a broken link"
            to_do.append(f"{path} is under `ignore`: {reason.rstrip('.')}.")
            continue
        name = _name(path, prompts)
        prompts[name] = ({} if path == f"prompts/{name}.txt" else {"file": path}) | fields
        to_do += [f"{path} {doubt}"] if doubt else []
    if stubbed := [name for name, fields in prompts.items() if "cases" in fields]:
        to_do.append(f"Replace each {STUB} with a real value, in the vars of: {', '.join(stubbed)}.")
    if prompts:
        to_do.append("Give a `schema` to each prompt that answers in JSON. Without one, any text passes.")
    sections = {key: value for key, value in (("ignore", ignored), ("prompts", prompts)) if value}
    return Adopted(list(prompts), write_yaml(sections) if sections else "", to_do)


def _describe(file: PromptFile) -> tuple[dict[str, Any], str | None]:
    """The prompt's fields, and any doubt about them."""
    suspected = [kind for kind, sign in _SIGNS.items() if re.search(sign, file.text)]
    for kind in suspected:
        try:
            prompt = Prompt("", (), {}, "", tuple(read_templates(file, "user", kind)))
            names = sorted({name for template in prompt.text_templates for name in template.required})
        except ConfigError:
            continue
        cases = (
            {"cases": {"example": {"vars": {name: _stub(name, file.text, kind) for name in names}}}} if names else {}
        )
        return ({} if kind == "jinja" else {"template": kind}) | cases, None
    read_templates(file, "user", "none")
    if suspected:
        return {"template": "none"}, f"looks like a {suspected[0]} template, but is not a valid one; check `template`."
    return {"template": "none"} if re.search(r"\{[{%#]", file.text) else {}, None


def _stub(name: str, text: str, kind: str) -> Any:
    """A value of about the right shape, so that the template renders."""
    if kind == "format":
        return 0 if re.search(rf"\{{{name}:[^{{}}]*[dfeg%,]\}}", text) else STUB
    if kind != "jinja":
        return STUB
    return _jinja_stub(name, " | ".join(re.findall(r"\{[{%](.*?)[%}]\}", text, re.S)), 0)


def _jinja_stub(path: str, tags: str, depth: int) -> Any:
    """`path` is a var or one of its fields, and `tags` the text of all the template's tags."""
    used = rf"(?<![\w.]){re.escape(path)}"
    if depth > 5:
        return STUB
    if re.search(rf"{used}\.(items|keys|values)\(", tags):
        return {STUB: STUB}
    if loop := re.search(rf"\bfor\s+(\w+)\s+in\s+{used}(?![\w.])", tags):
        return [_jinja_stub(loop[1], tags, depth + 1)]
    if fields := re.findall(rf"{used}\.(\w+)\b(?!\()", tags):
        return {field: _jinja_stub(f"{path}.{field}", tags, depth + 1) for field in fields}
    return 0 if re.search(rf"{used}\s*([<>]=?|[-+*/])\s*\d", tags) else STUB


def _name(path: str, taken: dict[str, Any]) -> str:
    stem = re.sub(r"(\.(txt|md))?\.\w+$", "", path.removeprefix("prompts/"))
    name = stem = re.sub(r'[/\\:*?"<>|\s\x00-\x1f]+', "-", stem).strip("-.")[:100] or "prompt"
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    return name
