"""What the command does when GITHUB_ACTIONS is set. These need no act, so they run on every system."""

import contextlib
import os
import socket
import subprocess
import sys

import pytest
from act_lab import CONTRACT
from stand_in_servers import BOT, KEY, REPOSITORY, TOKEN, GitHub, Model


@pytest.fixture
def model():
    with contextlib.closing(Model(socket.create_server(("127.0.0.1", 0)))) as server:
        yield server


@pytest.fixture
def github():
    with contextlib.closing(GitHub(socket.create_server(("127.0.0.1", 0)))) as server:
        yield server


@pytest.fixture
def probe(tmp_path, model, github):
    """Runs a nightly probe that keeps the incident issue. Keywords override its variables."""
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts/answer.txt").write_text("{{ question }}")
    (tmp_path / "modelseam.contract.yml").write_text(CONTRACT)
    (tmp_path / "modelseam.policy.yml").write_text("{version: 1, probe: {confirm: 0}}")
    env = {name: value for name, value in os.environ.items() if not name.startswith(("GITHUB_", "MODELSEAM_"))} | {
        "GITHUB_ACTIONS": "true",
        "GITHUB_API_URL": github.url,
        "GITHUB_EVENT_NAME": "schedule",
        "GITHUB_REPOSITORY": REPOSITORY,
        "MODELSEAM_ENV": f"MODEL_URL={model.url}/v1\nMODEL_KEY={KEY}\n",
        "MODELSEAM_GITHUB_TOKEN": TOKEN,
        "MODELSEAM_ISSUE": "true",
        "MODELSEAM_STORE": "off",
    }

    def run(**variables):
        command = [sys.executable, "-m", "modelseam", "probe"]
        return subprocess.run(command, cwd=tmp_path, env=env | variables, capture_output=True, encoding="utf-8")

    return run


@pytest.mark.parametrize(
    ("event", "ref", "allowed", "status"),
    [
        ("release", "refs/tags/v1", "", 0),
        ("workflow_dispatch", "refs/heads/main", "", 0),
        ("push", "refs/tags/v1", "", 0),
        ("repository_dispatch", "refs/heads/main", "push, repository_dispatch", 0),
        ("push", "refs/heads/refs/tags/v1", "", 2),
        ("merge_group", "refs/heads/queue", "push", 2),
        ("pull_request_target", "refs/heads/main", "pull_request_target", 2),
        ("workflow_run", "refs/tags/v1", "", 2),
        ("", "", "", 2),
    ],
)
def test_which_events_may_spend_a_key(probe, model, github, event, ref, allowed, status):
    done = probe(GITHUB_EVENT_NAME=event, GITHUB_REF=ref, MODELSEAM_ALLOW_EVENTS=allowed)
    assert (done.returncode, bool(model.requests)) == (status, status == 0), done.stdout + done.stderr
    assert github.writes == []


def test_each_value_of_the_secret_is_masked_however_it_was_pasted(probe, model):
    done = probe(MODELSEAM_ENV=f'# keys\r\n\r\nexport MODEL_KEY="{KEY}"\r\n  MODEL_URL = {model.url}/v1?a=b\r\n')
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stderr.splitlines()[:2] == [f"::add-mask::{KEY}", f"::add-mask::{model.url}/v1?a=b"]


def test_a_bare_key_as_the_secret_is_refused_and_not_quoted(probe, github):
    done = probe(MODELSEAM_ENV=KEY)
    assert done.returncode == 2
    assert "NAME=value" in done.stdout
    assert KEY not in done.stdout + done.stderr + repr(github.issues)


def test_a_secret_that_was_never_added_is_named_before_any_request(probe, model):
    done = probe(MODELSEAM_ENV=f"MODEL_URL={model.url}/v1\nMODEL_KEY=\n")
    assert (done.returncode, model.requests) == (2, [])
    assert "MODEL_KEY" in done.stdout


def test_the_issue_changes_when_the_causes_do(probe, model, github):
    model.models_down = {"large"}
    probe()
    probe(MODELSEAM_ENV=f"MODEL_URL={model.url}/v1\nMODEL_KEY=sk-revoked-key\n")
    (issue,) = github.issues
    assert issue["state"] == "open"
    assert issue["title"].startswith("app: 0 of 1 on main, HTTP 401, since ")
    assert "error.auth" in issue["body"]
    assert ["HTTP 401" in comment for comment in issue["said"]] == [True]


def test_a_failure_after_recovery_is_a_new_issue(probe, model, github):
    for model.models_down in ({"large"}, set(), {"large"}):
        probe()
    assert [issue["state"] for issue in github.issues] == ["closed", "open"]


def test_a_copy_of_the_issue_by_someone_else_is_left_alone(probe, model, github):
    model.models_down = {"large"}
    probe()
    body = github.issues[0]["body"]
    github.add_issue("someone", body=body)
    github.add_issue(BOT, body=body, labels=["modelseam"], pull_request={})
    model.models_down = set()
    probe()
    assert [issue["state"] for issue in github.issues] == ["closed", "open", "open"]


def test_the_issue_is_found_without_its_label_behind_many_others(probe, model, github):
    model.models_down = {"large"}
    probe()
    github.issues[0]["labels"] = []
    for _ in range(250):
        github.add_issue(BOT, body=None)
    probe()
    assert [request.method for request in github.writes] == ["POST", "PATCH"]


@pytest.mark.parametrize("status", [301, 403, 410, 500])
def test_a_failing_github_never_hides_the_verdict(probe, model, github, status):
    model.models_down, github.failing_with = {"large"}, status
    done = probe()
    assert done.returncode == 3
    assert [str(status) in line for line in done.stderr.splitlines() if line.startswith("::warning")] == [True]


def test_long_mistakes_still_fit_in_an_issue(probe, github, tmp_path):
    prompts = "".join(f"  p{number}: {{file: {'folder/' * 1500}{number}.txt}}\n" for number in range(10))
    (tmp_path / "modelseam.contract.yml").write_text(CONTRACT + prompts)
    assert probe().returncode == 2
    assert [issue["title"].partition(",")[0] for issue in github.issues] == ["app: probe could not run"]
