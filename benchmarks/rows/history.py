"""`history` and drift over a store that holds a year of nightly probes and library calls."""

import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

from bench import Bench, Line
from measure import Run, expect
from workloads import make

NIGHTS, PROMPTS, SAMPLES = 365, 100, 5
_INSERT = """INSERT INTO results (prompt, case_name, endpoint, prompt_sha, request_sha, created_at, source, run_id,
    status, signals, latency_ms, latency_band, total_tokens, model_id, attempt, repair, final, input_tokens)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'older-model', 1, 0, 1, 40)"""
_OUTCOMES = [("accepted", "")] * 97 + [("rejected", cause) for cause in ("error.server", "output.invalid", "body.html")]


def _fill(store: Path, rows: int, random: Random) -> None:
    """Replaces the rows of one real probe with a year of the same requests, answered by an older model."""
    with closing(sqlite3.connect(store)) as database, database:
        requests = database.execute(
            "SELECT prompt, case_name, endpoint, prompt_sha, request_sha FROM results"
        ).fetchall()
        for table in ("results", "runs", "cases", "replies"):
            database.execute(f"DELETE FROM {table}")
        database.execute("PRAGMA cache_size = -400000")
        probed = len(requests) * SAMPLES

        def row(index: int, stamp: str, run_id: str | None) -> tuple[object, ...]:
            latency = random.lognormvariate(6.5, 0.5)
            measured = (latency, round(math.log(latency) * 20), random.randint(50, 400))
            origin = (stamp, "probe" if run_id else "library", run_id)
            return (*requests[index % len(requests)], *origin, *random.choice(_OUTCOMES), *measured)

        for night in range(NIGHTS):
            stamp, run_id = (
                f"{datetime.now(UTC) - timedelta(days=NIGHTS - night):%Y-%m-%d %H:%M:%S.%f}",
                f"night-{night}",
            )
            count = (rows + night) // NIGHTS
            database.executemany(_INSERT, (row(i, stamp, run_id if i < probed else None) for i in range(count)))
            database.execute(
                "INSERT INTO runs VALUES (?, ?, 'main', ?, ?, 665, '', 0)", (stamp, run_id, probed, probed)
            )
            cases = [(run_id, prompt, request_sha, SAMPLES, SAMPLES) for prompt, *_, request_sha in requests]
            database.executemany("INSERT INTO cases VALUES (?, 'main', ?, ?, ?, ?, 0)", cases)


def history(bench: Bench) -> Iterator[Line]:
    project, rows = bench.written(make("plain", bench.sized(PROMPTS), bench.seed)), bench.sized(1_000_000)
    store = project.folder / "year.db"
    bench.accepted(project, "probe", MODELSEAM_STORE=str(store))
    _fill(store, rows, Random(bench.seed))

    def read() -> Run:
        done = bench.modelseam(project.folder, "history", "--since", "400d", MODELSEAM_STORE=str(store))
        expect(f"{rows:,}" in done.output, f"history did not count {rows:,} rows:\n{done.output[-1500:]}")
        return done

    def probe() -> Run:
        done = bench.modelseam(project.folder, "probe", MODELSEAM_STORE=str(store))
        # The change of model can be found only by reading the store, and only if the last repeat left no trace.
        found = "drift.model" in done.output and f"{project.workload.calls} accepted" in done.output
        expect(found, f"probe saw no drift:\n{done.output[-1500:]}")
        with closing(sqlite3.connect(store)) as database:
            database.executescript(
                f"""DELETE FROM results WHERE id > {rows}; DELETE FROM replies;
                DELETE FROM runs WHERE run_id NOT LIKE 'night-%'; DELETE FROM cases WHERE run_id NOT LIKE 'night-%'"""
            )
        return done

    def probe_afresh() -> Run:
        return bench.accepted(project, "probe", MODELSEAM_STORE=str(bench.folder() / "new.db"))

    listed, drifted, afresh = bench.medians(read, probe, probe_afresh, slow=True)
    yield Line(f"`history`, {rows:,} rows", listed.wall, "s", under=1)
    what = f"`probe` of {project.workload.calls} prompts, with drift over {rows:,} rows"
    yield Line(what, drifted.wall, "s", "an empty store", afresh.wall, under=1)
