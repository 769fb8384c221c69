"""Contract tests for the seam between a language model and your code. Start with `load`."""

import importlib

from modelseam.release import VERSION as __version__  # noqa: N811

# Not from `typing`: until `__main__` has started, Ctrl-C gives a traceback, so nothing slow is imported here.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from modelseam.calling.ledger import Ledger
    from modelseam.errors import ConfigError
    from modelseam.findings import Finding, Usage
    from modelseam.library.events import AttemptEvent
    from modelseam.library.outcomes import Rejected, Result, Status, ToolCalls
    from modelseam.library.request import Request
    from modelseam.library.seam import Seam, load
    from modelseam.messages import Media, ToolCall
    from modelseam.signals import Signal
else:
    # Loaded on first use: the command line and the pytest plugin import this package too, and need little of it.
    _HOMES = {
        "calling.ledger": ["Ledger"],
        "library.events": ["AttemptEvent"],
        "library.outcomes": ["Rejected", "Result", "Status", "ToolCalls"],
        "library.request": ["Request"],
        "messages": ["Media", "ToolCall"],
        "library.seam": ["Seam", "load"],
        "findings": ["Finding", "Usage"],
        "errors": ["ConfigError"],
        "signals": ["Signal"],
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
    "AttemptEvent",
    "ConfigError",
    "Finding",
    "Ledger",
    "Media",
    "Rejected",
    "Request",
    "Result",
    "Seam",
    "Signal",
    "Status",
    "ToolCall",
    "ToolCalls",
    "Usage",
    "__version__",
    "load",
]
