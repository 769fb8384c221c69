"""The filters, methods and operators that turn a value into text, which must be as printable there as anywhere."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
from jinja2.filters import make_attrgetter
from jinja2.sandbox import SandboxedFormatter
from markupsafe import Markup

from modelseam.templates.printing import check_printable, check_repr

_CONVERT_THEIR_SUBJECT = frozenset(
    {"capitalize", "center", "e", "escape", "forceescape", "format", "indent", "lower", "replace", "safe", "string"}
    | {"striptags", "title", "trim", "truncate", "upper", "urlencode", "urlize", "wordcount", "wordwrap"}
)
_PERCENT_FIELD = re.compile(r"%(?:\(([^)]*)\))?[-+ #0-9.*]*(.)")


def check_filter(
    name: str, passed: Sequence[Any], subject: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> None:
    """Raises NotPrintable before a filter runs. `passed` holds the context, for the filters that Jinja gives one."""
    if name in _CONVERT_THEIR_SUBJECT:
        check_printable(subject)
    if name == "pprint":
        check_repr(subject)
    elif name == "format":
        check_percent(str(subject), kwargs or tuple(args))
    elif name == "replace":
        _check_each([*args[:2], kwargs.get("old", ""), kwargs.get("new", "")])
    elif name == "join":
        check_printable(args[0] if args else kwargs.get("d", ""))
        attribute = args[1] if len(args) > 1 else kwargs.get("attribute")
        items = [subject] if isinstance(subject, bytes | bytearray) else subject
        _check_each(items if attribute is None else map(make_attrgetter(passed[0].environment, attribute), items))
    elif name == "xmlattr":
        _check_each(value for value in subject.values() if value is not None and not jinja2.is_undefined(value))


def check_percent(pattern: Any, values: Any) -> None:
    """The same for `pattern % values`."""
    if not isinstance(pattern, str):
        return
    fields = [field for field in _PERCENT_FIELD.finditer(pattern) if field[2] != "%"]
    in_order = iter(values if isinstance(values, tuple) else [values])
    for field in fields:
        value = next(in_order, "") if field[1] is None else values[field[1]]
        _check_converted(value, field[2])


def check_method(
    environment: jinja2.Environment, name: str, subject: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> None:
    """The same for a method of a string."""
    if not isinstance(subject, str):
        return
    if name == "format":
        _CheckingFormatter(environment).vformat(subject, args, kwargs)
    elif name == "format_map" and args:
        _CheckingFormatter(environment).vformat(subject, (), args[0])
    elif name in ("join", "replace") and isinstance(subject, Markup):  # which escapes whatever it is given
        _check_each(args)


class _CheckingFormatter(SandboxedFormatter):
    def convert_field(self, value: Any, conversion: str | None) -> Any:
        _check_converted(value, conversion)
        return super().convert_field(value, conversion)


def _check_converted(value: Any, conversion: str | None) -> None:
    if conversion in ("r", "a"):
        check_repr(value)
    else:
        check_printable(value)


def _check_each(values: Any) -> None:
    for value in values:
        check_printable(value)
