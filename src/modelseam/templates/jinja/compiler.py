"""Compiles a parsed template to Python, as Jinja does, with the sandbox's meters built in."""

import traceback
from collections.abc import Iterator, Mapping, MutableMapping
from functools import lru_cache
from types import CodeType
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.compiler import CodeGenerator

from modelseam.templates.jinja.parsing import TOO_DEEP, Parsed, syntax_error
from modelseam.templates.jinja.sandbox import Sandbox, fresh_allowance, take_step, text_chars
from modelseam.templates.template import Source


class _MeteredGenerator(CodeGenerator):
    """Makes the code report each loop, and each value that it builds. It leaves the tree as it was."""

    def visit(self, node: nodes.Node, *arguments: Any, **options: Any) -> None:
        function = None
        if isinstance(node, nodes.For):
            items = sandbox_call("counted", node.iter, nodes.Const(text_chars(node)))
            node = nodes.For(node.target, items, node.body, node.else_, node.test, node.recursive, lineno=node.lineno)
        elif isinstance(node, nodes.Concat):
            function, node = "concatenated", nodes.List(node.nodes)
        elif isinstance(node, nodes.List | nodes.Dict) or (isinstance(node, nodes.Tuple) and node.ctx == "load"):
            function = "charged"
        if function:
            self.write(f"environment.{function}(")
        super().visit(node, *arguments, **options)
        if function:
            self.write(")")


def sandbox_call(name: str, *arguments: nodes.Node) -> nodes.Call:
    """An expression that calls one of the sandbox's own functions."""
    return nodes.Call(nodes.EnvironmentAttribute(name), list(arguments), [], None, None)


@lru_cache(maxsize=256)  # since many prompts may include the same file
def _code_of(sandbox: Sandbox, file: Parsed, name: str | None) -> CodeType:
    generator = _MeteredGenerator(sandbox, name, None, optimized=False)
    fresh_allowance()  # Jinja works out an `autoescape` expression while it compiles
    try:
        generator.visit(file.tree)
        return compile(generator.stream.getvalue(), f"<template {name or ''}>", "exec")  # type: ignore[attr-defined]
    except jinja2.TemplateSyntaxError as error:
        raise syntax_error(file.source, error) from None
    except (RecursionError, SyntaxError, MemoryError, ValueError):
        raise file.source.error(TOO_DEEP) from None


class Program(jinja2.BaseLoader):
    """A compiled template. It is also Jinja's loader, so a rendering can reach only files that were read beforehand."""

    def __init__(self, sandbox: Sandbox, main: Parsed, files: Mapping[str, Parsed]) -> None:
        self.sandbox = sandbox.overlay(loader=self, cache_size=0)
        self._sources: dict[str, Source] = {}  # by the file name in their code
        self._main = self._template(_code_of(sandbox, main, None), main.source)
        self._files = {name: self._template(_code_of(sandbox, file, name), file.source) for name, file in files.items()}

    def _template(self, code: CodeType, source: Source) -> jinja2.Template:
        self._sources[code.co_filename] = source
        return jinja2.Template.from_code(self.sandbox, code, self.sandbox.make_globals(None))

    def load(
        self, environment: jinja2.Environment, name: str, globals: MutableMapping[str, Any] | None = None
    ) -> jinja2.Template:
        take_step()
        if name not in self._files:
            raise jinja2.TemplateNotFound(name)
        return self._files[name]

    def generate(self, values: Mapping[str, Any]) -> Iterator[str]:
        return self._main.generate(values)

    def place_of(self, error: BaseException) -> tuple[Source, int | None]:
        """The file and the line at which a rendering raised this error."""
        for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
            if frame.f_code.co_filename in self._sources:
                return self._sources[frame.f_code.co_filename], line
        return next(iter(self._sources.values())), None
