"""The fixture with a client that was made before it, and so knows nothing of the mock."""

import ssl
import subprocess
import sys

import pytest
import trustme
from support import MODELSEAM, chat

APP = """
import os, openai
client = openai.{kind}(base_url="{url}", api_key=os.environ["DEMO_KEY"], max_retries=0)
def ask(question):
    messages = [{{"role": "system", "content": "Be brief."}}, {{"role": "user", "content": question}}]
    return client.chat.completions.create(model="demo-1", messages=messages)
"""
TESTS = """
import asyncio, inspect, app
loop = asyncio.new_event_loop()
def ask(question):
    reply = app.ask(question)
    return (loop.run_until_complete(reply) if inspect.isawaitable(reply) else reply).choices[0].message.content
def test_without_the_fixture():
    assert ask("One?") == "Yes."
def test_with_it(modelseam_mock):
    assert ask("Two?") == "Yes."
def test_with_it_again(modelseam_mock):
    assert ask("Three?") == "Yes."
"""


def run_pytest(*options, under=()):
    command = [*under, sys.executable, "-B", "-m", "pytest", "-q", *options]
    return subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)


@pytest.fixture(params=["OpenAI", "AsyncOpenAI"])
def endpoint(request, repo, serve, tmp_path, monkeypatch):
    """One that speaks https, and an app whose client is made at import."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "own.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "own.pem"))
    server = serve(context)
    server.will(chat("Yes."))
    repo.write("modelseam.contract.yml", {"version": 1, "endpoints": {"main": repo.endpoint(url=server.url)}})
    repo.write("app.py", APP.format(kind=request.param, url=server.url))
    repo.write("test_app.py", TESTS)
    return server


def test_every_test_is_recorded_and_an_edit_then_fails_with_no_live_call(repo, endpoint):
    recorded = run_pytest("--modelseam-record")
    assert recorded.returncode == 0, recorded.stdout
    assert repo.conversations("be-brief").keys() == {"one", "two", "three"}
    assert run_pytest(under=[*MODELSEAM, "check", "--"]).returncode == 0
    assert len(endpoint.requests) == 3

    repo.write("app.py", repo.read("app.py").replace("Be brief.", "Be rude."))
    edited = run_pytest()
    assert "2 failed, 1 passed" in edited.stdout
    assert "mock.unmatched" in edited.stdout
    # The first test is live by its own choice, and leaves an open connection that the others must not use.
    assert [request.body["messages"][1]["content"] for request in endpoint.requests[3:]] == ["One?"]


def test_another_host_fails_the_test_though_the_test_shrugs_it_off(repo):
    repo.contract().pin()
    test = "import urllib3\ndef test_it(modelseam_mock):\n    try: urllib3.request('GET', 'https://other.test')\n"
    repo.write("test_app.py", test + "    except Exception: pass\n")
    ran = run_pytest()
    assert ran.returncode == 1
    assert "pass_through: [other.test]" in ran.stdout


def test_a_client_that_one_test_made_serves_the_next(repo, server):
    server.will(chat("Yes."))
    repo.write("modelseam.contract.yml", {"version": 1, "endpoints": {"main": repo.endpoint()}})
    lazy = "import functools, openai\nclient = functools.cache(lambda: openai.OpenAI(max_retries=0))\n"
    repo.write("app.py", lazy + APP[APP.index("def ask") :].format().replace("client.", "client()."))
    repo.write("test_app.py", TESTS)
    assert "3 passed in" in run_pytest("--modelseam-record").stdout
    assert "2 passed" in run_pytest("-k", "with_it").stdout
    assert len(server.requests) == 3


@pytest.mark.parametrize("scope", ["function", "module"])
def test_a_call_from_the_users_own_fixture_is_caught_too(repo, server, scope):
    repo.write("modelseam.contract.yml", {"version": 1, "endpoints": {"main": repo.endpoint()}})
    repo.write("app.py", APP.format(kind="OpenAI", url=server.url))
    fixture = f"import app, pytest\n@pytest.fixture(scope='{scope}')\ndef answer():\n    return app.ask('One?')\n"
    repo.write("test_app.py", fixture + "def test_it(answer, modelseam_mock):\n    assert answer\n")
    assert run_pytest("--modelseam-record").returncode == 0
    repo.write("app.py", repo.read("app.py").replace("Be brief.", "Be rude."))
    assert "mock.unmatched" in run_pytest().stdout
    assert len(server.requests) == 1
