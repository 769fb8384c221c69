"""The Python library, beside instructor and the openai SDK. The jobs themselves are in clients.py."""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from random import Random

import peers
from bench import LINEAR, Bench, Cost, Line, Project
from measure import HERE, expect, run
from samples import reply_pieces
from workloads import BASE_PATHS, Workload, endpoint, make, prompt


def _job(bench: Bench, project: Project, job: str, library: str, *arguments: str, **env: str) -> Cost:
    python = sys.executable if library == "modelseam" else peers.PYTHON
    done = run([python, HERE / "clients.py", job, library, *arguments], project.folder, bench.env(**env))
    wall, cpu = map(float, done.output.split())
    return Cost(wall, cpu, done.mib)


def _with_store(bench: Bench, project: Project, calls: int, job: str, *arguments: str, **env: str) -> Cost:
    store = bench.folder() / "results.db"
    cost = _job(bench, project, job, "modelseam", *arguments, MODELSEAM_STORE=str(store), **env)
    # A store that fails is only logged, and would flatter the figure.
    with closing(sqlite3.connect(store)) as database:
        (rows,) = database.execute("select count(*) from results where status = 'accepted'").fetchone()
    expect(rows == calls + 1, f"the store holds {rows} accepted rows after {calls + 1} calls")
    return cost


def ask(bench: Bench) -> Iterator[Line]:
    calls = bench.sized(500)
    for name, what in {"plain": "", "50kb-prompts": ", 50 KB prompt"}.items():
        project = bench.written(make(name, 1, bench.seed))
        peer = partial(_job, bench, project, "asks", "instructor", str(calls))
        ours, theirs = bench.medians(partial(_with_store, bench, project, calls, "asks", str(calls)), peer, slow=True)
        yield Line(f"`ask`, store on{what}: CPU a call", ours.cpu / calls, "s", "instructor", theirs.cpu / calls, 2)
    yield from _aask(bench)


def _aask(bench: Bench) -> Iterator[Line]:
    project = bench.written(make("plain", 1, bench.seed))
    for at_once, bursts in ((1, 500), (100, 5), (1000, 1)):
        at_once, bursts = (1, bench.sized(bursts)) if at_once == 1 else (bench.sized(at_once), bursts)
        calls, arguments = at_once * bursts, (str(at_once), str(bursts))
        # The server's wait keeps a burst's calls in flight together.
        url = bench.url if at_once == 1 else f"{bench.url}/wait/200"
        ours, theirs = bench.medians(
            partial(_with_store, bench, project, calls, "bursts", *arguments, BENCH_URL=url),
            partial(_job, bench, project, "bursts", "openai", *arguments, BENCH_URL=url),
            slow=True,
        )
        what = f"`aask`, store on, {at_once:,} at once"
        yield Line(f"{what}: CPU a call", ours.cpu / calls, "s", "AsyncOpenAI", theirs.cpu / calls, at_least=2)
        yield Line(f"{what}: longest hold of the loop", ours.wall, "s", "AsyncOpenAI", theirs.wall, at_least=1)


def load(bench: Bench) -> Iterator[Line]:
    project = bench.recorded("plain", 100)
    for job, what, target in (("ready", "to a usable client", 3), ("first_answer", "to the first answer", None)):
        ours, theirs = bench.medians(
            *(partial(_job, bench, project, job, name) for name in ("modelseam", "instructor"))
        )
        yield Line(f"Import and `load`, 100 prompts, {what}", ours.wall, "s", "instructor", theirs.wall, target)


def _stream_job(bench: Bench, library: str, events: int, api: str = "openai-chat") -> partial[Cost]:
    prompts = [prompt(Random(bench.seed), reply=reply) for reply in ("words 5", f"words {events}")]
    project = bench.written(Workload(prompts, {"main": endpoint(api, stream=True)}))
    return partial(_job, bench, project, "stream", library, str(sum(map(len, reply_pieces("words", events)))))


def stream(bench: Bench) -> Iterator[Line]:
    events = bench.sized(100_000)
    what = f"`stream`, {events:,} events"
    sides = [("modelseam", events), ("modelseam", events // 10), ("openai", events)]
    ours, tenth, theirs = bench.medians(*(_stream_job(bench, *side) for side in sides), slow=True)
    yield Line(f"{what}: CPU", ours.cpu, "s", "openai", theirs.cpu, at_least=2)
    yield Line(f"{what}: CPU", ours.cpu, "s", "a tenth of it", tenth.cpu, at_most=LINEAR)
    others = [api for api in BASE_PATHS if api != "openai-chat"]
    costs = bench.medians(*(_stream_job(bench, "modelseam", events, api) for api in others), slow=True)
    for api, cost in zip(others, costs, strict=True):
        yield Line(f"{what} from {api}: CPU", cost.cpu, "s")
