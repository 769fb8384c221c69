"""Turns the action's inputs into the command line and variables that modelseam takes."""

import os
import shutil
from collections.abc import Mapping
from typing import NamedTuple

PREFIX = "MODELSEAM_INPUT_"
MODES = ("check", "probe", "gate", "compare")
# Inputs that mean something in one mode only. Elsewhere they are refused, not ignored.
MODE_OF_INPUT = {
    "command": "check",
    "model": "compare",
    "with-endpoint": "compare",
    "prompts": "compare",
    "samples": "compare",
}


class InputError(Exception):
    pass


class Invocation(NamedTuple):
    mode: str
    folder: str
    contract: str | None
    has_command: bool
    arguments: list[str]
    variables: dict[str, str]


class Inputs:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ

    def text(self, name: str) -> str:
        return self._environ.get(PREFIX + name.upper().replace("-", "_"), "").strip()

    def words(self, name: str) -> list[str]:
        return self.text(name).replace(",", " ").split()

    def boolean(self, name: str) -> str:
        value = self.text(name).lower() or "false"
        if value not in ("true", "false"):
            raise InputError(f"the input `{name}` is {self.text(name)!r}; use true or false")
        return value


def read_inputs(environ: Mapping[str, str]) -> Invocation:
    inputs = Inputs(environ)
    mode = inputs.text("mode")
    if mode not in MODES:
        raise InputError(f"the input `mode` is {mode!r}; use check, probe, gate or compare")
    for name, its_mode in MODE_OF_INPUT.items():
        if inputs.text(name) and mode != its_mode:
            raise InputError(f"the input `{name}` needs `mode: {its_mode}`, not `mode: {mode}`")
    folder = inputs.text("working-directory") or "."
    if not os.path.isdir(folder):
        raise InputError(f"the input `working-directory` is {folder!r}, which is no folder; is there a checkout step?")

    arguments = [mode]
    arguments += [f"--{name}={inputs.text(name)}" for name in ("contract", "policy", "endpoint") if inputs.text(name)]
    if mode == "compare":
        arguments += _compare_arguments(inputs)
    if command := inputs.text("command"):
        # By its full path, since Windows would look in System32 first and find WSL's.
        arguments += ["--", shutil.which("bash") or "bash", "-e", "-o", "pipefail", "-c", command]

    variables = {
        "MODELSEAM_INCLUDE_CONTENT": inputs.boolean("include-content"),
        "MODELSEAM_ISSUE": inputs.boolean("issue"),
    }
    if command:
        variables["MODELSEAM_COMMAND"] = command  # for the commands that a failure advises
    if inputs.text("allow-events"):
        variables["MODELSEAM_ALLOW_EVENTS"] = inputs.text("allow-events")
    return Invocation(
        mode=mode,
        folder=folder,
        contract=inputs.text("contract") or None,
        has_command=bool(command),
        arguments=arguments,
        variables=variables,
    )


def _compare_arguments(inputs: Inputs) -> list[str]:
    arguments = [f"--model={model}" for model in inputs.words("model")]
    arguments += [f"--with={endpoint}" for endpoint in inputs.words("with-endpoint")]
    if not arguments:
        raise InputError("`mode: compare` needs something to try: set the input `model` or `with-endpoint`")
    if samples := inputs.text("samples"):
        if not samples.isdecimal() or not samples.strip("0"):
            raise InputError(f"the input `samples` is {samples!r}; use a whole number above 0")
        arguments.append(f"--samples={samples}")
    for name in inputs.words("prompts"):
        if name.startswith("-"):
            raise InputError(f"the input `prompts` holds {name!r}, which is no prompt's name")
        arguments.append(name)
    return arguments
