"""Histories, tools, media and typed results, through the library."""

import asyncio
import dataclasses
import json
import subprocess
import sys

import anthropic
import httpx
import openai
import pydantic
import pytest
from support import APIS, GOOD, VALUE, VARS, Say, chat, error, signals, sse
from support_agent import (
    ANSWER,
    HISTORY,
    LOOKUP,
    PAY,
    PNG,
    QUESTION,
    RESULTS,
    TOOLS,
    agent_contract,
    says,
    whole_loop,
)

import modelseam
from modelseam import ConfigError, Media, Rejected, Result, ToolCalls

PDF = b"%PDF-1.4\n%%EOF\n"


def ask(seam=None, *, turns=HISTORY, photo=None, **options):
    values = {"shop": "Acme", "question": QUESTION, "turns": turns, "photo": photo}
    return (seam or modelseam.load()).ask("support", values, **options)


def results_of(step):
    return {call.id: RESULTS[call.name] for call in step.calls}


@pytest.mark.parametrize("api", APIS)
def test_a_loop_with_parallel_calls_and_then_a_second_question(repo, server, api):
    agent_contract(repo, api)
    server.will(*whole_loop(api, "c2lnbmVk"))
    seam = modelseam.load()
    step = ask(seam, photo=Media(repo.path / "fixtures/parcel.png"))
    assert [(call.name, call.arguments) for call in step.calls] == [LOOKUP, PAY]
    result = seam.resume(step, results_of(step))
    assert (result.value, result.findings) == (ANSWER, ())
    assert [turn["role"] for turn in result.turns] == ["user", "assistant", "tool", "tool", "assistant"]

    # The turns survive a database, and then send what `resume` sent, signature and all.
    ask(seam, turns=HISTORY + json.loads(json.dumps(result.turns)))
    resumed, again = (request.body for request in server.requests[1:])
    key = next(key for key in ("messages", "input", "contents") if key in again)
    assert again[key][: len(resumed[key])] == resumed[key]
    assert "c2lnbmVk" in json.dumps(again)


@pytest.mark.parametrize("other", APIS)
def test_turns_of_one_api_go_to_any_other_without_its_reasoning(repo, server, other):
    agent_contract(repo, "anthropic")
    server.will(*whole_loop("anthropic", "c2lnbmVk"), says(other, ANSWER))
    seam = modelseam.load()
    step = ask(seam)
    turns = seam.resume(step, results_of(step)).turns
    agent_contract(repo, other)
    assert ask(turns=turns).value == ANSWER
    sent = json.dumps(server.requests[-1].body)
    assert ("lost" in sent, "c2lnbmVk" in sent, "provider_data" in sent) == (True, other == "anthropic", False)


def test_signed_reasoning_is_whole_after_a_stream(repo, server):
    def event(kind, **fields):
        return {"type": kind, **fields}

    def piece(index, **delta):
        return event("content_block_delta", index=index, delta=delta)

    stream = sse(
        event("message_start", message={"model": "demo-1", "usage": {"input_tokens": 3}}),
        event("content_block_start", index=0, content_block={"type": "thinking", "thinking": "", "signature": ""}),
        *(piece(0, thinking="Let me "), piece(0, thinking="look."), piece(0, signature="c2ln")),
        event("content_block_start", index=1, content_block={"type": "tool_use", "id": "t1", "name": "lookup"}),
        *(piece(1, partial_json='{"ord'), piece(1, partial_json='er": 7}')),
        event("message_delta", delta={"stop_reason": "tool_use"}, usage={"output_tokens": 5}),
    )
    agent_contract(repo, "anthropic", stream=True)
    server.will(Say(stream, headers={"content-type": "text/event-stream"}))
    seam = modelseam.load()
    seam.resume(ask(seam), {"t1": "sent"})
    assert server.requests[1].body["messages"][-2]["content"] == [
        {"type": "thinking", "thinking": "Let me look.", "signature": "c2ln"},
        {"type": "tool_use", "id": "t1", "name": "lookup", "input": {"order": 7}},
    ]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("bad_call", "signal"),
    [
        (("refund", {"order": 7}), "output.missing_field"),
        (("refund", {"order": 7, "amount": "all"}), "output.wrong_type"),
        (("refund", '{"order": 7, "amou'), "output.not_json"),
        (("refund", [7]), "output.wrong_type"),
        (("delete_account", {}), "output.unknown_tool"),
    ],
)
def test_one_bad_call_holds_back_all_and_gets_the_one_repair(repo, server, api, bad_call, signal):
    agent_contract(repo, api)
    bad = says(api, "I have issued your refund.", LOOKUP, bad_call)
    server.will(bad, bad, bad, says(api, None, PAY))
    rejected, repaired = ask(), ask()
    assert (type(rejected), rejected.signal, rejected.attempt) == (Rejected, signal, 2)
    assert ([call.name for call in repaired.calls], signals(repaired)) == (["refund"], ["output.repaired"])


def test_the_repair_is_no_part_of_the_conversation_that_goes_on(repo, server):
    agent_contract(repo)
    server.will(says("openai-chat", None, ("nope", {})), *whole_loop("openai-chat"))
    seam = modelseam.load()
    step = ask(seam)
    assert "nope" not in json.dumps(seam.resume(step, results_of(step)).turns + server.requests[-1].body["messages"])


def test_a_tool_in_params_is_never_taken_for_an_answer(repo, server):
    tools = [{"type": "function", "function": {"name": "refund", "parameters": TOOLS["refund"]["schema"]}}]
    repo.contract(main={"params": {"tools": tools}}, answer={"schema": None})
    server.will(says("openai-chat", "I have issued your refund", ("refund", '{"order": ')))
    outcome = modelseam.load().ask("answer", VARS)
    assert (outcome.signal, "declare it under the prompt's `tools`" in outcome.message) == ("output.unknown_tool", True)


def test_a_loop_is_bounded(repo, server):
    agent_contract(repo, prompt={"limits": {"steps": 3}})
    server.will(says("openai-chat", None, LOOKUP))  # with the same id each time, as some servers do
    seam, ids = modelseam.load(), []
    outcome = ask(seam)
    while isinstance(outcome, ToolCalls):
        ids += [call.id for call in outcome.calls]
        outcome = seam.resume(outcome, results_of(outcome))
    assert (outcome.signal, len(set(ids)), len(server.requests)) == ("output.too_many_steps", 3, 4)


def test_a_tool_that_changes_its_arguments_does_not_rewrite_the_conversation(repo, server):
    agent_contract(repo, "gemini")
    server.will(*whole_loop("gemini"))
    seam = modelseam.load()
    step = ask(seam)
    step.calls[0].arguments.clear()
    asyncio.run(seam.aresume(step, results_of(step)))
    assert server.requests[1].body["contents"][-2]["parts"][0]["functionCall"]["args"] == {"order": 7}


def test_a_tool_call_is_never_served_as_a_stale_answer(repo, server):
    agent_contract(repo, prompt={"stale_max_age": "1h"}).policy(retry_max_wait="0s")
    server.will(says("openai-chat", "I will refund it.", PAY), error(503))
    assert [type(ask()) for _ in range(2)] == [ToolCalls, Rejected]


@pytest.mark.parametrize(
    ("results", "words"),
    [
        ({"call_1": 1}, r"lacks call_2 \(refund\)"),
        ({"call_1": 1, "call_2": 2, "call_3": 3}, "ids of no call"),
        ({"call_1": object(), "call_2": 2}, "fit for JSON"),
    ],
)
def test_resume_names_the_callers_mistakes(repo, server, results, words):
    agent_contract(repo)
    server.will(*whole_loop("openai-chat"))
    seam = modelseam.load()
    with pytest.raises(ConfigError, match=words):
        seam.resume(ask(seam), results)
    assert len(server.requests) == 1


CALL = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "lookup", "arguments": "{}"}}]}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"turns": "Hello"}, "must be a list of messages, not a str"),
        ({"turns": [{"role": "human", "content": "Hi"}]}, "message 1 .* role must be"),
        ({"turns": [HISTORY[0], {"role": "user"}]}, "message 2 .* no 'content'"),
        ({"turns": [CALL]}, "has no result"),
        ({"turns": [{"role": "tool", "tool_call_id": "a", "content": "x"}]}, "tool_call_id"),
        ({"turns": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "a.png"}}]}]}, "URL"),
        ({"photo": "fixtures/parcel.png"}, r"modelseam.Media\(path\)"),
        ({"timeout": 0}, "`timeout` must be"),
        ({"params": {"model": "other"}}, "cannot be set in params"),
        ({"params": {"system": "Be rude."}}, "would replace the pinned system text"),
        ({"into": "Answer"}, "`into` must be"),
    ],
)
def test_bad_arguments_are_the_callers_mistake_and_nothing_is_sent(repo, server, options, words):
    agent_contract(repo)
    with pytest.raises(ConfigError, match=words):
        ask(**options)
    assert server.requests == []


@pytest.mark.parametrize(
    ("api", "spelling"),
    [("openai-chat", "file_data"), ("openai-responses", "input_file"), ("anthropic", "document"), ("gemini", "/pdf")],
)
def test_a_pdf_goes_to_each_api_that_takes_one(repo, server, api, spelling):
    agent_contract(repo, api)
    server.will(says(api, ANSWER))
    assert ask(photo=[Media(PDF), Media(PNG)]).value == ANSWER
    sent = json.dumps(server.requests[0].body)
    assert (spelling in sent, Media(PDF).base64 in sent, Media(PNG).base64 in sent) == (True, True, True)


def test_what_an_api_cannot_carry_is_refused_and_not_dropped(repo):
    agent_contract(repo, "ollama")
    with pytest.raises(ConfigError, match="sends application/pdf, which `api: ollama` cannot carry"):
        ask(photo=Media(PDF))
    with pytest.raises(ConfigError, match="a part of the type input_audio"):
        ask(turns=[{"role": "user", "content": [{"type": "input_audio", "input_audio": {}}]}])
    with pytest.raises(ConfigError, match="not a PNG"):
        Media(b"plain words")


class Answer(pydantic.BaseModel):
    answer: str
    confidence: float

    @pydantic.field_validator("answer")
    @classmethod
    def is_polite(cls, answer):
        if answer == "no":
            raise ValueError("say it politely")
        return answer


@dataclasses.dataclass
class PlainAnswer:
    answer: str
    confidence: float


@pytest.mark.parametrize("kind", [Answer, PlainAnswer])
@pytest.mark.parametrize("schema", [{}, {"schema": None}], ids=["with a schema", "with none"])
def test_into(repo, server, kind, schema):
    repo.contract(answer=schema)
    server.will(chat(), chat(), chat('{"answer": "yes"}'))
    seam = modelseam.load()
    seam.ask("answer", VARS)
    assert seam.ask("answer", VARS, into=kind).value == kind(**VALUE)
    assert server.requests[0].body == server.requests[1].body
    assert seam.ask("answer", VARS, into=kind).signal == "output.missing_field"


def test_the_validators_of_into_get_the_repair(repo, server):
    repo.contract()
    server.will(chat('{"answer": "no", "confidence": 1}'), chat())
    result = modelseam.load().ask("answer", VARS, into=Answer)
    assert (result.value, signals(result)) == (Answer(**VALUE), ["output.repaired"])
    assert "$.answer: Value error, say it politely" in server.requests[1].body["messages"][-1]["content"]


TYPED_PROGRAM = """
from dataclasses import dataclass
from typing import Any, assert_type
import modelseam

@dataclass
class Answer:
    text: str

async def use(seam: modelseam.Seam) -> None:
    outcome = seam.ask("a", into=Answer)
    while isinstance(outcome, modelseam.ToolCalls):
        outcome = seam.resume(outcome, {call.id: call.name for call in outcome.calls})
    if isinstance(outcome, modelseam.Result):
        assert_type(outcome.value, Answer)
    match await seam.aask("a", into=Answer):
        case modelseam.Result(value=value):
            assert_type(value, Answer)
        case _:
            pass
    if isinstance(plain := seam.ask("a"), modelseam.Result):
        assert_type(plain.value, Any)

def show(result: modelseam.Result) -> str:
    return result.model_id
"""


def test_mypy_infers_the_value(repo, tool):
    program = repo.write("app.py", TYPED_PROGRAM)
    command = [tool("mypy"), "--strict", "--python-executable", sys.executable, "--follow-imports=silent", program]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout


def test_timeout_and_params_are_for_one_question(repo, server):
    repo.contract(main={"params": {"temperature": 0, "seed": 1}}).policy(retry_max_wait="0s")
    server.will(Say(delay=0.3))
    seam = modelseam.load()
    assert seam.ask("answer", VARS, timeout=0.05, params={"user": "u1", "seed": None}).signal == "transport.timeout"
    assert isinstance(seam.ask("answer", VARS), Result)
    sent = [{key: each.body.get(key) for key in ("temperature", "seed", "user")} for each in server.requests]
    assert sent == [{"temperature": 0, "seed": None, "user": "u1"}, {"temperature": 0, "seed": 1, "user": None}]


def test_render_gives_anthropic_the_pinned_request(repo, server):
    repo.write("prompts/system.txt", "Be brief.")
    repo.contract(main={"api": "anthropic"}, answer={"system": "prompts/system.txt"})
    server.will(says("anthropic", GOOD))
    seam = modelseam.load()
    request = seam.render("answer", VARS)
    client = anthropic.Anthropic(base_url=server.url, api_key="k")
    reply = client.messages.create(model=request.model, messages=request.messages, **request.params)
    assert seam.accept(request, reply).value == seam.ask("answer", VARS).value
    assert server.requests[0].body == server.requests[1].body


@pytest.mark.parametrize("edit", [lambda request: request.messages.clear(), lambda request: request.params.update(n=2)])
def test_an_edit_to_a_rendered_request_is_an_error(repo, edit):
    repo.contract()
    seam = modelseam.load()
    request = seam.render("answer", VARS)
    edit(request)
    for use in (lambda: request.messages, lambda: seam.accept_text(request, GOOD)):
        with pytest.raises(ConfigError, match="was edited"):
            use()


def test_an_sdks_timeout_or_lost_connection_is_an_outage(repo, server):
    repo.contract(answer={"stale_max_age": "1h"})
    seam = modelseam.load()
    request, sent = seam.render("answer", VARS), httpx.Request("POST", server.url)
    errors = [openai.APITimeoutError(sent), anthropic.APIConnectionError(request=sent), httpx.ReadError("reset")]
    wanted = ["transport.timeout", "transport.unreachable", "transport.incomplete"]
    assert [seam.accept(request, each).signal for each in errors] == wanted
    seam.ask("answer", VARS)
    assert seam.accept(request, errors[0]).stale
    with pytest.raises(ConfigError, match="no error of the endpoint's"):
        seam.accept(request, KeyError("choices"))
