"""What is written to the store and read from it, the same on both engines."""

import json
import logging
import math
import os
import time
from collections import deque
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from modelseam.findings import Reply
from modelseam.history.rows import NightlySamples, Observation, Row, RunTotals, Tally
from modelseam.history.store.database import Database
from modelseam.history.store.engines import Engine, StoreError

_log = logging.getLogger("modelseam")

_COLUMNS = ", ".join(Row._fields)
_ADD_RESULT = f"INSERT INTO results ({_COLUMNS}, latency_band) VALUES ({'?, ' * len(Row._fields)}?)"
_ADD_ANSWER = """INSERT INTO answers VALUES (?, ?, ?, ?) ON CONFLICT (request) DO UPDATE
    SET result_id = excluded.result_id, expires_at = excluded.expires_at, text = excluded.text"""
_ALIKE = "prompt, endpoint, model_id, repair, final, status, signals"
_BANDS_FOR_EACH_E = 20  # latencies in one band are within about 5% of each other
_PURGE_EVERY_SECONDS = 60
_MOST_WAITING = 10_000
_LAST_MOMENT = 250_000_000_000  # near the end of year 9999


class KeptReply(NamedTuple):
    reply: Reply
    api: str
    stream: bool
    keep_for: float = 0.0


class KeptAnswer(NamedTuple):
    request: str
    text: str
    keep_for: float


class Entry(NamedTuple):
    row: Row
    reply: KeptReply | None = None
    answer: KeptAnswer | None = None


def open_store(folder: str) -> "Store | None":
    location = os.environ.get("MODELSEAM_STORE") or os.path.join(folder, ".modelseam", "results.db")
    return None if location.lower() == "off" else Store(Database(location))


class Store:
    """`add` never raises. Everything else raises StoreError."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.failure: str | None = None
        self._waiting: deque[Entry] = deque(maxlen=_MOST_WAITING)
        self._rests_until = self._purges_at = 0.0

    def add(self, entry: Entry) -> int | None:
        """The row's id once it is committed. While the store is down, rows wait in memory for its return."""
        with self.database.lock:
            started = time.monotonic()
            if started >= self._rests_until:
                try:
                    row_id = self.database.run(lambda engine: self._write(engine, [*self._waiting, entry]))
                except StoreError as error:
                    # A store that is slow to fail must not slow every call.
                    self._rests_until = time.monotonic() + 10 * (time.monotonic() - started)
                    self.report(error)
                else:
                    self._waiting.clear()
                    self.failure = None
                    return row_id
            self._waiting.append(Entry(entry.row))
            return None

    def report(self, error: StoreError) -> None:
        if str(error) != self.failure:
            self.failure = str(error)
            _log.warning("modelseam: %s", error)

    def close(self) -> None:
        with self.database.lock:
            if self._waiting and time.monotonic() >= self._rests_until:
                self.add(self._waiting.pop())
            self.database.close()

    def _write(self, engine: Engine, entries: Sequence[Entry]) -> int:
        with engine.transaction():
            for row, kept, answer in entries:
                band = round(math.log(row.latency_ms) * _BANDS_FOR_EACH_E) if row.latency_ms else None
                row_id = engine.insert(_ADD_RESULT, (_stamp(row.created_at), *row[1:], band))
                if kept:
                    reply, expiry = kept.reply, _stamp(row.created_at + kept.keep_for)
                    fields = (row_id, expiry, kept.api, int(kept.stream), reply.status, json.dumps(reply.headers))
                    engine.execute("INSERT INTO replies VALUES (?, ?, ?, ?, ?, ?, ?)", (*fields, reply.body))
                if answer:
                    expiry = _stamp(row.created_at + answer.keep_for)
                    engine.execute(_ADD_ANSWER, (answer.request, row_id, expiry, answer.text.encode()))
            if time.monotonic() >= self._purges_at:
                self._purges_at = time.monotonic() + _PURGE_EVERY_SECONDS
                _purge(engine)
        return row_id

    def add_runs(self, runs: Sequence[RunTotals]) -> None:
        def write(engine: Engine) -> None:
            with engine.transaction():
                for run in runs:
                    engine.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)", (_stamp(run.created_at), *run[1:]))

        self.database.run(write)

    def answer(self, request: str, max_age: float) -> tuple[int, Row, str] | None:
        """The newest validated answer to a request, with the row of the call that made it."""
        if time.monotonic() < self._rests_until:
            return None
        query = f"""SELECT id, text, {_COLUMNS} FROM answers JOIN results ON id = result_id
            WHERE request = ? AND created_at >= ? AND expires_at >= ?"""
        found = self._rows(query, request, _stamp(time.time() - max_age), _stamp(time.time()))
        return next(((row_id, _row(row), bytes(text).decode()) for row_id, text, *row in found), None)

    def result(self, row_id: int) -> tuple[Row, KeptReply | None] | None:
        rows = self._rows(f"SELECT {_COLUMNS} FROM results WHERE id = ?", row_id)
        query = "SELECT status, headers, body, api, stream FROM replies WHERE result_id = ? AND expires_at >= ?"
        for status, headers, body, api, stream in self._rows(query, row_id, _stamp(time.time())):
            return _row(rows[0]), KeptReply(Reply(status, json.loads(headers), bytes(body)), api, bool(stream))
        return (_row(rows[0]), None) if rows else None

    def latest_rejected(self, since: float, most: int) -> list[tuple[int, Row]]:
        """Those that can be replayed, among the last ten thousand attempts."""
        query = f"""SELECT id, {_COLUMNS} FROM results WHERE id > (SELECT MAX(id) FROM results) - 10000
            AND status = 'rejected' AND created_at >= ? AND id IN (SELECT result_id FROM replies WHERE result_id = id)
            ORDER BY id DESC LIMIT ?"""
        return [(row_id, _row(row)) for row_id, *row in self._rows(query, _stamp(since), most)]

    def tallies(self, since: float) -> list[Tally]:
        query = f"""SELECT {_ALIKE}, COUNT(*), AVG(latency_ms), CAST(SUM(total_tokens) AS BIGINT) FROM results
            WHERE created_at >= ? GROUP BY {_ALIKE}, latency_band"""
        return list(map(Tally._make, self._rows(query, _stamp(since))))

    def runs(self, endpoint: str, most: int) -> list[RunTotals]:
        """The newest probes of an endpoint, oldest first."""
        rows = self._rows("SELECT * FROM runs WHERE endpoint = ? ORDER BY created_at DESC LIMIT ?", endpoint, most)
        return [RunTotals(_moment(created_at), *rest) for created_at, *rest in reversed(rows)]

    def observations(self, endpoint: str, run_ids: Sequence[str]) -> list[tuple[str, Observation]]:
        """Each with the name of its prompt."""
        query = f"""SELECT prompt, {", ".join(Observation._fields)} FROM results
            WHERE run_id = ? AND endpoint = ? AND status != 'cancelled'"""
        return [(row[0], Observation._make(row[1:])) for run in run_ids for row in self._rows(query, run, endpoint)]

    def nightly_samples(self, endpoint: str, since: float) -> list[NightlySamples]:
        query = """SELECT runs.run_id, request_sha, samples, COUNT(*), COUNT(CASE WHEN status = 'accepted' THEN 1 END)
            FROM runs CROSS JOIN results WHERE runs.endpoint = ? AND runs.created_at >= ?
            AND results.run_id = runs.run_id AND results.endpoint = runs.endpoint AND final = 1
            GROUP BY runs.run_id, request_sha, samples"""
        return list(map(NightlySamples._make, self._rows(query, endpoint, _stamp(since))))

    def _rows(self, query: str, *parameters: Any) -> list[Any]:
        return self.database.run(lambda engine: list(engine.execute(query, parameters))) if self.database.exists else []


def _purge(engine: Engine) -> None:
    for table in ("replies", "answers"):
        engine.execute(f"DELETE FROM {table} WHERE expires_at < ?", [_stamp(time.time())])


def _stamp(moment: float) -> str:
    """UTC, in the form that SQLite's date functions and PostgreSQL both read."""
    return datetime.fromtimestamp(min(max(moment, 0), _LAST_MOMENT), UTC).isoformat(" ", "microseconds")[:-6]


def _moment(stamp: str | datetime) -> float:
    return (datetime.fromisoformat(stamp) if isinstance(stamp, str) else stamp).replace(tzinfo=UTC).timestamp()


def _row(fields: Sequence[Any]) -> Row:
    return Row(_moment(fields[0]), *fields[1:])
