"""What a newcomer meets: the endpoint that `init` starts from, its advice, and commands that are safe to paste."""

import shlex
import sys

import pytest
import yaml
from support import Say, chat

from modelseam.intercept.providers import PROVIDERS

CONTRACT = "modelseam.contract.yml"
APP = """\
import json, os, sys, urllib.request
for system, question in zip(sys.argv[1::2], sys.argv[2::2]):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    body = json.dumps({"model": "demo-1", "messages": messages}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    urllib.request.urlopen(urllib.request.Request(url, body, {"content-type": "application/json"}))
"""
SORTING = ["Sort tickets by team, and be brief.", "The printer is on fire"]
TRANSLATING = ["You are an expert linguist, specializing in translation from English.", "Good morning"]


@pytest.fixture(autouse=True)
def _no_provider_is_set(monkeypatch):
    for provider in PROVIDERS:
        for name in (*provider.key_variables, *provider.url_variables):
            monkeypatch.delenv(name, raising=False)


def endpoint(repo):
    return yaml.safe_load(repo.read(CONTRACT))["endpoints"]["main"]


def test_prompt_files_start_from_the_provider_whose_key_is_set(repo, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-real-key")
    repo.write("prompts/greet.txt", "Say hello.")
    assert "Set its model." in repo.text("init").out
    assert (endpoint(repo)["api"], endpoint(repo)["key_env"]) == ("anthropic", "ANTHROPIC_API_KEY")
    assert "secrets.ANTHROPIC_API_KEY" in repo.read(".github/workflows/modelseam.yml")
    [(_, _, message)] = repo.run("check").errors
    assert 'the model of "main" is still TODO' in message


def test_with_a_key_set_the_model_is_all_that_init_needs(repo, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.will(chat("Hello"))
    repo.write("prompts/greet.txt", "Say hello.")
    assert repo.text("init", "--model", "demo-1").status == 0
    assert endpoint(repo)["url"] == server.url
    assert (repo.run("record").status, len(server.requests)) == (0, 1)


@pytest.mark.parametrize("keys", [[], ["OPENAI_API_KEY", "GROQ_API_KEY"]])
def test_with_no_key_or_several_the_endpoint_is_an_example(repo, monkeypatch, keys):
    for name in keys:
        monkeypatch.setenv(name, "not-a-real-key")
    repo.write("prompts/greet.txt", "Say hello.")
    assert "replace OPENROUTER_API_KEY in the workflow too" in repo.text("init").out


def test_a_likely_system_prompt_with_placeholders_is_pointed_out(repo):
    repo.write("prompts/shell.txt", "You are an expert in {shell}.")
    repo.write("prompts/summary.txt", "Summarise {article}.")
    assert "sent as the user's message: shell. If" in repo.text("init").out


def test_a_system_file_alone_asks_for_the_users_message(repo):
    repo.write("tone.txt", "Be kind.")
    prompts = {"tone": {"system": "tone.txt"}}
    repo.write(CONTRACT, {"version": 1, "endpoints": {"main": repo.endpoint()}, "prompts": prompts})
    [(_, _, message)] = repo.run("check").errors
    assert "has no message from the user; write it under `user`" in message


@pytest.fixture
def app(repo, server):
    """Runs one of our commands on a program whose two prompts are recorded."""
    server.will(chat("Done"))
    repo.write("app.py", APP)
    repo.write(CONTRACT, {"version": 1, "endpoints": {"main": repo.endpoint(model=None)}})

    def run(command, *texts):
        return repo.run(command, "--", sys.executable, "-S", "app.py", *texts)

    assert run("record", *SORTING, *TRANSLATING).status == 0
    return run


def test_a_name_does_not_end_in_the_middle_of_a_phrase(app, repo):
    assert (repo.path / "recordings/expert-linguist-specializing.yml").exists()


def test_the_fix_for_an_edit_spares_the_recordings_of_tests_that_did_not_run(app, repo):
    edited = [SORTING[0].replace("brief", "kind"), SORTING[1]]
    [finding] = [each for each in app("check", *edited).report["findings"] if each["signal"] == "mock.unmatched"]
    assert repo.text(*shlex.split(finding["fix"])[1:]).status == 0
    ran = app("check", *edited, *TRANSLATING)
    # The prompts are arguments here, so no source shows that the old one is gone.
    assert (ran.status, ran.signals) == (0, ["recording.unplayed"])


def test_ollama_is_not_sent_the_malformed_request_that_it_always_accepts(repo, server):
    reply = {"model": "demo-1", "message": {"role": "assistant", "content": "Hi"}, "done": True, "done_reason": "stop"}
    server.will(Say(reply | {"prompt_eval_count": 3, "eval_count": 1}))
    repo.write("prompts/greet.txt", "Say hello.")
    assert (
        repo.text("init", "--api", "ollama", "--url", server.url.removesuffix("/v1"), "--model", "demo-1").status == 0
    )
    assert (repo.run("probe").signals, len(server.requests)) == ([], 1)
