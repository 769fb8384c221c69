"""Jinja's sandbox keeps a template from running code. This one also bounds its time and memory,
and keeps it from printing what is not text.
"""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from modelseam.bounds import PROMPT_CHARS, TEMPLATE_STEPS
from modelseam.templates.jinja.conversions import check_filter, check_method, check_percent
from modelseam.templates.printing import check_printable

_CPU_SECONDS = 0.5
_LARGEST_NUMBER_BITS = 4096
_HUGE_WIDTH = re.compile(r"%[-+ #0]*(\([^)]*\))?[-+ #0]*(\*|\d{5}|\d*\.(\*|\d{5}))|\{[^{}]*:[^{}]*(\{|\d{5})")
# These make a result as large as a number says, or as the product of two lengths.
_PADS = frozenset({"center", "ljust", "rjust", "zfill", "batch", "slice", "to_bytes", "round"})
_MULTIPLIES = frozenset({"indent", "expandtabs", "tojson", "replace", "join", "wordwrap", "translate"})
# Any other filter goes through its subject piece by piece, and is charged for that before it starts.
_QUICK = frozenset(
    {"length", "count", "first", "last", "default", "d", "string", "safe", "e", "escape", "trim", "upper", "lower"}
    | {"replace", "truncate", "indent", "tojson", "join"}
)
_FORMATS = frozenset({"format", "format_map"})


class Overspent(Exception):
    """A rendering went past a limit. With no message, that is the limit on the prompt's size."""


class _Allowance:
    """What is left for the rendering under way."""

    def __init__(self, times: int) -> None:
        self.steps, self.chars = times * TEMPLATE_STEPS, times * 8 * PROMPT_CHARS
        self.cpu_deadline = time.thread_time() + times * _CPU_SECONDS

    def step(self, steps: int = 1) -> None:
        self.steps -= steps
        if self.steps < 0 or time.thread_time() > self.cpu_deadline:
            raise Overspent(f"the template is past the limit of {TEMPLATE_STEPS:,} steps or {_CPU_SECONDS}s of CPU")


_allowance: ContextVar[_Allowance] = ContextVar("allowance")


def fresh_allowance(times: int = 1) -> None:
    _allowance.set(_Allowance(times))


def take_step() -> None:
    _allowance.get().step()


def _size(value: Any) -> int:
    """About how long the value is as text. Stops counting once it is past the limit."""
    if isinstance(value, str):
        return len(value)
    size, pending = 0, [value]
    while pending and size <= PROMPT_CHARS:
        item = pending.pop()
        size += len(item) + 4 if isinstance(item, str | bytes) else 16
        if isinstance(item, list | tuple):
            pending += item
        elif isinstance(item, dict):
            pending += [*item, *item.values()]
    return size


def _charged_for(size: int) -> None:
    allowance = _allowance.get()
    allowance.chars -= size
    if size > PROMPT_CHARS or allowance.chars < 0:
        raise Overspent


def charged(value: Any) -> Any:
    """Takes a value that the template has built out of the allowance, with all that it holds."""
    _charged_for(_size(value))
    return value


def _charged_if_text(value: Any) -> Any:
    if isinstance(value, str | bytes):
        _charged_for(len(value))
    return value


@jinja2.pass_context  # which also keeps the compiler from working out constant expressions
def _finalize(context: Context, value: Any) -> Any:
    """Sees each value that is about to be printed."""
    check_printable(charged(value))
    return value


def concatenated(parts: list[Any]) -> str:
    """The `~` operator."""
    for part in charged(parts):
        check_printable(part)
    return "".join(map(str, parts))


def text_chars(loop: nodes.For) -> int:
    """How much fixed text one turn of a loop can print."""
    return sum(len(text.data) for text in loop.find_all(nodes.TemplateData))


def counted(items: Iterable[Any], chars_each: int) -> Iterator[Any]:
    """The items of a loop, each of which costs a step."""
    allowance = _allowance.get()
    for item in items:
        allowance.step()
        allowance.chars -= chars_each
        if allowance.chars < 0:
            raise Overspent
        yield item


def _refuse_growth(name: str, subject: Any, arguments: list[Any]) -> None:
    """Stops a filter or a method before it runs, if its result would be huge."""
    numbers = [abs(each) for each in arguments if isinstance(each, int)]
    if name in _FORMATS and isinstance(subject, str):
        if _HUGE_WIDTH.search(subject) or subject.count("{") * _size(arguments) > 8 * PROMPT_CHARS:
            raise Overspent
    elif name == "sum" and any(isinstance(each, list | tuple) for each in arguments):
        raise Overspent("`sum` adds numbers only, since adding up lists is quadratic")
    elif name in _PADS and max(numbers, default=0) > TEMPLATE_STEPS:
        raise Overspent
    elif name in _MULTIPLIES:
        texts = [each for each in (subject, *arguments) if isinstance(each, Sized)]
        if name == "replace" and len(arguments) > 1:
            factors = [str(subject).count(str(arguments[0])), len(str(arguments[1]))]
        elif name == "indent":
            factors = [str(subject).count("\n") + 1, max([*numbers, *map(len, texts[1:])], default=4)]
        else:
            factors = sorted([*map(len, texts), *(numbers if name != "wordwrap" else ()), 1, 1])[-2:]
        if factors[0] * factors[1] > 8 * PROMPT_CHARS:
            raise Overspent


def _guarded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps one of Jinja's filters. Some of them take the environment or the context before their subject."""
    subject_at = 1 if hasattr(function, "jinja_pass_arg") else 0

    @wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        args = tuple(list(each) if isinstance(each, Iterator) else each for each in args)
        subject = args[subject_at]
        one_by_one = isinstance(subject, Sized) and name not in _QUICK
        _allowance.get().step(1 + (len(subject) // 4 if one_by_one else 0))
        _refuse_growth(name, subject, [*args[subject_at + 1 :], *kwargs.values()])
        check_filter(name, args[:subject_at], subject, args[subject_at + 1 :], kwargs)
        return _charged_if_text(function(*args, **kwargs))

    return guarded


class _Undefined(jinja2.StrictUndefined):
    __slots__ = ()
    __repr__ = jinja2.StrictUndefined.__str__  # or a list would print it as the word `Undefined`


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})
    # Compiled templates call these.
    charged = staticmethod(charged)
    concatenated = staticmethod(concatenated)
    counted = staticmethod(counted)

    def __init__(self, *, trim_blocks: bool, lstrip_blocks: bool) -> None:
        super().__init__(
            undefined=_Undefined,
            trim_blocks=trim_blocks,
            lstrip_blocks=lstrip_blocks,
            keep_trailing_newline=True,
            optimized=False,
            finalize=_finalize,
        )
        # A pinned prompt must render the same way every time.
        del self.globals["lipsum"], self.filters["random"]
        self.filters = {name: _guarded(name, function) for name, function in self.filters.items()}

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        take_step()
        subject = getattr(getattr(function, "__wrapped__", function), "__self__", None)
        method = getattr(function, "__name__", "")
        given = {name: value for name, value in kwargs.items() if name not in ("_loop_vars", "_block_vars")}
        _refuse_growth(method, subject, [*args, *given.values()])
        check_method(self, method, subject, args, given)
        return _charged_if_text(super().call(context, function, *args, **kwargs))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        take_step()
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() * right if operator == "**" else left.bit_length() + right.bit_length()
            if bits > _LARGEST_NUMBER_BITS:
                raise Overspent("the template computes too large a number")
        elif operator == "*":
            times, repeated = (left, right) if isinstance(left, int) else (right, left)
            if isinstance(times, int) and isinstance(repeated, Sized):
                each = len(repeated) if isinstance(repeated, str) else _size(repeated)
                if times * each > PROMPT_CHARS:
                    raise Overspent
        elif operator == "%":
            _refuse_growth("format", left, list(right.values()) if isinstance(right, Mapping) else [right])
            check_percent(left, right)
        return charged(super().call_binop(context, operator, left, right))


@cache
def sandbox_for(trim_blocks: bool, lstrip_blocks: bool) -> Sandbox:
    return Sandbox(trim_blocks=trim_blocks, lstrip_blocks=lstrip_blocks)
