"""Works out where the store is, from MODELSEAM_STORE and the contract's folder."""

import os
import re
from pathlib import PurePath

from modelseam.errors import ConfigError

POSTGRES_PREFIX = "postgresql://"

_FILE_NAME = "results.db"
_MEANS_OFF = {"off", "false", "0", "no", "none", "null", "disable", "disabled"}
_MEANS_DEFAULT = {"", "on", "true", "1", "yes", "default", "enable", "enabled", "sqlite"}
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}
# SQLAlchemy's URLs name a driver after a plus sign.
_POSTGRES_URL = re.compile(r"postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
_NOT_A_PATH = {
    "a SQLite URL, where the plain path is wanted": r"^sqlite[\w+]*:",
    "a URL or an address of another kind": r"://|^(?![a-z]:[/\\])[^/\\]*:|^\w+//|:[^/\\]+@",
    "a list of connection settings": r"^[\w ]+=|\b(?:password|pwd) *=",
    "a variable that was never filled in": r"^\$|\$[{(]|^%\w+%|\{\{",
    "a value with its quotes left on": r"""^["']""",
    "a kind of database, without its address": r"^(?:postgres|postgresql|pg|mysql|redis|memory)$",
    "more than one line": r"[\r\n]",
}


def store_location(contract_folder: str) -> str | None:
    """Returns an absolute path or a PostgreSQL URL, or None if the store is off."""
    value = os.environ.get("MODELSEAM_STORE", "").strip()
    if value.lower() in _MEANS_OFF:
        return None
    if value.lower() in _MEANS_DEFAULT:
        return _default_path(contract_folder)
    if postgres := _POSTGRES_URL.match(value):
        return POSTGRES_PREFIX + value[postgres.end() :]
    for description, pattern in _NOT_A_PATH.items():
        if re.search(pattern, value, re.IGNORECASE):
            raise _refusal(description)
    path = os.path.expanduser(value)
    if path.startswith("~"):
        raise _refusal("a path in a home folder that does not exist")
    if path.endswith(("/", os.sep)) or os.path.isdir(path):
        path = os.path.join(path, ".modelseam", _FILE_NAME)
    return os.path.abspath(path)


def _refusal(description: str) -> ConfigError:
    """Never quotes the value, which may hold a password."""
    return ConfigError(
        f"MODELSEAM_STORE looks like {description}; set it to the path of a SQLite file, "
        "to postgresql://USER:PASSWORD@HOST/DATABASE, or to off"
    )


def _default_path(contract_folder: str) -> str:
    """Beside the contract, unless that is in an installed package, which an upgrade replaces and users share."""
    folder = PurePath(os.path.abspath(contract_folder))
    for parent in folder.parents:
        if parent.name in _INSTALL_FOLDERS:
            state = os.environ.get("XDG_STATE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.local/state"
            path = os.path.join(os.path.expanduser(state), "modelseam", folder.relative_to(parent), _FILE_NAME)
            return os.path.abspath(path)
    return os.path.join(folder, ".modelseam", _FILE_NAME)
