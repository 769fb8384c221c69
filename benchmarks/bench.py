"""What every row works with: recorded projects, the two command lines, interleaved repeats, and a line of the table."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from typing import NamedTuple

import peers
import workloads
from measure import MODELSEAM, OFFLINE_PORT, Run, environment, expect, run
from workloads import Workload

LINEAR = 11  # the most that ten times the input may cost


class Line(NamedTuple):
    what: str
    figure: float
    unit: str  # s | MiB | /s
    against: str = ""
    other: float | None = None
    at_least: float | None = None  # how many times better than `other` the figure must be
    at_most: float | None = None  # how many times `other` the figure may be
    under: float | None = None  # a limit in the figure's own unit


class Cost(NamedTuple):
    wall: float
    cpu: float = 0.0
    mib: float = 0.0


class Project(NamedTuple):
    folder: Path
    workload: Workload


@dataclass
class Bench:
    scratch: Path
    url: str
    repeats: int
    seed: int
    quick: bool
    _recorded: dict[tuple[str, int], Project] = field(default_factory=dict)

    def env(self, **extra: str) -> dict[str, str]:
        return environment(HOME=str(self.scratch), TMPDIR=str(self.scratch), BENCH_URL=self.url) | extra

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    def sized(self, count: int) -> int:
        return max(1, count // 10) if self.quick else count

    def written(self, workload: Workload) -> Project:
        workloads.write(workload, folder := self.folder())
        return Project(folder, workload)

    def recorded(self, name: str, count: int | None = None) -> Project:
        count = count or self.sized(workloads.WORKLOADS[name][0])
        if (name, count) not in self._recorded:
            project = self.written(workloads.make(name, count, self.seed))
            self.modelseam(project.folder, "record")
            self._recorded[name, count] = project
        return self._recorded[name, count]

    def modelseam(self, folder: Path, *arguments: str, **env: str) -> Run:
        return run([MODELSEAM, *arguments], folder, self.env(**env))

    def accepted(self, project: Project, *arguments: str, **env: str) -> Run:
        """A reporting command, in its default format, that must accept every case and warn of nothing."""
        done = self.modelseam(project.folder, *arguments, **env)
        tally = f"passed: {project.workload.calls:,} of {project.workload.calls:,} accepted"
        expect(tally in done.output, f"modelseam did not say {tally}:\n{done.output[-1500:]}")
        return done

    def promptfoo(self, project: Project, program: Path | None = None, **env: str) -> Run:
        workloads.write_promptfoo(project.workload, project.folder, f"http://127.0.0.1:{OFFLINE_PORT}")
        flags = ["--no-cache", "--no-table", "--no-progress-bar", "--no-share"]
        command = [peers.NODE, program or peers.promptfoo_in(), "eval", "-c", "promptfooconfig.json", *flags]
        quiet = self.env(PROMPTFOO_DISABLE_TELEMETRY="1", PROMPTFOO_DISABLE_UPDATE="1", **env)
        done = run(command, project.folder, quiet, offline=True)
        passed = f" {project.workload.requests:,} passed"
        expect(passed in done.output, f"promptfoo did not say{passed}:\n{done.output[-1500:]}")
        return done

    def medians(self, *sides: Callable[[], Cost | Run], slow: bool = False) -> list[Cost]:
        """Each side's median cost. The sides take turns, so that a busy moment falls on all.

        A first round, which is not counted, fills the caches. Slow rows make do with three rounds in all, whose
        median passes over a cold first one.
        """
        rounds = [[side() for side in sides] for _ in range(min(self.repeats, 3) if slow else self.repeats + 1)]
        by_side = zip(*(rounds if slow else rounds[1:]), strict=True)
        return [Cost(*(median(getattr(r, name) for r in runs) for name in Cost._fields)) for runs in by_side]
