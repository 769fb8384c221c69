"""`record -- COMMAND` and `check -- COMMAND`, beside aimock, cassetter and vcrpy, and as the recordings grow."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import peers
from bench import LINEAR, Bench, Line
from measure import HERE, MODELSEAM, OFFLINE_PORT, Command, Run, expect, run
from server import MODEL

URL = f"http://127.0.0.1:{OFFLINE_PORT}/v1"
_VCRPY_MOST_CALLS = 200  # its time grows with the square of the calls: 1,000 take minutes


class Side:
    """A program that one tool has recorded. With no tool, it calls the server itself, which is the floor."""

    def __init__(self, bench: Bench, tool: str | None, shape: str, count: int) -> None:
        self._bench, self._tool = bench, tool
        self._program: Command = [peers.PYTHON, HERE / "program.py", shape, str(count)]
        self.record()

    def record(self) -> Run:
        self._folder = self._bench.folder()
        endpoint = {"api": "openai-chat", "url": URL, "model": MODEL, "error_format": "skip"}
        contract = {"version": 1, "endpoints": {"main": endpoint}}
        (self._folder / "modelseam.contract.yml").write_text(json.dumps(contract))
        return self._run("record", "record")

    def replay(self) -> Run:
        done = self._run("check", "replay")
        expect("recording.unplayed" not in done.output, f"not every exchange was played:\n{done.output[-1500:]}")
        return done

    def drill(self) -> Run:
        """The program handles no failure, so a drill that works finds crashes."""
        done = self._run("drill", "", status=1)
        expect("drill.crash" in done.output, f"the drill found no crash:\n{done.output[-1500:]}")
        return done

    def kib(self) -> float:
        files = [*self._folder.glob("recordings/**/*"), *self._folder.glob("kept/**/*")]
        return sum(file.stat().st_size for file in files if file.is_file()) / 1024

    def _run(self, ours: str, theirs: str, status: int = 0) -> Run:
        command: list[str | Path] = list(self._program)
        if self._tool == "modelseam":
            command = [MODELSEAM, ours, "--", *command]
        elif self._tool:
            command += [self._tool, theirs, peers.NODE, peers.AIMOCK]
        env = self._bench.env(OPENAI_BASE_URL=URL, OPENAI_API_KEY="none")
        return run(command, self._folder, env, offline=True, status=status)


def recordings(bench: Bench) -> Iterator[Line]:
    for shape, count in [("calls", bench.sized(200)), ("calls", bench.sized(1000)), ("streams", bench.sized(200))]:
        what = f"{count:,} {shape}"
        tools = [None, "modelseam", "aimock", "cassetter"] + (["vcrpy"] if count <= _VCRPY_MOST_CALLS else [])
        sides = {tool: Side(bench, tool, shape, count) for tool in tools}
        costs = bench.medians(*(side.replay for side in sides.values()), slow=True)
        cpu = {tool: cost.cpu for tool, cost in zip(tools, costs, strict=True)}
        ours, floor = cpu["modelseam"], cpu[None]
        halfway = (floor + cpu["aimock"]) / 2 if shape == "streams" or count > _VCRPY_MOST_CALLS else None
        yield Line(f"replay, {what}: CPU with the program's", ours, "s", "the program alone", floor)
        yield Line(
            "the same, adding at most half of what aimock adds", ours, "s", "aimock", cpu["aimock"], under=halfway
        )
        for tool in tools[3:]:
            yield Line("the same", ours, "s", str(tool), cpu[tool], at_least=1)
        yield Line("the files", sides["modelseam"].kib(), "KiB", "cassetter", sides["cassetter"].kib(), at_least=5)


def recording(bench: Bench) -> Iterator[Line]:
    """What one more call costs, which leaves out the start of the process."""
    counts = [bench.sized(count) for count in (100, 1000, 5000)]
    sides = [Side(bench, tool, "calls", count) for count in counts for tool in ("modelseam", None)]
    costs = bench.medians(*(side.record for side in sides), slow=True)
    added = [ours.cpu - floor.cpu for ours, floor in zip(costs[::2], costs[1::2], strict=True)]
    for step in (1, 2):
        each = (added[step] - added[step - 1]) / (counts[step] - counts[step - 1])
        yield Line(
            f"recording: CPU added to each of calls {counts[step - 1]:,} to {counts[step]:,}", each, "s", under=0.002
        )


def drills(bench: Bench) -> Iterator[Line]:
    """One run, since it takes minutes."""
    side = Side(bench, "modelseam", "calls", bench.sized(10))
    yield Line("`drill -- PROGRAM`, ten distinct calls with the openai SDK", side.drill().wall, "s")


def growth(bench: Bench) -> Iterator[Line]:
    for shape, count, unit in [("calls", 500, "exchanges"), ("turns", 20, "turns"), ("image", 1000, "KiB of image")]:
        count = bench.sized(count)
        sides = [Side(bench, "modelseam", shape, each) for each in (count, count * 10)]
        for name, action in {"record": Side.record, "replay": Side.replay}.items():
            small, large = bench.medians(*(partial(action, side) for side in sides), slow=True)
            what, usual = f"{name}, {count * 10:,} {unit}", f"{count:,}"
            yield Line(f"{what}: CPU", large.cpu, "s", usual, small.cpu, at_most=LINEAR)
            yield Line(f"{what}: memory", large.mib, "MiB", usual, small.mib, at_most=LINEAR)
