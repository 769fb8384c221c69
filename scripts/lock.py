"""Rewrites requirements.txt, the action's lock, from pyproject.toml. Needs uv; arguments such as --upgrade go to it."""

import subprocess
import sys

from bootstrap import ROOT

# actions-toolkit asks for PyGithub, but its `core`, which is all that we use, does not import it.
PYGITHUB_TREE = ["pygithub", "cffi", "cryptography", "pycparser", "pyjwt", "pynacl"]

COMPILE = [
    *("uv", "pip", "compile", "pyproject.toml", "--extra=action", "--output-file=requirements.txt", "--quiet"),
    *("--universal", "--python-version=3.11", "--generate-hashes", "--no-annotate"),
    "--custom-compile-command=python3 scripts/lock.py",
    *(f"--no-emit-package={name}" for name in PYGITHUB_TREE),
]

if __name__ == "__main__":
    try:
        sys.exit(subprocess.run([*COMPILE, *sys.argv[1:]], cwd=ROOT).returncode)
    except FileNotFoundError:
        sys.exit("uv is not on PATH. Install it with `pip install uv`, then run this again.")
