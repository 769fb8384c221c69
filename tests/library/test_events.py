"""What `on_attempt`, the logger and a real OpenTelemetry SDK are told."""

import asyncio
import json
import subprocess
import sys

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from support import KEY, VALUE, VARS, Say, chat, error

import modelseam

PRIVATE = {"question": "PRIVATE question"}


def test_each_attempt_is_told_once_with_its_row_and_no_content(repo, server):
    repo.contract()
    server.will(chat("PRIVATE reply"), chat())
    events = []
    result = modelseam.load(on_attempt=events.append).ask("answer", PRIVATE)
    assert [(each.attempt, each.signal, each.accepted, each.final, each.repair) for each in events] == [
        (1, "output.not_json", False, False, False),
        (2, None, True, True, True),
    ]
    assert (events[1].id, events[1].prompt_sha, events[1].usage.total_tokens) == (result.id, result.prompt_sha, 21)
    assert "PRIVATE" not in repr(events)
    assert "PRIVATE reply" in repo.text("replay", str(events[0].id), "--raw").out


def test_a_failing_callback_costs_no_answer_and_is_logged_once(repo, caplog):
    repo.contract()
    seam = modelseam.load(on_attempt=lambda event: 1 / 0)
    assert [seam.ask("answer", VARS).value, asyncio.run(seam.aask("answer", VARS)).value] == [VALUE] * 2
    assert caplog.messages == ["modelseam: on_attempt raised ZeroDivisionError"]


class AsyncCounter:
    async def __call__(self, event):
        pass


@pytest.mark.parametrize("callback", [asyncio.sleep, AsyncCounter(), "print"])
def test_a_callback_that_would_never_run_is_refused(repo, callback):
    repo.contract()
    with pytest.raises(modelseam.ConfigError, match="plain function"):
        modelseam.load(on_attempt=callback)


@pytest.mark.parametrize(
    ("main", "spare_says", "words"),
    [
        ([chat("PRIVATE reply")], chat(), 'output.not_json: prompt "answer" was rejected'),
        ([error(400, f"PRIVATE {KEY}")], chat(), "error.bad_request"),
        ([chat(model="other")], chat(), "by another model, 'other'"),
        ([error(503)], chat(), 'by the fallback "spare"'),
        ([chat(), error(503)], error(503), 'error.server: prompt "answer" got a stale answer'),
    ],
    ids=["rejection", "error", "swap", "fallback", "stale"],
)
def test_news_is_logged_at_once_and_then_once_a_minute(repo, server, serve, caplog, main, spare_says, words):
    spare = serve()
    server.will(*main)
    spare.will(spare_says)
    endpoints = {"spare": repo.endpoint(url=spare.url)}
    repo.contract(main={"fallback": "spare"}, endpoints=endpoints, answer={"stale_max_age": "1h"})
    repo.policy(retry_max_wait="0s", breaker={"after": 0})
    seam = modelseam.load()
    outcome = [seam.ask("answer", PRIVATE) for _ in range(10)][-1]
    (record,) = caplog.records
    assert words in record.message
    assert record.modelseam["prompt_sha"] == outcome.prompt_sha
    assert "PRIVATE" not in caplog.text


def test_what_was_held_back_is_counted(repo, server, caplog, monkeypatch):
    clock = iter([0, 1, 2, 61])
    monkeypatch.setattr("modelseam.library.logs.time", type("Clock", (), {"monotonic": clock.__next__}))
    server.will(error(400))
    repo.contract()
    seam = modelseam.load()
    for _ in range(4):
        seam.ask("answer", VARS)
    assert ["2 more like it" in line for line in caplog.messages] == [False, True]


def test_a_healthy_call_logs_nothing_and_loads_nothing_that_it_does_not_need(repo):
    repo.contract()
    program = f"import modelseam, sys; modelseam.load().ask('answer', {VARS!a}).value; print(*sys.modules)"
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert ran.stderr == ""
    assert {"asyncio", "aiohttp", "opentelemetry"}.isdisjoint(ran.stdout.split())


def test_replay_shows_the_raw_reply_as_text(repo, server):
    body = "<html>\x1b[2J\n::error::caf\xe9".encode() + b"\xff"
    server.will(Say(body))
    repo.contract()
    row = str(modelseam.load().ask("answer", VARS).id)
    ran = repo.text("replay", row, "--raw")
    assert (ran.status, ran.out) == (0, "<html>\\u001b[2J\n: :error::caf\xe9\\xff\n")
    assert ran.err.startswith("HTTP 200\n")
    assert json.loads(repo.run("replay", row, "--raw").out)["body"] == body.decode(errors="backslashreplace")


@pytest.fixture
def tracing(monkeypatch):
    provider = TracerProvider()
    provider.finished = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(provider.finished))
    monkeypatch.setattr("modelseam.library.tracing._tracer", lambda: provider.get_tracer("modelseam"))
    return provider


@pytest.mark.parametrize("form", ["ask", "stream", "aask", "astream"])
def test_the_span_is_below_a_fastapi_requests_own(repo, server, tracing, form):
    repo.contract(main={"params": {"temperature": 0, "max_tokens": 50}})
    server.will(chat("PRIVATE reply"), chat())
    seam, app = modelseam.load(), FastAPI()

    @app.get("/ask")
    def ask():
        return seam.ask("answer", PRIVATE).prompt_sha

    @app.get("/stream")
    def stream():
        return list(seam.stream("answer", PRIVATE))[-1].prompt_sha

    @app.get("/aask")
    async def aask():
        return (await seam.aask("answer", PRIVATE)).prompt_sha

    @app.get("/astream")
    async def astream():
        return [event async for event in seam.astream("answer", PRIVATE)][-1].prompt_sha

    FastAPIInstrumentor.instrument_app(app, tracer_provider=tracing)
    prompt_sha = TestClient(app).get(f"/{form}").json()
    spans = {span.name: span for span in tracing.finished.get_finished_spans()}
    ours, request = spans["chat demo-1"], spans[f"GET /{form}"]
    assert (ours.parent.span_id, ours.kind.name) == (request.context.span_id, "CLIENT")
    assert {name.removeprefix("gen_ai."): value for name, value in ours.attributes.items() if "gen_ai" in name} == {
        "operation.name": "chat",
        "provider.name": "openai",
        "request.model": "demo-1",
        "request.stream": False,
        "request.max_tokens": 50,
        "request.temperature": 0,
        "output.type": "json",
        "prompt.name": "answer",
        "prompt.version": prompt_sha,
        "response.model": "demo-1",
        "usage.input_tokens": 24,
        "usage.output_tokens": 18,
    }
    assert [event.attributes.get("modelseam.signal") for event in ours.events] == ["output.not_json", None]
    assert "PRIVATE" not in ours.to_json()


def test_a_rejection_is_an_error_and_an_address_from_the_environment_is_kept_out(repo, server, tracing, monkeypatch):
    monkeypatch.setenv("PRIVATE_URL", server.url)
    repo.contract(main={"url": "${PRIVATE_URL}"})
    server.will(error(401, "PRIVATE"))
    modelseam.load().ask("answer", PRIVATE)
    (span,) = tracing.finished.get_finished_spans()
    assert (span.attributes["error.type"], span.status.is_ok) == ("error.auth", False)
    assert "PRIVATE" not in span.to_json()
    assert "127.0.0.1" not in span.to_json()


@pytest.mark.parametrize("hook", ["on_start", "on_end"])
def test_a_failing_span_processor_costs_no_answer(repo, tracing, hook):
    tracing.add_span_processor(type("Broken", (SpanProcessor,), {hook: lambda *args, **options: 1 / 0})())
    repo.contract()
    assert modelseam.load().ask("answer", VARS).value == VALUE
