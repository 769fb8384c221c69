"""`compare`: the same requests for today's model and for candidates."""

import json
import sys

import pytest
from support import GOOD, chat, error
from support_agent import LOOKUP, agent_contract, says, whole_loop

CHANGED = '{"answer": "tea", "confidence": 0.9}'


def by_model(server, **replies):
    """Answers each model with its replies in turn, and repeats the last. Today's is called `today` here."""

    def answer(handler):
        model = server.requests[-1].body["model"]
        script = replies["today" if model == "demo-1" else model]
        return script.pop(0) if len(script) > 1 else script[0]

    server.will(answer)


def test_a_candidate_that_holds_passes_with_its_changes_and_its_cost(repo, server):
    price = {"input": 1, "output": 2}
    repo.contract(main={"price": price}, endpoints={"b": repo.endpoint(model="next", price=price)}).pin()
    by_model(server, today=[chat()], next=[chat(CHANGED, model="next", tokens=(12, 104))])
    before = repo.everything_written()
    ran = repo.run("compare", "--with", "b", "--samples", "3")
    comparison = ran.report["comparison"]
    assert (ran.status, repo.everything_written()) == (0, before)
    assert [(m["accepted"], m["mean_tokens"], m["cost_per_thousand"]) for m in comparison["models"]] == [
        (3, 21, 0.03),
        (3, 116, 0.22),
    ]
    assert [change["field"] for change in comparison["changed_values"]] == ["$.answer"]
    assert "too few" in comparison["too_few"]
    first, second = (request.body for request in server.requests[:2])
    assert first | {"model": "next"} == second


def test_todays_price_is_not_taken_for_another_models(repo, server):
    repo.contract(main={"price": {"input": 1, "output": 2}})
    by_model(server, today=[chat()], next=[chat(model="next")])
    models = repo.run("compare", "--model", "next").report["comparison"]["models"]
    assert [(model["samples"], model["cost_per_thousand"]) for model in models] == [(5, 0.03), (5, None)]


@pytest.mark.parametrize(
    ("today", "candidate", "status"),
    [
        ([chat()], [chat("{", model="next")], 1),
        ([chat("{")], [chat("{", model="next")], 0),
        ([chat()], [error(503), error(429), chat(model="next")], 0),
        ([chat()], [chat(model="next-sol")], 0),
        ([chat()], [chat(model="demo-1")], 1),
        ([chat()], [error(404, code="model_not_found")], 1),
        ([chat()], [error(503)], 3),
    ],
    ids=["breaks", "both break", "a blip", "an alias", "today's model answers", "unknown", "down"],
)
def test_exit_statuses(repo, server, today, candidate, status):
    repo.contract().policy(retry_max_wait="0s")
    by_model(server, today=today, next=candidate)
    assert repo.run("compare", "--model", "next").status == status
    assert len(server.requests) <= 12


def test_it_keeps_to_the_budget(repo, server):
    repo.contract().policy(probe={"budget": {"calls": 5}})
    by_model(server, today=[chat()], next=[chat(model="next")])
    assert (repo.run("compare", "--model", "next", "--samples", "3").status, server.requests) == (2, [])
    assert repo.run("compare", "--model", "next").report["spent"]["calls"] == 4
    ran = repo.policy(probe={"budget": {"tokens": 50}}).run("compare", "--model", "next")
    assert (ran.status, ran.signals) == (1, ["budget.exhausted"])


def test_it_is_refused_on_a_commit(repo, server, actions, monkeypatch):
    monkeypatch.setenv("GITHUB_EVENT_NAME", "pull_request")
    assert (repo.contract().run("compare", "--model", "next").status, server.requests) == (2, [])


def test_a_tool_loop_on_another_api_is_counted_whole(repo, serve, server):
    other = serve()
    agent_contract(repo)
    contract = json.loads(repo.read("modelseam.contract.yml"))
    contract["endpoints"]["b"] = repo.endpoint(api="anthropic", url=other.url)
    repo.write("modelseam.contract.yml", contract)
    server.will(*whole_loop("openai-chat"))
    other.will(says("anthropic", None, LOOKUP), *whole_loop("anthropic"))
    models = repo.run("compare", "--with", "b", "--samples", "1").report["comparison"]["models"]
    assert [(model["accepted"], model["mean_tokens"]) for model in models] == [(1, 42), (1, 63)]


PROGRAM = """
import json, os, urllib.request
body = {"model": "demo-1", "seed": 7, "messages": [{"role": "user", "content": "Answer in JSON."}]}
urllib.request.urlopen(os.environ["MY_URL"] + "/chat/completions", json.dumps(body).encode()).read()
"""


def test_a_recording_is_compared_with_no_program_at_hand(repo, server, monkeypatch):
    monkeypatch.setenv("MY_URL", server.url)
    repo.write(
        "modelseam.contract.yml", {"version": 1, "endpoints": {"main": repo.endpoint(url="${MY_URL}", model=None)}}
    )
    assert repo.run("record", "--", sys.executable, "-c", PROGRAM).status == 0
    by_model(server, today=[chat()], next=[chat(GOOD.replace("answer", "reply"), model="next")])
    ran = repo.run("compare", "--model", "next", "--samples", "1")
    assert (ran.status, ran.report["comparison"]["failures"][0]["signal"]) == (1, "output.missing_field")
    assert server.requests[-1].body == server.requests[0].body | {"model": "next"}
