"""The commands that have no peer."""

import json
import math
import re
import shutil
from collections.abc import Iterator
from functools import partial
from random import Random
from xml.etree import ElementTree

from bench import Bench, Line
from measure import Run, expect
from workloads import alike, endpoint, make

WAIT_MS = 200


def probe(bench: Bench) -> Iterator[Line]:
    def side(calls: int, concurrency: int, wait_ms: int) -> partial[Run]:
        # With the error contract skipped, the calls are exactly the cases.
        at = endpoint(concurrency=concurrency, error_format="skip")
        project = bench.written(alike(Random(bench.seed), calls, at))
        return partial(bench.accepted, project, "probe", BENCH_URL=f"{bench.url}/wait/{wait_ms}")

    calls = bench.sized(100)
    sides = [side(1, 1, 0), side(calls, 4, WAIT_MS), side(calls, 32, WAIT_MS)]
    start_up, *costs = bench.medians(*sides, slow=True)
    yield Line("`probe`, start-up: one call answered at once", start_up.wall, "s")
    for concurrency, cost in zip((4, 32), costs, strict=True):
        what = f"`probe`, {calls} calls at {WAIT_MS} ms, concurrency {concurrency}, less start-up"
        network = math.ceil(calls / concurrency) * WAIT_MS / 1000
        yield Line(what, cost.wall - start_up.wall, "s", "the network", network, at_most=1.05)


def commands(bench: Bench) -> Iterator[Line]:
    mixed = bench.recorded("mixed")
    prompts, calls = len(mixed.workload.prompts), mixed.workload.calls

    def init(adopted: int) -> Run:
        folder = bench.folder()
        if adopted:
            shutil.copytree(mixed.folder / "prompts", folder / "prompts", ignore=shutil.ignore_patterns("*.yml"))
        done = bench.modelseam(folder, "init")
        contract = (folder / "modelseam.contract.yml").read_text(encoding="utf-8")
        expect(len(set(re.findall(r"\bp\d+\b", contract))) == adopted, f"init did not adopt {adopted} prompts")
        return done

    def record() -> Run:
        folder = bench.written(make("mixed", prompts, bench.seed)).folder
        done = bench.modelseam(folder, "record")
        expect(len(list(folder.glob("prompts/*.golden.yml"))) == prompts, "record left out some goldens")
        return done

    def drill(count: int) -> Run:
        done = bench.modelseam(bench.recorded("mixed", count).folder, "drill")
        expect(re.search(r"\d drills", done.output), f"drill did nothing:\n{done.output[-1500:]}")
        return done

    sides = {
        "`init`, in an empty folder": partial(init, 0),
        f"`init`, adopting {prompts} prompts": partial(init, prompts),
        f"`record`, {calls} cases of {prompts} mixed prompts": record,
        "`drill`, one prompt": partial(drill, 1),
        "`drill`, 11 prompts on 11 endpoints": partial(drill, 11),
    }
    for what, cost in zip(sides, bench.medians(*sides.values(), slow=True), strict=True):
        yield Line(what, cost.wall, "s")


def formats(bench: Bench) -> Iterator[Line]:
    project = bench.recorded("plain")
    calls = project.workload.calls
    whole = {
        "text": lambda report: f"{calls:,} accepted" in report,
        "json": lambda report: len(json.loads(report)["results"]) == calls,
        "markdown": lambda report: f"{calls:,} accepted" in report,
        "junit": lambda report: len(ElementTree.fromstring(report).findall(".//testcase")) >= calls,
    }

    def check(form: str) -> Run:
        done = bench.modelseam(project.folder, "check", "--format", form)
        expect(whole[form](done.output), f"the {form} report lacks some of the {calls} results")
        return done

    for form, cost in zip(whole, bench.medians(*(partial(check, form) for form in whole), slow=True), strict=True):
        yield Line(f"`check --format {form}`, {calls:,} prompts", cost.wall, "s")
