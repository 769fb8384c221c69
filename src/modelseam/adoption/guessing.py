"""Guesses from a prompt file's name and text how its program uses it. `init` shows the guesses for review."""

import posixpath
import re
from typing import Any

from modelseam.contract.front_matter import has_front_matter
from modelseam.contract.stubs import STUB
from modelseam.templates.placeholders import MARKDOWN_ANCHOR

_JINJA_ENDINGS = (".j2", ".jinja", ".jinja2", ".njk")
_JINJA_LOGIC = re.compile(r"\{%|\{\{-?\s*[A-Za-z_]\w*\s*(?:[|.\[(~]|if\b|or\b|-\}\})|\{\{-\s*\w|\{#\s")
_DOUBLE_BRACES = re.compile(r"\{\{\s*[A-Za-z_][\w-]*\s*\}\}")
_SINGLE_BRACES = re.compile(r"(?<![{$\\])\{[A-Za-z_]\w*(![rsa])?(:[^{}\s]*)?\}")
_DOUBLED_JSON = re.compile(r'\{\{\s*"')
_DOLLAR = re.compile(r"\$\{[A-Za-z_]\w*\}")
_FOREIGN_ENDINGS = {
    ".prompty": "Prompty",
    ".hbs": "Handlebars",
    ".handlebars": "Handlebars",
    ".mustache": "Mustache",
    ".liquid": "Liquid",
    ".erb": "ERB",
    ".ejs": "EJS",
    ".baml": "BAML",
    ".poml": "POML",
    ".toml": "TOML",
}
_FOREIGN_SIGNS = {
    "Handlebars or Mustache": r"\{\{~?\s*[#^]\w[^{}]*\}\}[\s\S]*?\{\{~?\s*/\w|\{\{>\s*\w",
    "a Go template": r"\{\{-?\s*(?:(?:if|range|with) )?\.[A-Z]\w*",
    "a Semantic Kernel template": r"\{\{\s*\$\w+\s*\}\}",
    "JavaScript's template syntax": r"\A\s*(?:export|module\.exports)\b",
    "text with TOML front matter": r"\A\+\+\+\n",
    "text that marks its own roles": r"(?im)^(?:# )?system:[ \t]*$[\s\S]*?^(?:# )?user:[ \t]*$",
    "text in a chat markup": r"\A\s*(?:<\|im_start\|>|<\|begin_of_text\|>|<message role=)",
}
_SYSTEM_WORDS = ("system", "sys", "systemprompt")
_USER_WORDS = ("user", "human", "userprompt")
_SPEAKS_TO_THE_MODEL = re.compile(r"\s*(?:#.*\n\s*)?(?:You are|You're|Act as|Your role)\b")
_CALLABLE_IN_JINJA = (
    *("range", "dict", "namespace", "cycler", "joiner", "super", "caller", "loop", "cycle", "changed", "next", "reset"),
    *("if", "elif", "else", "and", "or", "not", "in", "call"),  # words that may stand just before a bracket
)
_MOST_LEVELS = 5


def foreign_format(path: str, text: str) -> str | None:
    """Names the format of a file that we would not render as its own program does."""
    ending = posixpath.splitext(path)[1].lower()
    if ending == ".prompt" and has_front_matter(text):
        return "Dotprompt"
    signs = (name for name, sign in _FOREIGN_SIGNS.items() if re.search(sign, text[:100_000]))
    return _FOREIGN_ENDINGS.get(ending) or next(signs, None)


def likely_kinds(path: str, text: str) -> list[str]:
    """The kinds of template to try, the likeliest first."""
    if path.lower().endswith((".prompt.yml", ".prompt.yaml")) and not _JINJA_LOGIC.search(text):
        return ["replace"] if "{#" in text else ["jinja", "replace"]
    if "{%" in text or (path.lower().endswith(_JINJA_ENDINGS) and not MARKDOWN_ANCHOR.search(text)):
        return ["jinja"]
    has_single = bool(_SINGLE_BRACES.search(text))
    if has_single and (_DOUBLED_JSON.search(text) or not _DOUBLE_BRACES.search(text)) and not _DOLLAR.search(text):
        return ["format", "replace"]
    if MARKDOWN_ANCHOR.search(text) and not _DOLLAR.search(text):
        return ["replace"]
    if _JINJA_LOGIC.search(text):
        return ["jinja", "replace"]
    if _DOUBLE_BRACES.search(text):
        return ["replace"] if has_single else ["jinja", "replace"]
    if _DOLLAR.search(text):
        return ["dollar"]
    return ["replace"] if re.search(r"\{[{#]", text) else ["jinja"]


def words_of(name: str) -> list[str]:
    """`triage/systemPrompt` gives triage, system and prompt."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def role_in_name(name: str) -> str | None:
    """`system` or `user`, if the name starts or ends with such a word."""
    for part in reversed(name.split("/")):
        words = [word for word in words_of(part) if word not in ("prompt", "prompts", "message", "template")]
        if words in (["instructions"], ["persona"]):
            return "system"
        for word in words[-1:] + words[:1]:
            if word in _SYSTEM_WORDS:
                return "system"
            if word in _USER_WORDS:
                return "user"
    return None


def topic_of(name: str) -> tuple[str, ...]:
    """A name without its role, so that `triage.system` and `triage_user` have the same."""
    left_out = (*_SYSTEM_WORDS, *_USER_WORDS, "prompt", "message", "template")
    return tuple(word for word in words_of(name) if word not in left_out)


def reads_like_a_system_prompt(text: str) -> bool:
    return _SPEAKS_TO_THE_MODEL.match(text) is not None


def stub_for(name: str, kind: str, text: str) -> Any:
    """A stand-in for a var, which shows the fields and lists that the template expects."""
    if kind != "jinja":
        return STUB
    return _jinja_stub(name, _tags_of(text), 0)


def function_of_program(text: str) -> str | None:
    """A function or method that a Jinja template calls, and that no value written in a contract could have."""
    tags = _tags_of(text)
    own = {*re.findall(r"\b(?:macro|as)\s+(\w+)", tags), *_CALLABLE_IN_JINJA}
    for before, name in re.findall(r"(\|\s*|\bis\s+(?:not\s+)?|\bfilter\s+)?\b([A-Za-z_]\w*)\(", tags):
        if not before and name not in own and not any(hasattr(kind, name) for kind in (str, list, dict, int, float)):
            return str(name)
    return None


def _tags_of(text: str) -> str:
    """The insides of a Jinja template's tags, with every quoted text emptied."""
    outside = re.sub(r"\{%-?\s*raw\b.*?endraw\s*-?%\}|\{#.*?#\}", "", text, flags=re.S)
    tags = re.findall(r"\{[{%](.*?)[%}]\}", outside, re.S)
    return " ; ".join(re.sub(r""""[^"]*"|'[^']*'""", "''", tag) for tag in tags)


def _jinja_stub(path: str, tags: str, depth: int) -> Any:
    """`path` is a var or one of its fields, and `tags` the text of all the template's tags."""
    used = rf"(?<![\w.]){re.escape(path)}"
    if depth > _MOST_LEVELS:
        return STUB
    if re.search(rf"{used}\.(items|keys|values)\(", tags):
        return {STUB: STUB}
    if loop := re.search(rf"\bfor\s+(\w+)\s+in\s+{used}(?![\w.])", tags):
        return [_jinja_stub(loop[1], tags, depth + 1)]
    if fields := re.findall(rf"{used}\.(\w+)\b(?!\()", tags):
        return {field: _jinja_stub(f"{path}.{field}", tags, depth + 1) for field in dict.fromkeys(fields)}
    return STUB
