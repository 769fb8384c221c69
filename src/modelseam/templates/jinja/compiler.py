"""Compiles a parsed template to Python, as Jinja does, with the sandbox's meters built in."""

import traceback
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame

from modelseam.templates.jinja.parsing import TOO_DEEP, Parsed, syntax_error
from modelseam.templates.jinja.sandbox import Sandbox, fresh_allowance, take_step, text_chars
from modelseam.templates.template import Source


class _MeteredGenerator(CodeGenerator):
    """Makes the code report each loop, and each value that it builds. It leaves the tree as it was."""

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> None:
        is_container = isinstance(node, nodes.List | nodes.Dict | nodes.Tuple)
        if is_container and getattr(node, "ctx", "load") == "load":
            self.write("environment.charged(")
            super().visit(node, *args, **kwargs)
            self.write(")")
        else:
            super().visit(node, *args, **kwargs)

    def visit_For(self, node: nodes.For, frame: Frame) -> None:  # noqa: N802
        items = sandbox_call("counted", node.iter, nodes.Const(text_chars(node)))
        metered = nodes.For(node.target, items, node.body, node.else_, node.test, node.recursive, lineno=node.lineno)
        super().visit_For(metered, frame)

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:  # noqa: N802
        self.write("environment.concatenated(")
        super().visit(nodes.List(node.nodes), frame)
        self.write(")")


def sandbox_call(name: str, *arguments: nodes.Node) -> nodes.Call:
    """An expression that calls one of the sandbox's own functions."""
    return nodes.Call(nodes.EnvironmentAttribute(name), list(arguments), [], None, None)


class Program(jinja2.BaseLoader):
    """A compiled template. It is also Jinja's loader, so a rendering can reach only files that were read beforehand."""

    def __init__(self, sandbox: Sandbox, main: Parsed, files: Mapping[str, Parsed]) -> None:
        self.sandbox = sandbox.overlay(loader=self, cache_size=0)
        self._sources: dict[str, Source] = {}
        self._main = self._compile(main, None)
        self._files = {name: self._compile(file, name) for name, file in files.items()}

    def _compile(self, file: Parsed, name: str | None) -> jinja2.Template:
        label = f"<template {len(self._sources)}>"
        self._sources[label] = file.source
        generator = _MeteredGenerator(self.sandbox, name, label, optimized=False)
        fresh_allowance()  # Jinja works out an `autoescape` expression while it compiles
        try:
            generator.visit(file.tree)
            code = compile(generator.stream.getvalue(), label, "exec")  # type: ignore[attr-defined]
        except jinja2.TemplateSyntaxError as error:
            raise syntax_error(file.source, error) from None
        except (RecursionError, SyntaxError, MemoryError, ValueError):
            raise file.source.error(TOO_DEEP) from None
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
