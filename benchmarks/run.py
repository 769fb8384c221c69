"""Times each interface of modelseam beside its peer, and prints a Markdown table. README.md has the method."""

import argparse
import compileall
import json
import os
import platform
import re
import subprocess
import sys
import time
from importlib import metadata, util
from pathlib import Path
from tempfile import TemporaryDirectory

import peers
from bench import Bench, Line
from measure import Failed, serving
from rows import action, checks, commands, history, library, mocks, recordings

ROWS = {
    row.__name__: row
    for row in (
        *(checks.check, checks.many, checks.shapes, checks.apis, checks.tenfold, action.cold, commands.probe),
        *(library.ask, library.load, library.stream, mocks.mock, history.history, commands.commands, commands.formats),
        *(recordings.recordings, recordings.recording, recordings.growth, recordings.drills),
    )
}


def amount(value: float, unit: str) -> str:
    if unit != "s":
        return f"{value:,.0f} {unit}".replace(" /", "/")
    return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.3g} ms"


def cells(line: Line) -> list[str]:
    other = ratio = target = ""
    met = None
    if line.other is not None:
        other = f"{line.against}: {amount(line.other, line.unit)}"
        if line.at_most:
            times = line.figure / line.other
            ratio, target, met = f"{times:.2f}× the cost", f"at most {line.at_most}×", times <= line.at_most
        else:
            times = line.figure / line.other if line.unit == "/s" else line.other / line.figure
            ratio = f"{times:.1f}× better" if times >= 1 else f"{1 / times:.1f}× worse"
            if line.at_least:
                target, met = f"at least {line.at_least}×", times >= line.at_least
    if line.under:
        target, met = f"under {amount(line.under, line.unit)}", line.figure < line.under
    return [
        line.what,
        amount(line.figure, line.unit),
        other,
        ratio,
        target,
        {True: "yes", False: "**no**"}.get(met, ""),
    ]


def setting(bench: Bench) -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    installed = metadata.distributions(path=[str(path) for path in peers.PEERS.glob("venv/lib/*/site-packages")])
    package = json.loads((peers.PEERS / "promptfoo/node_modules/promptfoo/package.json").read_text())
    aimock = json.loads((peers.AIMOCK.parent.parent / "package.json").read_text())
    versions = [
        f"modelseam {metadata.version('modelseam')}",
        f"Python {platform.python_version()}",
        f"promptfoo {package['version']} on Node {subprocess.check_output([peers.NODE, '-v'], text=True).strip()}",
        f"aimock {aimock['version']}",
        *sorted(f"{each.name} {each.version}" for each in installed if each.name in peers.PYTHON_PEERS),
    ]
    hardware = f"{processor[1] if processor else platform.machine()}, {len(os.sched_getaffinity(0))} cores"
    method = f"Medians of {bench.repeats} runs, or {min(bench.repeats, 3)} for slow rows; seed {bench.seed}."
    caveat = " Quick run: inputs are a tenth of their size, so the targets do not apply." * bench.quick
    return f"{hardware}, {memory:.0f} GiB, {platform.system()}. {', '.join(versions)}. {method}{caveat}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)}, or all (default: all but cold)")
    parser.add_argument("--quick", action="store_true", help="one repeat, on a tenth of the input")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seed", type=int, default=1, help="another one gives inputs that nothing was tuned to")
    arguments = parser.parse_args()
    names = list(ROWS) if arguments.rows == ["all"] else arguments.rows or [name for name in ROWS if name != "cold"]
    if unknown := set(names) - set(ROWS):
        parser.error(f"there is no row {', '.join(unknown)}; the rows are {', '.join(ROWS)}")
    if not (peers.LLMOCK.exists() and peers.AIMOCK.exists() and peers.promptfoo_in().exists()):
        parser.error("install the peers first: python benchmarks/peers.py")
    if not (found := util.find_spec("modelseam")) or not found.origin:
        parser.error("install modelseam into this Python first: pip install -e .")
    compileall.compile_dir(Path(found.origin).parent, quiet=1)  # pip has done this for the peers

    status = 0
    with TemporaryDirectory(prefix="modelseam-bench-") as scratch, serving() as url:
        bench = Bench(Path(scratch), url, 1 if arguments.quick else arguments.repeats, arguments.seed, arguments.quick)
        print("| What | modelseam | Against | Ratio | Target | Met |\n|---|---|---|---|---|---|", flush=True)
        for name in names:
            began = time.monotonic()
            try:
                for line in ROWS[name](bench):
                    print(f"| {' | '.join(cells(line))} |", flush=True)
            except Failed as failure:
                print(f"| {name}: a run failed, so there is no figure | | | | | **no** |", flush=True)
                print(failure, file=sys.stderr)
                status = 1
            if not sys.stdout.isatty():  # on a terminal the table itself shows the progress
                print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
        print(f"\n{setting(bench)}")
    return status


if __name__ == "__main__":
    sys.exit(main())
