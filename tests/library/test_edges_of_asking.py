"""Less usual ways to ask: with tenants, with types, with an SDK that raises, and under a strict policy."""

import datetime
from dataclasses import dataclass

import openai
import pydantic
import pytest
from support import VARS, Say, chat, error, mock_session
from support_agent import ANSWER, LOOKUP, agent_contract, says

import modelseam


def test_a_fallbacks_stale_answer_stays_with_the_key_that_paid_for_it(repo, server, serve):
    spare = serve()
    server.will(error(500))
    endpoints = {"spare": repo.endpoint(url=spare.url)}
    repo.contract(main={"fallback": "spare"}, endpoints=endpoints, answer={"stale_max_age": "1h"})
    repo.policy(retry_max_wait="0s")
    first, second = (modelseam.load(keys={"spare": key}) for key in ("first-tenants-key", "second-tenants-key"))
    assert first.ask("answer", VARS).endpoint == "spare"
    spare.will(error(500))
    assert first.ask("answer", VARS).stale
    assert isinstance(second.ask("answer", VARS), modelseam.Rejected)


class Meeting(pydantic.BaseModel):
    format: datetime.datetime | datetime.time


@pytest.mark.parametrize(("when", "valid"), [("2027-01-02T10:00:00", True), ("10:30:00", True), ("soon", False)])
def test_with_no_schema_the_type_says_what_a_time_is(repo, server, when, valid):
    repo.contract(answer={"schema": None})
    server.will(chat(f'{{"format": "{when}"}}'))
    assert isinstance(modelseam.load().ask("answer", VARS, into=Meeting), modelseam.Result) == valid


@dataclass
class Found:
    meetings: list[Meeting]


def test_a_tools_result_may_hold_models_and_dataclasses(repo, server):
    agent_contract(repo)
    server.will(says("openai-chat", None, LOOKUP), chat(ANSWER))
    seam = modelseam.load()
    step = seam.ask("support", {"shop": "Acme", "question": "When?", "turns": [], "photo": None})
    seam.resume(step, {step.calls[0].id: [Found([Meeting(format=datetime.time(10))])]})
    assert server.requests[1].body["messages"][-1]["content"] == '[{"meetings": [{"format": "10:00:00"}]}]'


@pytest.mark.parametrize(("body", "signal"), [("<html>Log in</html>", "body.html"), ('{"choices": [', "body.not_json")])
def test_a_body_that_the_sdk_could_not_read_is_the_endpoints_fault(repo, server, body, signal):
    repo.contract()
    server.will(Say(body))
    seam, client = modelseam.load(), openai.OpenAI(base_url=server.url, api_key="key")
    request = seam.render("answer", VARS)
    with pytest.raises(ValueError, match="Expecting value") as raised:
        client.chat.completions.create(model=request.model, messages=request.messages)
    assert seam.accept(request, raised.value).signal == signal


@pytest.mark.parametrize(("rule", "answers"), [("*", True), ("mock.*", True), ("mock.answered", False)])
def test_only_its_own_name_closes_mock_answered(repo, monkeypatch, rule, answers):
    repo.contract().pin().policy(signals={rule: "closed"})
    with mock_session().open() as mock:
        monkeypatch.setenv("MODELSEAM_MOCK_URL", mock.url)
        assert isinstance(modelseam.load().ask("answer", VARS), modelseam.Result) == answers
