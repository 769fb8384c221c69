"""The retry after an outage that names no wait, and the breaker."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import VALUE, VARS, Say, chat, error, signals, wait_until

import modelseam
from modelseam import Ledger, Rejected


@pytest.fixture(params=["ask", "aask"])
def ask(request):
    def ask(seam, vars=VARS, **options):
        if request.param == "ask":
            return seam.ask("answer", vars, **options)
        return asyncio.run(seam.aask("answer", vars, **options))

    return ask


@pytest.fixture
def spare(repo, serve):
    spare = serve()
    repo.contract(main={"fallback": "spare"}, endpoints={"spare": repo.endpoint(url=spare.url)})
    return spare


@pytest.fixture
def later(monkeypatch):
    """Moves the breaker's clock on."""

    class Clock:
        ahead = 0

        def monotonic(self):
            return time.monotonic() + self.ahead

        def __call__(self, seconds):
            self.ahead += seconds

    clock = Clock()
    monkeypatch.setattr("modelseam.calling.breaker.time", clock)
    return clock


@pytest.mark.parametrize(
    ("first", "requests"),
    [
        (Say("", 503), 2),
        (error(429), 2),
        (lambda handler: None, 2),
        (error(503, headers={"x-should-retry": "false"}), 1),
        (error(503, headers={"retry-after": "60"}), 1),
        (error(429, code="insufficient_quota"), 1),
        (error(400), 1),
        (Say(delay=5), 1),
    ],
    ids=["503", "429", "hang-up", "forbidden", "long-wait", "quota", "400", "timeout"],
)
def test_what_gets_a_retry_with_no_wait_named(repo, server, ask, first, requests):
    repo.contract().policy(retry_max_wait="10ms")
    server.will(first, chat())
    outcome = ask(modelseam.load(), timeout=0.2 if getattr(first, "delay", 0) else None)
    assert (len(server.requests), isinstance(outcome, Rejected)) == (requests, requests == 1)


@pytest.mark.parametrize(("longest", "requests"), [("0s", 1), ("10ms", 2)])
def test_there_is_one_retry_at_most(repo, server, ask, longest, requests):
    repo.contract().policy(retry_max_wait=longest)
    server.will(error(503))
    assert (ask(modelseam.load()).signal, len(server.requests)) == ("error.server", requests)


def test_the_pause_is_short_and_differs_between_calls(repo, server, monkeypatch):
    pauses = []
    monkeypatch.setattr("modelseam.calling.waiting.time", type("Clock", (), {"sleep": pauses.append}))
    server.will(error(503))
    repo.contract()
    seam = modelseam.load()
    for _ in range(5):
        seam.ask("answer", VARS)
    assert len(set(pauses)) == 5
    assert all(0.2 <= pause <= 0.6 for pause in pauses)


def test_a_fallback_comes_first_and_the_last_endpoint_gets_the_retry(repo, server, spare, ask):
    repo.policy(retry_max_wait="10ms")
    server.will(error(503))
    spare.will(error(503), chat())
    assert (ask(modelseam.load()).endpoint, len(server.requests), len(spare.requests)) == ("spare", 1, 2)


def test_an_endpoint_is_left_alone_after_three_outages_and_tested_after_the_pause(server, spare, ask, later):
    server.will(error(503))
    seam, ledger = modelseam.load(), Ledger()
    outcomes = [ask(seam, ledger=ledger) for _ in range(5)]
    assert (len(server.requests), ledger.spent.calls) == (3, 3 + 5)
    assert [outcome.skipped for outcome in outcomes] == [(), (), (), ("main",), ("main",)]
    assert (outcomes[-1].value, outcomes[-1].attempt, signals(outcomes[-1])) == (VALUE, 1, ["model.fallback"])
    assert "breaker is open after 3 outages" in outcomes[-1].findings[0].message

    later(31)
    assert [ask(seam).skipped for _ in range(2)] == [(), ("main",)]
    server.will(chat())
    later(31)
    assert [ask(seam).endpoint for _ in range(2)] == ["main", "main"]


def test_only_one_call_tests_the_endpoint(server, spare, ask, later):
    server.will(error(503))
    seam, released = modelseam.load(), threading.Event()
    for _ in range(3):
        ask(seam)
    server.will(lambda handler: released.wait() and chat())
    later(31)
    with ThreadPoolExecutor() as threads:
        test = threads.submit(ask, seam)
        wait_until(lambda: len(server.requests) == 4)
        assert ask(seam).skipped == ("main",)
        released.set()
    assert test.result().endpoint == "main"


def test_a_test_that_was_never_sent_leaves_the_next_call_to_test(server, spare, later):
    server.will(error(503), error(503), error(503), chat())
    seam = modelseam.load()
    for _ in range(3):
        seam.ask("answer", VARS)
    later(31)
    assert seam.ask("answer", VARS, ledger=Ledger(calls=0)).signal == "budget.exhausted"
    assert seam.ask("answer", VARS).endpoint == "main"


@pytest.mark.parametrize("why", ["not in a row", "no outage", "turned off", "fallbacks are refused"])
def test_when_the_breaker_holds_nothing_back(repo, server, spare, why):
    policy = {
        "turned off": {"breaker": {"after": 0}},
        "fallbacks are refused": {"signals": {"model.fallback": "closed"}},
    }
    repo.policy(retry_max_wait="0s", **policy.get(why, {}))
    script = {
        "not in a row": [error(503), error(503), error(400)] * 2,
        "no outage": [error(404, code="model_not_found")],
    }
    server.will(*script.get(why, [error(503)]))
    seam = modelseam.load()
    assert [seam.ask("answer", VARS).skipped for _ in range(6)] == [()] * 6
    assert len(server.requests) == 6


def test_a_stale_answer_spares_the_endpoint_but_a_new_question_is_still_sent(repo, server, ask):
    repo.contract(answer={"stale_max_age": "1h"}).policy(retry_max_wait="0s", breaker={"after": 1})
    server.will(chat(), error(503), chat())
    seam = modelseam.load()
    fresh, _, spared = ask(seam), ask(seam), ask(seam)
    assert (spared.stale, spared.id, spared.skipped, len(server.requests)) == (True, fresh.id, ("main",), 2)
    assert "breaker" in spared.findings[0].message
    assert ask(seam, {"question": "new"}).stale is False


def test_an_answer_from_the_fallback_is_kept_for_when_both_are_down(repo, server, spare, ask):
    endpoints = {"spare": repo.endpoint(url=spare.url)}
    repo.contract(main={"fallback": "spare"}, endpoints=endpoints, answer={"stale_max_age": "1h"})
    repo.policy(retry_max_wait="0s", breaker={"after": 1})
    server.will(error(503))
    spare.will(chat(), chat(), error(503))
    seam = modelseam.load()
    ask(seam, {"question": "opens the breaker"})
    fresh = ask(seam)
    assert [(each.stale, each.id) for each in (ask(seam), ask(seam))] == [(True, fresh.id)] * 2
    assert (len(server.requests), len(spare.requests)) == (1, 3)
    assert ask(modelseam.load()).id == fresh.id

    rejected = ask(seam, {"question": "new"})
    assert (rejected.signal, rejected.endpoint, rejected.skipped) == ("error.server", "main", ())


@pytest.mark.parametrize("failure", [error(503), error(401), error(404, code="model_not_found")])
def test_a_skipped_endpoint_is_asked_after_all_when_the_fallback_fails(repo, server, spare, ask, failure):
    repo.policy(retry_max_wait="0s", breaker={"after": 1})
    server.will(error(503), chat())
    spare.will(failure)
    seam = modelseam.load()
    assert isinstance(ask(seam), Rejected)
    answer = ask(seam)
    assert (answer.endpoint, answer.value, answer.skipped, signals(answer)) == ("main", VALUE, (), [])
    assert (ask(seam).attempt, len(spare.requests)) == (1, 2)


def test_with_every_breaker_open_each_endpoint_is_asked_once(repo, server, spare, ask):
    repo.policy(retry_max_wait="0s", breaker={"after": 1})
    server.will(error(503))
    spare.will(error(503))
    seam = modelseam.load()
    assert [ask(seam).attempt for _ in range(3)] == [2, 2, 2]
    assert (len(server.requests), len(spare.requests)) == (3, 3)


@pytest.mark.parametrize(
    ("outage", "answers_the_other"),
    [(error(429, code="insufficient_quota"), "main"), (error(429), "main"), (error(503), "spare")],
    ids=["quota", "rate-limit", "server"],
)
def test_one_tenants_limits_do_not_shut_out_another(server, spare, ask, outage, answers_the_other):
    server.will(outage, outage, outage, chat())
    tenant = {"key": "key-of-the-first-tenant"}
    seam = modelseam.load(keys={"main": lambda: tenant["key"]})
    assert [ask(seam).skipped for _ in range(4)] == [(), (), (), ("main",)]
    tenant["key"] = "key-of-the-second-tenant"
    assert ask(seam).endpoint == answers_the_other


def test_a_short_timeout_does_not_shut_out_a_call_that_can_wait(repo, server, spare, ask):
    repo.policy(breaker={"after": 1})
    server.will(Say(delay=5), chat())
    seam = modelseam.load()
    assert [ask(seam, timeout=0.3).skipped for _ in range(2)] == [(), ("main",)]
    assert ask(seam).endpoint == "main"
