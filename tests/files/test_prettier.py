"""Prettier, with its defaults, finds nothing to change in the files that we write."""

import shutil
import subprocess
import sys
from random import Random

import pytest
from support import ROOT

from modelseam.evidence.storage.packing import pack
from modelseam.files.yaml_writer import write_yaml

PIECES = [
    *" \n\n\t\r:#-'\"\\{[,?&*!|>%@`~1.é\x85\xa0\u2028😀請\u3000",
    "no",
    "two words ",
    "a b c " * 20,
    "\n  in",
    "---",
]
PROGRAM = """\
import json, os, urllib.request as r
body = {"model": "demo-1", "messages": [{"role": "user", "content": "Two\\nlines"}]}
r.urlopen(r.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode()))
"""


@pytest.fixture
def unformatted(repo, tool, node_modules):
    def run():
        command = [tool("node"), node_modules / "prettier/bin/prettier.cjs", "--list-different", "**/*.yml"]
        ran = subprocess.run(command, capture_output=True, text=True)
        return ran.stdout + ran.stderr

    return run


def test_any_value(repo, unformatted):
    random = Random(3)

    def text():
        return "".join(random.choices(PIECES, k=random.randrange(7)))

    def value(depth):
        if depth > 3 or random.random() < 0.5:
            return random.choice([text(), text(), "word", 1, 1.5e30, None])
        items = [value(depth + 1) for _ in range(random.randrange(4))]
        return random.choice([items, {text()[:9]: item for item in items}])

    repo.write("values.yml", write_yaml({f"key{number}": pack(value(0)) for number in range(300)}, compact=True))
    assert unformatted() == ""


@pytest.mark.parametrize("options", [["--sample"], ["--", sys.executable, "-c", PROGRAM]], ids=["sample", "program"])
def test_what_init_writes(repo, server, unformatted, options):
    assert repo.text("init", "--url", server.url, "--model", "demo-1", *options).status == 0
    assert unformatted() == ""


def test_the_live_jobs_of_the_workflow(repo, unformatted):
    repo.write("prompts/greet.txt", "Greet {{ name }}.")
    assert repo.text("init", "--url", "https://models.example/v1", "--model", "demo-1", "--key-env", "KEY").status == 0
    assert unformatted() == ""


def test_recordings_that_were_migrated(repo, unformatted):
    shutil.copytree(ROOT / "tests/stored/recordings-1", repo.path, dirs_exist_ok=True)
    assert repo.run("record").status == 0
    assert "recordings/" not in unformatted()
