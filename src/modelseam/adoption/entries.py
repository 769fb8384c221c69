"""Turns the files that were found into the contract's `prompts`."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from modelseam.adoption.finding import Found
from modelseam.adoption.guessing import (
    function_of_program,
    likely_kinds,
    reads_like_a_system_prompt,
    role_in_name,
    stub_for,
    topic_of,
)
from modelseam.adoption.reading import Candidate, Unsuitable, read_candidate
from modelseam.contract.model import HistorySlot, MediaSlot, MessageTemplate
from modelseam.contract.stubs import STUB
from modelseam.errors import ConfigError
from modelseam.evidence.storage.naming import Names
from modelseam.files.folder import Folder

_USER_PLACEHOLDERS = {"jinja": "{{{{ {} }}}}", "replace": "{{{{ {} }}}}", "format": "{{{}}}", "dollar": "${{{}}}"}
_JINJA_OPTION = re.compile(r"\b(trim_?blocks|lstrip_?blocks|keep_trailing_newline)['\"]?\s*[=:]\s*true\b", re.I)
_PARTIALS = re.compile(r"(^|/)(_[^/]*|(partials|includes|macros|fragments|snippets)/.*)$")
_LONGEST_NAME = 100


class Entry(NamedTuple):
    """One prompt: a system file, a file with the user's message or with all the messages, or both."""

    name: str
    system: Candidate | None
    main: Candidate | None

    @property
    def parts(self) -> list[Candidate]:
        return [part for part in (self.system, self.main) if part]

    @property
    def settings(self) -> dict[str, Any]:
        return {key: value for part in self.parts for key, value in part.settings.items()}


class Adopted(NamedTuple):
    entries: list[Entry]
    left_out: dict[str, str]  # each file that is not pinned, and why


def adopt(folder: Folder, found: Found) -> Adopted:
    candidates: dict[str, Candidate] = {}
    left_out: dict[str, str] = {}
    for path in found.candidates:
        try:
            candidates[path] = read_candidate(folder, path)
        except Unsuitable as reason:
            left_out[path] = str(reason)
    included = {
        path for candidate in candidates.values() for path in candidate.parsed.included if path != candidate.file.path
    }
    for path, candidate in list(candidates.items()):
        if _PARTIALS.search(path.removeprefix(found.candidates[path])):
            left_out[path] = "it looks like a part of other prompts, and none includes it"
        elif candidate.reading.kind == "jinja" and (name := function_of_program(_whole_text(candidate))):
            left_out[path] = f"it calls {name}(), which only its own program has"
    left_out |= dict.fromkeys(sorted(included), "it is a part of a prompt that is not pinned")
    candidates = {path: candidate for path, candidate in candidates.items() if path not in left_out}
    for path in {path for candidate in candidates.values() for path in candidate.parsed.included} & included:
        del left_out[path]  # it is pinned with the prompt that includes it
    names = {path: _stem(path, found.candidates[path]) for path in candidates}
    return Adopted(list(_named_apart(list(_entries(folder, candidates, names)))), left_out)


def _whole_text(candidate: Candidate) -> str:
    return "\n".join([candidate.body, *candidate.parsed.included.values()])


def pinned_paths(entry: Entry) -> list[str]:
    return [path for part in entry.parts for path in (part.file.path, *part.parsed.included)]


def _stem(path: str, home: str) -> str:
    """The path below its prompt folder, without endings."""
    return re.sub(r"(\.(txt|md|prompt|chat))?\.\w+$", "", path.removeprefix(f"{home}/"))


def _entries(folder: Folder, candidates: Mapping[str, Candidate], names: Mapping[str, str]) -> Iterator[Entry]:
    """Pairs a system file with the user's file of the same topic, as in `triage.system.md` and `triage.user.md`."""
    texts = {path: candidate for path, candidate in candidates.items() if candidate.layout != "messages"}
    systems = {path for path in texts if role_in_name(names[path]) == "system"}
    users: dict[tuple[str, ...], list[str]] = {}
    for path in texts:
        if path not in systems:
            users.setdefault(_topic(path), []).append(path)
    paired: set[str] = set()
    for path in sorted(systems):
        partners = [user for user in users.get(_topic(path), []) if user not in paired]
        pair = _in_one_kind(folder, candidates[path], candidates[partners[0]]) if len(partners) == 1 else None
        if pair:
            paired.add(partners[0])
            yield Entry("-".join(topic_of(names[path])) or _last_folder(path), *pair)
        else:
            yield Entry(names[path], candidates[path], None)
    for path, candidate in candidates.items():
        if path in systems or path in paired:
            continue
        # With no placeholder, a text that tells the model who it is has nowhere to put a question.
        is_system = path in texts and not _vars_of([candidate]) and reads_like_a_system_prompt(candidate.body)
        is_system = is_system and role_in_name(names[path]) != "user"
        yield Entry(names[path], candidate, None) if is_system else Entry(names[path], None, candidate)


def _topic(path: str) -> tuple[str, ...]:
    return topic_of(_stem(path, ""))


def _last_folder(path: str) -> str:
    """A name for a pair of files that are called only `system` and `user`."""
    folders = [name for name in posixpath.dirname(path).split("/") if topic_of(name) not in ((), ("prompts",))]
    return folders[-1] if folders else "chat"


def _in_one_kind(folder: Folder, system: Candidate, user: Candidate) -> tuple[Candidate, Candidate] | None:
    """A prompt has one `template` and one `read_as`, which must suit both of its files."""
    for kind in likely_kinds(user.file.path, f"{system.body}\n{user.body}"):
        with suppress(Unsuitable):
            return read_candidate(folder, system.file.path, [kind]), read_candidate(folder, user.file.path, [kind])
    return None


def _named_apart(entries: list[Entry]) -> Iterator[Entry]:
    """Gives each a name that suits a file, and that differs from the others on any file system."""
    names = Names()
    for entry in sorted(entries, key=lambda entry: entry.parts[-1].file.path):
        stem = re.sub(r'[/\\:*?"<>|\s\x00-\x1f]+', "-", entry.name).strip("-.")[:_LONGEST_NAME] or "prompt"
        unused = names.take(stem.lower())
        yield entry._replace(name=stem + unused.removeprefix(stem.lower()))


def jinja_options_in(folder: Folder, code: Sequence[str]) -> dict[str, str]:
    """The white-space options that the program gives Jinja or Nunjucks, each with the file that shows it."""
    options: dict[str, str] = {}
    for path in code:
        with suppress(ConfigError, FileNotFoundError):
            source = folder.read_bytes(path)
            if b"jinja" in source or b"nunjucks" in source:
                for name in _JINJA_OPTION.findall(source.decode(errors="replace")):
                    options.setdefault(re.sub(r"_?blocks", "_blocks", name.lower()), path)
    return options


def has_jinja_logic(entry: Entry) -> bool:
    return any(part.reading.kind == "jinja" and "{%" in part.body for part in entry.parts)


def fields_of(entry: Entry, jinja_options: Sequence[str]) -> dict[str, Any]:
    """The prompt as the contract has it."""
    fields: dict[str, Any] = {}
    kind = entry.parts[0].reading.kind
    values = _vars_of(entry.parts)
    if entry.system:
        fields["system"] = entry.system.file.path
    if entry.main is None:
        var = "user_message" if "message" in values else "message"
        fields["user"] = _USER_PLACEHOLDERS[kind].format(var)
        values[var] = STUB
    elif entry.main.file.path != f"prompts/{entry.name}.txt":
        fields["file"] = entry.main.file.path
    if kind != "jinja":
        fields["template"] = kind
    for part in entry.parts:
        if part.reading.read_as:
            fields["read_as"] = part.reading.read_as
        if part.reading.ignore_keys:
            fields["ignore_keys"] = sorted({*fields.get("ignore_keys", ()), *part.reading.ignore_keys})
    if has_jinja_logic(entry):
        fields |= dict.fromkeys(jinja_options, True)
    case = {key: value for key, value in (("vars", values), ("files", _media_of(entry))) if value}
    if case and not entry.settings.get("testData"):
        fields["cases"] = {"example": case}
    return fields


def _vars_of(parts: Sequence[Candidate]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for part in parts:
        kind = part.reading.kind
        for template in part.parsed.text_templates:
            needed = template.names if kind == "replace" else template.required
            values |= {name: stub_for(name, kind, _whole_text(part)) for name in sorted(needed)}
        values |= {slot.var: [] for slot in part.parsed.templates if isinstance(slot, HistorySlot)}
    return values


def _media_of(entry: Entry) -> dict[str, str]:
    messages = [
        template for part in entry.parts for template in part.parsed.templates if isinstance(template, MessageTemplate)
    ]
    return {part.var: STUB for message in messages for part in message.parts if isinstance(part, MediaSlot)}
