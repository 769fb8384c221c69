"""Rewrites the action's locks from pyproject.toml. Needs uv; arguments such as --upgrade go to it.

requirements.txt has what every run of the action needs. Each file in action/locks/ adds what only some runs need.
"""

import re
import subprocess
import sys
import tomllib
from collections.abc import Iterable
from pathlib import Path

from bootstrap import ROOT

BASE_LOCK = Path("requirements.txt")
ONLY_FOR_THE_LIBRARY = {"aiohttp"}
ONLY_WITH_A_COMMAND = {"filelock", "trustme"}
# actions-toolkit asks for PyGithub, but its `core`, which is all that we use, does not import it.
PYGITHUB_TREE = ["pygithub", "cffi", "cryptography", "pycparser", "pyjwt", "pynacl"]


def main() -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    dependencies = {re.split(r"[^\w-]", each)[0]: each for each in project["dependencies"]}
    extras = project["optional-dependencies"]

    always = [each for name, each in dependencies.items() if name not in ONLY_FOR_THE_LIBRARY | ONLY_WITH_A_COMMAND]
    write_lock(BASE_LOCK, always + extras["action"], leave_out=PYGITHUB_TREE)

    # An entry with a marker is there only for some Pythons, so another lock that needs it must have it too.
    in_base = re.findall(r"^([\w-]+)==\S+ \\$", (ROOT / BASE_LOCK).read_text("utf-8"), re.MULTILINE)
    additions = {
        "command": [dependencies[name] for name in sorted(ONLY_WITH_A_COMMAND)],
        "prices": extras["prices"],
        "aws": extras["aws"],
    }
    for name, requirements in additions.items():
        write_lock(Path(f"action/locks/{name}.txt"), requirements, leave_out=in_base)


def write_lock(lock: Path, requirements: Iterable[str], *, leave_out: Iterable[str]) -> None:
    command = ["uv", "pip", "compile", "-", f"--output-file={lock}", "--quiet", "--no-annotate"]
    command += ["--universal", "--python-version=3.11", "--generate-hashes"]
    command += ["--custom-compile-command=python3 scripts/lock.py"]
    command += [f"--no-emit-package={name}" for name in leave_out]
    if lock != BASE_LOCK:
        command.append(f"--constraints={BASE_LOCK}")
    subprocess.run(command + sys.argv[1:], input="\n".join(requirements), text=True, cwd=ROOT, check=True)


if __name__ == "__main__":
    try:
        main()
    except FileNotFoundError:
        sys.exit("uv is not on PATH. Install it with `pip install uv`, then run this again.")
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
