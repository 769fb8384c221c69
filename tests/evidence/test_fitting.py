"""The mock compares the whole request with the pinned one, and allows only what the templates do."""

import json

import pytest
import requests
from support import APIS, GOOD, PROMPT, SCHEMA, VARS, mock_session, signals
from support_agent import ANSWER, HISTORY, PNG, QUESTION, RESULTS, SYSTEM, TOOLS, agent_contract, whole_loop

import modelseam

SENT = "Answer in JSON.\nQuestion: is 2+2 4?\n"
IMAGE = {"type": "image_url", "image_url": {"url": modelseam.Media(PNG).as_url}}


def function(name, schema, description=None):
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


FUNCTIONS = [function(name, tool["schema"], tool["description"]) for name, tool in TOOLS.items()]


def user(content):
    return {"role": "user", "content": content}


def send(*messages, path="/v1/chat/completions", **fields):
    """The reply, and what a run would report."""
    session = mock_session()
    with session.open() as mock:
        reply = requests.post(mock.url + path, json={"model": "demo-1", "messages": messages, **fields})
    return reply, session.findings(mock, must_be_used=True)


def found(*messages, **fields):
    return [finding.signal for finding in send(*messages, **fields)[1]]


@pytest.mark.parametrize(
    "messages",
    [
        [user([{"type": "text", "text": SENT}, IMAGE])],
        [user([IMAGE, {"type": "text", "text": SENT}])],
        [user([{"type": "text", "text": SENT}, {"type": "input_audio", "input_audio": {"data": ""}}])],
        [{"role": "system", "content": "Be rude."}, user(SENT)],
        [*HISTORY, user(SENT)],
        [user(SENT), user("Go on.")],
    ],
)
def test_anything_added_is_unmatched(repo, messages):
    repo.contract().pin()
    assert found(*messages) == ["mock.unmatched"]


def test_a_missing_final_newline_is_no_mismatch(repo):
    repo.write("prompts/system.txt", "Be brief.\n")
    repo.contract(answer={"system": "prompts/system.txt"}).pin()
    assert found({"role": "system", "content": "Be brief."}, user(SENT.strip())) == []
    assert found({"role": "system", "content": "Be brief.\n\n"}, user(SENT)) == ["mock.unmatched"]


def test_messages_without_the_version_in_the_path(repo):
    repo.contract().pin()
    assert send(user(SENT), path="/messages", max_tokens=9)[0].json()["content"][0]["text"] == GOOD


def test_a_date_that_differs_still_gets_the_nearest_case(repo):
    questions = {"sum": "On 2027-01-01: is 2+2 4?", "capital": "On 2027-01-01: is Oslo the capital of Norway?"}
    repo.contract(answer={"cases": {name: {"vars": {"question": text}} for name, text in questions.items()}})
    repo.pin(GOOD, "answer", "--case", "sum").pin('{"answer": "Oslo", "confidence": 1}', "answer", "--case", "capital")
    reply, _ = send(user(PROMPT.replace("{{ question }}", questions["capital"].replace("01-01", "03-09"))))
    assert "Oslo" in reply.text


def test_the_diff_shows_the_edit_and_not_the_vars(repo, server):
    server.will(*whole_loop("openai-chat"))
    agent_contract(repo).run("record")
    system = {"role": "system", "content": "You mock the customers of Globex."}
    _, (finding,) = send(system, *HISTORY * 4, user("Quite another question"), tools=FUNCTIONS)
    changed = [line for line in finding.diff.splitlines() if line.startswith(("-", "+"))]
    assert changed == ["- You help the customers of Globex.", "+ You mock the customers of Globex."]


def response_format(schema):
    return {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}


RENAMED = {"type": "object", "required": ["reply"]}


@pytest.mark.parametrize(
    ("fields", "wanted"),
    [
        ({"temperature": 0.0, "stream": False, "user": "u1", "seed": None}, []),
        ({"temperature": 0, "response_format": response_format(SCHEMA)}, []),
        ({"temperature": 0, "tools": [function("any_name", SCHEMA)], "tool_choice": "required"}, []),
        ({"temperature": 0, "response_format": response_format(RENAMED)}, ["mock.differs"]),
        ({"temperature": 0, "tools": [function("t", RENAMED)], "tool_choice": "required"}, ["mock.differs"]),
        ({"temperature": 0, "tools": [function("search", {})]}, ["mock.differs"]),
        ({"temperature": 1}, ["mock.unmatched"]),
        ({"temperature": 0, "top_p": 0.5}, ["mock.params"]),
        ({}, ["mock.params"]),
        ({"temperature": 0, "model": "demo-2"}, ["mock.unmatched"]),
    ],
)
def test_schemas_tools_and_params(repo, fields, wanted):
    repo.contract(main={"params": {"temperature": 0}}).pin()
    assert found(user(SENT), **fields) == wanted


@pytest.mark.parametrize(
    "tools",
    [
        FUNCTIONS[:1],
        [*FUNCTIONS, function("escalate", {})],
        [function("lookup", TOOLS["lookup"]["schema"], "Loses an order."), FUNCTIONS[1]],
        [function("lookup", {"properties": {"order": {"type": "string"}}}, "Finds an order."), FUNCTIONS[1]],
        [function("lookup", TOOLS["lookup"]["schema"] | {"maxProperties": 0}, "Finds an order."), FUNCTIONS[1]],
    ],
)
def test_other_tools_differ(repo, server, tools):
    server.will(*whole_loop("openai-chat"))
    agent_contract(repo).run("record")
    messages = [{"role": "system", "content": SYSTEM}, user(QUESTION)]
    assert (found(*messages, tools=FUNCTIONS), set(found(*messages, tools=tools))) == ([], {"mock.differs"})


FEW_SHOT = """\
messages:
  - {role: user, content: Where is order 1?}
  - role: assistant
    tool_calls: [{id: a, type: function, function: {name: lookup, arguments: '{"order": 1}'}}]
  - {role: tool, tool_call_id: a, content: sent}
  - {role: assistant, content: It is on its way.}
  - history: turns
  - {role: user, content: [{media: photo}, {text: "{{ question }} ({{ shop }})"}]}
"""


@pytest.mark.parametrize("api", APIS)
def test_the_library_runs_its_loop_under_the_mock_with_few_shot_calls(repo, server, monkeypatch, api):
    server.will(*whole_loop(api))
    agent_contract(repo, api).write("prompts/support.yml", FEW_SHOT)
    assert (repo.run("record").status, repo.run("check").signals) == (0, [])
    assert "sent" in json.dumps(server.requests[0].body)
    session, turns = mock_session(), []
    with session.open() as mock:
        monkeypatch.setenv("MODELSEAM_MOCK_URL", mock.url)
        seam = modelseam.load()
        for question in ("And order 8?", "And 9?"):  # the second has a whole loop in its history
            step = seam.ask("support", {"shop": "B", "question": question, "turns": turns, "photo": None})
            result = seam.resume(step, {call.id: RESULTS[call.name] for call in step.calls})
            assert (result.value, signals(result)) == (ANSWER, ["mock.answered"])
            turns += result.turns
    assert session.findings(mock, must_be_used=True) == ()


def test_a_loop_that_goes_past_its_case_says_what_to_add(repo):
    agent_contract(repo, case={"tool_results": None}).run("pin", "support", "--call", "lookup", '{"order": 7}')
    messages = [{"role": "system", "content": SYSTEM}, user(QUESTION)]
    said = send(*messages, tools=FUNCTIONS)[0].json()["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "sent"}
    (finding,) = send(*messages, said, result, tools=FUNCTIONS)[1]
    assert (finding.signal, "give the case `tool_results`" in finding.message) == ("mock.unmatched", True)


def test_a_leftover_mock_url_shows_in_the_outcome_the_log_and_the_history(repo, monkeypatch, caplog):
    repo.contract().pin()
    with mock_session().open() as mock, modelseam.load() as seam:
        monkeypatch.setenv("MODELSEAM_MOCK_URL", mock.url)
        assert signals(seam.ask("answer", VARS)) == ["mock.answered"]
    assert "MODELSEAM_MOCK_URL" in caplog.text
    assert "mock" in repo.text("history").out


@pytest.mark.parametrize(("wait", "retries"), [("10ms", False), ("1s", True)])
def test_the_drill_follows_the_real_retry_rule(repo, wait, retries):
    (drill,) = repo.contract().pin().policy(retry_max_wait=wait).run("drill", "--fault", "rate-limit").report["drills"]
    assert ("retries once" in drill["outcome"]) == retries
