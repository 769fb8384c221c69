"""Makes the checkout's virtual environment. Standard library only, since nothing is installed yet."""

import hashlib
import json
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
RECEIPT = ENVIRONMENT / "installed.json"
OLDEST_PYTHON = (3, 11)


def ensure_environment(extras: str = "") -> Path:
    """Return the Python of `.venv`, with the project and its comma-separated `extras` installed."""
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"modelseam needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    if not _has_pip():
        print("Creating .venv", file=sys.stderr)
        venv.create(ENVIRONMENT, with_pip=True, clear=True, symlinks=os.name != "nt")

    wanted = {name.strip() for name in extras.split(",") if name.strip()}
    installed = _installed_extras()
    if installed is None or not wanted <= installed:
        _install(sorted(wanted | (installed or set())))
    return PYTHON


def _has_pip() -> bool:
    # The Python that it was made from may be gone, or its creation may have been interrupted.
    probe = "import importlib.util, sys; sys.exit(importlib.util.find_spec('pip') is None)"
    return PYTHON.exists() and subprocess.run([PYTHON, "-I", "-c", probe], capture_output=True).returncode == 0


def _fingerprint() -> str:
    # An editable install names the checkout's path, so a moved checkout is stale too.
    return hashlib.sha256(os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()


def _installed_extras() -> set[str] | None:
    """None when the project is missing or stale."""
    try:
        receipt = json.loads(RECEIPT.read_text("utf-8"))
    except (OSError, ValueError):
        return None
    return set(receipt["extras"]) if receipt["fingerprint"] == _fingerprint() else None


def _install(extras: list[str]) -> None:
    target = f".[{','.join(extras)}]" if extras else "."
    print(f"Installing {target} into .venv", file=sys.stderr)
    pip = [str(PYTHON), "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.run([*pip, "--editable", target], cwd=ROOT).returncode != 0:
        sys.exit("The installation failed; pip says why above.")
    RECEIPT.write_text(json.dumps({"fingerprint": _fingerprint(), "extras": extras}), "utf-8")


if __name__ == "__main__":
    print(ensure_environment(",".join(sys.argv[1:])))
