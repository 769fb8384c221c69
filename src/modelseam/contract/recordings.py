"""The contract's `recordings`, and which recordings lie beside it."""

import re
from typing import Any

from modelseam.contract.model import Limits, Override, RecordingRules
from modelseam.contract.named_files import NamedFiles
from modelseam.contract.prompts import read_limits
from modelseam.contract.schema_files import SchemaFiles
from modelseam.files.document import Document
from modelseam.files.folder import Folder, tidy_path
from modelseam.schemas.validator import JsonSchema

FOLDER = "recordings"
_ORDINARY_TEXTS = ("Answer briefly.", "Where is it?")


def recording_names(folder: Folder) -> tuple[str, ...]:
    paths = folder.walk(FOLDER, deep=False) if folder.exists(FOLDER) else ()
    return tuple(path.removeprefix(f"{FOLDER}/").removesuffix(".yml") for path in paths if path.endswith(".yml"))


def read_recording_rules(document: Document, folder: Folder, schemas: SchemaFiles, limits: Limits) -> RecordingRules:
    """Notes every mistake in the contract's document."""
    written = document.data.get("recordings") or {}
    masks = tuple(written.get("mask", ()))
    for number, pattern in enumerate(masks):
        if problem := _mask_mistake(pattern):
            document.note(("recordings", "mask", number), problem)

    def schema_of(name: str, schema: Any) -> JsonSchema | None:
        at, named_files = ("recordings", "overrides", name, "schema"), NamedFiles(document, folder)
        if isinstance(schema, str):
            return named_files.read(at, tidy_path(schema), schemas.from_file)
        return None if schema is None else named_files.read(at, "", lambda _: schemas.compile(schema, document, at))

    overrides = {
        name: Override(schema_of(name, fields.get("schema")), read_limits(fields.get("limits", {}), limits))
        for name, fields in written.get("overrides", {}).items()
    }
    return RecordingRules(recording_names(folder), masks, overrides)


def _mask_mistake(pattern: str) -> str | None:
    try:
        compiled = re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        return f"this mask is not a regular expression: {error}"
    if all(not compiled.sub("", text) for text in _ORDINARY_TEXTS):
        return "this mask hides any text, so no edit to a prompt would be seen; narrow it"
    return None
