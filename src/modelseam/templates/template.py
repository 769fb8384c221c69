"""What every kind of template offers."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol


class Gap(NamedTuple):
    """The part of a template that its vars decide: any text, or else one of `options`."""

    options: "tuple[Shape, ...]" = ()
    repeats: bool = False


Shape = tuple[str | Gap, ...]


class Template(Protocol):
    @property
    def required(self) -> frozenset[str]: ...

    @property
    def names(self) -> frozenset[str]: ...

    @property
    def shape(self) -> Shape: ...

    def render(self, values: Mapping[str, Any]) -> str: ...
