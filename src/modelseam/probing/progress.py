"""Shows a person at a terminal how far a long command is, and what it is waiting for."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from modelseam.github.context import in_actions
from modelseam.probing.sampler import LiveProgress

_STEPS = 1000
_BAR_WIDTH = 12
_WIDTH_WITHOUT_TEXT = _BAR_WIDTH + 12


@contextmanager
def progress_bar() -> Iterator[LiveProgress]:
    hidden = in_actions() or not sys.stderr.isatty()
    room = shutil.get_terminal_size().columns - _WIDTH_WITHOUT_TEXT  # a line that wraps cannot be drawn over
    text = ""
    with click.progressbar(
        range(_STEPS),
        file=sys.stderr,
        hidden=hidden,
        show_eta=False,
        width=_BAR_WIDTH,
        item_show_func=lambda item: text,
        update_min_steps=0,
    ) as bar:

        def show(done: int, total: int, waiting_for: str = "") -> None:
            nonlocal text
            text = waiting_for[:room]
            bar.update(_STEPS * done // total - bar.pos)

        yield show
        show(1, 1)
