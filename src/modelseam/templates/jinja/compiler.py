"""Compiles a parsed template to Python, as Jinja does, with the sandbox's meters built in."""

import traceback
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from types import CodeType
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame

from modelseam.templates.jinja.parsing import TOO_DEEP, Parsed, syntax_error
from modelseam.templates.jinja.sandbox import Sandbox, fresh_allowance, take_step, text_chars
from modelseam.templates.template import Source


class _MeteredGenerator(CodeGenerator):
    """Makes the code report each loop, and each value that it builds. It leaves the tree as it was."""

    def visit_List(self, node: nodes.List, frame: Frame) -> None:  # noqa: N802
        with self._passed_to("charged"):
            super().visit_List(node, frame)

    def visit_Dict(self, node: nodes.Dict, frame: Frame) -> None:  # noqa: N802
        with self._passed_to("charged"):
            super().visit_Dict(node, frame)

    def visit_Tuple(self, node: nodes.Tuple, frame: Frame) -> None:  # noqa: N802
        with self._passed_to("charged") if node.ctx == "load" else nullcontext():
            super().visit_Tuple(node, frame)

    def visit_For(self, node: nodes.For, frame: Frame) -> None:  # noqa: N802
        items = sandbox_call("counted", node.iter, nodes.Const(text_chars(node)))
        metered = nodes.For(node.target, items, node.body, node.else_, node.test, node.recursive, lineno=node.lineno)
        super().visit_For(metered, frame)

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:  # noqa: N802
        with self._passed_to("concatenated"):
            super().visit_List(nodes.List(node.nodes), frame)

    @contextmanager
    def _passed_to(self, function: str) -> Iterator[None]:
        """Wraps the expression that is written meanwhile in a call of one of the sandbox's functions."""
        self.write(f"environment.{function}(")
        yield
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
