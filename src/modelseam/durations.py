"""Durations as people write them: 250ms, 5s, 2m, 24h, 7d."""

import re

_SECONDS = {"d": 86400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_PART = r"([0-9]{1,12}(?:\.[0-9]{1,12})?)(ms|s|m|h|d)"
_PARTS, _WHOLE = re.compile(_PART), re.compile(f"(?:{_PART})+")


def parse_duration(text: str) -> float | None:
    """Seconds, or None if this is no duration. Parts add up, as in `1m30s`."""
    if not _WHOLE.fullmatch(text):
        return None
    return sum(float(amount) * _SECONDS[unit] for amount, unit in _PARTS.findall(text))


def show_duration(seconds: float) -> str:
    unit = next((unit for unit, size in _SECONDS.items() if seconds >= size * (1 if unit == "s" else 2)), "ms")
    amount = seconds / _SECONDS[unit]
    return f"{round(amount, 0 if amount >= 100 else 1 if amount >= 10 else 2):g}{unit}"
