"""Contract tests for the seam between a language model and your code. Start with `load`."""

import importlib
from typing import TYPE_CHECKING

from modelseam.records.release import VERSION as __version__  # noqa: N811

if TYPE_CHECKING:
    from modelseam.client.ledger import Ledger
    from modelseam.library.outcomes import Rejected, Request, Result, Status
    from modelseam.library.seam import Seam, load
    from modelseam.records.calls import Finding, Usage
    from modelseam.records.errors import ConfigError
    from modelseam.records.signals import Signal
else:
    # Loaded on first use: the command line and the pytest plugin import this package too, and need little of it.
    _HOMES = {
        "client.ledger": ["Ledger"],
        "library.outcomes": ["Rejected", "Request", "Result", "Status"],
        "library.seam": ["Seam", "load"],
        "records.calls": ["Finding", "Usage"],
        "records.errors": ["ConfigError"],
        "records.signals": ["Signal"],
    }

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f"modelseam.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module 'modelseam' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "ConfigError",
    "Finding",
    "Ledger",
    "Rejected",
    "Request",
    "Result",
    "Seam",
    "Signal",
    "Status",
    "Usage",
    "__version__",
    "load",
]
