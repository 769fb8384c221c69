"""The main job on a copy of examples/, with no key: a passing check, a caught prompt edit, a caught bad endpoint."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bootstrap import ensure_environment

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


def main() -> int:
    modelseam = [str(ensure_environment()), "-m", "modelseam"]
    # The demo's failures are on purpose, and should not annotate a workflow that runs it.
    environment = {name: value for name, value in os.environ.items() if name != "GITHUB_ACTIONS"}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(EXAMPLES, Path(scratch, "examples")))

        def step(title: str, wanted_status: int, *arguments: str) -> bool:
            print(f"\n=== {title}\n", flush=True)
            return subprocess.run([*modelseam, *arguments], cwd=folder, env=environment).returncode == wanted_status

        passed = step("1. `modelseam check` with nothing changed", 0, "check")

        prompt = folder / "prompts" / "triage.txt"
        original = prompt.read_bytes()
        prompt.write_bytes(original.replace(b"Ticket: ", b"Ticket:  "))
        caught_edit = step("2. `modelseam check` after someone adds one space to the prompt", 1, "check")
        prompt.write_bytes(original)

        with subprocess.Popen(
            [*modelseam, "mock", "--fault", "html"],
            cwd=folder,
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as mock:
            try:
                url = next(word for word in mock.stderr.readline().split() if word.startswith("http"))
                environment |= {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "not-a-real-key"}
                caught_page = step("3. `modelseam probe` of an endpoint that answers 200 with a web page", 1, "probe")
            finally:
                mock.terminate()
    as_planned = passed and caught_edit and caught_page
    print("\nOne pass and two catches, as planned." if as_planned else "\nThe demo did not go as planned.")
    return 0 if as_planned else 1


if __name__ == "__main__":
    sys.exit(main())
