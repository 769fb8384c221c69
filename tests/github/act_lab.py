"""Runs a consumer repository's workflows under act, with stand-ins for everything on github.com."""

import json
import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

from product_copy import commit_everything, copy_product
from real_parts import find_tool, installed
from stand_in_servers import ANSWER, KEY, REPOSITORY, TOKEN, Chat, GitHub, Model

ACTION = "acme/modelseam@v1"
REUSABLE_WORKFLOW = "acme/modelseam/.github/workflows/modelseam.yml@v1"
STAND_INS = Path(__file__).parent / "standins"

EVENTS = {
    "push": ("push", {"ref": "refs/heads/main"}),
    "tag": ("push", {"ref": "refs/tags/v2.0.0"}),
    "pull_request": ("pull_request", {"number": 7, "pull_request": {"head": {"ref": "edit"}, "base": {"ref": "main"}}}),
    "by hand": ("workflow_dispatch", {"ref": "refs/heads/main"}),
    "schedule": ("schedule", {"schedule": "17 3 * * *"}),
}

CONTRACT = """\
version: 1
endpoints:
  main: {api: openai-chat, url: "${MODEL_URL}", key_env: MODEL_KEY, model: large, price: {input: 1, output: 2}}
prompts:
  answer:
    schema:
      type: object
      required: [answer]
      properties:
        answer: {type: string}
    cases:
      arithmetic:
        vars: {question: "is 2+2 4?"}
"""


class Run:
    """What act's JSON log says of one workflow run."""

    def __init__(self, process):
        self.passed = process.returncode == 0
        self.entries = [json.loads(line) for line in process.stdout.splitlines() if line.startswith("{")]
        self.log = "\n".join(entry["msg"].rstrip() for entry in self.entries) + process.stderr

    def _commands(self, name):
        return [entry for entry in self.entries if entry.get("command") == name]

    @property
    def printed(self):
        """The lines that the steps wrote."""
        return [entry["msg"].rstrip("\n") for entry in self.entries if entry.get("raw_output")]

    @property
    def jobs(self):
        """The result of each job that ran, by the id that the consumer gave it."""
        # act names a job WORKFLOW/JOB, and a called one CALLER/WORKFLOW/JOB.
        results = [(entry["job"].split("/"), entry["jobResult"]) for entry in self.entries if "jobResult" in entry]
        return {names[0 if len(names) == 3 else 1].strip(): result for names, result in results}

    @property
    def exit_status(self):
        """That of the first step to fail."""
        found = re.search(r"^exit status (\d+)", self.log, re.MULTILINE)
        return int(found[1]) if found else 0

    @property
    def summary(self):
        # act repeats a composite step's summary for the step around it.
        return "".join(dict.fromkeys(entry["content"] for entry in self._commands("summary")))

    def annotations(self, level):
        return [{**entry["kvPairs"], "message": entry["arg"]} for entry in self._commands(level)]

    def output(self, name):
        """The last value that a step gave to an output."""
        return [entry["arg"] for entry in self._commands("set-output") if entry["name"] == name][-1]

    def shown(self, name):
        """The value that a step printed as `name=value`."""
        (value,) = (line.partition("=")[2] for line in self.printed if line.startswith(f"{name}="))
        return value


class Lab:
    def __init__(self, folder, network):
        self.folder, self.network = folder, network
        self.act, self.wheels = find_tool("act"), installed("wheels", "the lock's wheels")
        self.model, self.github = Model(network.listen()), GitHub(network.listen())
        self.chat = Chat(network.listen())
        self.product, self.consumer = copy_product(folder / "product"), folder / "consumer"
        self.fetched_python = sys.executable
        self.run_id = 0
        for name in ("artifacts", "bin", "caches", "consumer", "home"):
            (folder / name).mkdir()
        self.set_runner_python(f'exec {shlex.quote(sys.executable)} "$@"')
        commit_everything(self.consumer)

    def close(self):
        self.model.close()
        self.github.close()
        self.chat.close()

    def set_runner_python(self, script):
        for name in ("python", "python3"):
            (self.folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (self.folder / "bin" / name).chmod(0o755)

    def write(self, name, text):
        (self.consumer / name).parent.mkdir(parents=True, exist_ok=True)
        (self.consumer / name).write_text(textwrap.dedent(text), "utf-8")

    def modelseam(self, *arguments, folder="."):
        """Run the command as the consumer's developer would, off GitHub."""
        command = self.network.inside(sys.executable, "-m", "modelseam", *arguments)
        env = {"PATH": os.defpath, "MODELSEAM_STORE": "off", "MODEL_KEY": KEY, "MODEL_URL": f"{self.model.url}/v1"}
        done = subprocess.run(command, cwd=self.consumer / folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def add_project(self, folder=".", contract=CONTRACT):
        """A contract with one recorded prompt. Its policy calls an endpoint down at once, which spares the waits."""
        self.write(f"{folder}/modelseam.contract.yml", contract)
        self.write(f"{folder}/modelseam.policy.yml", "{version: 1, probe: {confirm: 0}}")
        self.write(f"{folder}/prompts/answer.txt", "Answer in JSON.\n{{ question }}\n")
        self.modelseam("record", folder=folder)
        self.model.requests.clear()

    def run(self, event, *options, workflow="modelseam.yml", inputs=None):
        self.run_id += 1
        name, payload = EVENTS[event]
        (self.folder / "event.json").write_text(json.dumps(payload | {"inputs": inputs or {}}))
        commit_everything(self.consumer)
        secrets = {"GITHUB_TOKEN": TOKEN, "MODEL_KEY": KEY, "MODEL_URL": f"{self.model.url}/v1"}
        secrets["CHAT_WEBHOOK"] = self.chat.url
        variables = {
            "GITHUB_API_URL": self.github.url,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": self.run_id,
            "LAB": self.folder,
            "LAB_FETCHED_PYTHON": self.fetched_python,
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_FIND_LINKS": self.wheels,
            "PIP_NO_INDEX": 1,
        }
        command = [
            *(self.act, name, "--json", f"--eventpath={self.folder / 'event.json'}", *options),
            *(f"--workflows=.github/workflows/{workflow}", "--platform=ubuntu-latest=-self-hosted"),
            *("--action-offline-mode", "--no-cache-server", "--github-instance=127.0.0.1:9"),
            *("--cache-server-addr=127.0.0.1", "--artifact-server-addr=127.0.0.1"),
            *(f"--secret={name}={value}" for name, value in secrets.items()),
            *(f"--env={name}={value}" for name, value in variables.items()),
            *(f"--local-repository={uses}={folder}" for uses, folder in self._repositories().items()),
        ]
        env = {
            "ACT_DISABLE_VERSION_CHECK": "1",
            "DOCKER_HOST": f"unix://{self.folder}/no-docker.sock",
            "HOME": str(self.folder / "home"),
            "PATH": f"{self.folder / 'bin'}:/usr/bin:/bin",
        }
        inside = self.network.inside(*command)
        return Run(subprocess.run(inside, cwd=self.consumer, env=env, capture_output=True, text=True, timeout=300))

    def _repositories(self):
        # act wants each ref exactly as `uses:` spells it.
        text = "".join((self.product / name).read_text() for name in ("action.yml", ".github/workflows/modelseam.yml"))
        pinned = re.findall(r"uses: actions/([\w-]+)\S*@(\w+)", text)
        return {ACTION: self.product} | {f"actions/{name}@{ref}": STAND_INS / name for name, ref in pinned}

    def artifacts(self, kind):
        """The files of the last run's `report` or `history` artifacts."""
        folders = sorted((self.folder / "artifacts").glob(f"modelseam-{kind}-*-*-{self.run_id}-*"))
        return [path for folder in folders for path in folder.rglob("*") if path.is_file()]

    def published(self):
        """Every byte that GitHub would show unmasked: caches, artifacts and issues."""
        files = [path for name in ("artifacts", "caches") for path in (self.folder / name).rglob("*") if path.is_file()]
        return b"".join(path.read_bytes() for path in files) + repr([each.body for each in self.github.writes]).encode()

    def assert_nothing_private_is_published(self):
        published = self.published()
        assert published
        assert [text for text in (KEY, TOKEN, ANSWER, self.model.url) if text.encode() in published] == []
