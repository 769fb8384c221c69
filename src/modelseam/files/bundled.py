"""The schemas and prompts that ship with modelseam."""

import os

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
# A wheel holds them inside the package. In a checkout, which is what the action runs, they are at the top.
_IN_WHEEL, _CHECKOUT = os.path.join(_PACKAGE, "bundled"), os.path.dirname(os.path.dirname(_PACKAGE))
_HOME = _IN_WHEEL if os.path.isdir(_IN_WHEEL) else _CHECKOUT


def bundled_text(path: str) -> str:
    with open(os.path.join(_HOME, path), encoding="utf-8") as file:
        return file.read()
