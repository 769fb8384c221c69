"""Runs tests/test_main_commands.py on a real Windows Python, under Wine.

The argument is a script that takes a folder and Python's arguments, and installs Wine and that Python on first use.
"""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

from bootstrap import ROOT
from install_real_parts import TOOLS, ensure, run

SECONDS_ALLOWED = 480
# pip reads environment markers as this machine would, so what only Windows needs is named here.
TEST_PACKAGES = ["pytest", "hypothesis", "colorama"]


def main(launcher: str) -> int:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    packages = [*project["dependencies"], *TEST_PACKAGES]
    ensure("windows-packages", packages, lambda folder: install_windows_wheels(packages, folder))

    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process would compile every module again
    windows_python = [str(Path(launcher).resolve()), str(TOOLS / "windows")]
    run(*windows_python, "-c", "pass")
    paths = f"Z:{ROOT / 'src'}\nZ:{TOOLS / 'windows-packages'}\n"
    (TOOLS / "windows/python/Lib/site-packages/modelseam.pth").write_text(paths, "utf-8")
    tests = [*windows_python, "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/test_main_commands.py"]
    return subprocess.run(["timeout", str(SECONDS_ALLOWED), *tests], cwd=ROOT, stdin=subprocess.DEVNULL).returncode


def install_windows_wheels(packages: list[str], folder: Path) -> None:
    platform = ["--platform=win_amd64", "--python-version=3.11", "--only-binary=:all:"]
    run(ROOT / ".venv/bin/python", "-m", "pip", "install", "--no-compile", "--target", folder, *platform, *packages)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
