"""The action on a new runner: install plus `check`, with no cache of any kind. The only row that uses the network."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import peers
from bench import Bench, Cost, Line
from measure import expect, run

CHECKOUT = ("action", "src", "prompts", "schemas")


def _mib_on_disk(folder: Path) -> float:
    return sum(path.lstat().st_blocks for path in folder.rglob("*")) * 512 / 2**20


def cold(bench: Bench) -> Iterator[Line]:
    project = bench.recorded("plain", 1)
    # The installers need the caller's settings to find their registries.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("GITHUB_", "MODELSEAM_"))}

    def ours() -> Cost:
        runner = bench.folder()
        for part in CHECKOUT:
            shutil.copytree(peers.ROOT / part, runner / "checkout" / part, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(peers.ROOT / "requirements.txt", runner / "checkout")
        (summary := runner / "summary").touch()
        (outputs := runner / "outputs").touch()
        env = inherited | {
            "GITHUB_ACTIONS": "true",
            "GITHUB_OUTPUT": str(outputs),
            "GITHUB_STEP_SUMMARY": str(summary),
            "MODELSEAM_INPUT_MODE": "check",
            "PIP_NO_CACHE_DIR": "1",
            "RUNNER_TEMP": str(runner),
        }
        # As action.yml runs it. It calls pip itself.
        done = run(
            [sys.executable, "-I", "-S", "-B", "-X", "utf8", runner / "checkout/action/main.py"], project.folder, env
        )
        expect("1 of 1 accepted" in done.output and summary.stat().st_size, f"the action did not check:\n{done.output}")
        return Cost(done.wall, done.cpu, mib=_mib_on_disk(runner))

    def theirs() -> Cost:
        home = bench.folder()
        installed = run(
            peers.npm_install(home / "install"), home, inherited | {"npm_config_cache": str(home / "cache")}
        )
        done = bench.promptfoo(project, peers.promptfoo_in(home / "install"), HOME=str(home), TMPDIR=str(home))
        size = _mib_on_disk(home / "install")
        shutil.rmtree(home)
        return Cost(installed.wall + done.wall, installed.cpu + done.cpu, mib=size)

    action, promptfoo = bench.medians(ours, theirs, slow=True)
    yield Line("The action, cold: install and `check`", action.wall, "s", "promptfoo", promptfoo.wall, at_least=10)
    yield Line("The action, cold: CPU", action.cpu, "s", "promptfoo", promptfoo.cpu)
    yield Line("The action, cold: on disk", action.mib, "MiB", "promptfoo", promptfoo.mib, under=35)
