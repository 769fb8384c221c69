"""Runs modelseam from the action's own checkout, so that one ref pins the action and the code."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

CHECKOUT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(CHECKOUT / "action"), str(CHECKOUT / "src")]

from inputs import PREFIX, InputError, read_inputs  # noqa: E402
from libraries import ensure_libraries  # noqa: E402


def main() -> None:
    try:
        invocation = read_inputs(os.environ)
        sys.path.append(str(ensure_libraries(CHECKOUT / "requirements.txt", Path(os.environ["RUNNER_TEMP"]))))
    except InputError as error:
        stop(str(error))
    except subprocess.CalledProcessError:
        stop("pip could not install modelseam's libraries; its reason is in the log above")

    for name in [name for name in os.environ if name.startswith(PREFIX)]:
        del os.environ[name]
    os.environ.update(invocation.variables)
    os.chdir(invocation.folder)

    from modelseam.commands import cli  # only now are its libraries there

    cli.main(invocation.arguments)


def stop(message: str) -> NoReturn:
    # Inputs are quoted with repr, so the message is one line.
    print(f"::error title=modelseam::{message.replace('%', '%25')}", file=sys.stderr)
    sys.exit(2)


if __name__ == "__main__":
    main()
