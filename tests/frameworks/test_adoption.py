"""`init -- COMMAND` on unchanged programs, then `check`, `drill` and the pytest fixture on what it recorded."""

import shutil
import subprocess
import sys

import anthropic
import ollama
import openai
import pytest
import yaml
from google import genai
from stand_in_model import KEY, StandInModel
from support import MODELSEAM, ROOT, mock_session

from modelseam.adoption.endpoints import starting_endpoints
from modelseam.adoption.scaffold import InitOptions
from modelseam.intercept.providers import PROVIDERS

APP = """\
import json, os, urllib.request

def ask(question, path="/chat/completions"):
    messages = [{"role": "system", "content": "Be terse."}, {"role": "user", "content": question}]
    body = json.dumps({"model": "demo-1", "messages": messages}).encode()
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "content-type": "application/json"}
    reply = urllib.request.urlopen(urllib.request.Request(os.environ["OPENAI_BASE_URL"] + path, body, headers))
    return json.load(reply)["choices"][0]["message"]["content"]

if __name__ == "__main__":
    print(ask("Weather?"))
"""
RUN_APP = ["--", sys.executable, "app.py"]


@pytest.fixture
def model(repo, monkeypatch):
    for provider in PROVIDERS:
        for name in (*provider.key_variables, *provider.url_variables):
            monkeypatch.delenv(name, raising=False)
    repo.write("app.py", APP)
    with StandInModel() as server:
        yield server


@pytest.fixture
def keyed(model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
    return model


def endpoints_of(repo):
    return yaml.safe_load(repo.read("modelseam.contract.yml"))["endpoints"]


def test_init_names_the_endpoints_first_and_keeps_those_that_were_called(repo, keyed, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "unused-0123456789")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:9/v1")
    ran = repo.text("init", *RUN_APP)
    assert ran.status == 0, ran.out
    assert ran.out.splitlines()[1:3] == [
        f"  openai: {keyed.url}/v1, with the key in OPENAI_API_KEY",
        "  anthropic: http://127.0.0.1:9, with the key in ANTHROPIC_API_KEY",
    ]
    assert endpoints_of(repo) == {
        "openai": {"api": "openai-chat", "url": f"{keyed.url}/v1", "key_env": "OPENAI_API_KEY"}
    }
    assert "app.py" in repo.read(".github/workflows/modelseam.yml")
    assert KEY.encode() not in repo.everything_written()

    before = repo.everything_written()
    assert (repo.text("init", *RUN_APP).status, len(keyed.requests), repo.everything_written()) == (0, 1, before)
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name)
    assert repo.run("check", *RUN_APP).report["verdict"] == "pass"
    assert repo.run("drill", "--fault", "truncated", *RUN_APP).signals == ["drill.leak"]


def test_with_no_key_init_says_where_it_looked(repo, model):
    ran = repo.text("init", *RUN_APP)
    assert ran.status == 2
    assert all(name in ran.err for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "--url"))


@pytest.mark.parametrize(
    ("key", "command", "says"),
    [
        (KEY, ["--", sys.executable, "-c", "pass"], "mock.unused"),
        ("sk-wrong-0123456789", RUN_APP, "error.auth"),
        (KEY, ["--", "no-such-program"], "cannot run"),
    ],
)
def test_an_init_that_records_nothing_fails_and_leaves_no_file(repo, keyed, monkeypatch, key, command, says):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    ran = repo.text("init", *command)
    assert ran.status in (1, 2)
    assert says in ran.out
    assert [file.name for file in repo.path.rglob("*") if file.is_file()] == ["app.py"]


def test_a_url_that_holds_a_token_stays_in_its_variable(repo, keyed, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{keyed.url}/v1?token=abcdef0123456789abcdef")
    ran = repo.text("init", *RUN_APP)
    assert endpoints_of(repo)["openai"]["url"] == "${OPENAI_BASE_URL}"
    assert b"abcdef0123456789" not in repo.everything_written() + ran.out.encode()


@pytest.mark.parametrize("name", ["url_in_code.py", "url_in_code.mjs", "with_curl.sh"])
def test_a_program_with_the_url_in_its_code(repo, model, monkeypatch, tool, node_modules, name):
    source = (ROOT / "tests/frameworks/programs" / name).read_text().replace("https://api.groq.com", model.url)
    repo.write(name, source)
    (repo.path.parent / "node_modules").symlink_to(node_modules)
    command = ["--", {"py": sys.executable, "mjs": tool("node"), "sh": shutil.which("sh")}[name.split(".")[1]], name]
    monkeypatch.setenv("GROQ_API_KEY", KEY)
    assert repo.text("init", "--url", f"{model.url}/openai/v1", "--key-env", "GROQ_API_KEY", *command).status == 0
    monkeypatch.delenv("GROQ_API_KEY")
    passed = repo.run("check", *command)
    assert (passed.report["verdict"], "sunny" in passed.err, len(model.requests)) == ("pass", True, 1)

    repo.write(name, source.replace("terse", "chatty"))
    (finding,) = repo.run("check", *command).report["findings"]
    line = next(number for number, text in enumerate(source.splitlines(), 1) if "terse" in text)
    assert (finding["signal"], finding["file"], finding["line"]) == ("mock.unmatched", name, line)


OTHER_CALLS = """\
from openai import OpenAI
client = OpenAI()
vector = client.embeddings.create(model="demo-1", input="Paris").data[0].embedding
print([model.id for model in client.models.list()], vector)
"""


def test_embeddings_and_model_lists_are_replayed(repo, keyed):
    repo.write("app.py", OTHER_CALLS)
    assert repo.text("init", *RUN_APP).status == 0
    passed = repo.run("check", *RUN_APP)
    assert (passed.report["verdict"], passed.err.strip()) == ("pass", "['demo-1'] [0.25, -0.5]")
    assert len(keyed.requests) == 1


def test_with_no_recordings_the_mock_lists_the_contracts_models(repo):
    repo.contract().pin()
    with mock_session().open() as mock:
        assert [each.id for each in openai.OpenAI(base_url=f"{mock.url}/v1", api_key="x").models.list()] == ["demo-1"]
        assert [each.id for each in anthropic.Anthropic(base_url=mock.url, api_key="x").models.list()] == ["demo-1"]
        assert [each.model for each in ollama.Client(mock.url).list().models] == ["demo-1"]
        google = genai.Client(api_key="x", http_options={"base_url": mock.url})
        assert [each.name for each in google.models.list()] == ["models/demo-1"]


TESTS = """\
import urllib.error, pytest
from app import ask

@pytest.mark.parametrize("question", ["Weather?", "Wind?"])
def test_answers(modelseam_mock, question):
    assert "sunny" in ask(question)
    assert len(modelseam_mock.calls) == 1

def test_an_outage(modelseam_mock):
    modelseam_mock.fail("server-error")
    with pytest.raises(urllib.error.HTTPError):
        ask("Weather?")
"""
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]


def test_the_pytest_fixture_records_and_replays_alone_and_under_a_command(repo, keyed):
    def run(*command):
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)

    endpoint = {"api": "openai-chat", "url": f"{keyed.url}/v1", "key_env": "OPENAI_API_KEY"}
    repo.write("modelseam.contract.yml", {"version": 1, "endpoints": {"main": endpoint}})
    repo.write("test_app.py", TESTS)
    assert "3 passed in" in run(*PYTEST, "--modelseam-record").stdout
    assert "3 passed in" in run(*PYTEST).stdout
    assert len(keyed.requests) == 2

    repo.write("test_app.py", TESTS.replace("Wind?", "Snow?"))
    failed = run(*PYTEST).stdout
    assert "mock.unmatched" in failed
    assert "+ Snow?" in failed
    pruned = run(*MODELSEAM, "record", "--prune", "--", *PYTEST)
    assert pruned.returncode == 0, pruned.stdout + pruned.stderr
    recorded = "".join(file.read_text() for file in (repo.path / "recordings").rglob("*.yml"))
    assert [word in recorded for word in ("Weather?", "Snow?", "Wind?")] == [True, True, False]


@pytest.mark.parametrize(
    ("environ", "options", "endpoint"),
    [
        ({"GROQ_API_KEY": "k"}, {}, {"api": "openai-chat", "url": "https://api.groq.com/openai/v1"}),
        ({"GROQ_API_KEY": "k", "GROQ_BASE_URL": "http://a.test/"}, {}, {"url": "http://a.test/openai/v1"}),
        ({"OLLAMA_HOST": "0.0.0.0"}, {}, {"api": "ollama", "url": "http://0.0.0.0:11434", "key_env": None}),
        ({"AZURE_OPENAI_API_KEY": "k", "AZURE_OPENAI_ENDPOINT": "https://a.test"}, {}, {"key_header": "api-key"}),
        ({"AWS_BEARER_TOKEN_BEDROCK": "k", "AWS_REGION": "eu-west-1"}, {}, {"api": "bedrock"}),
        ({}, {"url": "https://api.anthropic.com"}, {"api": "anthropic", "key_env": "ANTHROPIC_API_KEY"}),
        ({}, {"url": "http://localhost:11434"}, {"api": "ollama", "key_env": None}),
        ({}, {"url": "http://localhost:11434/v1"}, {"api": "openai-chat", "key_env": None}),
        ({"OPENAI_API_KEY": "k"}, {"url": "https://a.test/v1"}, {"key_env": None}),
    ],
)
def test_the_endpoint_that_init_starts_from(environ, options, endpoint):
    (found,) = starting_endpoints(InitOptions(**options), environ).values()
    assert {key: found.get(key) for key in endpoint} == endpoint
