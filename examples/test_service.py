"""The service against the mock, with the fixtures that modelseam gives pytest."""

import json

import pytest
from fastapi.testclient import TestClient


@pytest.fixture
def post(modelseam_mock):
    from service import app  # after the mock has set the environment

    def post():
        body = TestClient(app).post("/triage", json={"text": "My invoice is wrong."}).text
        blocks = [block.split("\n") for block in body.strip().split("\n\n")]
        return [(name.removeprefix("event: "), json.loads(data.removeprefix("data: "))) for name, data in blocks]

    return post


def test_status_events_then_one_result(post):
    *progress, (name, data) = post()
    assert {name for name, _ in progress} == {"status"}
    assert (name, data["value"]["team"]) == ("result", "billing")


def test_one_bad_reply_is_repaired(post, modelseam_mock):
    modelseam_mock.fail("flaky")
    name, data = post()[-1]
    assert (name, data["attempt"]) == ("result", 2)


def test_no_garbage_reaches_the_browser(post, modelseam_mock, modelseam_fault):
    modelseam_mock.fail(modelseam_fault)
    events = post()
    if not modelseam_mock.not_applied:
        assert events[-1][0] == "rejected"
    assert "BAD_REPLY" not in str(events)
