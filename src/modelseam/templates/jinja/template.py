"""Jinja templates with logic in them."""

import traceback
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame

from modelseam.bounds import PROMPT_CHARS, TEMPLATE_TAGS
from modelseam.templates.placeholders import Where
from modelseam.templates.sandbox import Overspent, Sandbox, fresh_allowance
from modelseam.templates.template import Gap, Shape

_SANDBOX = Sandbox()
_LOADS_FILES = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)
_ALLOWS_ABSENCE = ("default", "d", "defined", "undefined")
_BUILD_VALUES = (nodes.List, nodes.Dict, nodes.Tuple)
_SILENT = (nodes.Assign, nodes.AssignBlock, nodes.Macro)


class _Compiler(CodeGenerator):
    """In the one pass that compiles a template, it also meters it and notes the vars that it reads."""

    def __init__(self) -> None:
        super().__init__(_SANDBOX, None, None, optimized=False)
        self.names: set[str] = set()
        self.optional: set[str] = set()

    def enter_frame(self, frame: Frame) -> None:
        super().enter_frame(frame)
        self.names.update(name for how, name in frame.symbols.loads.values() if how == "resolve" and name)

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> None:
        kind = type(node)
        if kind in _LOADS_FILES:
            self.fail("a template cannot load other files, since the pin would not cover them", node.lineno)
        if isinstance(node, (nodes.Filter, nodes.Test)) and node.name in _ALLOWS_ABSENCE:
            self.optional.add(getattr(node.node, "name", ""))
        elif isinstance(node, nodes.Call) and getattr(node.node, "name", "") in _SANDBOX.globals:
            self.optional.add(getattr(node.node, "name", ""))  # `range` is Jinja's when called, and a var otherwise
        elif isinstance(node, nodes.Assign):
            self.optional.add(getattr(node.target, "name", ""))
        elif isinstance(node, nodes.For):
            text_chars = nodes.Const(sum(len(data.data) for data in node.find_all(nodes.TemplateData)))
            node.iter = nodes.Call(nodes.EnvironmentAttribute("counted"), [node.iter, text_chars], [], None, None)
        builds_a_value = kind in _BUILD_VALUES and getattr(node, "ctx", "load") == "load"
        if builds_a_value:
            self.write("environment.charged(")
        getattr(self, f"visit_{kind.__name__}")(node, *args, **kwargs)
        if builds_a_value:
            self.write(", True)")

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:  # noqa: N802
        """The parts are charged before they are joined."""
        self.write("str_join(")
        self.visit(nodes.List(node.nodes), frame)
        self.write(")")


class JinjaTemplate:
    def __init__(self, text: str, where: Where) -> None:
        self._text, self._where = text, where
        if text.count("{{") + text.count("{%") > TEMPLATE_TAGS:
            raise where.error(f"the template is past the limit of {TEMPLATE_TAGS:,} tags")
        compiler = _Compiler()
        fresh_allowance()  # the compiler still works out an `autoescape` expression
        try:
            compiler.visit(_SANDBOX.parse(text))
            code = compile(compiler.stream.getvalue(), "<template>", "exec")  # type: ignore[attr-defined]
        except jinja2.TemplateSyntaxError as error:
            advice = "mend it, or set `template` to format, dollar or none"
            raise where.error(f"not a valid Jinja template: {error.message}; {advice}", error.lineno) from None
        except (RecursionError, SyntaxError, MemoryError, ValueError):
            raise where.error("the template is nested too deeply, or holds too large a number") from None
        self._template = jinja2.Template.from_code(_SANDBOX, code, _SANDBOX.make_globals(None))
        self.names = frozenset(compiler.names)
        self.required = self.names - compiler.optional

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
