"""Installs the peers into the git-ignored .tools/peers/. Needs micromamba on PATH."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / ".tools" / "peers"
NODE = PEERS / "node" / "bin" / "node"
PYTHON = PEERS / "venv" / "bin" / "python"
LLMOCK = PEERS / "venv" / "bin" / "llmock"
AIMOCK = PEERS / "aimock" / "node_modules" / "@copilotkit" / "aimock" / "dist" / "cli.js"
PYTHON_PEERS = ("instructor", "openai", "llmock", "cassetter", "vcrpy")


def npm_install(folder: Path, package: str = "promptfoo") -> list[str]:
    """With no scripts: installing needs the network, and none of a peer's code may run where there is one."""
    quiet = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"]
    return [str(NODE), str(NODE.with_name("npm")), "install", *quiet, "--prefix", str(folder), package]


def promptfoo_in(folder: Path = PEERS / "promptfoo") -> Path:
    return folder / "node_modules" / ".bin" / "promptfoo"


def main() -> None:
    def run(*command: str | os.PathLike[str]) -> None:
        subprocess.run(command, check=True)

    if not NODE.exists():
        run("micromamba", "create", "-qy", "-p", PEERS / "node", "-c", "conda-forge", "nodejs>=22.22,<25")
    run(*npm_install(PEERS / "promptfoo"))
    run(*npm_install(PEERS / "aimock", "@copilotkit/aimock"))
    # The same interpreter as modelseam's, so that the ratios compare libraries. pip compiles the byte-code.
    run(sys.executable, "-m", "venv", PEERS / "venv")
    run(PYTHON, "-m", "pip", "install", "-qU", *PYTHON_PEERS)


if __name__ == "__main__":
    main()
