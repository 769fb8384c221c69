"""`drill -- COMMAND` on programs that make several calls, or that cannot run twice at once."""

import sys

import pytest
from real_parts import free_port

CLIENT = """
import json, os, sys, http.client, urllib.parse
def ask(text, url=os.environ["OPENAI_BASE_URL"]):
    parts = urllib.parse.urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc)
    body = json.dumps({"model": "demo-1", "messages": [{"role": "user", "content": text}]})
    connection.request("POST", parts.path + "/chat/completions", body)
    return json.load(connection.getresponse())["choices"][0]
def guarded(text, **where):
    choice = ask(text, **where)
    return choice["message"]["content"] if choice["finish_reason"] == "stop" else sys.exit("cut short")
def question(words):
    return f"Answer in JSON.\\nQuestion: {words}\\n"
"""


@pytest.fixture
def drill(repo):
    repo.write("prompts/greet.txt", "Greet the customer warmly.")
    repo.contract(prompts={"greet": {"cases": {"only": {}}}}).pin().pin("Hello!", "greet")

    def run(program, *options, faults="truncated"):
        repo.write("app.py", CLIENT + program)
        return repo.run("drill", *options, "--fault", faults, "--", sys.executable, "-S", "app.py")

    return run


@pytest.mark.parametrize(
    ("second", "label"),
    [
        ("'Greet the customer warmly.'", "greet"),
        ("question('another?')", "answer (call 2)"),
        ("question('first?')", "answer (call 2)"),
        ("question(os.getpid())", "answer (call 2)"),
    ],
    ids=["another prompt", "other values", "the same request", "a request that varies"],
)
def test_a_guarded_first_call_does_not_hide_an_unguarded_second(drill, second, label):
    ran = drill(f"guarded(question('first?')); print(ask({second}))")
    assert (ran.status, ran.signals) == (1, ["drill.leak"])
    assert f") in {label}: the bad reply" in ran.report["findings"][0]["message"]


def test_a_name_narrows_the_faults_and_not_the_goldens(drill):
    program = "guarded(question('first?')); print(ask('Greet the customer warmly.'))"
    assert drill(program, "answer").report["verdict"] == "pass"
    assert drill(program, "greet").signals == ["drill.leak"]
    assert 'did you mean "greet"' in drill(program, "gret").errors[0][2]


HOLDS_A_PORT = "import socket, time; held = socket.create_server(('127.0.0.1', {})); time.sleep(0.3)\n"


def test_a_program_that_cannot_run_twice_at_once_is_not_blamed(drill):
    ran = drill(HOLDS_A_PORT.format(free_port()) + "guarded(question('a'))", faults="truncated,refused")
    assert ran.report["verdict"] == "pass"
    assert {row["outcome"] for row in ran.report["drills"]} == {"refused, status 1"}
    assert "one at a time" in ran.report["notes"][-1]


def test_nor_is_one_whose_copies_clash_only_after_a_bad_reply(drill):
    clash = HOLDS_A_PORT.format(free_port()).replace("0.3", "1")
    ran = drill(f"if ask(question('a'))['finish_reason'] != 'stop':\n    {clash}", faults="truncated,refused")
    assert ran.report["verdict"] == "pass"


def test_a_program_with_the_mocks_port_in_its_code(drill):
    port = free_port()
    ran = drill(f"print(ask(question('a'), 'http://127.0.0.1:{port}/v1'))", "--port", str(port))
    assert ran.signals == ["drill.leak"]


def test_a_call_that_a_cache_hides_after_the_first_run_is_no_pass(drill):
    ran = drill("guarded(question('a'))\nif not os.path.exists('c'): open('c', 'w'); ask('Greet the customer warmly.')")
    assert (ran.status, "cache" in ran.errors[0][2]) == (2, True)


def test_a_fault_that_cannot_apply_costs_no_run(drill, repo):
    ran = drill("open('runs', 'a').write('.'); guarded(question('a'))", faults="truncated,unknown-tool,too-long")
    assert [row["outcome"].partition(":")[0] for row in ran.report["drills"]][1:] == ["does not apply"] * 2
    assert repo.read("runs") == ".."


PYTHON_TEST = """
import unittest, app
class Test(unittest.TestCase):
    def test_it(self):
        self.assertEqual(app.greet(), "Hello!")
"""
HANDLING = {
    "none": "raise",
    "a fallback": "return 'Sorry.'",
    "its own error": "raise NoAnswer('no answer') from error",
}


@pytest.mark.parametrize("handling", HANDLING)
@pytest.mark.parametrize("runner", [["pytest"], ["pytest", "-q", "--tb=no", "--color=yes"], ["unittest"]], ids=" ".join)
def test_a_test_that_crashes_is_no_clean_refusal(drill, repo, runner, handling):
    greet = "def greet():\n    try:\n        return guarded('Greet the customer warmly.')\n"
    handler = f"    except ValueError as error:\n        {HANDLING[handling]}\n"
    repo.write("app.py", f"{CLIENT}class NoAnswer(Exception): pass\n{greet}{handler}")
    repo.write("test_app.py", PYTHON_TEST)
    ran = repo.run("drill", "--fault", "html", "--", sys.executable, "-m", *runner)
    assert ran.signals == (["drill.crash"] if handling == "none" else [])
    assert ("JSONDecodeError" in ran.out) == (handling == "none")


NODE_TEST = """
const body = JSON.stringify({model: "demo-1", messages: [{role: "user", content: "Greet the customer warmly."}]});
const greet = () => fetch(process.env.OPENAI_BASE_URL + "/chat/completions", {method: "POST", body})
  .then((reply) => reply.json()).then((reply) => reply.choices[0].message.content)%s;
require("node:test")("greets", async () => require("node:assert").equal(await greet(), "Hello!"));
"""


@pytest.mark.parametrize("reporter", ["spec", "tap"])
@pytest.mark.parametrize(("handling", "signals"), [("", ["drill.crash"]), (".catch(() => 'Sorry.')", [])])
def test_nor_is_one_under_nodes_test_runner(drill, repo, tool, reporter, handling, signals):
    repo.write("app.test.js", NODE_TEST % handling)
    assert (
        repo.run("drill", "--fault", "html", "--", tool("node"), "--test", f"--test-reporter={reporter}").signals
        == signals
    )
