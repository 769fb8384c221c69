"""The incident issue and the issues for warnings, over many nights on a clock that the test moves."""

import contextlib
import re
import socket
import time

import pytest
from made_reports import PRIVATE, THIRD_OF_JANUARY, drift, healthy, outage, swap
from stand_in_servers import REPOSITORY, TOKEN, GitHub

from modelseam.github.issues import keep_issues
from modelseam.github.runner import publish
from modelseam.signals import Signal


class Nights:
    def __init__(self, github, outputs):
        self.github, self.issues, self.outputs = github, github.issues, outputs
        self.now = THIRD_OF_JANUARY - 86400

    def play(self, report, scope="billing", *, days_later=1):
        """Returns the output `changed`."""
        self.now += days_later * 86400
        publish(keep_issues(report, scope) if scope else report)
        return re.findall(r"changed<<.*\n(.*)", self.outputs.read_text("utf-8"))[-1] == "true"

    @property
    def states(self):
        return [issue["state"] for issue in self.issues]


@pytest.fixture
def nights(monkeypatch, tmp_path, actions):
    with contextlib.closing(GitHub(socket.create_server(("127.0.0.1", 0)))) as github:
        variables = {"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": REPOSITORY, "MODELSEAM_GITHUB_TOKEN": TOKEN}
        for name, value in (variables | {"GITHUB_WORKSPACE": str(tmp_path)}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(tmp_path)
        nights = Nights(github, actions / "output")
        monkeypatch.setattr(time, "time", lambda: nights.now)
        yield nights


def test_the_incident_stays_current_and_notifies_only_when_the_state_changes(nights):
    assert [nights.play(outage()), nights.play(outage(500))] == [True, False]
    (issue,) = nights.issues
    assert issue["title"] == "billing: 0 of 10 on openrouter.ai, HTTP 500, since 3 January"
    assert all(text in issue["body"] for text in ("`billing`", "HTTP 500", "10 prompts", "4 January", "What to do"))
    assert issue["said"] == []

    assert [nights.play(swap()), nights.play(healthy()), nights.play(healthy())] == [True, True, False]
    assert (nights.states, len(issue["said"])) == (["closed"], 2)
    assert PRIVATE not in repr(nights.github.writes)


def test_the_history_dates_an_incident_that_is_older_than_its_issue(nights):
    nights.play(outage(failing_since=THIRD_OF_JANUARY - 5 * 86400))
    assert nights.issues[0]["title"].endswith("since 29 December")


def test_each_contract_has_its_own_incident(nights):
    nights.play(outage())
    nights.play(outage(folder="search"), "search")
    nights.play(healthy())
    assert [(issue["title"].split(":")[0], issue["state"]) for issue in nights.issues] == [
        ("billing", "closed"),
        ("search", "open"),
    ]


def test_with_no_issue_the_history_says_whether_the_state_changed(nights):
    reports = [outage(), outage(was_failing=False), outage(was_failing=True), healthy(was_failing=True), healthy()]
    assert [nights.play(report, scope=None) for report in reports] == [True, True, False, True, False]


def tokens(before, after):
    return healthy(drift(Signal.DRIFT_TOKENS, f"the count was {before}, and is now {after}"))


def retiring(model, date, days_left):
    return healthy(drift(Signal.MODEL_RETIRING, f'the last day of "{model}" is {date}, in {days_left} days', [None]))


@pytest.mark.parametrize(
    ("first", "same", "other", "title"),
    [
        (tokens(12, 17), tokens(12, 17), tokens(17, 30), "billing: token counts changed on openrouter.ai"),
        (
            retiring("m-2024-07-18", "2027-03-01", 57),
            retiring("m-2024-07-18", "2027-03-01", 17),
            retiring("m-2024-07-18", "2027-02-20", 7),
            "billing: the model on openrouter.ai will retire on 2027-03-01",
        ),
    ],
)
def test_a_warning_opens_an_issue_that_only_a_person_closes(nights, first, same, other, title):
    assert [nights.play(first), nights.play(healthy()), nights.play(same)] == [True, False, False]
    assert [(issue["title"], issue["state"], issue["said"]) for issue in nights.issues] == [(title, "open", [])]
    nights.issues[0]["state"] = "closed"
    assert not nights.play(same, days_later=40)
    assert nights.play(other)
    assert nights.states == ["closed", "open"]


@pytest.mark.parametrize("signal", [Signal.DRIFT_LATENCY, Signal.DRIFT_PASS_RATE])
def test_a_closed_drift_comes_back_only_after_a_weeks_rest(nights, signal):
    nights.play(healthy(drift(signal, "1 against 2")))
    nights.issues[0]["state"] = "closed"
    assert not any(nights.play(healthy(drift(signal, f"{night} against 2"))) for night in range(12))
    assert nights.play(healthy(drift(signal, "9 against 2")), days_later=8)
    assert nights.states == ["closed", "open"]


def test_a_swap_opens_one_issue_and_not_one_for_each_drift(nights):
    nights.play(swap())
    assert [issue["title"] for issue in nights.issues] == [
        "billing: 0 of 10 on openrouter.ai, answered by small, since 3 January"
    ]
