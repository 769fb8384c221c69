"""Shows a person at a terminal how far a long command is."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from modelseam.calling.scheduler import Progress
from modelseam.github.context import in_actions

_STEPS = 1000


@contextmanager
def progress_bar() -> Iterator[Progress]:
    hidden = in_actions() or not sys.stderr.isatty()
    with click.progressbar(length=_STEPS, file=sys.stderr, hidden=hidden, show_eta=False) as bar:

        def show(done: int, total: int) -> None:
            bar.update(_STEPS * done // total - bar.pos)

        yield show
