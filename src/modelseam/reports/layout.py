"""How every report writes counts, times, money, places and tables."""

import math
import posixpath
import time
from collections.abc import Sequence
from typing import NamedTuple

from modelseam.durations import show_duration
from modelseam.release import MAJOR_TAG, REPOSITORY
from modelseam.reports.report import Report
from modelseam.signals import Signal

UNKNOWN = "-"  # in a table


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    names: int  # this many leading columns hold other people's text

    def without_empty_columns(self) -> "Table":
        kept = [i for i in range(len(self.columns)) if any(row[i] not in ("", UNKNOWN) for row in self.rows)]
        if not kept:
            return self
        rows = [[row[i] for i in kept] for row in self.rows]
        return Table([self.columns[i] for i in kept], rows, names=sum(i < self.names for i in kept))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def milliseconds(value: float | None) -> str:
    return UNKNOWN if value is None else show_duration(value / 1000)


def whole_number(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.0f}"


def dollars(amount: float | None) -> str:
    """In cents, or to two significant digits where that is finer: one call often costs far less than a cent."""
    if amount is None:
        return UNKNOWN
    decimals = 1 - math.floor(math.log10(amount)) if 0 < amount < 1 else 2
    return f"${amount:,.{decimals}f}"


def day(timestamp: float) -> str:
    """Such as "3 January", in UTC."""
    return time.strftime("%d %B", time.gmtime(timestamp)).lstrip("0")


def moment(timestamp: float) -> str:
    """Such as "3 January 2027, 03:17 UTC"."""
    return day(timestamp) + time.strftime(" %Y, %H:%M UTC", time.gmtime(timestamp))


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def place(report: Report, file: str | None, line: int | None) -> str:
    if file is None:
        return ""
    path = posixpath.normpath(posixpath.join(report.folder, file))
    return f"{path}:{line}" if line else path


def docs_link(signal: Signal) -> str:
    return f"https://github.com/{REPOSITORY}/blob/{MAJOR_TAG}/docs/signals.md#{signal.replace('.', '')}"
