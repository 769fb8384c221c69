"""Runs the tests, after installing what they need into `.venv`. Arguments go to pytest."""

import subprocess
import sys

from bootstrap import ROOT, ensure_environment

# Whole files go to one worker, so that a file's servers start once.
IN_PARALLEL = ["--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"]


def main(arguments: list[str]) -> int:
    python = ensure_environment("test")
    return subprocess.run([str(python), "-m", "pytest", *(arguments or IN_PARALLEL)], cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
