"""Reads and writes NAME.golden.yml."""

from collections.abc import Iterable
from functools import lru_cache

from modelseam.contract.model import Prompt
from modelseam.errors import ConfigError, Mistake
from modelseam.evidence.golden import Golden, GoldenReply, Pin
from modelseam.files.document import Document
from modelseam.files.folder import Folder
from modelseam.files.validation import validate
from modelseam.files.yaml_writer import write_yaml
from modelseam.findings import Usage

GOLDEN_ENDINGS = (".golden.yml", ".golden.yaml")
_HEADER = "# Written by `modelseam record` and `modelseam pin`. Commit it with its prompt.\nversion: 1\n"


def read_goldens(folder: Folder, prompts: Iterable[Prompt]) -> dict[str, tuple[str, Golden | None]]:
    """Each prompt's golden and its path, or the path alone if there is none yet."""
    goldens, mistakes = {}, list[Mistake]()
    for prompt in prompts:
        try:
            goldens[prompt.name] = _find(folder, prompt)
        except ConfigError as error:
            advice = " (or delete this golden, and record it again)"
            mistakes += [mistake._replace(message=mistake.message + advice) for mistake in error.mistakes]
    if mistakes:
        raise ConfigError(*mistakes)
    return goldens


def _find(folder: Folder, prompt: Prompt) -> tuple[str, Golden | None]:
    parent, slash, _ = prompt.files["prompt"].path.rpartition("/")
    stem = parent + slash + prompt.name
    for ending in GOLDEN_ENDINGS:
        try:
            return stem + ending, _parse(Document(stem + ending, folder.read(stem + ending)), prompt)
        except FileNotFoundError:
            continue
    return stem + GOLDEN_ENDINGS[0], None


def _parse(document: Document, prompt: Prompt) -> Golden:
    validate(document, "golden")
    document.raise_any()
    pins = {part: Pin(**pin) for part, pin in document.data["files"].items()}
    # An unchanged prompt need not be in memory twice.
    pins |= {part: own for part, file in prompt.files.items() if (own := Pin(file.sha256, file.text)) == pins.get(part)}
    replies = {
        (case, endpoint): GoldenReply(**fields | {"usage": fields["usage"] and Usage(**fields["usage"])})
        for case, by_endpoint in document.data["cases"].items()
        for endpoint, fields in by_endpoint.items()
    }
    return Golden(pins, replies)


def write_golden(folder: Folder, path: str, golden: Golden) -> None:
    by_case: dict[str, list[tuple[tuple[str, str], GoldenReply]]] = {}
    for item in golden.replies.items():
        by_case.setdefault(item[0][0], []).append(item)
    cases = "".join(_case_yaml(case, tuple(replies)) for case, replies in by_case.items())
    folder.write(path, f"{_HEADER}{_pins_yaml(tuple(golden.pins.items()))}cases:{'' if cases else ' {}'}\n{cases}")


# `record` saves after every reply, so each piece of the file is laid out only once.
@lru_cache(maxsize=64)
def _pins_yaml(pins: tuple[tuple[str, Pin], ...]) -> str:
    return write_yaml({"files": {part: pin._asdict() for part, pin in pins}})


@lru_cache(maxsize=16384)
def _case_yaml(case: str, replies: tuple[tuple[tuple[str, str], GoldenReply], ...]) -> str:
    fields = {key[1]: reply._asdict() | {"usage": reply.usage and reply.usage._asdict()} for key, reply in replies}
    return write_yaml({"cases": {case: fields}}).removeprefix("cases:\n")
