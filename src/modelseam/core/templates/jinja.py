"""Jinja templates with logic in them."""

import traceback
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame

from modelseam.core.templates.sandbox import Overspent, Sandbox, fresh_allowance, metered
from modelseam.core.templates.slots import Where
from modelseam.records.bounds import PROMPT_CHARS
from modelseam.records.contract import Gap, Shape

_SANDBOX = Sandbox()
_LOADS_FILES = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)
_ALLOWS_ABSENCE = ("default", "d", "defined", "undefined")
_SILENT = (nodes.Assign, nodes.AssignBlock, nodes.Macro)


class _Compiler(CodeGenerator):
    """Notes the vars that a template reads, in the same pass that compiles it."""

    def __init__(self) -> None:
        super().__init__(_SANDBOX, None, None, optimized=False)
        self.names: set[str] = set()

    def enter_frame(self, frame: Frame) -> None:
        super().enter_frame(frame)
        self.names.update(name for how, name in frame.symbols.loads.values() if how == "resolve" and name)


class JinjaTemplate:
    def __init__(self, text: str, where: Where) -> None:
        self._text, self._where = text, where
        compiler = _Compiler()
        fresh_allowance()  # the compiler works out constant expressions
        try:
            tree = _SANDBOX.parse(text)
            optional = self._inspect(tree)
            compiler.visit(metered(tree))
            code = compile(compiler.stream.getvalue(), "<template>", "exec")  # type: ignore[attr-defined]
        except jinja2.TemplateSyntaxError as error:
            advice = "mend it, or set `template` to format, dollar or none"
            raise where.error(f"not a valid Jinja template: {error.message}; {advice}", error.lineno) from None
        except (RecursionError, SyntaxError, MemoryError, ValueError):
            raise where.error("the template is nested too deeply, or holds too large a number") from None
        self._template = jinja2.Template.from_code(_SANDBOX, code, _SANDBOX.make_globals(None))
        self.names = frozenset(compiler.names)
        self.required = self.names - optional - _SANDBOX.globals.keys()

    def _inspect(self, tree: nodes.Template) -> set[str]:
        """Refuses includes, and returns the vars that the template can do without."""
        optional = set()
        for node in tree.find_all((*_LOADS_FILES, nodes.Filter, nodes.Test, nodes.Assign)):
            if isinstance(node, _LOADS_FILES):
                raise self._where.error("a template cannot load other files: the pin would not cover them", node.lineno)
            if isinstance(node, nodes.Assign) and isinstance(node.target, nodes.Name):
                optional.add(node.target.name)
            elif isinstance(node, nodes.Filter | nodes.Test) and node.name in _ALLOWS_ABSENCE:
                optional.add(getattr(node.node, "name", ""))
        return optional

    @property
    def shape(self) -> Shape:
        return tuple(_shape(_SANDBOX.parse(self._text).body))

    def render(self, values: Mapping[str, Any]) -> str:
        pieces, size = [], 0
        fresh_allowance()
        try:
            for piece in self._template.generate(values):
                pieces.append(piece)
                size += len(piece)
                if size > PROMPT_CHARS:
                    raise Overspent
        except (Overspent, MemoryError) as error:
            raise self._where.error(str(error)) if error.args else self._where.too_large() from None
        except Exception as error:  # a template can raise whatever its expressions do
            frames = traceback.extract_tb(error.__traceback__)
            line = next((frame.lineno for frame in reversed(frames) if frame.filename == "<template>"), None)
            raise self._where.error(f"the template cannot be rendered: {error}", line) from None
        return "".join(pieces)


def _shape(body: Iterable[nodes.Node]) -> Iterator[str | Gap]:
    for node in body:
        if isinstance(node, nodes.Output):
            yield from (part.data if isinstance(part, nodes.TemplateData) else Gap() for part in node.nodes)
        elif isinstance(node, nodes.If):
            branches = (node.body, *(branch.body for branch in node.elif_), node.else_)
            yield Gap(tuple(tuple(_shape(branch)) for branch in branches))
        elif isinstance(node, nodes.For):
            yield Gap((tuple(_shape(node.body)), tuple(_shape(node.else_))), repeats=True)
        elif not isinstance(node, _SILENT):
            yield Gap()
