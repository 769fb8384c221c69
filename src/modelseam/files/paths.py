"""Paths as reports and workflows spell them."""

import os
from contextlib import suppress


def relative_path(path: str, start: str = ".") -> str:
    """With forward slashes. A path on another drive stays whole."""
    with suppress(ValueError):
        path = os.path.relpath(path, start)
    return path.replace(os.sep, "/")
