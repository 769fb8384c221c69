"""Removes the replies and answers that have expired, or that no longer fit."""

import time

from modelseam.bounds import MIB
from modelseam.history.store.columns import to_stamp
from modelseam.history.store.engines import Engine

MOST_KEPT_BYTES = 128 * MIB  # of replies, and as much again of answers
_SHARE_LEFT = 0.9  # of that limit, once it was passed, so that the next purges have nothing to work out
_ROWS_AT_ONCE = 5000  # a backlog goes in short transactions, which keep no writer waiting for long
_KEYS = {"replies": "result_id", "answers": "request"}


def purge(engine: Engine) -> None:
    for table, key in _KEYS.items():
        with engine.transaction(writing=False):
            cutoff = _cutoff(engine, table)
            more = engine.execute(f"SELECT 1 FROM {table} WHERE expires_at <= ? LIMIT 1", [cutoff]).fetchall()
        while more:
            with engine.transaction():
                chosen = f"SELECT {key} FROM {table} WHERE expires_at <= ? LIMIT {_ROWS_AT_ONCE}"
                statement = f"DELETE FROM {table} WHERE {key} IN ({chosen}) AND expires_at <= ?"
                more = engine.execute(statement, [cutoff, cutoff]).rowcount == _ROWS_AT_ONCE
    engine.erase_deleted()


def _cutoff(engine: Engine, table: str) -> object:
    """The latest expiry that must go: now, or later if the table is too large."""
    now = to_stamp(time.time())
    ((size,),) = engine.execute(f"SELECT COALESCE(SUM(size), 0) FROM {table} WHERE expires_at > ?", [now])
    if size <= MOST_KEPT_BYTES:
        return now
    running_sizes = f"SELECT expires_at, SUM(size) OVER (ORDER BY expires_at DESC) AS total FROM {table}"
    query = f"SELECT MAX(expires_at) FROM ({running_sizes}) AS sizes WHERE total > ?"
    ((cutoff,),) = engine.execute(query, [int(MOST_KEPT_BYTES * _SHARE_LEFT)])
    return cutoff
