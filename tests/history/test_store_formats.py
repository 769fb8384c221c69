"""What users have stored opens whole. Never edit tests/stored/: it is what they have on their disks."""

import json
import sqlite3
from contextlib import closing

import psycopg
import pytest
from support import ROOT, VALUE

from modelseam.history.rows import CaseTotals
from modelseam.history.store import Store, engines, migrations


def restore(version, location, monkeypatch, *more_statements):
    """Makes a store of that format from its frozen sample. PostgreSQL gets the same rows."""
    script = (ROOT / f"tests/stored/format-{version}/results.sql").read_text("utf-8") + ";".join(more_statements)
    on_postgres = location.startswith("postgresql://")
    with closing(sqlite3.connect(":memory:" if on_postgres else location)) as sample:
        sample.executescript(script)
        if not on_postgres:
            return
        with monkeypatch.context() as patch:
            patch.setattr(migrations, "MIGRATIONS", migrations.MIGRATIONS[:version])
            engines.Postgres(location).close()
        with psycopg.connect(location, options="-c search_path=modelseam -c timezone=UTC") as database:
            for (table,) in sample.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                for row in sample.execute(f"SELECT * FROM {table}"):
                    places = ", ".join(["%s"] * len(row))
                    database.execute(f"INSERT INTO {table} OVERRIDING SYSTEM VALUE VALUES ({places})", row)


@pytest.fixture(autouse=True)
def folder(tmp_path):
    (tmp_path / "store").mkdir()


def night(run_id, samples, accepted, *attempts):
    columns = "id, created_at, source, run_id, prompt, endpoint, model_id, prompt_sha, request_sha, attempt, repair"
    for row_id, signals in attempts:
        status = "rejected" if signals else "accepted"
        values = f"{row_id}, '2027-01-03', 'probe', '{run_id}', 'answer', 'main', 'demo-1', 'sha', 'request', 1, 0"
        yield f"INSERT INTO results ({columns}, final, status, signals) VALUES ({values}, 1, '{status}', '{signals}')"
    yield f"INSERT INTO runs VALUES ('2027-01-03 0{run_id}:00:00', '{run_id}', 'main', {samples}, {accepted}, 1, '')"


def test_format_1_is_migrated_with_its_replies_and_its_nights(store, location, monkeypatch):
    recovered = night("1", 1, 1, (2, "error.server"), (3, ""))
    failed = night("2", 3, 1, (4, "output.not_json"), (5, "error.server"), (6, ""))
    restore(1, location, monkeypatch, *recovered, *failed)
    row, kept = store.result(1)
    assert (row.total_tokens, row.step, row.cost) == (21, 0, None)
    assert json.loads(json.loads(kept.reply.body)["choices"][0]["message"]["content"]) == VALUE
    assert sum(tally.attempts for tally in store.tallies(0)) == 6
    assert [run.failed for run in store.runs("main", 9)] == [0, 1]
    assert [(case.samples, case.accepted, case.bad_answers) for case in store.cases("main", 0)] == [
        (1, 1, 0),
        (3, 1, 1),
    ]


def test_migrating_erases_what_format_1_had_deleted(tmp_path, monkeypatch):
    path = tmp_path / "store/results.db"
    add = f"INSERT INTO answers VALUES ('r', 1, '2027-01-01', '{'SSN-123 ' * 20_000}')"
    restore(1, str(path), monkeypatch, "PRAGMA secure_delete = OFF", add, "DELETE FROM answers")
    assert b"SSN-123" in path.read_bytes()
    store = Store(str(path))
    assert store.result(1)
    store.close()
    assert b"SSN-123" not in path.read_bytes()


def test_format_2_opens_whole(store, location, monkeypatch):
    restore(2, location, monkeypatch)
    row, kept = store.result(1)
    assert (row.step, row.cached_tokens, row.cache_write_tokens, row.reasoning_tokens) == (1, 4, 5, 6)
    assert (row.created_at, row.cost) == (1798880000.0, 0.00025)
    assert json.loads(kept.reply.body)["padding"] == "x" * 3000
    assert json.loads(store.answer("request", 1e12).text) == VALUE
    assert [run.failed for run in store.runs("main", 9)] == [1]
    assert store.cases("main", 0) == [CaseTotals("night-1", "main", "answer", "request-1", 1, 0, 1)]
