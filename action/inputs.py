"""Turns the action's inputs into the command line and variables that modelseam takes."""

import os
import shutil
from collections.abc import Mapping
from typing import NamedTuple

PREFIX = "MODELSEAM_INPUT_"
MODES = ("check", "probe", "gate")


class InputError(Exception):
    pass


class Invocation(NamedTuple):
    folder: str
    arguments: list[str]
    variables: dict[str, str]


def read_inputs(environ: Mapping[str, str]) -> Invocation:
    def text(name: str) -> str:
        return environ.get(PREFIX + name.upper().replace("-", "_"), "").strip()

    def boolean(name: str) -> str:
        value = text(name).lower() or "false"
        if value not in ("true", "false"):
            raise InputError(f"the input `{name}` is {text(name)!r}; use true or false")
        return value

    mode, command, folder = text("mode"), text("command"), text("working-directory") or "."
    if mode not in MODES:
        raise InputError(f"the input `mode` is {mode!r}; use check, probe or gate")
    if command and mode != "check":
        raise InputError(f"the input `command` runs against the mock, so it needs `mode: check`, not `mode: {mode}`")
    if not os.path.isdir(folder):
        raise InputError(f"the input `working-directory` is {folder!r}, which is no folder; is there a checkout step?")

    arguments = [mode, *(f"--{name}={text(name)}" for name in ("contract", "policy", "endpoint") if text(name))]
    if command:
        # By its full path, since Windows would look in System32 first and find WSL's.
        arguments += ["--", shutil.which("bash") or "bash", "-e", "-o", "pipefail", "-c", command]

    variables = {"MODELSEAM_INCLUDE_CONTENT": boolean("include-content"), "MODELSEAM_ISSUE": boolean("issue")}
    if text("allow-events"):
        variables["MODELSEAM_ALLOW_EVENTS"] = text("allow-events")
    return Invocation(folder, arguments, variables)
