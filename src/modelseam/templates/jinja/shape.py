"""A Jinja template's fixed text, with a gap wherever its vars decide."""

from collections.abc import Iterable, Iterator, Mapping

from jinja2 import nodes

from modelseam.templates.jinja.parsing import Parsed, file_names
from modelseam.templates.template import Gap, Shape

Blocks = Mapping[str, list[nodes.Block]]  # the versions of each block, the one that is used first

_SILENT = (nodes.Assign, nodes.AssignBlock, nodes.Macro, nodes.Import, nodes.FromImport)
_MOST_NODES = 200_000  # blocks that call `super()` more than once can multiply


def shape_of(main: Parsed, files: Mapping[str, Parsed]) -> Shape:
    return _Shaper(files).of_file(main.tree, {})


class _Shaper:
    def __init__(self, files: Mapping[str, Parsed]) -> None:
        self._files = files
        self._entered: set[int] = set()
        self._nodes_left = _MOST_NODES

    def of_file(self, tree: nodes.Template, inherited: Blocks) -> Shape:
        if id(tree) in self._entered:  # a file that includes itself
            return (Gap(),)
        self._entered.add(id(tree))
        own = {block.name: [*inherited.get(block.name, []), block] for block in tree.find_all(nodes.Block)}
        blocks = {**inherited, **own}
        extends = tree.find(nodes.Extends)
        if extends is None:
            shape = self._of_body(tree.body, blocks, [])
        elif extends in tree.body:
            before = tree.body[: tree.body.index(extends)]
            shape = (*self._of_body(before, blocks, []), *self._of_named_file(extends.template, blocks))
        else:
            shape = (Gap(),)
        self._entered.remove(id(tree))
        return shape

    def _of_named_file(self, name: nodes.Expr, blocks: Blocks) -> Shape:
        files = [self._files.get(each or "") for each in file_names(name)]
        options = tuple(self.of_file(file.tree, blocks) if file else () for file in files)
        return options[0] if len(options) == 1 else (Gap(options),)

    def _of_body(self, body: Iterable[nodes.Node], blocks: Blocks, supers: list[nodes.Block]) -> Shape:
        """`supers` are the older versions of the block that the body is in."""
        return tuple(part for node in body for part in self._of_node(node, blocks, supers))

    def _of_node(self, node: nodes.Node, blocks: Blocks, supers: list[nodes.Block]) -> Iterator[str | Gap]:
        self._nodes_left -= 1
        match node:
            case _ if self._nodes_left < 0:
                yield Gap()
            case nodes.TemplateData():
                yield node.data
            case nodes.Output():
                yield from self._of_body(node.nodes, blocks, supers)
            case nodes.With():
                yield from self._of_body(node.body, blocks, supers)
            case nodes.If():
                bodies = (node.body, *(branch.body for branch in node.elif_), node.else_)
                yield Gap(tuple(self._of_body(body, blocks, supers) for body in bodies))
            case nodes.For():
                yield Gap(tuple(self._of_body(body, blocks, supers) for body in (node.body, node.else_)), repeats=True)
            case nodes.Include():
                yield from self._of_named_file(node.template, {})
            case nodes.Block() if node.name in blocks:
                # Leaving the block out of `blocks` stops two files that nest the same blocks both ways round.
                others = {name: versions for name, versions in blocks.items() if name != node.name}
                yield from self._of_body(blocks[node.name][0].body, others, blocks[node.name][1:])
            case nodes.Call(node=nodes.Name(name="super")) if supers:
                yield from self._of_body(supers[0].body, blocks, supers[1:])
            case _ if not isinstance(node, _SILENT):
                yield Gap()
