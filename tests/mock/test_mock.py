"""The mock as a test double, its faults, and drills."""

import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys

import pytest
import requests
from support import (
    APIS,
    GOOD,
    KEY,
    MODELSEAM,
    PROMPT,
    ROOT,
    SCHEMA,
    VALUE,
    VARS,
    mock_session,
    posix_only,
    signals,
    wait_until,
)

import modelseam
from modelseam.faults.table import FAULTS

TOOL_FAULTS = ("unknown-tool", "bad-arguments", "one-bad-call", "endless-tools")
SENT = "Answer in JSON.\nQuestion: is 2+2 4?\n"
PYTHON_PROGRAM = """
import openai
reply = openai.OpenAI().chat.completions.create(model="demo-1", messages=[{"role": "user", "content": PROMPT}])
print(ascii(reply.choices[0].message.content))
"""
NODE_PROGRAM = """
const OpenAI = require("openai");
new OpenAI().chat.completions.create({model: "demo-1", messages: [{role: "user", content: PROMPT}]})
  .then((reply) => console.log(reply.choices[0].message.content));
"""


def opened():
    return mock_session().open()


def post(mock, text, **headers):
    body = {"model": "demo-1", "messages": [{"role": "user", "content": text}]}
    return requests.post(f"{mock.url}/v1/chat/completions", json=body, headers=headers)


@pytest.mark.parametrize(("api", "stream"), [*itertools.product(APIS, [False, True]), ("custom", False)])
def test_every_fault_gives_the_signal_it_claims(repo, api, stream):
    limited = {"limits": {"total_tokens": 99, "output_chars": 500, "latency": "30s"}}
    common = {"file": "prompts/answer.txt", "cases": {"sum": {"vars": VARS}}}
    prompts = {"limited": common | limited | {"schema": SCHEMA}, "text": common}
    if api != "custom":
        prompts["tool"] = common | limited | {"schema": SCHEMA, "tool": "report"}
        prompts["agent"] = common | {"tools": {"report": {"schema": SCHEMA}}}
    repo.contract(
        main={"api": api, "stream": stream} | ({"reply": {"model": "by"}} if api == "custom" else {}), prompts=prompts
    )
    for name in {"answer", *prompts} - {"agent", "limited", "text"}:
        repo.pin(GOOD, name)
    repo.pin(GOOD, "limited", written=True).pin("Four.", "text", written=True)
    if api != "custom":
        assert repo.run("pin", "agent", "--call", "report", GOOD).status == 0
    drills = repo.run("drill").report["drills"]
    shown = [each for each in drills if not each["outcome"].startswith("does not apply")]
    wrong = [
        each
        for each in shown
        if each["signal"] != FAULTS[each["fault"]].signal
        and (each["fault"], each["prompt"]) != ("flaky", "text")
        # Where the golden has token counts, their absence has a name of its own.
        and (each["signal"], each["prompt"]) not in {("usage.lost", "answer"), ("usage.lost", "tool")}
    ]
    assert wrong == []
    cannot = {"renamed-body-field", "wrong-body-type"} if stream else {"unfinished-stream"}
    cannot |= {"ollama": {"refused"}, "custom": {"refused", "truncated", "no-tool-call", *TOOL_FAULTS}}.get(api, set())
    assert FAULTS.keys() - {each["fault"] for each in shown} == cannot


def test_every_signal_that_a_server_can_cause_has_a_fault():
    groups = ("transport.", "error.", "body.", "output.", "usage.", "model.")
    not_the_servers = {"output.unexpected", "output.repaired", "model.fallback", "model.retiring", "usage.over_cost"}
    assert {s for s in modelseam.Signal if s.startswith(groups)} - {
        fault.signal for fault in FAULTS.values()
    } == not_the_servers


def test_the_drill_shows_this_repositorys_policy(repo):
    repo.contract(
        main={"fallback": "b"}, endpoints={"b": repo.endpoint()}, answer={"stale_max_age": "1h", "repair": False}
    )
    drills = repo.pin().policy(signals={"usage.missing": "closed"}).run("drill").report["drills"]
    outcomes = {each["fault"]: each["outcome"] for each in drills}
    assert outcomes["no-usage"] == outcomes["cut-json"] == "probe fails; ask rejects"
    assert outcomes["quota"].endswith("ask falls back, else serves an answer up to 60m old, else rejects")


def test_matching(repo):
    repo.contract(answer={"cases": {name: {"vars": {"question": name}} for name in ("one", "two")}})
    repo.pin(GOOD, "answer", "--case", "one").pin('{"answer": "2", "confidence": 1}', "answer", "--case", "two")
    with opened() as mock:
        answers = [post(mock, PROMPT.replace("{{ question }}", word)).json() for word in ("two", "any\nthing")]
        refused = post(mock, SENT.replace("Answer", "Reply"))
    assert [json.loads(each["choices"][0]["message"]["content"])["answer"] for each in answers] == [
        "2",
        VALUE["answer"],
    ]
    assert (refused.status_code, "+ Reply in JSON." in refused.text) == (400, True)


def test_faults_by_header_and_as_a_sequence(repo):
    repo.contract().pin()
    with opened() as mock:
        assert [post(mock, SENT, **{"x-modelseam-fault": "error.auth,ok"}).status_code for _ in range(3)] == [
            401,
            200,
            200,
        ]
        assert "there is no fault" in post(mock, SENT, **{"x-modelseam-fault": "htlm"}).text
        mock.fail("ok", "quota", "server-error")
        assert [post(mock, SENT).status_code for _ in range(4)] == [200, 429, 500, 500]
    assert 'did you mean "html"' in repo.run("mock", "--fault", "htlm").errors[0][2]


@pytest.mark.parametrize("api", [*APIS, "custom"])
def test_the_mock_answers_the_librarys_repair(repo, monkeypatch, api):
    repo.write("prompts/system.txt", "Be brief.")
    repo.contract(main={"api": api}, answer={"system": "prompts/system.txt"}).pin()
    with opened() as mock:
        mock.fail("flaky")
        monkeypatch.setenv("MODELSEAM_MOCK_URL", mock.url)
        result = modelseam.load().ask("answer", {"question": "another"})
    assert (result.value, signals(result)) == (VALUE, ["mock.answered", "output.repaired"])


@pytest.mark.parametrize("language", ["python", "node"])
def test_an_unchanged_program_passes_and_one_changed_word_fails(repo, request, monkeypatch, language):
    repo.contract().pin()
    if language == "node":
        monkeypatch.setenv("NODE_PATH", str(request.getfixturevalue("node_modules")))
    command, source = (
        ([sys.executable, "-c"], PYTHON_PROGRAM)
        if language == "python"
        else ([request.getfixturevalue("tool")("node"), "-e"], NODE_PROGRAM)
    )
    good = repo.run("mock", "--", *command, source.replace("PROMPT", json.dumps(SENT)))
    assert (good.status, "confidence" in good.err) == (0, True)
    bad = repo.run("mock", "--", *command, source.replace("PROMPT", json.dumps(SENT.replace("Answer", "Reply"))))
    assert (bad.status, bad.signals) == (1, ["mock.unmatched"])
    assert "- Answer in JSON.\n+ Reply in JSON." in bad.report["findings"][0]["diff"]


def test_the_command_gets_the_mock_and_no_real_key(repo, monkeypatch):
    for name in ("OPENAI_API_KEY", "GOOGLE_API_KEY", "TEAM_TOKEN"):
        monkeypatch.setenv(name, KEY)
    repo.contract(main={"url": "${MY_URL}", "headers": {"x-token": "${TEAM_TOKEN}"}}).pin()
    ran = repo.run("mock", "--", sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))")
    environment = json.loads(ran.err)
    assert KEY not in ran.err
    assert environment["MY_URL"] == environment["MODELSEAM_MOCK_URL"] + "/endpoints/main"
    assert (ran.status, ran.signals) == (1, ["mock.unused"])


ASK = "import modelseam; modelseam.load().ask('answer', {'question': '?'})"


def test_a_failing_command_or_an_outdated_golden_fails_the_run(repo):
    repo.contract().pin()
    assert repo.run("check", "--", sys.executable, "-c", ASK).status == 0
    failed = repo.run("check", "--", sys.executable, "-c", ASK + "; raise SystemExit(7)")
    assert (failed.status, failed.report["command_status"]) == (1, 7)
    assert repo.run("mock", "--", "no-such-program").status == 2
    repo.write("prompts/answer.txt", "Hi. " + PROMPT)
    assert repo.run("mock", "--", sys.executable, "-c", ASK).signals == ["pin.changed"]


@pytest.fixture
def examples(repo):
    shutil.copytree(ROOT / "examples", repo.path, dirs_exist_ok=True)
    return repo


def test_the_naive_client_is_convicted(examples):
    ran = examples.run("drill", "--fault", "truncated,cut-json", "--", sys.executable, "naive_client.py")
    assert (ran.status, ran.signals) == (1, ["drill.leak", "drill.crash"])


def test_the_same_client_on_the_library_passes_every_drill(examples):
    ran = examples.run("drill", "--", sys.executable, "guarded_client.py")
    assert (ran.report["verdict"], len(ran.report["drills"])) == ("pass", len(FAULTS))


def test_the_example_with_its_own_sdk(examples):
    ran = examples.run("drill", "--fault", "truncated,html,quota,cut-body", "--", sys.executable, "own_sdk.py")
    assert (ran.report["verdict"], {each["outcome"] for each in ran.report["drills"]}) == (
        "pass",
        {"refused, status 1"},
    )


CALLER = f"""
import json, logging, os, sys, time, urllib.request
def call(timeout=None):
    body = json.dumps({{"messages": [{{"role": "user", "content": {SENT!r}}}]}}).encode()
    return urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, timeout).read()
def main():
    try:
        call(TIMEOUT)
    except OSError:
        HANDLING
main()
"""


@pytest.mark.parametrize(
    ("fault", "timeout", "handling", "wanted"),
    [
        ("server-error", None, "main()", ["drill.retry_storm"]),
        ("server-error", None, "time.sleep(600)", ["drill.hang"]),
        ("server-error", None, "logging.exception('no answer'); sys.exit(1)", []),
        ("timeout", None, "sys.exit(1)", ["drill.hang"]),
        ("timeout", 0.2, "sys.exit(1)", []),
    ],
)
def test_hangs_storms_and_clean_refusals(repo, fault, timeout, handling, wanted):
    repo.contract(limits={"timeout": "200ms"}).pin()
    repo.write("app.py", CALLER.replace("TIMEOUT", str(timeout)).replace("HANDLING", handling))
    ran = repo.run("drill", "--fault", fault, "--timeout", "2s", "--", sys.executable, "app.py")
    assert [name for name in ran.signals if (name, handling) != ("drill.crash", "main()")] == wanted


def test_a_drill_needs_a_healthy_run_first(repo):
    ran = repo.contract().pin().run("drill", "--", sys.executable, "-c", ASK + "; raise SystemExit(3)")
    assert (ran.status, "drills" in ran.report) == (1, False)


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


@posix_only
@pytest.mark.parametrize("command", ["mock", "drill"])
@pytest.mark.parametrize("ending", ["exit 0", "exit 1", "SIGINT", "SIGTERM"])
def test_nothing_is_left_behind(repo, command, ending):
    repo.contract().pin()
    last = ending if "exit" in ending else "wait"
    script = f'trap "" TERM; sleep 600 & echo "$! $MODELSEAM_MOCK_URL" > started; {last}'
    with subprocess.Popen([*MODELSEAM, command, "--", "sh", "-c", script]) as process:
        wait_until(lambda: os.path.exists("started") and repo.read("started").endswith("\n"))
        if ending.startswith("SIG"):
            process.send_signal(getattr(signal, ending))
    pid, url = repo.read("started").split()
    wait_until(lambda: not is_alive(pid))
    with socket.socket() as caller:
        assert caller.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))) != 0


def test_the_pytest_fixture_fails_a_test_that_sends_an_unpinned_prompt(repo):
    repo.contract().pin()
    body = "{'messages': [{'role': 'user', 'content': %r}]}"
    send = f"requests.post(modelseam_mock.url + '/v1/chat/completions', json={body})"
    tests = [
        f"def test_{name}(modelseam_mock):\n    {send % text}\n" for name, text in (("pinned", SENT), ("other", "Hi"))
    ]
    repo.write("test_app.py", "import requests\n" + "".join(tests))
    ran = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], capture_output=True, encoding="utf-8", errors="replace"
    )
    assert "ERROR test_app.py::test_other" in ran.stdout
    assert "2 passed, 1 error" in ran.stdout
    assert "mock.unmatched" in ran.stdout


def test_a_prompt_that_is_only_a_placeholder_hides_no_edit(repo):
    repo.write("prompts/chat.txt", "{{ question }}")
    repo.contract(prompts={"chat": {"cases": {"c": {"vars": VARS}}}}).pin().pin("hello", "chat")
    with opened() as mock:
        assert [post(mock, text).status_code for text in ("Any words", SENT.replace("Answer", "Reply"))] == [200, 400]


def test_a_run_that_proves_nothing_does_not_pass(repo):
    assert repo.contract().pin().run("drill", "--fault", "too-long", "--", sys.executable, "-c", ASK).status == 2
    repo.contract(answer={"schema": SCHEMA | {"minProperties": 3}})
    assert repo.run("mock", "--", sys.executable, "-c", ASK).signals == ["output.invalid"]
