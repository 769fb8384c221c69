"""Converts between Python's values and the store's columns."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from modelseam.history.rows import Row

ROW_COLUMNS = ", ".join(Row._fields)

_LAST_MOMENT = 250_000_000_000  # near the end of year 9999


def to_stamp(moment: float) -> str:
    """UTC, in the form that SQLite's date functions and PostgreSQL both read."""
    in_range = min(max(moment, 0), _LAST_MOMENT)
    return datetime.fromtimestamp(in_range, UTC).isoformat(" ", "microseconds").removesuffix("+00:00")


def from_stamp(stamp: str | datetime) -> float:
    moment = datetime.fromisoformat(stamp).replace(tzinfo=UTC) if isinstance(stamp, str) else stamp
    return moment.timestamp()


def to_row(values: Sequence[Any]) -> Row:
    """`values` are those of ROW_COLUMNS."""
    row = Row._make(values)
    return row._replace(created_at=from_stamp(values[0]))


def insert_statement(table: str, columns: str, count: int) -> str:
    """An INSERT with a `?` for each column of `count` rows."""
    one_row = f"({', '.join('?' for _ in columns.split(','))})"
    return f"INSERT INTO {table} ({columns}) VALUES {', '.join([one_row] * count)}"
