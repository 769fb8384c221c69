"""What `init` says about the files that it found."""

import posixpath
from collections.abc import Iterator, Mapping

from modelseam.adoption.entries import Adopted, Entry
from modelseam.adoption.finding import Found
from modelseam.errors import some_of

_MOST_LISTED = 25
_RECORD_INSTEAD = (
    "For prompts in code, or in a format that modelseam does not render, run `modelseam init -- COMMAND`, "
    "with a command that sends them, such as your tests"
)


def findings(found: Found, adopted: Adopted) -> Iterator[str]:
    entries = adopted.entries
    yield f"Found {len(entries)} {'prompt' if len(entries) == 1 else 'prompts'}:"
    width = max(len(entry.name) for entry in entries[:_MOST_LISTED])
    for entry in entries[:_MOST_LISTED]:
        yield f"  {entry.name:<{width}}  {_described(entry)}"
    if len(entries) > _MOST_LISTED:
        yield f"  and {len(entries) - _MOST_LISTED:,} more"
    if reasons := list(_left_out(found, adopted.left_out)):
        yield "Not pinned:"
        yield from (f"  {reason}" for reason in reasons)
        yield f"{_RECORD_INSTEAD}."
    yield ""


def nothing_to_adopt(found: Found, adopted: Adopted) -> Iterator[str]:
    yield from (f"not pinned: {reason}" for reason in _left_out(found, adopted.left_out))
    yield (
        f"init found no prompt file that it can pin, and wrote nothing. {_RECORD_INSTEAD}. "
        "For files elsewhere, pass --prompts PATH. To try modelseam on a sample, pass --sample"
    )


def _described(entry: Entry) -> str:
    parts = []
    if entry.system:
        parts.append(f"{entry.system.file.path} as the system message")
    if entry.main:
        role = "a list of messages" if entry.main.layout == "messages" else "the user's message"
        parts.append(f"{entry.main.file.path} as {role}")
    return " and ".join(parts)


def _left_out(found: Found, left_out: Mapping[str, str]) -> Iterator[str]:
    """One line for each reason."""
    by_reason: dict[str, list[str]] = {}
    for path, reason in left_out.items():
        if posixpath.basename(path) != "__init__.py":
            by_reason.setdefault(reason, []).append(path)
    for reason, paths in list(by_reason.items())[:_MOST_LISTED]:
        yield f"{some_of(paths, 3)}: {reason}"
    if len(by_reason) > _MOST_LISTED:
        yield f"and others, for {len(by_reason) - _MOST_LISTED:,} more reasons"
    if found.passed_over:
        folders = list(dict.fromkeys(posixpath.dirname(path) for path in found.passed_over))
        yield f"{some_of(folders, 3)}: it is among tests or docs; to adopt it, name it with --prompts"
