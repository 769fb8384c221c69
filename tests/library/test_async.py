"""The async calls run on the event loop itself, and keep it free."""

import asyncio
import contextlib
import gc
import json
import sqlite3
import subprocess
import sys
import threading

import pytest
from support import GOOD, VALUE, VARS, chat, error, posix_only, wait_until

import modelseam
import modelseam.calling.client
import modelseam.history.store.writer
from modelseam.history.store.entries import Entry


def run_program(text):
    program = f"import asyncio, os, sys, threading, modelseam\nseam = modelseam.load()\nVARS = {VARS!a}\n{text}"
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert (ran.returncode, ran.stderr) == (0, "")
    return ran.stdout.split()


def stored_rows():
    with contextlib.closing(sqlite3.connect(".modelseam/results.db")) as database:
        return database.execute("select status, final from results order by id").fetchall()


@posix_only
def test_a_burst_needs_no_thread_for_a_call_and_fits_under_a_cap_on_descriptors(repo):
    repo.contract()
    valid, threads = run_program("""
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))
async def main():
    outcomes = await asyncio.gather(*(seam.aask("answer", VARS) for _ in range(200)))
    print(sum(isinstance(each, modelseam.Result) for each in outcomes), threading.active_count())
asyncio.run(main())
""")
    assert (valid, len(stored_rows())) == ("200", 200)
    assert int(threads) <= 3


def test_loops_may_follow_each_other_or_run_side_by_side_and_end_in_any_way(repo):
    repo.contract()
    ids = run_program("""
from concurrent.futures import ThreadPoolExecutor
def closed_by_hand(call):
    loop = asyncio.new_event_loop()
    outcome = loop.run_until_complete(call)
    loop.close()
    return outcome
with ThreadPoolExecutor(4) as threads:
    runners = [asyncio.run, closed_by_hand] * 4 + [asyncio.new_event_loop().run_until_complete]
    print(*threads.map(lambda run: run(seam.aask("answer", VARS)).id, runners))
""")
    assert sorted(ids) == list("123456789")


@posix_only
def test_a_forked_child_and_its_parent_both_go_on(repo, server):
    repo.contract(limits={"timeout": "20s"})
    ports = []
    server.will(lambda handler: ports.append(handler.client_address[1]) or chat())
    run_program("""
import warnings
warnings.simplefilter("ignore", DeprecationWarning)
def ask_both_ways(loop):
    assert loop.run_until_complete(seam.aask("answer", VARS)).id and seam.ask("answer", VARS).id
parents_loop = asyncio.new_event_loop()
ask_both_ways(parents_loop)
if os.fork() == 0:
    ask_both_ways(asyncio.new_event_loop())
    sys.exit()
assert os.wait()[1] == 0
ask_both_ways(parents_loop)
""")
    assert len(stored_rows()) == 6
    assert set(ports[2:4]).isdisjoint(ports[:2] + ports[4:])


@pytest.mark.parametrize("slow_step", ["key function", "huge reply", "store"])
def test_the_loop_runs_during_a_slow_step(repo, server, monkeypatch, slow_step):
    """The step cannot end until another task of the loop has seen it begin."""
    begun, seen = threading.Event(), threading.Event()

    def slowed(work):
        def slow(*args, **options):
            begun.set()
            assert seen.wait(20)
            return work(*args, **options)

        return slow

    if slow_step == "huge reply":
        server.will(chat(GOOD + " " * 1_000_000))
        monkeypatch.setattr("modelseam.calling.client.judge_reply", slowed(modelseam.calling.client.judge_reply))
    elif slow_step == "store":
        writer = modelseam.history.store.writer
        monkeypatch.setattr(writer, "write_entries", slowed(writer.write_entries))
    repo.contract()
    seam = modelseam.load(keys={"main": slowed(lambda: "a-token")} if slow_step == "key function" else None)

    async def main():
        asking = asyncio.create_task(seam.aask("answer", VARS))
        while not begun.is_set():
            await asyncio.sleep(0.005)
        seen.set()
        return await asking

    result = asyncio.run(main())
    assert (result.value, result.id) == (VALUE, 1)


@pytest.mark.parametrize("form", ["aask", "astream"])
@pytest.mark.parametrize(("during", "status"), [("the request", "cancelled"), ("the pause", "rejected")])
def test_a_cancelled_call_keeps_its_row_and_logs_nothing(repo, server, caplog, form, during, status):
    repo.contract()
    waiting = error(429, headers={"retry-after": "9"})
    server.will(waiting if during == "the pause" else lambda handler: handler.rfile.read(1))
    ledger, seam = modelseam.Ledger(), modelseam.load()
    judged = []
    ledger.add = judged.append

    async def ask():
        if form == "aask":
            await seam.aask("answer", VARS, ledger=ledger)
        async for _ in seam.astream("answer", VARS, ledger=ledger):
            pass

    async def main():
        asking = asyncio.create_task(ask())
        while not (judged if during == "the pause" else server.requests):
            await asyncio.sleep(0.005)
        asking.cancel()
        await asyncio.wait([asking])
        return asking.cancelled()

    assert asyncio.run(main())
    seam.close()
    assert (stored_rows(), len(server.requests), caplog.text) == ([(status, 1)], 1, "")


def test_the_callers_own_timeout_works(repo, server):
    repo.contract()
    server.will(lambda handler: handler.rfile.read(1))
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(modelseam.load().aask("answer", VARS), 0.3))


def test_a_seam_that_is_collected_in_the_stores_thread_does_not_close_the_connection_under_it(repo, monkeypatch):
    repo.contract()
    seams = [modelseam.load()]
    seams[0].itself = seams[0]  # so that only the collector can free it
    asyncio.run(seams[0].aask("answer", VARS))
    write_entries, seen = modelseam.history.store.writer.write_entries, []
    store = seams[0]._asker._store

    def collecting(engine, entries):
        seams.clear()
        gc.collect()
        seen.append(store.database.is_open)
        return write_entries(engine, entries=entries)

    async def add_a_row():
        return await store.aadd(Entry(store.result(1)[0]))

    monkeypatch.setattr(modelseam.history.store.writer, "write_entries", collecting)
    assert (asyncio.run(add_a_row()), seen) == (2, [True])
    wait_until(lambda: not store.database.is_open)


def test_close_frees_the_loops_connections(repo, server, monkeypatch):
    monkeypatch.setattr("modelseam.calling.transport.async_pool.IDLE_SECONDS", 3600)
    repo.contract()
    handlers = []
    server.will(lambda handler: handlers.append(handler) or chat())

    async def main():
        with modelseam.load() as seam:
            await seam.aask("answer", VARS)
        await asyncio.to_thread(wait_until, lambda: handlers[0].rfile.closed)
        return await seam.aask("answer", VARS)

    assert asyncio.run(main()).value == VALUE
    assert json.loads(repo.run("history").out)["prompts"][0]["attempts"] == 2
