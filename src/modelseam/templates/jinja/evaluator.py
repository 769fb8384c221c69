"""Renders the commonest Jinja straight from its parse tree: output, `if`, `for`, `set`, `include` and `macro`.

Jinja renders by generating Python and compiling it, which costs three times as much as parsing, and `check` renders
most templates only once or twice. Filters, tests, attributes and calls are still Jinja's own. Any template with other
tags goes to the compiler, and a property test holds the two to the same results.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import LoopContext, Macro, new_context
from jinja2.utils import missing

from modelseam.templates.jinja.parsing import Outline
from modelseam.templates.jinja.sandbox import Sandbox, charged, concatenated, counted, printed, take_step, text_chars
from modelseam.templates.template import Source

Scope = dict[str, Any]

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "lteq": operator.le,
    "gt": operator.gt,
    "gteq": operator.ge,
    "in": lambda item, container: item in container,
    "notin": lambda item, container: item not in container,
}
_KNOWN = {
    *(nodes.Output, nodes.TemplateData, nodes.If, nodes.For, nodes.Assign, nodes.Include, nodes.Macro),
    *(nodes.Const, nodes.Name, nodes.List, nodes.Tuple, nodes.Dict, nodes.Pair, nodes.Getattr, nodes.Getitem),
    *(nodes.Slice, nodes.Filter, nodes.Test, nodes.Call, nodes.Keyword, nodes.Compare, nodes.Operand, nodes.CondExpr),
    *(nodes.And, nodes.Or, nodes.Not, nodes.Neg, nodes.Concat),
    *(nodes.Add, nodes.Sub, nodes.Mul, nodes.Div, nodes.FloorDiv, nodes.Mod),
}


def can_evaluate(outline: Outline) -> bool:
    return outline.node_types <= _KNOWN and not outline.has_rare_syntax


class Evaluator:
    """Serves for one rendering."""

    def __init__(self, sandbox: Sandbox, outline: Outline) -> None:
        self._sandbox, self._outline = sandbox, outline
        self._source, self._line = outline.main.source, 1

    def generate(self, values: Mapping[str, Any]) -> Iterator[str]:
        self._context = new_context(self._sandbox, None, {}, dict(values), globals=self._sandbox.globals)
        return self._run(self._outline.main.tree.body, {})

    def place_of(self, error: BaseException) -> tuple[Source, int | None]:
        """The file and the line at which the rendering stopped."""
        return self._source, self._line

    def _run(self, body: Iterable[nodes.Node], scope: Scope) -> Iterator[str]:
        for node in body:
            self._line = node.lineno
            if isinstance(node, nodes.Output):
                for part in node.nodes:
                    self._line = part.lineno
                    yield part.data if isinstance(part, nodes.TemplateData) else str(printed(self._value(part, scope)))
            elif isinstance(node, nodes.If):
                yield from self._run(self._chosen_body(node, scope), scope)
            elif isinstance(node, nodes.For):
                yield from self._run_loop(node, scope)
            elif isinstance(node, nodes.Assign):
                _assign(node.target, self._value(node.node, scope), scope)
            elif isinstance(node, nodes.Macro):
                scope[node.name] = self._macro(node, scope)
            elif isinstance(node, nodes.Include):
                take_step()
                # The file is absent only where the tag says `ignore missing`.
                if file := self._outline.files.get(self._value(node.template, scope)):
                    yield from self._run_in(file.source, file.tree.body, dict(scope))

    def _run_in(self, source: Source, body: Iterable[nodes.Node], scope: Scope) -> Iterator[str]:
        """Runs a body that may be another file's. After an error, the place stays where the error was."""
        place = self._source, self._line
        self._source = source
        yield from self._run(body, scope)
        self._source, self._line = place

    def _macro(self, node: nodes.Macro, scope: Scope) -> Macro:
        source, names = self._source, [argument.name for argument in node.args]
        defaults = dict(zip(reversed(names), reversed(node.defaults), strict=False))

        def call(*arguments: Any) -> str:
            inner = dict(scope)
            for name, value in zip(names, arguments, strict=True):
                if value is not missing:
                    inner[name] = value
                elif name in defaults:
                    inner[name] = self._value(defaults[name], inner)
                else:
                    inner[name] = self._sandbox.undefined(f"parameter {name!r} was not provided", name=name)
            return "".join(self._run_in(source, node.body, inner))

        return Macro(self._sandbox, call, node.name, names, catch_kwargs=False, catch_varargs=False, caller=False)

    def _chosen_body(self, node: nodes.If, scope: Scope) -> list[nodes.Node]:
        for branch in (node, *node.elif_):
            self._line = branch.lineno
            if self._value(branch.test, scope):
                return branch.body
        return node.else_

    def _run_loop(self, node: nodes.For, scope: Scope) -> Iterator[str]:
        def scope_of(item: Any) -> Scope:
            inner = dict(scope)
            self._line = node.lineno
            _assign(node.target, item, inner)
            return inner

        items = counted(self._value(node.iter, scope), text_chars(node))
        if test := node.test:
            items = (item for item in items if self._value(test, scope_of(item)))
        is_empty = True
        for item, loop in LoopContext(items, self._sandbox.undefined):
            is_empty = False
            yield from self._run(node.body, scope_of(item) | {"loop": loop})
        if is_empty:
            yield from self._run(node.else_, dict(scope))

    def _value(self, node: nodes.Node | None, scope: Scope) -> Any:
        sandbox = self._sandbox
        match node:
            case None:
                return None
            case nodes.Name():
                return scope[node.name] if node.name in scope else self._context.resolve(node.name)
            case nodes.Const():
                return node.value
            case nodes.Getattr():
                return sandbox.getattr(self._value(node.node, scope), node.attr)
            case nodes.Getitem(arg=nodes.Slice() as span):
                subject = self._value(node.node, scope)
                start, stop, step = (self._value(each, scope) for each in (span.start, span.stop, span.step))
                return subject[start:stop:step]
            case nodes.Getitem():
                return sandbox.getitem(self._value(node.node, scope), self._value(node.arg, scope))
            case nodes.Filter() | nodes.Test() | nodes.Call():
                return self._call(node, scope)
            case nodes.Compare():
                return self._compare(node, scope)
            case nodes.CondExpr():
                if self._value(node.test, scope):
                    return self._value(node.expr1, scope)
                return (
                    self._value(node.expr2, scope) if node.expr2 else jinja2.Undefined("an inline `if` has no `else`")
                )
            case nodes.And():
                return self._value(node.left, scope) and self._value(node.right, scope)
            case nodes.Or():
                return self._value(node.left, scope) or self._value(node.right, scope)
            case nodes.Not():
                return not self._value(node.node, scope)
            case nodes.Neg():
                return -self._value(node.node, scope)
            case nodes.BinExpr():
                left, right = self._value(node.left, scope), self._value(node.right, scope)
                return sandbox.call_binop(self._context, node.operator, left, right)
            case nodes.Concat():
                return concatenated([self._value(part, scope) for part in node.nodes])
            case nodes.List():
                return charged([self._value(item, scope) for item in node.items])
            case nodes.Tuple():
                return charged(tuple(self._value(item, scope) for item in node.items))
            case nodes.Dict():
                return charged({self._value(pair.key, scope): self._value(pair.value, scope) for pair in node.items})
        raise NotImplementedError(type(node).__name__)

    def _call(self, node: nodes.Filter | nodes.Test | nodes.Call, scope: Scope) -> Any:
        subject = self._value(node.node, scope)
        args = [self._value(argument, scope) for argument in node.args]
        kwargs = {str(keyword.key): self._value(keyword.value, scope) for keyword in node.kwargs}
        if isinstance(node, nodes.Call):
            return self._sandbox.call(self._context, subject, *args, **kwargs)
        call = self._sandbox.call_filter if isinstance(node, nodes.Filter) else self._sandbox.call_test
        return call(node.name, subject, args, kwargs, self._context, self._context.eval_ctx)

    def _compare(self, node: nodes.Compare, scope: Scope) -> Any:
        left, holds = self._value(node.expr, scope), True
        for operand in node.ops:
            if not holds:
                break
            right = self._value(operand.expr, scope)
            left, holds = right, _OPERATORS[operand.op](left, right)
        return holds


def _assign(target: nodes.Node, value: Any, scope: Scope) -> None:
    if isinstance(target, nodes.Name):
        scope[target.name] = value
        return
    targets, items = list(target.iter_child_nodes()), list(value)
    if len(items) != len(targets):
        raise ValueError(f"{len(items)} values cannot be unpacked into {len(targets)} names")
    for inner_target, item in zip(targets, items, strict=True):
        _assign(inner_target, item, scope)
