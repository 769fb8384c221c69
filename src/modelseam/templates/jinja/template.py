"""A Jinja template with logic in it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from modelseam.bounds import PROMPT_CHARS
from modelseam.templates.jinja.compiler import Program
from modelseam.templates.jinja.coverage import Coverage
from modelseam.templates.jinja.parsing import Outline
from modelseam.templates.jinja.sandbox import Overspent, fresh_allowance, sandbox_for
from modelseam.templates.jinja.shape import shape_of
from modelseam.templates.printing import NotPrintable
from modelseam.templates.template import Branch, Shape, Source, TemplateOptions


class JinjaTemplate:
    def __init__(self, source: Source, options: TemplateOptions) -> None:
        self._source, self._options = source, options
        self._sandbox = sandbox_for(options.trim_blocks, options.lstrip_blocks)
        self._outline = outline = Outline(self._sandbox, source, options)
        self.names = frozenset(outline.names)
        self.required = self.names - outline.optional
        self.files = tuple(dict.fromkeys(outline.sources.values()))
        self._program = Program(self._sandbox, outline.main, outline.files)

    @cached_property
    def shape(self) -> Shape:
        return shape_of(self._outline.main, self._outline.files)

    @cached_property
    def _coverage(self) -> Coverage:
        options = self._options._replace(find_file=self._outline.sources.get)
        return Coverage(self._sandbox, Outline(self._sandbox, self._source, options, own_trees=True))

    @property
    def branches(self) -> frozenset[str]:
        return frozenset(branch.form for branch in self._coverage.branches)

    def unreached(self, cases: Sequence[Mapping[str, Any]]) -> list[Branch]:
        return self._coverage.unreached(cases)

    def render(self, values: Mapping[str, Any]) -> str:
        fresh_allowance()
        try:
            return _joined(self._program.generate(values))
        except (Overspent, MemoryError) as error:
            raise (self._source.error(str(error)) if error.args else self._source.too_large()) from None
        except NotPrintable as error:
            source, line = self._program.place_of(error)
            raise source.error(error.explain(values), line) from None
        except Exception as error:  # a template can raise whatever its expressions do
            source, line = self._program.place_of(error)
            raise source.error(f"the template cannot be rendered: {error}", line) from None


def _joined(pieces: Iterator[str]) -> str:
    kept, size = [], 0
    for piece in pieces:
        kept.append(piece)
        size += len(piece)
        if size > PROMPT_CHARS:
            raise Overspent
    return "".join(kept)
