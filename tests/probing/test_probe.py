"""The probe's policy, its history, and the gate."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import pairwise

import pytest
from support import MODELSEAM, PROMPT, Say, chat, error, posix_only, signals, wait_until


def statuses(ran):
    return [result["status"] for result in ran.report["results"]]


@pytest.mark.parametrize(
    ("replies", "status", "verdict"),
    [
        ([chat()], 0, "pass"),
        ([chat(tokens=None)], 0, "warn"),
        ([chat(model="other")], 1, "fail"),
        ([chat("{")], 1, "fail"),
        ([error(500)], 3, "fail"),
        ([error(500), chat("{")], 1, "fail"),
    ],
)
def test_exit_statuses(repo, server, replies, status, verdict):
    server.will(*replies)
    ran = repo.contract().policy(probe={"samples": 2}).run("probe")
    assert (ran.status, ran.report["verdict"]) == (status, verdict)


def test_with_no_prompts_each_endpoint_is_pinged(repo, server):
    repo.write("modelseam.contract.yml", {"version": 1, "endpoints": {"a": repo.endpoint(), "b": repo.endpoint()}})
    for command in ("probe", "gate"):
        ran = repo.run(command)
        assert (ran.status, [(r["prompt"], r["endpoint"]) for r in ran.report["results"]]) == (
            0,
            [("ping", "a"), ("ping", "b")],
        )


def test_a_fallback_is_probed_as_an_endpoint_of_its_own(repo, server, serve):
    server.will(error(500))
    ran = repo.contract(main={"fallback": "spare"}, endpoints={"spare": repo.endpoint(url=serve().url)}).run("probe")
    assert (ran.status, statuses(ran)) == (3, ["rejected", "accepted"])


@pytest.mark.parametrize(
    ("bad", "rate", "status"),
    [
        (chat("{"), 0.8, 0),
        (error(500), 0.8, 0),
        (chat("{"), 0.81, 1),
        (Say("<html>"), 0.5, 1),
        (chat(tokens=(-1, 0)), 0.5, 1),
    ],
)
def test_the_pass_rate_tolerates_only_chance(repo, server, bad, rate, status):
    server.will(bad, chat())
    ran = repo.contract().policy(probe={"samples": 5, "min_pass_rate": rate}).run("probe")
    assert (ran.status, statuses(ran).count("rejected")) == (status, 1)
    stats = ran.report["stats"][0]
    assert (stats["pass_rate_low"], stats["pass_rate_high"]) == pytest.approx((0.3755, 0.9638), abs=1e-3)


def test_no_pass_rate_lets_nothing_pass(repo, server):
    server.will(chat("{"))
    assert repo.contract().policy(probe={"min_pass_rate": 0}).run("probe").status == 1


def test_confirm(repo, server):
    server.will(error(500), error(500), chat())
    ran = repo.contract().policy(probe={"confirm": 2}).run("probe")
    assert (ran.status, ran.signals, statuses(ran)) == (0, ["probe.flaky"], ["accepted"])
    server.will(error(500))
    assert (repo.run("probe").status, len(server.requests)) == (3, 6)


def test_repair(repo, server):
    server.will(chat("{"), chat())
    ran = repo.contract().policy(probe={"repair": True}).run("probe")
    assert (ran.status, ran.signals, ran.report["results"][0]["attempt"]) == (0, ["output.repaired"], 2)


def test_a_plan_over_budget_is_refused_before_any_call(repo, server):
    ran = repo.contract(main={"error_format": "json"}).policy(probe={"samples": 3, "budget": {"calls": 3}}).run("probe")
    assert (ran.status, server.requests) == (2, [])
    assert "needs 4 calls" in ran.errors[0][2]


def test_the_token_budget_stops_the_run(repo, server):
    ran = repo.contract().policy(probe={"samples": 3, "budget": {"tokens": 30}}).run("probe")
    assert (ran.status, statuses(ran), ran.signals) == (1, ["accepted", "accepted", "skipped"], ["budget.exhausted"])
    server.will(chat(tokens=None))
    assert set(repo.run("probe").signals) == {"usage.unchecked"}


@pytest.mark.parametrize(("reply", "status"), [(error(402), 3), (error(401), 1)])
def test_no_more_is_spent_after_a_quota_or_key_failure(repo, server, serve, reply, status):
    server.will(reply)
    repo.contract(
        main={"error_format": "json"},
        endpoints={"b": repo.endpoint(url=serve().url)},
        answer={"endpoint": ["main", "b"]},
    )
    ran = repo.policy(probe={"samples": 2, "confirm": 2}).run("probe")
    assert (ran.status, statuses(ran), len(server.requests)) == (
        status,
        ["rejected", "skipped", "accepted", "accepted"],
        1,
    )


def test_concurrency_is_for_each_endpoint_and_endpoints_run_side_by_side(repo, server):
    def when_five_are_here(handler):
        wait_until(lambda: server.most_in_flight >= 5)
        return Say(delay=0.02)

    server.will(when_five_are_here)
    repo.contract(main={"concurrency": 4}, endpoints={"b": repo.endpoint()}, answer={"endpoint": ["main", "b"]})
    assert (repo.policy(probe={"samples": 8}).run("probe").status, server.most_in_flight) == (0, 5)


def test_there_is_an_overall_cap(repo, server):
    server.will(lambda handler: wait_until(lambda: server.most_in_flight >= 64) or Say(delay=0.05))
    repo.contract(main={"concurrency": 200}).policy(probe={"samples": 100}).run("probe")
    assert server.most_in_flight == 64


def test_the_pace(repo, server):
    repo.contract(main={"concurrency": 4, "requests_per_minute": 300}).policy(probe={"samples": 4}).run("probe")
    assert sum(later.at - earlier.at for earlier, later in pairwise(server.requests)) > 0.4


@pytest.mark.parametrize(
    ("refusal", "error_format", "wanted"),
    [
        (error(400), "json", []),
        (Say("<html>Oops</html>", 500), "json", ["error_contract.format"]),
        (Say("<html>Oops</html>", 500), "html", []),
        (Say("Bad Request", 400), "json", ["error_contract.format"]),
        (Say("Bad Request", 400), "any", []),
        (Say("slow down", 429), "json", []),
        (chat(), "any", ["error_contract.accepted"]),
    ],
)
def test_the_error_contract(repo, server, refusal, error_format, wanted):
    server.will(chat(), refusal)
    ran = repo.contract(main={"error_format": error_format}).run("probe")
    assert (ran.status, signals(ran.report), ran.report["spent"]["calls"]) == (0, wanted, 2)
    assert server.requests[1].body == {"model": "demo-1"}


def test_stale_opens_only_with_a_stale_answer(repo, server):
    repo.contract(answer={"stale_max_age": "1h"}).policy(probe={"confirm": 0})
    server.will(error(500), chat(), error(500))
    runs = [repo.run("probe") for _ in range(3)]
    assert [ran.status for ran in runs] == [3, 0, 0]
    assert [ran.report["results"][0]["findings"][0]["action"] for ran in runs[::2]] == ["closed", "stale"]
    assert json.loads(repo.run("history").out)["prompts"][0]["pass_rate"] == pytest.approx(1 / 3)


@posix_only
def test_a_cancelled_probe_reports_what_it_has(repo, server):
    server.will(chat(), Say(delay=60))
    repo.contract().policy(probe={"samples": 3})
    with subprocess.Popen([*MODELSEAM, "probe", "--format", "json"], stdout=subprocess.PIPE) as process:
        wait_until(lambda: len(server.requests) == 2)
        process.send_signal(signal.SIGINT)
        report = json.load(process.stdout)
    assert (process.returncode, report["verdict"]) == (130, "error")
    assert [result["status"] for result in report["results"]] == ["accepted", "skipped", "skipped"]


@posix_only
def test_a_terminal_gets_a_progress_bar(repo):
    repo.contract().policy(probe={"samples": 2})
    ours, theirs = os.openpty()
    subprocess.run([sys.executable, "-m", "modelseam", "probe"], stderr=theirs, check=True)
    assert b"#---" in os.read(ours, 1000)
    os.close(ours), os.close(theirs)
    assert repo.run("probe").err == ""


@pytest.mark.parametrize(
    ("tonight", "wanted"),
    [
        (chat(system_fingerprint="fp1"), []),
        (chat(model="demo-1-2027-01-01", system_fingerprint="fp1"), ["drift.model"]),
        (chat(system_fingerprint="fp2"), ["drift.model"]),
        (chat(tokens=(14, 9), system_fingerprint="fp1"), ["drift.tokens"]),
    ],
)
def test_drift(repo, server, tonight, wanted):
    server.will(chat(system_fingerprint="fp1"), tonight)
    assert "first run" in repo.contract().run("probe").report["notes"][0]
    assert repo.run("probe").signals == wanted
    assert repo.run("probe").signals == []


def test_an_outage_is_not_model_drift(repo, server):
    server.will(chat(model="demo-1-2027-01-01"), error(500), chat(model="demo-1-2027-01-01"))
    runs = [repo.contract().policy(probe={"confirm": 0}).run("probe") for _ in range(3)]
    assert [ran.signals for ran in runs] == [[], ["error.server"], []]
    assert "gone: error.server" in runs[2].report["changes"][0]


def test_a_changed_prompt_starts_a_new_baseline(repo, server):
    server.will(chat(), chat(tokens=(14, 9)))
    repo.contract().run("probe")
    repo.write("prompts/answer.txt", "Hi. " + PROMPT)
    ran = repo.run("probe")
    assert (ran.signals, "new baseline" in ran.report["notes"][0]) == ([], True)


def test_the_gate_spends_nothing_when_the_check_fails(repo, server):
    ran = repo.contract().run("gate")
    assert (ran.status, ran.signals, server.requests) == (1, ["pin.missing"], [])


@pytest.mark.parametrize("action", ["open", "stale"])
def test_no_policy_opens_the_gate_without_a_live_sample(repo, server, action):
    repo.contract(answer={"stale_max_age": "1h"}).pin().policy(signals={"error.server": action}).run("probe")
    server.will(error(500))
    assert (repo.run("probe").status, repo.run("gate").status) == (0, 3)


def test_the_gate_wants_recent_nightly_runs(repo, server):
    repo.contract().pin().policy(probe={"confirm": 0}, gate={"min_runs": 2, "min_pass_rate": 0.6})
    repo.run("probe")
    assert [repo.run("gate").signals for _ in range(2)] == [["gate.history"]] * 2  # its own runs do not count
    repo.run("probe")
    assert repo.run("gate").status == 0

    server.will(error(500), error(500), chat())
    repo.run("probe"), repo.run("probe")
    assert "passed 2 of 4 samples" in repo.run("gate").out
    repo.run("probe")
    assert repo.run("gate").status == 0

    with closing(sqlite3.connect(repo.path / ".modelseam/results.db")) as database, database:
        database.execute("UPDATE runs SET created_at = datetime(created_at, '-8 days')")
    stopped = repo.pin().run("gate")
    assert (stopped.status, "the last probe ran 8d ago" in stopped.out) == (1, True)


@pytest.mark.parametrize("rules", [{"confirm": 1}, {"repair": True}])
def test_an_outage_on_the_second_try_does_not_hide_a_broken_contract(repo, server, rules):
    server.will(chat("{}"), error(503))
    ran = repo.contract().policy(probe=rules, signals={"error.server": "open"}).run("probe")
    assert (ran.status, "output.missing_field" in ran.signals) == (1, True)


def test_a_quota_is_not_tolerated_when_it_leaves_a_prompt_untried(repo, server):
    repo.write("prompts/other.txt", "hi")
    repo.contract(answer={"cases": {name: {"vars": {"question": name}} for name in "ab"}}, prompts={"other": {}})
    server.will(chat(), error(402))
    assert repo.policy(probe={"min_pass_rate": 0.5}).run("probe").status == 3


def test_the_gate_counts_what_a_stopped_night_never_sent(repo, server):
    repo.contract().pin().policy(probe={"samples": 50}, gate={"min_pass_rate": 0.95}).run("probe")
    server.will(error(402), error(402), chat())
    repo.run("probe"), repo.run("probe")
    assert "passed 50 of 150 samples" in repo.run("gate").out


def test_one_endpoints_answer_is_not_anothers_stale_answer(repo, server, serve):
    down = serve()
    down.will(error(500))
    repo.contract(
        endpoints={"b": repo.endpoint(url=down.url)}, answer={"endpoint": ["main", "b"], "stale_max_age": "1h"}
    )
    assert [repo.run("probe").status for _ in range(2)] == [3, 3]
