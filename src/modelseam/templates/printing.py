"""Which values a template may print. The rest would reach the model as `None`, `b'…'` or `<Order object at 0x…>`."""

from collections.abc import Iterator, Mapping
from numbers import Number
from typing import Any

_CONTAINERS = (list, tuple, dict, set, frozenset)
_BINARY = (bytes, bytearray, memoryview)
_MOST_VALUES_TO_SEARCH = 10_000


class NotPrintable(Exception):
    def __init__(self, value: Any) -> None:
        self.value = value

    def explain(self, values: Mapping[str, Any]) -> str:
        """Says what would have been printed, from which of these vars, and what to do."""
        if self.value is None:
            what, advice = "None", "pass text, or leave it out with an `if`"
        elif isinstance(self.value, _BINARY):
            what, advice = "bytes", "decode them, or send them as media"
        elif callable(self.value):
            what, advice = "a function", "call it, or for a key such as `items` write x['items']"
        else:
            what = f"a Python object of type {type(self.value).__name__}"
            advice = "pass text, or print its fields or items"
        holders = [f'"{name}"' for name, value in values.items() if self._is_in(value)]
        origin = f" from the var {' or '.join(holders)}" if holders else ""
        return f"the template prints {what}{origin}, which is not text; {advice}"

    def _is_in(self, value: Any) -> bool:
        return any(item is self.value for _, item in zip(range(_MOST_VALUES_TO_SEARCH), _within(value), strict=False))


def check_printable(value: Any) -> None:
    """Raises NotPrintable unless `str(value)` is text that someone meant."""
    if isinstance(value, str):
        return
    if _prints_its_items(value):
        check_repr(value)
    elif not _has_text_form(value):
        raise NotPrintable(value)


def check_repr(value: Any) -> None:
    """The same for `repr(value)`, which is how a list or a dict prints what it holds."""
    for item in _within(value):
        if not _prints_its_items(item) and (not _has_text_form(item) or _inherits(item, "__repr__", object)):
            raise NotPrintable(item)


def _has_text_form(value: Any) -> bool:
    if isinstance(value, str | int | float | Number):
        return True
    return not _inherits(value, "__str__", object) and not isinstance(value, _BINARY)


def _prints_its_items(value: Any) -> bool:
    """True of a list or a dict, but not of a subclass that prints in a way of its own."""
    return (
        isinstance(value, _CONTAINERS)
        and _inherits(value, "__str__", object)
        and any(_inherits(value, "__repr__", container) for container in _CONTAINERS)
    )


def _inherits(value: Any, method: str, base: type) -> bool:
    return getattr(type(value), method) is getattr(base, method)


def _within(value: Any) -> Iterator[Any]:
    """The value and all that it holds. A container that is met twice is entered once."""
    pending, entered = [value], set()
    while pending:
        item = pending.pop()
        yield item
        if isinstance(item, _CONTAINERS) and id(item) not in entered:
            entered.add(id(item))
            pending.extend(item)
            if isinstance(item, dict):
                pending.extend(item.values())
