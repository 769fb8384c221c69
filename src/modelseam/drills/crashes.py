"""Finds the tests that crashed, in what a test runner printed.

A runner catches every exception and exits with 1, just as a program does that refuses a bad reply on purpose.
"""

import re
from collections.abc import Callable, Iterator

_PYTEST_FAILED = re.compile(r"^(=+ )?(\d+ \w+, )*\d+ (failed|errors?)\b.* in \d|^=+ (FAILURES|ERRORS) =+$", re.M)
_PYTEST_CAUSE = re.compile(r"^(?:FAILED|ERROR) [^\s\[]+\.py::[^\s\[]+(?:\[.*?\])?(?: - (.*))?$", re.M)
_PYTEST_HEADING = re.compile(r"^_{3,} .+ _{3,}$", re.M)
_PYTEST_ERROR = re.compile(r"^E +(.+)(?:\nE.*)*", re.M)
_UNITTEST_FAILED = re.compile(r"^FAILED \(.*errors=\d", re.M)
# Jest leaves out the name of a plain Error.
_JEST_CAUSE = re.compile(r"^  ● (?!Console$).+\n\n +(\w*Error: |expect\b|assert\b)?(.*)", re.M)
# Where node:test, Vitest and Mocha start to list their failures.
_NODE_FAILURES = re.compile(r"^(✖ failing tests:|\s*not ok \d|.* Failed (Tests|Suites) \d|\s+\d+ failing$)", re.M)
_NODE_CAUSE = re.compile(r"^\s*(?:name: ')?(\w*Error(?:(?: \[\w+\])?: .*|(?='$)))", re.M)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_MEANT = ("assert", "expect", "AssertionError", "Failed", "SystemExit")  # the test, or the program, said no
_ACCIDENTS = ("KeyError", "IndexError", "AttributeError", "TypeError", "SyntaxError", "JSONDecodeError")
_UNKNOWN = "a test failed, and the runner did not say why"


def crash_in(output: str, source_words: Callable[[], str]) -> str | None:
    """The first exception that is neither a failed assertion nor one that the program raises itself."""
    for cause in _causes(_COLOUR.sub("", output).replace("\r\n", "\n")):
        name = re.split(r"[^\w.]", cause)[0].rpartition(".")[2]
        if name in _MEANT:
            continue
        # The language raises these by itself, so the source must have the start of the message too.
        start = re.findall(r"\w+", cause.partition(name)[2])[:1] if name in _ACCIDENTS else []
        raising = rf" (raise|throw new|reject new) (\w+ )?{' '.join([name, *start])} "
        if cause == _UNKNOWN or not re.search(raising, source_words()):
            return cause
    return None


def _pytest_causes(output: str) -> list[str]:
    """From the short summary, or else from the last error that each failure shows."""
    if causes := _PYTEST_CAUSE.findall(output):
        return [cause or _UNKNOWN for cause in causes]
    errors = [_PYTEST_ERROR.findall(failure) for failure in _PYTEST_HEADING.split(output)[1:]]
    return [found[-1] if found else _UNKNOWN for found in errors] or [_UNKNOWN]


def _causes(output: str) -> Iterator[str]:
    if _PYTEST_FAILED.search(output) or _PYTEST_CAUSE.search(output):
        yield from _pytest_causes(output)
    elif _UNITTEST_FAILED.search(output):
        for block in output.split("=\nERROR: ")[1:]:
            last_trace = block.partition("\n=====")[0].rpartition("Traceback (most recent call last):\n")[2]
            yield next((line for line in last_trace.split("\n") if line[:1].strip()), _UNKNOWN)
    elif causes := _JEST_CAUSE.findall(output):
        yield from (f"{start or 'Error: '}{rest}" for start, rest in causes)
    elif failures := _NODE_FAILURES.search(output):
        yield from _NODE_CAUSE.findall(output, failures.start())
