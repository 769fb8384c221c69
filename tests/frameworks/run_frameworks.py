"""Tries modelseam on programs built on real frameworks. It is too slow and too large for every run of the tests.

    python tests/frameworks/run_frameworks.py install FOLDER
    unshare -mn python tests/frameworks/run_frameworks.py run FOLDER [WORD]

Each program must go through `init -- COMMAND`, pass `check` with no key, and fail it at the right line after a one-word
edit. Each client must also get the goldens of declared prompts. `run` needs Linux, and namespaces of its own: there it
plays api.groq.com, at that name and port.
"""

import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

import trustme
from stand_in_model import KEY, StandInModel

HERE = Path(__file__).resolve().parent
# LiteLLM and instructor hold the SDKs at other versions than the agent frameworks do.
PYTHON_PACKAGES = {
    "agents": ["openai-agents", "pydantic-ai-slim[openai,anthropic]", "langchain[openai,anthropic]"],
    "lite": ["litellm", "instructor"],
}
NODE_PACKAGES = ["ai", "@ai-sdk/openai", "@ai-sdk/anthropic", "zod", "openai"]
GROQ_HOST = "api.groq.com"


def install(folder):
    for name, packages in PYTHON_PACKAGES.items():
        subprocess.run([sys.executable, "-m", "venv", folder / name], check=True)
        subprocess.run([folder / name / "bin/pip", "install", "--quiet", *packages], check=True)
    subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", folder / "node", *NODE_PACKAGES], check=True)


def command_for(program, folder):
    if program.suffix == ".py":
        packages = "lite" if "litellm" in program.name or "instructor" in program.name else "agents"
        return [str(folder / packages / "bin/python"), program.name]
    return ["node" if program.suffix == ".mjs" else "sh", program.name]


def modelseam(home, *arguments, variables=None):
    environment = {"PATH": os.environ["PATH"], "HOME": str(home.parent), **(variables or {})}
    command = [sys.executable, "-m", "modelseam", *arguments]
    return subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True, check=False)


def problem_in_recording(program, home, command, live):
    shutil.copy(program, home)
    ran = modelseam(home, "init", "--", *command, variables=live)
    if ran.returncode:
        return f"init failed:\n{ran.stdout}{ran.stderr}"
    ran = modelseam(home, "check", "--format", "json", "--", *command)
    if json.loads(ran.stdout)["verdict"] != "pass" or "Paris" not in ran.stderr:
        return f"check did not pass:\n{ran.stdout}{ran.stderr}"
    source = program.read_text()
    (home / program.name).write_text(source.replace("terse", "chatty"))
    ran = modelseam(home, "check", "--format", "json", "--", *command)
    line = source[: source.index("terse")].count("\n") + 1
    found = [(each["signal"], each["file"], each["line"]) for each in json.loads(ran.stdout)["findings"]]
    if ran.returncode != 1 or found[:1] != [("mock.unmatched", program.name, line)]:
        return f"the edit was not found at line {line}:\n{ran.stdout}"
    return None


def problem_with_goldens(program, home, command, live):
    shutil.copytree(program.parent, home, dirs_exist_ok=True)
    for arguments in (["record"], ["mock", "--", *command]):
        ran = modelseam(home, *arguments, variables=live if arguments == ["record"] else None)
        if ran.returncode:
            return f"{arguments[0]} failed:\n{ran.stdout}{ran.stderr}"
    return None


def run(folder, word=""):
    if [name for _, name in socket.if_nameindex()] != ["lo"] or os.readlink("/proc/self/ns/mnt") == os.readlink(
        f"/proc/{os.getppid()}/ns/mnt"
    ):
        sys.exit("run this straight under `unshare -mn`, so that no call can reach a real provider")
    scratch = Path(tempfile.mkdtemp(prefix="modelseam-frameworks-"))
    (scratch / "node_modules").symlink_to(folder / "node/node_modules")
    (scratch / "hosts").write_text(f"127.0.0.1 localhost {GROQ_HOST}\n")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["mount", "--bind", scratch / "hosts", "/etc/hosts"], check=True)
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(GROQ_HOST).configure_cert(tls)
    authority.cert_pem.write_to_path(scratch / "authority.pem")

    failures = 0
    with StandInModel() as model, StandInModel(443, tls):
        live = dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GROQ_API_KEY"], KEY)
        live |= {"OPENAI_BASE_URL": f"{model.url}/v1", "ANTHROPIC_BASE_URL": model.url}
        live["SSL_CERT_FILE"] = str(scratch / "authority.pem")
        trials = [(program, problem_in_recording) for program in sorted(HERE.glob("programs/*.*"))]
        trials += [(program, problem_with_goldens) for program in sorted(HERE.glob("declared/ask_*"))]
        for program, problem_in in trials:
            if word in program.name:
                home = scratch / program.name.replace(".", "-")
                (home / ".git").mkdir(parents=True)
                problem = problem_in(program, home, command_for(program, folder), live)
                print(f"{program.name}: {problem or 'ok'}", flush=True)
                failures += problem is not None
    print(f"The projects are in {scratch}.")
    return 1 if failures else 0


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in ("install", "run"):
        sys.exit(__doc__)
    sys.exit({"install": install, "run": run}[sys.argv[1]](Path(sys.argv[2]).resolve(), *sys.argv[3:]))
