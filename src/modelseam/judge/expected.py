"""Compares a valid reply with what its case expects."""

from collections.abc import Iterator
from typing import Any

from modelseam.contract.model import Case
from modelseam.findings import Finding
from modelseam.jsondata import KeyPath, show, show_path
from modelseam.judge.judgement import Judgement
from modelseam.signals import Signal


def case_findings(judged: Judgement, case: Case, step: int) -> list[Finding]:
    difference = _difference(judged, case, step)
    return [Finding(Signal.UNEXPECTED, difference)] if difference else []


def _difference(judged: Judgement, case: Case, step: int) -> str | None:
    called = [call.name for call in judged.tool_calls]
    if step == 0 and case.expect_tool and case.expect_tool not in called:
        instead = f"it called {show(called)}" if called else f"it answered {show(judged.text or '')}"
        return f'the first reply should call "{case.expect_tool}", but {instead}'
    if called and case.tool_results:
        lacking = [name for name in called if name not in case.tool_results]
        return f"the case has no `tool_results` for a tool that it called: {show(lacking[0])}" if lacking else None
    if not case.expect:
        return None
    if not called:
        return _value_difference(judged.value, case.expect[0])
    if case.expect_tool:  # the case ends at this call, so its arguments are the value
        return _value_difference(judged.tool_calls[called.index(case.expect_tool)].arguments, case.expect[0])
    return f"the case expects an answer and has no `tool_results`, but it called {show(called)}"


def _value_difference(value: Any, expect: Any) -> str | None:
    if isinstance(value, str) and isinstance(expect, str):
        value, expect = value.strip(), expect.strip()
    for path, wanted, got in _differences(value, expect, ()):
        return f"{show_path(path)} should be {show(wanted)}, and is {got}"
    return None


def _differences(value: Any, expect: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Any, str]]:
    if isinstance(expect, dict) and isinstance(value, dict):
        for key, wanted in expect.items():
            if key in value:
                yield from _differences(value[key], wanted, (*path, key))
            else:
                yield (*path, key), wanted, "absent"
    elif isinstance(expect, list) and isinstance(value, list) and len(expect) == len(value):
        for index, wanted in enumerate(expect):
            yield from _differences(value[index], wanted, (*path, index))
    elif value != expect or isinstance(value, bool) != isinstance(expect, bool):
        yield path, expect, show(value)
