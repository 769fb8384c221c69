"""Finds a template's branches, and which of them some vars reach.

It works on a parse tree of its own, in which each branch is made to report that it ran.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import jinja2
from jinja2 import nodes

from modelseam.templates.jinja.compiler import Program, sandbox_call
from modelseam.templates.jinja.parsing import Outline, Parsed
from modelseam.templates.jinja.sandbox import Sandbox, fresh_allowance
from modelseam.templates.template import Branch, Source


class Coverage:
    def __init__(self, sandbox: Sandbox, outline: Outline) -> None:
        """Changes the outline's trees."""
        self._sandbox, self._outline = sandbox, outline
        self.branches: list[Branch] = []
        files = [outline.main, *outline.files.values()]
        trees = [file.tree for file in files]
        self._unused = _unused_definitions(trees, outline.replaced_blocks)
        self._assignments: dict[str, list[int]] = {}  # the branches that give each name its value
        for file in files:
            self._mark(file.tree, file.source)
            if file is not outline.main:
                self._mark_file(file)
        for tree in trees:
            self._mark_reads(tree)

    def unreached(self, cases: Sequence[Mapping[str, Any]]) -> list[Branch]:
        reached: set[int] = set()

        def report(*numbers: int) -> None:
            reached.update(numbers)

        def report_default(number: int, value: Any, /, default_value: Any = "", boolean: bool = False) -> Any:
            if isinstance(value, jinja2.Undefined) or (boolean and not value):
                reached.add(number)
                return default_value
            return value

        program = Program(self._sandbox, self._outline.main, self._outline.files)
        program.sandbox.extend(report=report, report_default=report_default)
        for values in cases:
            fresh_allowance(times=4)  # reporting takes steps too
            with suppress(Exception):  # vars that cannot be rendered are a mistake, which `render` tells
                for _ in program.generate(values):
                    pass
        missed = [branch for number, branch in enumerate(self.branches) if number not in reached]
        return sorted(missed, key=lambda branch: (branch.file or "", branch.line))

    def _add(self, source: Source, line: int, *content: Any) -> nodes.Const:
        """Notes a branch, and returns its number."""
        form = hashlib.sha256(_form(content).encode(errors="backslashreplace")).hexdigest()
        self.branches.append(Branch(source.file, source.line_in_file(line), form))
        return nodes.Const(len(self.branches) - 1)

    def _mark_body(self, body: list[nodes.Node], source: Source, line: int, *condition: Any) -> None:
        body.insert(0, nodes.ExprStmt(sandbox_call("report", self._add(source, line, *condition, body))))

    def _marked(self, expression: nodes.Expr, source: Source, *condition: Any) -> nodes.Expr:
        return _reporting(expression, self._add(source, expression.lineno, *condition, expression))

    def _mark_file(self, file: Parsed) -> None:
        """A file may be included from inside a branch. One that is only imported prints nothing of its own."""
        if file.source in self._outline.printed_files:
            self._mark_body(file.tree.body, file.source, 1, "file")

    def _mark(self, node: nodes.Node, source: Source) -> None:
        """Works from the outside in, so that each form is taken before anything inside it is changed."""
        if id(node) in self._unused:
            return
        children = list(node.iter_child_nodes())
        match node:
            case nodes.If():
                tests: list[nodes.Node] = []
                for branch in (node, *node.elif_):
                    tests.append(branch.test)
                    self._mark_body(branch.body, source, branch.lineno, "if", tests)
                if node.else_:
                    self._mark_body(node.else_, source, node.else_[0].lineno, "else", tests)
                children = [*tests, *node.body, *(each for branch in node.elif_ for each in branch.body), *node.else_]
            case nodes.For():
                self._mark_body(node.body, source, node.lineno, "for", node.target, node.iter, node.test)
                if node.else_:
                    self._mark_body(node.else_, source, node.else_[0].lineno, "for else", node.iter, node.test)
            case nodes.Macro() | nodes.CallBlock():
                heading = node.name if isinstance(node, nodes.Macro) else node.call
                self._mark_body(node.body, source, node.lineno, "macro", heading, node.args)
                node.defaults = [self._marked(each, source, "argument", heading) for each in node.defaults]
            case nodes.Block():
                self._mark_body(node.body, source, node.lineno, "block", node.name)
            case nodes.CondExpr():
                node.expr1 = self._marked(node.expr1, source, "inline if", node.test)
                if node.expr2:
                    node.expr2 = self._marked(node.expr2, source, "inline else", node.test)
            case nodes.And() | nodes.Or():
                node.right = self._marked(node.right, source, node.operator, node.left)
            case nodes.Filter(name="default" | "d") if node.node and (node.args or node.kwargs):
                number = self._add(source, node.lineno, node)
                node.node = nodes.Call(
                    nodes.EnvironmentAttribute("report_default"),
                    [number, node.node, *node.args],
                    node.kwargs,
                    None,
                    None,
                )
            case nodes.Assign(target=nodes.Name(name=name)) | nodes.AssignBlock(target=nodes.Name(name=name)):
                # Text that is set aside under a name is reached only once the name is read.
                self._assignments.setdefault(name, []).append(self._add(source, node.lineno, node).value)
        for child in children:
            self._mark(child, source)

    def _mark_reads(self, node: nodes.Node) -> nodes.Node:
        for field, value in node.iter_fields():
            if isinstance(value, nodes.Node):
                setattr(node, field, self._mark_reads(value))
            elif isinstance(value, list):
                setattr(
                    node, field, [self._mark_reads(each) if isinstance(each, nodes.Node) else each for each in value]
                )
        if isinstance(node, nodes.Name | nodes.Getattr) and (name := _name_read(node)) in self._assignments:
            return _reporting(node, *(nodes.Const(number) for number in self._assignments[name]))
        if isinstance(node, nodes.FromImport):  # under another name, a value can no longer be followed
            renamed = [name[0] for name in node.names if isinstance(name, tuple)]
            numbers = [nodes.Const(number) for name in renamed for number in self._assignments.get(name, [])]
            node.template = _reporting(node.template, *numbers)
        return node


def _reporting(expression: nodes.Expr, *numbers: nodes.Const) -> nodes.Expr:
    """The same value, after a report. `report` returns None, so the `or` goes on to the expression."""
    return nodes.Or(sandbox_call("report", *numbers), expression, lineno=expression.lineno)


def _name_read(node: nodes.Node) -> str:
    """The name that a node reads, if any. What another file defines is read as an attribute."""
    if isinstance(node, nodes.Getattr):
        return node.attr
    if isinstance(node, nodes.Name) and node.ctx == "load":
        return node.name
    return ""


def _unused_definitions(trees: list[nodes.Template], replaced_blocks: list[nodes.Block]) -> set[int]:
    """The ids of the macros, `set`s and blocks that no vars could reach, as in a file that several prompts share."""
    unused = {id(block) for block in replaced_blocks}
    used_names: set[str] = set()
    waiting: dict[str, list[nodes.Node]] = {}
    pending: list[nodes.Node] = list(trees)
    while pending:
        node = pending.pop()
        name = _name_defined(node)
        if name and name not in used_names:
            waiting.setdefault(name, []).append(node)
        elif id(node) not in unused:
            read = [_name_read(node)]
            if isinstance(node, nodes.FromImport):
                read = [each[0] for each in node.names if isinstance(each, tuple)]
            for each in read:
                used_names.add(each)
                pending += waiting.pop(each, [])
            pending += node.iter_child_nodes()
    return unused | {id(node) for definitions in waiting.values() for node in definitions}


def _name_defined(node: nodes.Node) -> str | None:
    if isinstance(node, nodes.Macro):
        return node.name
    if isinstance(node, nodes.Assign | nodes.AssignBlock) and isinstance(node.target, nodes.Name):
        return node.target.name
    return None


def _form(value: Any) -> str:
    """Spells out nodes. A comment only splits the text around it, so neighbouring texts are joined."""
    if isinstance(value, list | tuple):
        parts: list[str] = []
        text = ""
        for item in _flattened(value):
            if isinstance(item, nodes.TemplateData):
                text += item.data
            else:
                parts += [repr(text), _form(item)]
                text = ""
        return f"[{','.join(parts)},{text!r}]"
    if isinstance(value, nodes.If | nodes.For | nodes.Macro | nodes.Block):
        return type(value).__name__  # a branch of its own
    if isinstance(value, nodes.Node):
        return f"{type(value).__name__}({','.join(_form(field) for _, field in value.iter_fields())})"
    return repr(value)


def _flattened(items: Sequence[Any]) -> Iterator[Any]:
    for item in items:
        if isinstance(item, nodes.Output):
            yield from item.nodes
        else:
            yield item
