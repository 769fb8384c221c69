"""Runs modelseam from the action's own checkout, so that one ref pins the action and the code."""

import os
import runpy
import sys
from pathlib import Path
from typing import NoReturn

CHECKOUT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(CHECKOUT / "action"), str(CHECKOUT / "src")]

from inputs import PREFIX, InputError, Invocation, read_inputs  # noqa: E402
from libraries import InstallError, add_libraries  # noqa: E402


def main() -> None:
    try:
        invocation = read_inputs(os.environ)
        os.chdir(invocation.folder)
        install_libraries(invocation)
    except (InputError, InstallError) as error:
        stop(str(error))

    restore_users_environment()
    os.environ.update(invocation.variables)
    sys.argv[1:] = invocation.arguments
    runpy.run_module("modelseam", run_name="__main__")


def install_libraries(invocation: Invocation) -> None:
    temporary = Path(os.environ["RUNNER_TEMP"])
    add_libraries(CHECKOUT / "requirements.txt", temporary, "modelseam's libraries")

    from extras import needed_extras  # it reads the contract, with the libraries that were just installed

    for name in needed_extras(invocation):
        add_libraries(CHECKOUT / f"action/locks/{name}.txt", temporary, f"the extra libraries for `{name}`")


def restore_users_environment() -> None:
    """Removes what action.yml set for this script, so that the user's command does not inherit it."""
    library_path = os.environ.get(f"{PREFIX}USERS_LIBRARY_PATH")
    if library_path:
        os.environ["LD_LIBRARY_PATH"] = library_path
    elif library_path is not None:
        del os.environ["LD_LIBRARY_PATH"]
    for name in [name for name in os.environ if name.startswith(PREFIX)]:
        del os.environ[name]


def stop(message: str) -> NoReturn:
    # Inputs are quoted with repr, so the message is one line.
    print(f"::error title=modelseam::{message.replace('%', '%25')}", file=sys.stderr)
    sys.exit(2)


if __name__ == "__main__":
    main()
