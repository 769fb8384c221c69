"""Any history goes to Converse within its rules, with nothing lost, and the mock still knows its prompt."""

import json
import re

import pytest
from support import GOOD, VALUE, error, mock_session
from support_agent import PNG, TOOLS

import modelseam


def user(text):
    return {"role": "user", "content": text}


def model(text):
    return {"role": "assistant", "content": text}


FUNCTION = {"name": "lookup", "arguments": '{"order": 1, "note": "said-call"}'}
CALL = {"role": "assistant", "content": None, "tool_calls": [{"id": "a", "type": "function", "function": FUNCTION}]}
RESULT = {"role": "tool", "tool_call_id": "a", "content": "said-result\n]"}
HISTORIES = {
    "tool-turns": [user("said-1"), CALL, RESULT, model("said-2")],
    "model-first": [model("said-1")],
    "call-first": [CALL, RESULT, model("said-1")],
    "two-of-the-user": [user("said-1"), user("said-2")],
    "two-of-the-model": [user("said-1"), model("said-2"), model("said-3")],
    "text-after-a-result": [user("said-1"), CALL, RESULT],
    "silence-between": [user("said-1"), model("")],
}
QUESTION = {"role": "user", "content": [{"text": "Answer {{ question }}"}, {"media": "photo"}]}
each_history = pytest.mark.parametrize("history", HISTORIES.values(), ids=list(HISTORIES))
with_and_without_tools = pytest.mark.parametrize("tools", [None, TOOLS], ids=["no-tools", "tools"])


def declare(repo, tools, before, **case_vars):
    repo.write("prompts/answer.yml", {"messages": [{"role": "system", "content": "Be brief."}, *before, QUESTION]})
    cases = {"first": {"vars": {"question": "this", "photo": None, **case_vars}}}
    answer = {"file": "prompts/answer.yml", "tools": tools, "cases": cases}
    return repo.contract(main={"api": "bedrock"}, answer=answer, ignore=["answer.txt"])


def ask(**more):
    return modelseam.load().ask("answer", {"question": "said-last", "photo": modelseam.Media(PNG), **more})


@each_history
@with_and_without_tools
class TestWhatIsSent:
    @pytest.fixture
    def body(self, repo, server, tools, history):
        declare(repo, tools, [{"history": "turns"}], turns=[])
        server.will(error(400))
        ask(turns=history)
        return server.requests[0].body

    def test_the_user_starts_and_the_two_take_turns(self, body):
        assert re.fullmatch("(ua)*u", "".join(message["role"][0] for message in body["messages"]))

    def test_tool_blocks_come_only_with_a_tool_config(self, body):
        assert "toolConfig" in body or not re.search("toolUse|toolResult", json.dumps(body))

    def test_a_result_has_its_turn_to_itself(self, body):
        kinds = [{kind for block in message["content"] for kind in block} for message in body["messages"]]
        assert not any({"toolResult", "text"} <= turn for turn in kinds)

    def test_all_that_was_said_is_there_in_order(self, body, history):
        assert re.findall(r"said-\w+", json.dumps(body)) == [*re.findall(r"said-\w+", json.dumps(history)), "said-last"]


@each_history
@with_and_without_tools
@pytest.mark.parametrize("where", ["prompt", "case", "program"])
def test_the_mock_knows_the_prompt(repo, monkeypatch, tools, history, where):
    if where == "prompt":
        comes_out_empty = model("{% if question == 'never' %}Yes.{% endif %}")
        declare(repo, tools, [comes_out_empty if message == model("") else message for message in history])
    else:
        declare(repo, tools, [{"history": "turns"}], turns=history if where == "case" else [])
    assert repo.pin(GOOD).run("check").signals == []
    session = mock_session()
    with session.open() as mock:
        monkeypatch.setenv("MODELSEAM_MOCK_URL", mock.url)
        outcome = ask() if where == "prompt" else ask(turns=history)
    assert session.findings(mock, must_be_used=True) == ()
    assert outcome.value == VALUE


def test_the_mock_still_sees_an_edit_in_a_joined_turn(repo, monkeypatch):
    declare(repo, None, [user("Read this first.")]).pin(GOOD)
    with mock_session().open() as mock:
        monkeypatch.setenv("MODELSEAM_MOCK_URL", mock.url)
        declare(repo, None, [user("Read that first.")])
        ask()
    assert [miss.finding.signal for miss in mock.misses()] == ["mock.unmatched"]


def test_the_mock_knows_the_repair_of_a_prompt_that_ends_with_the_models_turn(repo, monkeypatch):
    repo.write("prompts/answer.yml", {"messages": [user("Answer {{ question }}"), model("Here it is:")]})
    repo.contract(main={"api": "bedrock"}, answer={"file": "prompts/answer.yml"}, ignore=["answer.txt"]).pin(GOOD)
    with mock_session().open() as mock:
        monkeypatch.setenv("MODELSEAM_MOCK_URL", mock.url)
        mock.fail("flaky")
        assert modelseam.load().ask("answer", {"question": "this"}).value == VALUE
