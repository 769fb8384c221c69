"""What every kind of template offers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from modelseam.bounds import PROMPT_CHARS
from modelseam.errors import ConfigError, Mistake


class Gap(NamedTuple):
    """The part of a template that its vars decide: any text, or else one of `options`."""

    options: "tuple[Shape, ...]" = ()
    repeats: bool = False


Shape = tuple[str | Gap, ...]


class Branch(NamedTuple):
    """A part of a template that only some vars reach.

    `form` stands for its condition and its own content. Comments, line numbers and the branches inside it do not count.
    """

    file: str | None
    line: int
    form: str


class Source(NamedTuple):
    """The text of a template, and where it stands."""

    text: str
    file: str | None = None
    first_line: int = 1
    keeps_lines: bool = True  # false for a text that its file has in quotes, or folded

    def line_in_file(self, line: int | None) -> int:
        return self.first_line + line - 1 if line and self.keeps_lines else self.first_line

    def error(self, message: str, line: int | None = None) -> ConfigError:
        """`line` is counted from the start of the text."""
        return ConfigError(Mistake(message, self.file, self.line_in_file(line)))

    def too_large(self) -> ConfigError:
        return self.error(f"the rendered prompt is past the limit of {PROMPT_CHARS:,} characters")


class TemplateOptions(NamedTuple):
    # Finds the file that an `include`, `import` or `extends` names. It returns None if there is no such file.
    find_file: Callable[[str], Source | None] | None = None
    # Jinja's own settings. The last is about the files that a prompt includes: a prompt always keeps its final newline.
    trim_blocks: bool = False
    lstrip_blocks: bool = False
    keep_trailing_newline: bool = False
    # For `replace`, whose text cannot show which braces are placeholders: the names that must be given.
    required: frozenset[str] = frozenset()


class Template(Protocol):
    @property
    def names(self) -> frozenset[str]:
        """The vars that it can use."""

    @property
    def required(self) -> frozenset[str]:
        """The vars that it cannot do without."""

    @property
    def files(self) -> Sequence[Source]:
        """The other files that it includes, imports or extends, however indirectly."""

    @property
    def shape(self) -> Shape:
        """Its fixed text, with a gap wherever the vars decide."""

    @property
    def branches(self) -> frozenset[str]:
        """The form of each branch. A template with no logic has none."""

    def unreached(self, cases: Sequence[Mapping[str, Any]]) -> list[Branch]:
        """The branches that none of these sets of vars reaches."""

    def render(self, values: Mapping[str, Any]) -> str:
        """The text for these vars. Raises ConfigError, with the file and line, if they do not suit."""
