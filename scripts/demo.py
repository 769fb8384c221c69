"""The main job, with no key: adopt a program in one command, then catch an edited prompt and a renamed field."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bootstrap import ensure_environment

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


def main() -> int:
    python = str(ensure_environment())
    # Only what Python needs: the demo must never find a real key, or annotate a workflow with its planned failures.
    environment = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT", "TEMP") if name in os.environ}
    environment["PATH"] = os.pathsep.join([os.path.dirname(python), environment.get("PATH", "")])
    program = ["python", "app.py"]
    with tempfile.TemporaryDirectory() as scratch, stand_in_provider(python, environment) as url:
        app = Path(shutil.copy(EXAMPLES / "prompt_in_code.py", Path(scratch, "app.py")))
        with_key = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "not-a-real-key"}

        def step(title: str, wanted_status: int, arguments: list[str], variables: dict[str, str]) -> bool:
            print(f"\n=== {title}\n$ modelseam {' '.join(arguments)}\n", flush=True)
            command = [python, "-m", "modelseam", *arguments]
            return subprocess.run(command, cwd=scratch, env=environment | variables).returncode == wanted_status

        steps = [step("1. Adopt a program whose prompt lives in its code", 0, ["init", "--", *program], with_key)]
        steps.append(step("2. Every commit: replay it, with no key", 0, ["check", "--", *program], {}))
        app.write_text(app.read_text("utf-8").replace("one short sentence", "one long sentence"), "utf-8")
        steps.append(step("3. Someone changes one word of the prompt", 1, ["check", "--", *program], {}))
        steps.append(step("4. At night: the model has renamed a field", 1, ["probe"], with_key))
    print("\nTwo passes and two catches, as planned." if all(steps) else "\nThe demo did not go as planned.")
    return 0 if all(steps) else 1


@contextmanager
def stand_in_provider(python: str, environment: dict[str, str]) -> Iterator[str]:
    """modelseam's own mock plays the provider. It answers well once, and from then on with a field renamed."""
    command = [python, "-m", "modelseam", "mock", "--fault", "ok,missing-field"]
    output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=EXAMPLES, env=environment, text=True, **output) as mock:
        try:
            yield next(word for word in mock.stderr.readline().split() if word.startswith("http"))
        finally:
            mock.terminate()


if __name__ == "__main__":
    sys.exit(main())
