"""Histories as programs really keep them go to each API in a form that it takes, or are refused by name."""

import datetime
import json
import re

import pytest
from support import APIS, VALUE, VARS, error, mock_session
from support_agent import ANSWER, LOOKUP, agent_contract, says

import modelseam

EVERY_API = [*APIS, "bedrock"]
HELLO = {"role": "user", "content": "Hello"}


def calling(*ids, arguments='{"order": 1}'):
    calls = [{"id": id, "type": "function", "function": {"name": "lookup", "arguments": arguments}} for id in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(id, content="sent"):
    return {"role": "tool", "tool_call_id": id, "content": content}


def ask(turns):
    return modelseam.load().ask("support", {"shop": "Acme", "question": "Well?", "turns": turns, "photo": None})


@pytest.fixture
def sent(repo, server):
    def send(api, turns, **main):
        agent_contract(repo, api, **main)
        server.will(error(400))
        ask(turns)
        return server.requests[-1].body

    return send


@pytest.mark.parametrize("api", EVERY_API)
def test_a_programs_own_fields_are_not_for_the_model(sent, api):
    own = {"id": "m1", "type": "message", "created_at": datetime.datetime(2027, 1, 1)}
    answer = {"role": "assistant", "content": "Hi"}
    assert sent(api, [HELLO | own, answer | own]) == sent(api, [HELLO, answer])


@pytest.mark.parametrize("api", EVERY_API)
@pytest.mark.parametrize("refusal", [{"refusal": "No."}, {"content": [{"type": "refusal", "refusal": "No."}]}])
def test_a_refusal_is_what_the_model_said(sent, api, refusal):
    turn = {"role": "assistant", "content": None}
    assert sent(api, [HELLO, turn | refusal]) == sent(api, [HELLO, turn | {"content": "No."}])


@pytest.mark.parametrize("api", ["anthropic", "gemini", "bedrock"])
@pytest.mark.parametrize("fields", [{"content": ""}, {"content": "\n"}, {"content": "", "reasoning": "Hm."}])
def test_a_silent_turn_is_left_out_where_it_would_be_refused(sent, api, fields):
    assert sent(api, [HELLO, {"role": "assistant", **fields}]) == sent(api, [HELLO])


@pytest.mark.parametrize("api", ["gemini", "ollama"])
def test_results_are_sent_in_the_order_of_their_calls(sent, api):
    start, first, second = [HELLO, calling("a", "b")], result("a", "first"), result("b", "second")
    assert re.findall("first|second", json.dumps(sent(api, [*start, second, first]))) == ["first", "second"]


@pytest.mark.parametrize(("api", "key"), [("anthropic", '"id"|"tool_use_id"'), ("bedrock", '"toolUseId"')])
def test_ids_that_would_be_refused_are_replaced_in_calls_and_results(sent, api, key):
    turns = [turn for id in ("same", "same", "call|7 x") for turn in (calling(id), result(id))]
    ids = re.findall(f'(?:{key}): "([^"]*)"', json.dumps(sent(api, [HELLO, *turns])))
    assert ids[0] == "same"
    assert ids[::2] == ids[1::2]
    assert len(set(ids)) == 3
    assert all(re.fullmatch(r"[\w-]{1,64}", id) for id in ids)


def test_bedrock_gets_no_blank_result(sent):
    block = sent("bedrock", [HELLO, calling("a"), result("a", "")])["messages"][2]["content"][0]
    assert block["toolResult"]["content"] == [{"text": '""'}]


@pytest.mark.parametrize("text", ['{"mean": NaN}', '{"big": 1e999}', '{"a": 1, "a": 2}'])
def test_a_result_that_is_nearly_json_goes_to_gemini_as_text(sent, text):
    part = sent("gemini", [HELLO, calling("a"), result("a", text)])["contents"][2]["parts"][0]
    assert part["functionResponse"]["response"] == {"result": text}


@pytest.mark.parametrize(
    ("turns", "words"),
    [
        ([calling("a", arguments='{"order": NaN}'), result("a")], "JSON"),
        ([calling("a", arguments={"day": datetime.date(2027, 1, 1)}), result("a")], "JSON"),
        ([calling("a", "a"), result("a")], "of its own"),
        ([HELLO | {"images": ["aGk="]}], "`images` would not be sent"),
        ([{"role": "assistant", "content": "", "function_call": {"name": "f"}}], "`function_call` would not be sent"),
        ([{"role": "assistant", "content": [{"type": "output_text", "text": "Hi"}]}], "output_text"),
    ],
)
def test_what_cannot_be_sent_is_the_callers_mistake(repo, server, turns, words):
    agent_contract(repo, "anthropic")
    with pytest.raises(modelseam.ConfigError, match=words):
        ask(turns)
    assert not server.requests


@pytest.mark.parametrize(
    ("model", "signature"), [("gemini-3-pro", "skip_thought_signature_validator"), ("gemini-2.5-pro", None)]
)
def test_a_loop_can_fall_back_to_gemini_halfway(repo, server, serve, model, signature):
    spare = serve()
    spare.will(says("gemini", ANSWER))
    server.will(says("openai-chat", None, LOOKUP), error(500))
    contract = json.loads(agent_contract(repo, fallback="spare").read("modelseam.contract.yml"))
    contract["endpoints"]["spare"] = repo.endpoint(api="gemini", url=spare.url, model=model)
    repo.write("modelseam.contract.yml", contract)
    step = ask([HELLO, calling("old"), result("old")])
    assert modelseam.load().resume(step, {step.calls[0].id: "lost"}).value == ANSWER
    calls = [part for turn in spare.requests[0].body["contents"] for part in turn["parts"] if "functionCall" in part]
    assert [call.get("thoughtSignature") for call in calls] == [None, signature]


@pytest.mark.parametrize(
    ("api", "params"),
    [
        ("anthropic", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        ("openai-responses", {"tools": [{"type": "web_search"}]}),
        ("gemini", {"tools": [{"googleSearch": {}}]}),
        ("bedrock", {"toolConfig": {"tools": [{"systemTool": {"name": "web_search"}}]}}),
    ],
)
def test_a_providers_tool_in_params_joins_the_prompts_own(repo, sent, monkeypatch, api, params):
    body = json.dumps(sent(api, [], params=params))
    assert re.findall('"(lookup|refund|web_search|googleSearch)"', body) in (
        ["lookup", "refund", "web_search"],
        ["lookup", "refund", "googleSearch"],
    )
    reply = str(repo.write(".reply", ANSWER))
    assert repo.run("pin", "support", "--call", "lookup", '{"order": 7}', "--reply", reply).status == 0
    session = mock_session()
    with session.open() as mock:
        monkeypatch.setenv("MODELSEAM_MOCK_URL", mock.url)
        assert isinstance(ask([]), modelseam.ToolCalls)
    assert session.findings(mock, must_be_used=True) == ()


@pytest.mark.parametrize(("second", "accepted"), [(VALUE, True), (VALUE | {"answer": "another"}, False)])
def test_a_second_call_of_a_forced_tool_is_not_dropped_unseen(repo, server, second, accepted):
    repo.contract(answer={"tool": "emit"})
    server.will(says("openai-chat", None, ("emit", VALUE), ("emit", second)))
    assert isinstance(modelseam.load().ask("answer", VARS), modelseam.Result) == accepted


@pytest.mark.parametrize("api", EVERY_API)
def test_a_message_that_comes_out_empty_passes_check(repo, api):
    optional = "{% if question == 'never' %}Be brief.{% endif %}"
    roles = [("system", optional), ("user", "Hello"), ("assistant", optional), ("user", "Q: {{ question }}")]
    repo.write("prompts/answer.yml", {"messages": [{"role": role, "content": text} for role, text in roles]})
    repo.contract(main={"api": api}, answer={"file": "prompts/answer.yml"}, ignore=["answer.txt"]).pin()
    assert repo.run("check").signals == []


def test_the_mock_takes_a_historys_system_message_before_the_prompts_own(repo, monkeypatch):
    messages = [{"history": "turns"}, {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Well?"}]
    repo.write("prompts/answer.yml", {"messages": messages})
    answer = {"file": "prompts/answer.yml", "cases": {"first": {"vars": {"turns": []}}}}
    repo.contract(main={"api": "anthropic"}, answer=answer).pin()
    with mock_session().open() as mock:
        monkeypatch.setenv("MODELSEAM_MOCK_URL", mock.url)
        summary = {"role": "system", "content": "They asked about order 7."}
        assert modelseam.load().ask("answer", {"turns": [summary]}).value == VALUE
