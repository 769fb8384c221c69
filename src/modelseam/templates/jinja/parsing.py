"""Parses a Jinja template and every file that it reaches, and finds the vars that they read."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import jinja2
from jinja2 import nodes

from modelseam.bounds import TEMPLATE_TAGS
from modelseam.errors import ConfigError
from modelseam.templates.jinja.sandbox import Sandbox
from modelseam.templates.placeholders import MARKDOWN_ANCHOR
from modelseam.templates.template import Source, TemplateOptions

LoadsFile = nodes.Include | nodes.Import | nodes.FromImport | nodes.Extends

TOO_DEEP = "the template is nested too deeply, or holds too large a number"
_ALLOWS_ABSENCE = ("default", "d", "defined", "undefined")
_GIVEN_TO_MACROS = frozenset({"caller", "varargs", "kwargs"})


class Parsed(NamedTuple):
    source: Source
    tree: nodes.Template


def parse(sandbox: Sandbox, source: Source) -> Parsed:
    try:
        if MARKDOWN_ANCHOR.search(source.text):
            _refuse_anchors(sandbox, source)
        return Parsed(source, sandbox.parse(source.text))
    except jinja2.TemplateSyntaxError as error:
        raise syntax_error(source, error) from None
    except (RecursionError, MemoryError, ValueError):
        raise source.error(TOO_DEEP) from None


# Many prompts may include the same file.
_parse_shared = lru_cache(maxsize=256)(parse)


def _refuse_anchors(sandbox: Sandbox, source: Source) -> None:
    """To Jinja an anchor opens a comment, which would swallow all the text as far as the next `#}`."""
    for line, kind, text in sandbox.lex(source.text):
        if kind == "comment" and (anchor := MARKDOWN_ANCHOR.match("{#" + text)):
            advice = "set `template: replace`, or if a comment is meant, put a space after `{#`"
            raise source.error(f"Jinja reads {anchor[0]} as the start of a comment; {advice}", line)


def syntax_error(source: Source, error: jinja2.TemplateSyntaxError) -> ConfigError:
    advice = "mend it, or set `template` to replace, format, dollar or none"
    return source.error(f"not a valid Jinja template: {error.message}; {advice}", error.lineno)


def file_names(expression: nodes.Node | None) -> Iterator[str | None]:
    """Each name that a tag such as `include` may load, and None for one that depends on the vars."""
    if isinstance(expression, nodes.Const) and isinstance(expression.value, str):
        yield expression.value
    elif isinstance(expression, nodes.List | nodes.Tuple):
        for item in expression.items:
            yield from file_names(item)
    elif isinstance(expression, nodes.CondExpr):
        yield from file_names(expression.expr1)
        yield from file_names(expression.expr2)
    else:
        yield None


def _calls_super(block: nodes.Block) -> bool:
    return any(name.name == "super" for name in block.find_all(nodes.Name))


class _Scope(NamedTuple):
    """Where in a template a node stands."""

    files: tuple[Source, ...]  # the way here from the prompt's own file
    bound: set[str]  # the names that the template has itself given a value
    replaced_blocks: frozenset[str] = frozenset()  # by a file that extends this one
    sees_vars: bool = True  # an imported file does not, unless it is imported `with context`
    ends_the_prompt: bool = False  # true in the prompt's own file, and in those that it extends

    def inner(self, *names: str) -> "_Scope":
        return self._replace(bound=self.bound.union(names))


class Outline:
    """What one walk through a template and its files shows."""

    def __init__(self, sandbox: Sandbox, source: Source, options: TemplateOptions, *, own_trees: bool = False) -> None:
        """Ask for `own_trees` in order to change them."""
        self._sandbox, self._options = sandbox, options
        self._parse_other = parse if own_trees else _parse_shared
        self._tags_left = TEMPLATE_TAGS
        self.sources: dict[str, Source] = {}  # of the other files, by the name that the template calls them
        self.files: dict[str, Parsed] = {}  # by the same names
        self.printed_files: set[Source] = set()  # those that are not only imported
        self.replaced_blocks: list[nodes.Block] = []
        self.names: set[str] = set()
        self.optional: set[str] = set()
        self._count_tags(source)
        self.main = parse(sandbox, source)
        try:
            self._walk_file(self.main, _Scope((), {"self"}, ends_the_prompt=True))
        except RecursionError:
            raise source.error(TOO_DEEP) from None

    def _count_tags(self, source: Source) -> None:
        """A file counts each time that it is named, since files that include each other can multiply."""
        self._tags_left -= source.text.count("{{") + source.text.count("{%")
        if self._tags_left < 0:
            raise source.error(f"the template is past the limit of {TEMPLATE_TAGS:,} tags")

    def _walk_file(self, file: Parsed, scope: _Scope) -> None:
        scope = scope._replace(files=(*scope.files, file.source))
        # A parent and the blocks run after the rest of the file, and see what it has set.
        body = file.tree.body
        if any(isinstance(node, nodes.Extends) for node in body):
            body = sorted(body, key=lambda node: isinstance(node, nodes.Extends | nodes.Block))
        self._walk_all(body, scope)

    def _walk_all(self, children: Iterable[nodes.Node], scope: _Scope) -> None:
        for child in children:
            self._walk(child, scope)

    def _walk(self, node: nodes.Node, scope: _Scope) -> None:
        if isinstance(node, nodes.TemplateData | nodes.Const):
            return
        if isinstance(node, nodes.Name | nodes.NSRef):
            if node.name not in scope.bound and scope.sees_vars:
                self.names.add(node.name)
        elif isinstance(node, nodes.Stmt) and not isinstance(node, nodes.Output):
            self._walk_statement(node, scope)
        else:
            if isinstance(node, nodes.Filter | nodes.Test | nodes.Call) and isinstance(node.node, nodes.Name):
                # `range` is Jinja's own when it is called, and a var otherwise.
                is_global = isinstance(node, nodes.Call) and node.node.name in self._sandbox.globals
                if is_global or getattr(node, "name", None) in _ALLOWS_ABSENCE:
                    self.optional.add(node.node.name)
            self._walk_all(node.iter_child_nodes(), scope)

    def _walk_statement(self, node: nodes.Stmt, scope: _Scope) -> None:
        match node:
            case nodes.If():
                self._walk(node.test, scope)
                for branch in (node.body, node.elif_, node.else_):
                    inner = scope.inner()
                    self._walk_all(branch, inner)
                    # What only one branch sets may also come from the vars.
                    self.names |= inner.bound - scope.bound
            case nodes.For():
                self._walk(node.iter, scope)
                inner = scope.inner(*_targets(node.target))
                self._walk_all(filter(None, [node.test]), inner)
                self._walk_all(node.body, inner.inner("loop"))
                self._walk_all(node.else_, scope.inner())
            case nodes.Assign() | nodes.AssignBlock():
                self._walk_all(node.iter_child_nodes(exclude=("target",)), scope.inner())
                if isinstance(node.target, nodes.NSRef):
                    self._walk(node.target, scope)
                self._bind(_targets(node.target), scope)
            case nodes.Macro() | nodes.CallBlock():
                if isinstance(node, nodes.Macro):
                    self._bind([node.name], scope)
                inner = scope.inner(*_GIVEN_TO_MACROS, *(argument.name for argument in node.args))
                self._walk_all(node.iter_child_nodes(only=("call",)), scope)
                self._walk_all([*node.defaults, *node.body], inner)
            case nodes.With():
                self._walk_all(node.values, scope)
                self._walk_all(node.body, scope.inner(*(name for each in node.targets for name in _targets(each))))
            case nodes.Block():
                if node.name in scope.replaced_blocks:
                    self.replaced_blocks.append(node)
                    scope = scope._replace(sees_vars=False)
                self._walk_all(node.body, scope.inner("super"))
            case nodes.Include() | nodes.Import() | nodes.FromImport() | nodes.Extends():
                self._walk_other_files(node, scope)
            case _:
                self._walk_all(node.iter_child_nodes(), scope.inner())

    def _bind(self, names: list[str], scope: _Scope) -> None:
        scope.bound.update(names)
        self.optional.update(names)

    def _walk_other_files(self, node: LoadsFile, scope: _Scope) -> None:
        self._walk(node.template, scope)
        if isinstance(node, nodes.Extends):
            own_tree = next(file.tree for file in (self.main, *self.files.values()) if file.source == scope.files[-1])
            replaced = {block.name for block in own_tree.find_all(nodes.Block) if not _calls_super(block)}
            inner = scope._replace(replaced_blocks=scope.replaced_blocks | replaced)
        else:
            inner = _Scope(scope.files, scope.bound, sees_vars=scope.sees_vars and node.with_context)
        # Jinja drops the final newline of each file that it loads. We keep only the one that ends the prompt.
        keeps_newline = inner.ends_the_prompt or self._options.keep_trailing_newline
        for file in self._files_of(node, scope.files[-1], keeps_newline):
            if isinstance(node, nodes.Include | nodes.Extends):
                self.printed_files.add(file.source)
            if file.source not in scope.files:
                self._count_tags(file.source)
                self._walk_file(file, inner.inner())
            elif isinstance(node, nodes.Extends):
                raise scope.files[-1].error("the template extends itself", node.lineno)
        if isinstance(node, nodes.Import):
            self._bind([node.target], scope)
        elif isinstance(node, nodes.FromImport):
            self._bind([name if isinstance(name, str) else name[1] for name in node.names], scope)

    def _files_of(self, node: LoadsFile, source: Source, keeps_newline: bool) -> list[Parsed]:
        find_file = self._options.find_file
        if find_file is None:
            raise source.error("this template cannot load other files", node.lineno)
        found, missing = [], []
        for name in file_names(node.template):
            if name is None:
                message = "write out the file's name, so that it can be pinned; to choose among files, use `if`"
                raise source.error(message, node.lineno)
            try:
                other = None if name in self.files else find_file(name)
            except ConfigError as error:
                if error.mistakes[0].line:
                    raise
                raise source.error(str(error), node.lineno) from None
            if other:
                self.sources[name] = other
                text = other.text if keeps_newline else other.text.removesuffix("\n")
                self.files[name] = self._parse_other(self._sandbox, other._replace(text=text))
            if name in self.files:
                found.append(self.files[name])
            else:
                missing.append(name)
        takes_first_found = isinstance(node.template, nodes.List | nodes.Tuple) and found
        if missing and not takes_first_found and not (isinstance(node, nodes.Include) and node.ignore_missing):
            advice = "check the name, or set `include_path` to the folder that it starts from"
            raise source.error(f'there is no file "{missing[0]}"; {advice}', node.lineno)
        return found


def _targets(target: nodes.Node) -> list[str]:
    """The names that a `for` or a `set` gives values to."""
    if isinstance(target, nodes.Name):
        return [target.name]
    return [name.name for name in target.find_all(nodes.Name)]
