"""No row is lost and no caller hangs: from asyncio, across forks, through a pooler, and when the store goes away."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
from stores import entry, select
from support import posix_only, wait_until

from modelseam.history.store import Store, engines, writer


def test_a_burst_from_several_loops_takes_one_thread_and_gives_each_row_its_own_id(store, location):
    async def burst(name):
        ids = await asyncio.gather(*(store.aadd(entry(b"x", answer="a", prompt=f"{name}{n}")) for n in range(500)))
        return {row_id: f"{name}{n}" for n, row_id in enumerate(ids)}

    before = set(threading.enumerate())
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda name: asyncio.run(burst(name)), "ab")
    assert [thread.name for thread in set(threading.enumerate()) - before].count("modelseam-store") == 1
    assert dict(select(location, "SELECT id, prompt FROM results")) == first | second
    assert len(first | second) == 1000


def test_the_loop_goes_on_while_the_store_is_busy(store):
    async def main():
        with store.database.lock:
            row_id, answer = store.aadd(entry(answer="café")), store.aanswer("request", 60)
            await asyncio.sleep(0.05)
            assert not row_id.done()
            assert not answer.done()
        return await row_id, (await answer).text

    assert asyncio.run(main()) == (1, "café")


def test_a_row_is_written_though_its_caller_was_cancelled_and_its_loop_closed(store, location):
    async def main():
        store.aadd(entry()).cancel()
        store.aadd(entry())

    with store.database.lock:
        asyncio.run(main())
    store.close()
    assert select(location, "SELECT COUNT(*) FROM results") == [(2,)]


def test_rows_are_written_where_no_thread_can_be_started(tmp_path, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    async def main():
        return await store.aadd(entry())

    store = Store(str(tmp_path / "results.db"))
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert asyncio.run(main()) == 1
    store.close()


def test_a_count_too_large_for_its_column_blocks_no_row(store):
    assert [store.add(entry(cached_tokens=10**30)), store.add(entry())] == [1, 2]


FORKING = """
import asyncio, os, sys
from stores import entry
from modelseam.history.store import Store

async def add():
    return await store.aadd(entry())

store = Store(sys.argv[1])
assert store.add(entry())
ready, now_ready = os.pipe()
if os.fork():
    os.close(now_ready)
    os.read(ready, 1)
    store.close()
    sys.exit()
assert store.add(entry())
os.write(now_ready, b"!")
sys.stdin.readline()
print(store.add(entry()), asyncio.run(add()))
store.close()
"""


@posix_only
def test_a_forked_child_loses_no_row_when_its_parent_exits(store, location):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", FORKING, location], cwd=Path(__file__).parent, **pipes) as parent:
        assert parent.wait() == 0
        assert store.add(entry()) == 3
        store.close()
        # The last connection to close deletes SQLite's log, so this shows that the child holds its lock.
        assert location.startswith("postgresql://") or os.path.exists(f"{location}-wal")
        assert parent.communicate(b"go\n")[0] == b"4 5\n"
    assert select(location, "SELECT COUNT(*) FROM results") == [(5,)]


@posix_only
@pytest.mark.parametrize("removed", ["the folder", "the side files", "the folder, and another process starts anew"])
def test_rows_reach_the_disk_after_files_are_removed(tmp_path, caplog, removed):
    path = tmp_path / "store/results.db"
    store, other = Store(str(path)), Store(str(path))
    store.add(entry())
    with store.database.lock:
        if removed == "the side files":
            for file in path.parent.glob("*.db-*"):
                file.unlink()
        else:
            shutil.rmtree(path.parent)
        if "another" in removed:
            other.add(entry())
        row_id = store.add(entry(prompt="later"))
    assert select(str(path), "SELECT id FROM results WHERE prompt = 'later'") == [(row_id,)]
    assert ("was removed" in caplog.text) == (removed == "the folder")
    store.close()
    other.close()


def test_nothing_stays_on_a_connection_that_pgbouncer_shares(pgbouncer_url):
    def state():
        with psycopg.connect(pgbouncer_url, autocommit=True) as application:
            settings = application.execute("SELECT name, setting FROM pg_settings").fetchall()
            prepared = application.execute("SELECT name FROM pg_prepared_statements").fetchall()
            locks = application.execute("SELECT objid FROM pg_locks WHERE locktype = 'advisory'").fetchall()
            return settings, prepared, locks

    before = state()
    stores = [Store(pgbouncer_url), Store(pgbouncer_url)]
    ids = [store.add(entry(b"x", answer="a")) for _ in range(10) for store in stores]
    assert ids == list(range(1, 21))
    assert stores[0].answer("request", 60).row_id == 20
    assert state() == before
    for store in stores:
        store.close()


@posix_only
def test_a_frozen_postgresql_holds_callers_up_once_and_its_rows_follow(postgres_url, monkeypatch, caplog):
    store = Store(postgres_url)
    store.add(entry(answer="a"))
    others = "datname = current_database() AND backend_type = 'client backend' AND pid != pg_backend_pid()"
    with store.database.lock:
        ((backend,),) = select(postgres_url, f"SELECT pid FROM pg_stat_activity WHERE {others}")
        monkeypatch.setattr(engines, "PATIENCE_SECONDS", 1.1)
        monkeypatch.setattr(writer, "_RETRY_SECONDS", 1e9)
        os.kill(backend, signal.SIGSTOP)  # a server that this test run started
    try:
        with ThreadPoolExecutor(5) as pool:
            assert list(pool.map(store.add, [entry()] * 5, timeout=20)) == [None] * 5
        assert "gave no answer" in caplog.text
        with store.database.lock, ThreadPoolExecutor(1) as pool:  # so these would hang, if they touched the database
            assert pool.submit(lambda: (store.add(entry()), store.answer("request", 60))).result(20) == (None, None)
        monkeypatch.undo()
        wait_until(lambda: store.failure is None)
    finally:
        os.kill(backend, signal.SIGCONT)
    assert store.add(entry()) == 8
    store.close()


def test_rows_that_cannot_wait_are_counted_in_the_log(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(writer, "MOST_WAITING", 2)
    (tmp_path / "store").write_text("in the way")
    store = Store(str(tmp_path / "store/results.db"))
    assert [store.add(entry()) for _ in range(5)] == [None] * 5
    (tmp_path / "store").unlink()
    store.close()
    assert "3 rows could not wait" in caplog.text
    assert sum(tally.attempts for tally in store.tallies(time.time() - 60)) == 2
    store.close()
