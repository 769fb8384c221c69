"""Installs into `.tools` the real programs that some tests run. Needs Linux and micromamba; keeps what is there."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bootstrap import ROOT, ensure_environment

TOOLS = ROOT / ".tools"
LOCKS = [ROOT / "requirements.txt", *sorted((ROOT / "action/locks").glob("*.txt"))]

CONDA_PACKAGES = {
    "programs": ["act=0.2.87", "actionlint=1.7.12", "ollama=0.15.1=cpu*", "postgresql=18"],
    "llama": ["llama.cpp=9222=cpu*"],
    "python": ["python=3.14", "pip"],
}
NPM_PACKAGES = ["openai@6", "prettier@3.10.3"]
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL_FILES = [
    "config.json",
    "generation_config.json",
    "model.safetensors",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
]
MODELFILE = '''\
FROM ./checkpoint
TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER num_thread 1
'''


def main() -> None:
    for name, packages in CONDA_PACKAGES.items():
        ensure(name, packages, partial(install_from_conda, packages))
    ensure("model", [MODEL, MODELFILE], install_model)
    if shutil.which("npm") is None:
        ensure("nodejs", ["nodejs"], partial(install_from_conda, ["nodejs"]))
    ensure("node", NPM_PACKAGES, install_npm_packages)
    ensure("wheels", [sys.version, *(lock.read_text("utf-8") for lock in LOCKS)], download_locked_wheels)


def ensure(name: str, recipe: list[str], install: Callable[[Path], None]) -> None:
    """The receipt is written last, so an interrupted or outdated install starts again."""
    folder = TOOLS / name
    receipt = folder / "installed.json"
    wanted = json.dumps([str(folder), *recipe])
    if receipt.exists() and receipt.read_text("utf-8") == wanted:
        return
    print(f"Installing .tools/{name}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    TOOLS.mkdir(exist_ok=True)
    install(folder)
    receipt.write_text(wanted, "utf-8")


def install_from_conda(packages: list[str], folder: Path) -> None:
    if shutil.which("micromamba") is None:
        sys.exit("micromamba is not on PATH. Install it, then run this again.")
    run("micromamba", "create", "--quiet", "--yes", "--prefix", folder, "--channel", "conda-forge", *packages)


def install_npm_packages(folder: Path) -> None:
    folder.mkdir()
    environment = os.environ | {"PATH": f"{os.environ['PATH']}{os.pathsep}{TOOLS / 'nodejs/bin'}"}
    run("npm", "install", "--prefix", folder, "--no-audit", "--no-fund", "--silent", *NPM_PACKAGES, env=environment)


def download_locked_wheels(folder: Path) -> None:
    """act runs with no network, so the action's pip finds its wheels here."""
    for python in (ensure_environment(), TOOLS / "python/bin/python"):
        for lock in LOCKS:
            run(python, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--dest", folder, "-r", lock)


def install_model(folder: Path) -> None:
    """Ollama converts the checkpoint to GGUF, and llama.cpp reads that same file."""
    with tempfile.TemporaryDirectory(dir=TOOLS) as scratch_name:
        scratch = Path(scratch_name)
        run(sys.executable, "-m", "venv", scratch / "hub")
        run(scratch / "hub/bin/python", "-m", "pip", "install", "--quiet", "--no-compile", "huggingface_hub")
        run(scratch / "hub/bin/hf", "download", "--quiet", "--local-dir", scratch / "checkpoint", MODEL, *MODEL_FILES)
        (scratch / "Modelfile").write_text(MODELFILE, "utf-8")
        import_into_ollama(scratch, folder / "ollama")

    (manifest,) = (folder / "ollama/manifests").glob("*/*/smollm2/latest")
    layers = json.loads(manifest.read_text("utf-8"))["layers"]
    (digest,) = (layer["digest"] for layer in layers if layer["mediaType"].endswith(".model"))
    (folder / "smollm2.gguf").symlink_to(Path("ollama/blobs") / digest.replace(":", "-"))


def import_into_ollama(scratch: Path, models: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    ollama = TOOLS / "programs/bin/ollama"
    environment = {
        "HOME": str(scratch),
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_MODELS": str(models),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_REMOTES": "127.0.0.1",
    }
    quiet = subprocess.DEVNULL
    with subprocess.Popen([ollama, "serve"], env=environment, stdout=quiet, stderr=quiet) as server:
        try:
            while subprocess.run([ollama, "list"], env=environment, capture_output=True).returncode != 0:
                if server.poll() is not None:
                    sys.exit(f"`ollama serve` stopped with status {server.returncode}.")
                time.sleep(0.2)
            run(ollama, "create", "smollm2", "--file", scratch / "Modelfile", env=environment)
        finally:
            server.terminate()


def run(*command: str | Path, env: dict[str, str] | None = None) -> None:
    done = subprocess.run(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    if done.returncode != 0:
        sys.exit(f"{done.stdout}\n`{' '.join(map(str, command))}` failed with status {done.returncode}.")


if __name__ == "__main__":
    main()
