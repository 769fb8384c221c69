"""Kept replies expire for good, and take a bounded amount of room."""

import random
import sqlite3
import time
from functools import partial

import pytest
from stores import entry, select
from support import delta, sse, wait_until

from modelseam.history.store import Store, retention

SECRET = b"SSN-123 "


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Where SQLite, as in most builds, does not overwrite what it deletes unless it is told to."""

    class Ordinary(sqlite3.Connection):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            self.execute("PRAGMA secure_delete = OFF")

    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Ordinary))
    return tmp_path


def is_readable(folder):
    return any(SECRET in file.read_bytes() for file in folder.iterdir())


def fill(store, keep_for):
    for _ in range(20):
        store.add(entry(SECRET * 100, answer=SECRET.decode() * 1000, keep_for=keep_for))


def test_an_idle_service_erases_what_has_expired(folder):
    store = Store(str(folder / "results.db"))
    with store.database.lock:
        fill(store, keep_for=0.2)
        assert is_readable(folder)
    wait_until(lambda: not is_readable(folder))
    store.close()


def test_so_does_a_command_that_only_reads(folder, monkeypatch):
    store = Store(str(folder / "results.db"))
    fill(store, keep_for=3600)
    store.close()
    assert is_readable(folder)
    later = time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: later)
    assert store.result(1)[1] is None
    store.close()
    assert not is_readable(folder)


def test_a_long_stream_takes_little_room_and_comes_back_whole(store, location):
    rng = random.Random(0)
    body = sse(*(delta(f" word{rng.randrange(5000)}", id="chatcmpl-" + "x" * 150) for _ in range(500)))
    row_id = store.add(entry(body))
    assert store.result(row_id)[1].reply.body == body
    ((size,),) = select(location, "SELECT LENGTH(body) FROM replies")
    assert len(body) > 125_000 > 20 * size


def test_past_the_limit_the_oldest_replies_go_and_their_rows_stay(store, location, monkeypatch):
    monkeypatch.setattr(retention, "MOST_KEPT_BYTES", 200_000)
    rng = random.Random(0)
    ids = [store.add(entry(rng.randbytes(10_000))) for _ in range(60)]
    ((size, oldest),) = select(location, "SELECT SUM(LENGTH(body)), MIN(result_id) FROM replies")
    assert 150_000 < size < 220_000
    assert [store.result(row_id)[1] is not None for row_id in ids] == [row_id >= oldest for row_id in ids]
