"""What the default sampling does with each kind of failure, through the commands and a real server."""

import json
import os
import subprocess
from itertools import cycle

import pytest
from support import MODELSEAM, PROMPT, chat, error, posix_only

BAD = chat("{")


def cases(count):
    return {"cases": {f"c{number}": {"vars": {"question": str(number)}} for number in range(count)}}


def calls(ran):
    return ran.report["spent"]["calls"]


def statuses(ran):
    return [result["status"] for result in ran.report["results"]]


@pytest.mark.parametrize(
    ("replies", "status", "signals", "sent"),
    [
        ([chat()], 0, [], 1),
        ([BAD, chat()], 0, ["probe.flaky"], 6),
        ([error(503), chat()], 0, ["probe.flaky"], 6),
        ([error(429), chat()], 0, ["probe.flaky"], 2),
        ([error(503)] * 4 + [chat()], 0, ["probe.flaky"], 6),
        ([BAD], 1, ["output.not_json"], 4),
        ([BAD, chat()] * 9, 1, ["output.not_json"], 9),
        ([error(503)], 3, ["error.server"], 5),
        ([BAD, error(503)], 1, ["output.not_json"], 6),
        ([BAD, chat(model="other")], 1, ["model.unexpected"], 2),
        ([chat(model="other"), chat()], 1, ["model.unexpected"], 1),
    ],
)
def test_samples_are_taken_until_the_evidence_decides(repo, server, replies, status, signals, sent):
    server.will(*replies)
    ran = repo.contract().run("probe")
    assert (ran.status, ran.signals, calls(ran), len(statuses(ran))) == (status, signals, sent, 1)


@pytest.mark.parametrize("rules", [{"confirm": 0}, {"min_pass_rate": 1}])
def test_a_policy_that_says_how_to_judge_gets_the_planned_samples_alone(repo, server, rules):
    server.will(BAD, chat())
    ran = repo.contract().policy(probe=rules).run("probe")
    assert (ran.status, calls(ran)) == (1, 1)


def test_confirm_repeats_a_failed_sample_before_the_rest_of_the_plan(repo, server):
    server.will(BAD, chat())
    ran = repo.contract(main={"concurrency": 1}, answer=cases(3)).policy(probe={"confirm": 1}).run("probe")
    assert ran.signals == ["probe.flaky"]
    assert server.requests[0].body == server.requests[1].body


def test_explicit_samples_are_all_taken_and_reported(repo, server):
    server.will(BAD, chat())
    ran = repo.contract().policy(probe={"samples": 8}).run("probe")
    assert (ran.status, statuses(ran), calls(ran)) == (0, ["accepted"] * 8, 9)


@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_dead_endpoint_costs_a_few_calls_however_many_cases_there_are(repo, server, clock, concurrency):
    server.will(error(503))
    ran = repo.contract(main={"concurrency": concurrency}, answer=cases(50)).run("probe")
    assert (ran.status, set(ran.signals)) == (3, {"error.server"})
    assert calls(ran) <= 4 + concurrency
    assert statuses(ran).count("skipped") >= 42
    assert 20 < clock.skipped < 40


def test_a_wait_that_is_too_long_for_the_retry_is_still_kept(repo, server, clock):
    server.will(lambda handler: chat() if clock.skipped > 44 else error(429, headers={"retry-after": "45"}))
    ran = repo.contract().run("probe")
    assert (ran.status, calls(ran)) == (0, 2)


@pytest.mark.parametrize(("budget", "status"), [({"calls": 2}, 1), ({"calls": 3}, 0), ({"tokens": 70}, 0)])
def test_more_samples_leave_the_budget_enough_for_what_is_planned(repo, server, budget, status):
    first = iter([BAD])
    server.will(lambda handler: next(first, chat()) if "messages" in server.requests[-1].body else error(400))
    ran = repo.contract(main={"error_format": "json"}).policy(probe={"budget": budget}).run("probe")
    assert (ran.status, "budget.exhausted" in ran.signals) == (status, False)
    assert "messages" not in server.requests[-1].body
    assert "`probe.budget` allowed fewer samples" in ran.out


def test_a_budget_in_dollars_stops_the_run(repo):
    repo.contract(main={"price": {"input": 1000, "output": 1000}})  # $0.021 a call
    ran = repo.policy(probe={"samples": 3, "budget": {"cost": 0.04}}).run("probe")
    assert (ran.signals, statuses(ran)) == (["budget.exhausted"], ["accepted", "accepted", "skipped"])


def test_a_prompt_that_failed_last_night_needs_more_than_one_pass(repo, server):
    server.will(BAD, BAD, BAD, BAD, chat())
    assert [calls(repo.contract().run("probe")) for _ in range(3)] == [4, 5, 1]


def test_stale_answers_excuse_a_dead_endpoint_only_if_the_unsent_cases_have_them_too(repo, server):
    repo.contract(answer={"stale_max_age": "1h", **cases(8)}).run("probe")
    server.will(error(503))
    assert repo.run("probe").status == 0
    assert repo.contract(answer={"stale_max_age": "1h", **cases(9)}).run("probe").status == 3


def test_the_report_says_since_when_an_endpoint_has_been_failing(repo, server):
    repo.contract().run("probe")
    server.will(error(503))
    first, second = repo.run("probe").report, repo.run("probe").report
    assert first["failing_since"] == second["failing_since"] is not None
    server.will(chat())
    assert repo.run("probe").report.get("failing_since") is None


def test_record_rides_out_noise_and_stops_at_the_first_good_reply(repo, server):
    server.will(error(503), error(503), error(503), BAD, chat())
    ran = repo.contract().run("record")
    assert (ran.status, ran.signals, calls(ran)) == (0, ["probe.flaky"], 5)
    assert repo.run("check").status == 0
    server.will(BAD)
    assert (repo.run("record", "--all").status, repo.run("check").status) == (1, 0)
    assert calls(repo.policy(probe={"confirm": 0}).run("record", "--all")) == 1


@posix_only
def test_a_terminal_says_what_it_is_waiting_for(repo, server):
    server.will(error(503), chat())
    repo.contract()
    ours, theirs = os.openpty()
    subprocess.run([*MODELSEAM, "probe"], stderr=theirs, stdout=subprocess.DEVNULL, check=True)
    shown = os.read(ours, 10_000).decode()
    os.close(ours), os.close(theirs)
    assert '"main" is not answering; trying again in 1s' in shown
    assert "sampling answer / sum @ main again, after error.server" in shown


def nights(repo, count):
    return [repo.run("probe").status for _ in range(count)]


def test_the_gate_and_the_nights_count_a_recovered_sample_alike(repo, server):
    repo.contract().pin().policy(probe={"confirm": 1}, gate={"min_pass_rate": 1})
    server.will(*[BAD, chat()] * 3, chat())
    assert nights(repo, 3) == [0, 0, 0]
    assert repo.run("gate").status == 0


def test_one_prompts_bad_nights_stop_the_whole_gate(repo, server):
    repo.write("prompts/other.txt", "hi")
    repo.contract(answer=cases(30), prompts={"other": {}}).policy(gate={}).run("record")
    nights(repo, 3)
    server.will(lambda handler: chat("") if server.requests[-1].body["messages"][0]["content"] == "hi" else chat())
    assert nights(repo, 1) == [1]
    server.will(chat())
    assert ["gate.history" in repo.run("gate", *names).signals for names in ([], ["other"])] == [True, True]
    assert repo.run("gate", "answer").status == 0


@pytest.mark.parametrize(("probe", "sent"), [({}, 5), ({"confirm": 0}, 3)])
def test_fresh_samples_stand_in_for_the_nights_that_a_changed_prompt_has_not_had(repo, probe, sent):
    repo.contract().pin().policy(probe=probe, gate={})
    nights(repo, 3)
    assert calls(repo.run("gate")) == 1
    repo.write("prompts/answer.txt", "Hi. " + PROMPT)
    ran = repo.pin().run("gate")
    assert (ran.status, calls(ran)) == (0, sent)
    assert repo.policy(probe=probe | {"budget": {"calls": 2}}, gate={}).run("gate").signals == ["gate.history"]


def test_a_gate_with_no_rules_and_no_history_still_stops_a_prompt_that_fails_half_the_time(repo, server):
    repo.contract().pin()
    replies = cycle([chat(), BAD])
    server.will(lambda handler: next(replies))
    ran = repo.run("gate")
    assert (ran.status, ran.signals) == (1, ["output.not_json"])
    assert "(5 of 10)" in ran.out


@pytest.mark.parametrize(
    ("first", "fallback", "status"), [(chat(), error(503), 0), (chat(), BAD, 1), (error(503), error(503), 3)]
)
def test_a_fallback_that_is_down_only_warns_the_gate_while_the_first_endpoint_is_healthy(
    repo, server, serve, first, fallback, status
):
    spare = serve()
    server.will(first), spare.will(fallback)
    ran = repo.contract(main={"fallback": "spare"}, endpoints={"spare": repo.endpoint(url=spare.url)}).pin().run("gate")
    assert (ran.status, ran.report["verdict"]) == (status, "fail" if status else "warn")


def test_an_opened_outage_that_stopped_the_endpoint_closes_the_gate_for_the_prompts_left_unsent(repo, server):
    repo.write("prompts/other.txt", "hi")
    repo.contract(answer=cases(2), prompts={"other": {}}).policy(signals={"error.quota": "open"}).run("record")
    server.will(chat(), error(402))
    ran = repo.run("gate")
    assert (ran.status, statuses(ran)) == (3, ["accepted", "rejected", "skipped"])


def history_of(repo):
    return json.loads(repo.run("history").out)


def test_history_keeps_models_apart_and_gives_their_cost(repo, server):
    price = {"price": {"input": 1000, "output": 1000}}
    server.will(chat(model="demo-1-2027-01-01"), error(503), chat(model="demo-2"))
    repo.contract(main=price).policy(probe={"confirm": 0, "samples": 2}).run("probe")
    repo.contract(main={"model": "demo-2"}).run("probe")
    (prompt,) = history_of(repo)["prompts"]
    assert [(each["model_id"], each["pass_rate"], each["cost"]) for each in prompt["models"]] == [
        ("demo-1-2027-01-01", 0.5, 0.021),
        ("demo-2", 1.0, None),
    ]
    assert (prompt["cost"], prompt["unpriced"]) == (0.021, 2)
    assert "$0.021" in repo.text("history").out


def test_history_says_which_answers_came_from_the_mock(repo, monkeypatch):
    repo.contract().pin().run("probe")
    assert "mock" not in repo.text("history").out
    monkeypatch.setenv("MODELSEAM_STORE", "on")
    program = "import modelseam; modelseam.load().ask('answer', {'question': 'is 2+2 4?'})"
    assert repo.text("check", "--", MODELSEAM[0], "-c", program).status == 0
    assert "1 attempt went to the mock" in repo.text("history").out
    assert [(each["mock"], each["asks"]) for each in history_of(repo)["prompts"][0]["models"]] == [
        (False, 1),
        (True, 1),
    ]


PROGRAM = """
import os, requests
body = {"model": "demo-1", "messages": [{"role": "system", "content": "Triage."}, {"role": "user", "content": "hi"}]}
requests.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body).raise_for_status()
"""


def test_the_gate_checks_recordings_and_samples_them_as_prompts(repo, server):
    repo.write("modelseam.contract.yml", {"version": 1, "endpoints": {"main": repo.endpoint(model=None)}})
    assert repo.run("record", "--", MODELSEAM[0], "-c", PROGRAM).status == 0
    server.will(error(503), chat())
    assert repo.run("probe").signals == ["probe.flaky"]
    ran = repo.run("gate")
    assert (ran.status, ran.signals, calls(ran)) == (0, [], 1)

    repo.edit_conversations("0.9", "0.1")
    ran = repo.run("gate")
    assert ran.status != 0
    assert calls(ran) == 0
