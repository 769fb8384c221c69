"""What the contract says about how to read a prompt's files."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from modelseam.files.folder import tidy_path
from modelseam.templates.template import TemplateOptions

READING_KEYS = ("template", "read_as", "ignore_keys", "include_path")


class Reading(NamedTuple):
    kind: str = "jinja"  # of template
    read_as: str | None = None  # text | front-matter | messages; by default the file's name decides
    ignore_keys: tuple[str, ...] = ()
    include_path: tuple[str, ...] = ()
    options: TemplateOptions = TemplateOptions()


def reading_of(fields: Mapping[str, Any]) -> Reading:
    """`fields` are a prompt's entry in the contract."""
    kind = fields.get("template", "jinja")
    folders = fields.get("include_path", ())
    options = TemplateOptions(
        trim_blocks=fields.get("trim_blocks", False),
        lstrip_blocks=fields.get("lstrip_blocks", False),
        keep_trailing_newline=fields.get("keep_trailing_newline", False),
        required=_given_by_every_case(fields.get("cases") or {}) if kind == "replace" else frozenset(),
    )
    return Reading(
        kind=kind,
        read_as=fields.get("read_as"),
        ignore_keys=tuple(fields.get("ignore_keys", ())),
        include_path=tuple(map(tidy_path, [folders] if isinstance(folders, str) else folders)),
        options=options,
    )


def _given_by_every_case(cases: Mapping[str, Any]) -> frozenset[str]:
    """These are surely placeholders, so a program that leaves one out has made a mistake."""
    written = [case or {} for case in cases.values()]
    given = [frozenset([*(case.get("vars") or ()), *case.get("files", ())]) for case in written]
    return frozenset.intersection(*given) if given else frozenset()
