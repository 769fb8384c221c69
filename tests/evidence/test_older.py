"""What each release stored opens whole, and `record` writes it in today's format with no call."""

import json
import shutil
import sys

import pytest
from support import ROOT

from modelseam.contract.calls import request_sha
from modelseam.contract.project import find_files, read_project
from modelseam.contract.selection import Selection
from modelseam.probing.plan import plan_of

PROGRAM = """\
import http.client, json, os, sys, urllib.parse
url = urllib.parse.urlsplit(os.environ["OPENAI_BASE_URL"])
for call in json.load(open("calls.json", encoding="utf-8")):
    connection = http.client.HTTPConnection(url.netloc)
    path = url.path + call.pop("path", "/chat/completions")
    connection.request("POST", path, json.dumps({"model": "demo-1", **call}))
    reply = connection.getresponse()
    sys.stdout.buffer.write(b"GOT %d %b\\n" % (reply.status, reply.read()))
"""


def open_sample(repo, name):
    shutil.copytree(ROOT / "tests/stored" / name, repo.path, dirs_exist_ok=True)


def versions(repo, pattern):
    return {file.read_text("utf-8").split("\n")[1] for file in repo.path.glob(pattern)}


@pytest.mark.parametrize("sample", ["format-1", "format-2", "goldens-3"])
def test_stored_goldens_pass_and_record_asks_for_nothing(repo, sample):
    open_sample(repo, sample)
    before = repo.run("check")
    assert before.status == 0
    assert repo.run("record").report["spent"]["calls"] == 0
    assert versions(repo, "prompts/*.golden.yml") == {"version: 3"}
    after = repo.run("check")
    assert after.signals == before.signals
    for old, new in zip(before.report["results"], after.report["results"], strict=True):
        assert new | {"latency_ms": 0} == old | {"latency_ms": 0}


@pytest.mark.parametrize(
    ("sample", "name", "old"),
    [
        ("format-2", "prompts/support.golden.yml", "paid back"),
        ("recordings-1", "recordings/help-customers-acme.yml", "On its way"),
    ],
)
def test_a_hand_edit_stays_one_through_the_migration(repo, sample, name, old):
    open_sample(repo, sample)
    repo.write(name, repo.read(name).replace(old, "edited"))
    assert "golden.edited" in repo.run("check").signals
    repo.run("record")
    assert "golden.edited" in repo.run("check").signals


@pytest.mark.parametrize("sample", ["recordings-1", "recordings-3"])
def test_stored_recordings_replay_the_same_before_and_after_record(repo, sample):
    open_sample(repo, sample)
    repo.write("app.py", PROGRAM)
    for _ in range(2):
        ran = repo.run("check", "--", sys.executable, "-S", "app.py")
        assert (ran.status, ran.signals) == (0, [])
        assert replies(ran.err) == replies(repo.read("replies.txt"))
        assert repo.run("record").status == 0
        assert versions(repo, "recordings/*.yml") == {"version: 3"}


def replies(output):
    """Each line with its JSON parsed, since the order of keys does not count."""
    parts = [line.partition("{") for line in output.splitlines()]
    return [(lead, brace and json.loads(brace + rest)) for lead, brace, rest in parts]


def test_the_store_knows_a_recordings_requests_by_the_same_hashes(repo):
    """As release 1.1.0 computed them, so that its nights remain the baseline."""
    open_sample(repo, "recordings-1")
    for _ in range(2):
        calls = plan_of(read_project(find_files(None, None, {})), Selection()).calls
        assert [f"{call.prompt.name} {call.prompt.sha} {request_sha(call)}" for call in calls] == repo.read(
            "probed.txt"
        ).splitlines()
        repo.run("record")
