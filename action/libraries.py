"""Installs locked libraries into the job's temporary folder, once in a job."""

import hashlib
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

# Settings meant for the user's own installs, which would break this one. Their index and proxy still apply.
_USER_SETTINGS = {"PIP_CONSTRAINT", "PIP_NO_BINARY", "PIP_PREFIX", "PIP_REQUIREMENT"}
_OUR_SETTINGS = {"PIP_REQUIRE_VIRTUALENV": "false", "PIP_ROOT_USER_ACTION": "ignore"}
_OPTIONS = "--quiet --disable-pip-version-check --require-hashes --only-binary=:all: --no-deps --no-compile --no-user"
_MOST_PROCESSES, _FEWEST_ENTRIES_FOR_A_PROCESS = 4, 5


class InstallError(Exception):
    pass


def add_libraries(lock: Path, temporary: Path, description: str) -> None:
    """Makes the libraries of a lock importable."""
    interpreter = f"{sys.implementation.cache_tag} {sysconfig.get_platform()}"
    digest = hashlib.sha256(interpreter.encode() + lock.read_bytes()).hexdigest()
    folder = temporary / f"modelseam-libraries-{digest[:12]}"
    finished = folder / ".finished"
    if not finished.exists():
        print(f"Installing {description}", file=sys.stderr, flush=True)
        _install(lock, folder)
        finished.touch()
    sys.path += [str(part) for part in sorted(folder.iterdir()) if part.is_dir()]


def _install(lock: Path, folder: Path) -> None:
    """Shares the lock out among several pips, each with its own subfolder.

    pip takes one package at a time, and most of a cold run is spent reading their pages in the index.
    """
    lines = lock.read_text("utf-8").replace("\\\n", "").splitlines()
    entries = [line for line in lines if line and not line.startswith("#")]
    parts = max(1, min(os.cpu_count() or 1, _MOST_PROCESSES, len(entries) // _FEWEST_ENTRIES_FOR_A_PROCESS))
    folder.mkdir(exist_ok=True)
    processes = []
    for part in range(parts):
        requirements = folder / f"{part}.txt"
        requirements.write_text("\n".join(entries[part::parts]), "utf-8")
        processes.append(_start_pip(requirements, folder / str(part)))
    statuses = [process.wait() for process in processes]
    if any(statuses):
        raise InstallError("pip could not install modelseam's libraries; its reason is in the log above")


def _start_pip(requirements: Path, target: Path) -> subprocess.Popen[bytes]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name not in _USER_SETTINGS and not name.startswith("MODELSEAM_")
    }
    pip = [sys.executable, "-I", "-m", "pip", "install", *_OPTIONS.split()]
    return subprocess.Popen([*pip, "--upgrade", "--target", target, "-r", requirements], env=inherited | _OUR_SETTINGS)
