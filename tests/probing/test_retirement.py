"""`probe` and `gate` warn when a provider says that a model will be retired, and otherwise say nothing."""

import json

import pytest
from support import GOOD, KEY, Handler, Say, chat_body, error

GEMINI = {
    "candidates": [{"content": {"parts": [{"text": GOOD}]}, "finishReason": "STOP"}],
    "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1},
}
ANTHROPIC = {"content": [{"type": "text", "text": GOOD}], "usage": {"input_tokens": 1, "output_tokens": 1}}


@pytest.fixture
def records(monkeypatch):
    """Has the scripted server answer a GET with `records.body`."""

    class Records:
        status, body = 200, {}

    Records.asked = []

    def answer(handler):
        Records.asked.append((handler.path, handler.headers.get("authorization") or handler.headers.get("x-api-key")))
        data = Records.body if isinstance(Records.body, bytes) else json.dumps(Records.body).encode()
        handler.send_response(Records.status)
        handler.send_header("content-length", str(len(data)))
        handler.end_headers()
        handler.wfile.write(data)

    monkeypatch.setattr(Handler, "do_GET", answer, raising=False)
    return Records


def warning(ran):
    [finding] = ran.report["findings"]
    assert (ran.status, finding["signal"], finding["action"]) == (0, "model.retiring", "open")
    return finding["message"]


@pytest.mark.parametrize("command", ["probe", "gate"])
def test_one_request_for_each_model_reads_its_last_day(repo, records, command):
    records.body = {"id": "demo-1", "shutdown_date": "2031-01-14"}
    streamed = {"twin": repo.endpoint(params={"temperature": 0})}
    repo.contract(endpoints=streamed, answer={"endpoint": ["main", "twin"]}).pin()
    ran = repo.run(command)
    assert ran.status == 0
    assert [each["message"][:39] for each in ran.report["findings"]] == ['the last day of "demo-1" is 2031-01-14,'] * 2
    assert records.asked == [("/models/demo-1", f"Bearer {KEY}")]


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ({"lifecycle": "deprecated", "retires_at": "2031-01-22T00:00:00Z"}, "is 2031-01-22, in "),
        ({"lifecycle": "deprecated", "retires_at": "2021-01-22T00:00:00Z"}, "is 2021-01-22, which has passed"),
        ({"lifecycle": "deprecated", "retires_at": None}, "no last day is named yet"),
        ({"deprecation": "2031-03-31T12:00:00", "deprecation_replacement_model": "demo-2"}, 'successor is "demo-2"'),
        ({"shutdown_date": 1926115200}, "is 2031-01-14"),
    ],
)
def test_each_providers_record_is_read(repo, server, records, record, words):
    records.body = record
    server.will(Say(ANTHROPIC))
    assert words in warning(repo.contract(main={"api": "anthropic"}).run("probe"))
    assert records.asked == [("/v1/models/demo-1", KEY)]


@pytest.mark.parametrize("stream", [False, True])
def test_geminis_reply_names_the_day_itself(repo, server, records, stream):
    body = GEMINI | {"modelStatus": {"modelStage": "LEGACY", "retirementTime": "2031-06-17T07:00:00.123456789Z"}}
    server.will(
        Say(f"data: {json.dumps(body)}\n\n", headers={"content-type": "text/event-stream"}) if stream else Say(body)
    )
    assert "is 2031-06-17" in warning(repo.contract(main={"api": "gemini", "stream": stream}).run("probe"))
    assert records.asked == []


@pytest.mark.parametrize(
    ("headers", "words"),
    [
        ({"sunset": "Wed, 30 Jul 2031 00:00:00 GMT", "deprecation": "@1782864000"}, "is 2031-07-30"),
        ({"deprecation": "@1782864000"}, "is deprecated, says the Deprecation header"),
        ({"deprecation": "true"}, "is deprecated"),
    ],
)
def test_the_headers_are_read(repo, server, headers, words):
    server.will(Say(headers=headers))
    assert words in warning(repo.contract().run("probe"))


@pytest.mark.parametrize(
    ("status", "record"),
    [
        (200, {"id": "demo-1", "shutdown_date": None, "lifecycle": "active", "deprecation": False}),
        (200, {"shutdown_date": "9999-12-31", "retires_at": "1970-01-01T00:00:00Z", "deprecation": "soon"}),
        (200, {"shutdown_date": 10**30, "data": [{"shutdown_date": "2031-01-14"}]}),
        (200, b"<html>"),
        (200, []),
        (403, {"error": {"message": "This key may not read models."}}),
        (500, {"shutdown_date": "2031-01-14"}),
    ],
)
def test_a_server_with_no_such_record_raises_nothing(repo, server, records, status, record):
    records.status, records.body = status, record
    server.will(Say(chat_body(), headers={"deprecation": "false", "sunset": "never"}))
    ran = repo.contract().run("probe")
    assert (ran.status, ran.signals, len(records.asked)) == (0, [], 1)


def test_an_endpoint_that_is_down_is_not_asked(repo, server, records):
    server.will(error(401))
    assert repo.contract().run("probe").signals == ["error.auth"]
    assert records.asked == []


def test_a_policy_can_make_it_fail(repo, records):
    records.body = {"shutdown_date": "2031-01-14"}
    assert repo.contract().policy(signals={"model.retiring": "closed"}).run("probe").status == 1
