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


def add_libraries(lock: Path, temporary: Path, description: str) -> None:
    """Makes the libraries of a lock importable. Raises CalledProcessError when pip fails."""
    interpreter = f"{sys.implementation.cache_tag} {sysconfig.get_platform()}"
    digest = hashlib.sha256(interpreter.encode() + lock.read_bytes()).hexdigest()
    folder = temporary / f"modelseam-libraries-{digest[:12]}"
    finished = folder / ".finished"
    if not finished.exists():
        print(f"Installing {description}", file=sys.stderr, flush=True)
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name not in _USER_SETTINGS and not name.startswith("MODELSEAM_")
        }
        pip = [sys.executable, "-I", "-m", "pip", "install", *_OPTIONS.split()]
        subprocess.run([*pip, "--upgrade", "--target", folder, "-r", lock], env=inherited | _OUR_SETTINGS, check=True)
        finished.touch()
    sys.path.append(str(folder))
