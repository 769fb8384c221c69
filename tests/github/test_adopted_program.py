"""A program is recorded from real Ollama, and the workflow that `init` wrote for it then runs under act."""

import subprocess
import sys

import pytest
from act_lab import ACTION
from real_parts import installed, serving

OLLAMA = "http://127.0.0.1:11434"  # the lab's network is its own, so the usual port is free
PROGRAM = """\
import json
import urllib.request

QUESTION = "What is the capital of France? Answer in one word."

body = {"model": "smollm2", "messages": [{"role": "user", "content": QUESTION}], "temperature": 0}
url = "http://localhost:11434/v1/chat/completions"
request = urllib.request.Request(url, json.dumps(body).encode(), {"content-type": "application/json"})
print("answer=" + json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
"""


@pytest.fixture
def ollama_log(lab, tmp_path):
    """Starts Ollama inside the lab's network, and returns the file in which it lists its requests."""
    command = lab.network.inside(installed("programs/bin/ollama", "Ollama"), "serve")
    env = {"HOME": str(tmp_path), "OLLAMA_MODELS": str(installed("model/ollama", "the SmolLM2 model"))}
    env |= {"OLLAMA_CONTEXT_LENGTH": "1024", "OLLAMA_NO_CLOUD": "1", "OLLAMA_NOPRUNE": "1"}
    knock = lab.network.inside(sys.executable, "-c", f"import urllib.request; urllib.request.urlopen({OLLAMA!r})")

    def is_ready():
        return subprocess.run(knock, capture_output=True, env={}, check=False).returncode == 0

    with serving(command, folder=tmp_path, env=env, is_ready=is_ready):
        yield tmp_path / "server.log"


def test_its_push_passes_its_edit_fails_on_the_source_line_and_its_night_probes(lab, ollama_log):
    def calls_to_ollama():
        return ollama_log.read_text().count('"/v1/chat/completions"')

    lab.write("app.py", PROGRAM)
    # With a variable in the URL, `init` cannot tell that the endpoint is on loopback, and writes the nightly job too.
    url = f"${{OLLAMA_URL:-{OLLAMA}/v1}}"
    lab.modelseam("init", "--action", ACTION, "--url", url, "--", "python3", "app.py")
    assert calls_to_ollama() == 1

    pushed = lab.run("push")
    assert pushed.passed, pushed.log
    assert "Paris" in pushed.shown("answer")

    lab.write("app.py", PROGRAM.replace("France", "Spain"))
    edited = lab.run("pull_request")
    places = [(each["file"], each["line"], each["title"]) for each in edited.annotations("error") if each["file"]]
    assert (edited.passed, places) == (False, [("app.py", "4", "mock.unmatched")])
    assert calls_to_ollama() == 1

    (lab.consumer / "app.py").unlink()  # a probe needs no program
    night = lab.run("schedule")
    assert night.passed, night.log
    assert calls_to_ollama() > 1
