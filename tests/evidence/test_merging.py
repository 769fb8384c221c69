"""Two branches of a real repository, each recorded, and then merged."""

import shlex
import subprocess
import sys
from itertools import count

import pytest
from support import VARS, Say, chat_body

CLIENT = """\
import json, os, pathlib, urllib.request
def ask(messages):
    body = json.dumps({"model": "demo-1", "messages": messages}).encode()
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]
for test in sorted(pathlib.Path("tests").glob("*/*")):
    messages = [{"role": "system", "content": pathlib.Path("system", test.parent.name).read_text()}]
    for line in test.read_text().splitlines():
        messages += [{"role": "user", "content": line}]
        messages += [ask(messages)]
"""
COMMAND = ["--", sys.executable, "-S", "app.py"]
TRIAGE, REPLY = "You sort the tickets of a shop.", "You write a kind reply to each customer."


def git(*arguments):
    subprocess.run(
        ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *arguments], check=True, capture_output=True
    )


def commit():
    git("add", "-A")
    git("commit", "-m", "change")


def merged(first, second):
    for number, change in enumerate((first, second)):
        git("checkout", "-b", f"branch-{number}", "main")
        change()
        commit()
    git("merge", "branch-0")


@pytest.fixture
def record(repo, server):
    """Writes some files, and records. The model never gives the same reply twice."""
    numbers = count()
    server.will(lambda handler: Say(chat_body(f"Reply {(number := next(numbers))}", id=f"id-{number}")))

    def run(files):
        for name, text in files.items():
            repo.write(name, text)
        assert repo.run("record", "--prune", *COMMAND).signals == []

    repo.write("modelseam.contract.yml", {"version": 1, "endpoints": {"main": repo.endpoint(model=None)}})
    git("init", "-b", "main")
    files = {"app.py": CLIENT, "system/triage": TRIAGE, "system/reply": REPLY}
    run(files | {"tests/triage/a": "My lamp is broken\nAnd now?", "tests/reply/a": "Thank you"})
    commit()
    return run


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"tests/triage/b": "It came late"}, {"tests/triage/c": "It never came"}),
        ({"tests/triage/b": "One two three four five six"}, {"tests/triage/c": "One two three four five seven"}),
        ({"tests/triage/b": "My lamp is broken\nWhy?"}, {"tests/triage/c": "Thank you"}),
        ({"system/poem": "Write a poem.", "tests/poem/a": "Cats"}, {"system/song": "Sing.", "tests/song/a": "Cats"}),
        (
            {"system/poem": "Write a poem.", "tests/poem/a": "Cats"},
            {"system/poem": "Write a poem.", "tests/poem/b": "Ox"},
        ),
        ({"system/triage": TRIAGE.replace("sort", "rank")}, {"system/reply": REPLY.replace("kind", "short")}),
        ({"system/triage": TRIAGE.replace("sort", "rank")}, {"tests/reply/b": "Goodbye"}),
    ],
    ids=[
        "two tests",
        "two tests of one name",
        "a shared opening",
        "two prompts",
        "one new prompt",
        "two edits",
        "an edit elsewhere",
    ],
)
def test_branches_merge_with_no_conflict_and_pass(repo, record, first, second):
    merged(lambda: record(first), lambda: record(second))
    ran = repo.run("check", *COMMAND)
    assert (ran.status, ran.signals) == (0, [])


def test_an_edit_and_a_new_test_of_that_prompt_ask_for_one_record(repo, server, record):
    merged(
        lambda: record({"system/triage": TRIAGE.replace("sort", "rank")}),
        lambda: record({"tests/triage/b": "It came late\nWhy?"}),
    )
    files, sent = sorted(repo.path.glob("recordings/*/*")), len(server.requests)
    ran = repo.run("check", *COMMAND)
    assert ran.signals == ["golden.outdated"]
    assert repo.text(*shlex.split(ran.report["findings"][0]["fix"])[1:]).status == 0
    assert len(server.requests) == sent + 2
    assert repo.run("check", *COMMAND).signals == []
    assert sorted(repo.path.glob("recordings/*/*")) == files


@pytest.mark.parametrize("cases", [["sum", "new"], ["new", "sum"]])
def test_an_edit_and_a_new_case_of_a_declared_prompt_ask_for_one_record(repo, cases):
    def edit():
        repo.write("prompts/answer.txt", "Be brief. " + repo.read("prompts/answer.txt"))
        repo.run("record")

    git("init", "-b", "main")
    repo.contract().run("record")
    commit()
    wanted = {name: {"vars": VARS if name == "sum" else {"question": "Why?"}} for name in cases}
    merged(edit, lambda: repo.contract(answer={"cases": wanted}).run("record"))
    assert repo.run("check").signals == ["golden.outdated"]
    assert repo.run("record").report["spent"]["calls"] == 1
    assert repo.run("check").signals == []
