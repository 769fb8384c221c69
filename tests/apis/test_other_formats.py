"""Ollama's /api/generate, OpenAI's /completions and Bedrock's InvokeModel are judged as any call to a model is."""

import json
import os
import sys

import pytest
from other_formats_stand_in import (
    ANSWER,
    CLAUDE,
    FORMS,
    PROFILE,
    QUESTION,
    USAGE,
    chunks,
    nova,
)
from support import SCHEMA, Say, as_bytes, chat, error, signals, sse

from modelseam.apis import API_NAMES, mock_for
from modelseam.apis.bedrock.frames import MEDIA_TYPE, write_event
from modelseam.apis.recorded import Event
from modelseam.contract.calls import request_body
from modelseam.contract.model import Contract, Endpoint
from modelseam.errors import ConfigError
from modelseam.evidence.calls import api_of, call_to_send
from modelseam.evidence.replies import RawReply, raw_reply, stored_reply
from modelseam.evidence.requests import recorded_api, request_from
from modelseam.evidence.scrubbing import Scrubber
from modelseam.faults.good_reply import DoesNotApply, GoodReply
from modelseam.faults.table import FAULTS
from modelseam.findings import Reply, Usage
from modelseam.judge.recorded import judge_reply
from modelseam.messages import ModelResponse, Text
from modelseam.model_names import same_model
from modelseam.redaction import Redactor
from modelseam.secrets import Secrets

each_way = pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"])
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=list(FORMS))
GENERATE, COMPLETIONS, ANTHROPIC = FORMS["generate"], FORMS["completions"], FORMS["claude"]


def request_of(form, stream=False, **more):
    path, body = form.request(stream, **more)
    return request_from("main", form.api, "POST", path, {}, body)


def call_for(form, stream=False, **more):
    request = request_of(form, stream, **more)
    contract = Contract("", {"main": Endpoint("main", form.api, "http://127.0.0.1:1")}, {}, lambda path: ("", None))
    return call_to_send(contract, request, None, "sort", "first")


def verdict(call, said):
    reply = Reply(said.status, {"content-type": "application/json", **said.headers}, as_bytes(said.body))
    return judge_reply(call, reply)


@each_form
@each_way
class TestEveryForm:
    def test_a_healthy_reply_raises_nothing(self, form, stream):
        assert signals(verdict(call_for(form, stream), form.says(stream))) == []

    def test_the_answer_is_read(self, form, stream):
        assert verdict(call_for(form, stream), form.says(stream)).text == ANSWER

    def test_tokens_are_counted(self, form, stream):
        is_only_if_asked = stream and form.api == "openai-chat"
        usage = verdict(call_for(form, stream), form.says(stream)).usage
        assert usage == (None if is_only_if_asked else Usage(12, 9, 21))

    def test_a_cut_answer_fails(self, form, stream):
        assert signals(verdict(call_for(form, stream), form.says(stream, cut=True))) == ["output.truncated"]

    def test_an_empty_answer_fails(self, form, stream):
        assert signals(verdict(call_for(form, stream), form.says(stream, " "))) == ["output.empty"]

    def test_the_judge_names_each_of_the_mocks_faults(self, form, stream):
        call = call_for(form, stream, stream_options={"include_usage": True})
        mock = mock_for(form.api).for_path(call.endpoint.called_at)
        response = ModelResponse((Text(ANSWER),), "stop", Usage(12, 9, 21), form.answers_as or form.model)
        shown = {}
        for name, fault in FAULTS.items():
            is_about_bytes = fault.signal.startswith(("error.", "body.", "output.")) or name == "unfinished-stream"
            if not is_about_bytes:
                continue
            try:
                sent = fault.spoil(GoodReply(mock, call.request, response, call.prompt))
            except DoesNotApply:
                continue
            said = Say(b"".join(sent.pieces), sent.status, {"content-type": sent.content_type, **sent.headers})
            shown[name] = signals(verdict(call, said))[:1]
        shown.pop("flaky")  # for plain text it is an empty answer
        assert {"truncated", "empty", "error-in-200", "cut-body"} <= shown.keys()
        assert shown == {name: [FAULTS[name].signal] for name in shown}


@each_form
class TestEveryStream:
    def test_one_that_stops_early_fails(self, form):
        said = form.says(True, change=lambda events: events[:4])
        assert signals(verdict(call_for(form, True), said)) == ["transport.incomplete"]

    def test_an_error_inside_it_fails(self, form):
        said = form.says(True, change=lambda events: [*events[:4], {"error": "overloaded"}])
        assert signals(verdict(call_for(form, True), said)) == ["error.server"]

    def test_it_is_stored_with_its_deltas_joined(self, form):
        assert json.dumps(ANSWER) in json.dumps(stored(form, form.says(True)))

    def test_it_is_replayed_with_the_same_answer(self, form):
        raw = raw_reply(request_of(form, True), stored(form, form.says(True)), None)
        said = Say(b"".join(raw.pieces), headers={"content-type": raw.content_type})
        assert verdict(call_for(form, True), said).text == ANSWER


def stored(form, said):
    raw = RawReply(200, said.headers["content-type"], {}, [as_bytes(said.body)])
    return stored_reply(request_of(form, True), raw, {}, Redactor(), Scrubber(Secrets()))


def test_a_chunk_that_was_stored_in_base64_is_replayed_as_it_is():
    chunk = {"bytes": "eyJnZW5lcmF0aW9uIjogIkhpIn0=", "p": "abc"}
    assert recorded_api("bedrock").write_event(MEDIA_TYPE, Event("chunk", chunk)) == write_event("chunk", chunk)


@each_way
@pytest.mark.parametrize("name", ["generate", "completions", "fim", "claude", "gpt-oss"])
def test_another_model_fails(name, stream):
    said = FORMS[name].says(stream, model="claude-3-haiku-20240307")
    assert signals(verdict(call_for(FORMS[name], stream), said)) == ["model.unexpected"]


@pytest.mark.parametrize(
    ("requested", "reported", "is_same"),
    [
        ("anthropic.claude-3-haiku-20240307-v1:0:200k", "claude-3-haiku-48k-20240307", True),
        ("us-gov.anthropic.claude-opus-4-6-v1", "claude-opus-4-6", True),
        (f"arn:aws:bedrock:us-east-1:123456789012:inference-profile/{CLAUDE}", "claude-3-5-sonnet-20241022", True),
        (CLAUDE, "claude-3-5-sonnet-20240620", False),
        (CLAUDE, "claude-3-5-haiku-20241022", False),
        ("mistral.mistral-7b-instruct-v0:2", "mistral.mistral-7b-instruct-v0:1", False),
    ],
)
def test_bedrock_names_a_model_otherwise_than_its_id(requested, reported, is_same):
    assert same_model(requested, reported) == is_same


@each_way
@pytest.mark.parametrize(
    ("name", "asks"),
    [
        ("generate", {"format": SCHEMA}),
        ("completions", {"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}}),
        ("completions", {"json_schema": SCHEMA}),
        ("claude", {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}}),
    ],
)
def test_the_requests_schema_holds(name, asks, stream):
    assert (
        signals(verdict(call_for(FORMS[name], stream, **asks), FORMS[name].says(stream)))[0] == "output.missing_field"
    )


def test_json_mode_holds():
    assert signals(verdict(call_for(GENERATE, format="json"), GENERATE.says(False, "Hardware."))) == ["output.not_json"]


@pytest.mark.parametrize(("arguments", "expected"), [({"order": 7}, []), ({"order": "7"}, ["output.wrong_type"])])
def test_claudes_tool_calls_are_held_to_their_schema(arguments, expected):
    tool = {"name": "lookup", "input_schema": {"type": "object", "properties": {"order": {"type": "integer"}}}}
    said = ANTHROPIC.says(False)
    said.body |= {"content": [{"type": "tool_use", "id": "a", "name": "lookup", "input": arguments}]}
    assert signals(verdict(call_for(ANTHROPIC, tools=[tool]), said)) == expected


def test_a_guardrail_is_a_refusal():
    said = ANTHROPIC.says(False)
    said.body["amazon-bedrock-guardrailAction"] = "INTERVENED"
    assert signals(verdict(call_for(ANTHROPIC), said)) == ["output.refused"]


def test_a_guardrail_in_mid_stream_is_a_refusal():
    actions = [{"generation": "No.", "amazon-bedrock-guardrailAction": action} for action in ("INTERVENED", "NONE")]
    said = Say(chunks(*actions), headers={"content-type": MEDIA_TYPE})
    assert signals(verdict(call_for(FORMS["llama"], True), said)) == ["output.refused"]


def test_a_chunk_that_is_not_base64_fails():
    said = Say(write_event("chunk", {"bytes": "?"}), headers={"content-type": MEDIA_TYPE})
    assert signals(verdict(call_for(ANTHROPIC, True), said)) == ["body.not_json"]


def test_novas_cached_tokens_count_as_input():
    body, _ = nova(ANSWER, False, None)
    body["usage"] |= {"cacheReadInputTokenCount": 100, "totalTokens": 121}
    assert verdict(call_for(FORMS["nova"]), Say(body)).usage.input_tokens == 112


def choices(*said):
    """Each is an index, a text and a finish reason."""
    listed = [{"index": index, "text": text, "finish_reason": finish} for index, text, finish in said]
    return {"model": "demo-1", "choices": listed, "usage": USAGE}


def streamed(*said):
    return Say(sse(*map(choices, said)), headers={"content-type": "text/event-stream"})


@pytest.mark.parametrize("several", [{"n": 2}, {"prompt": ["One?", "Two?"]}, {"prompt": [[1, 2], [3]]}])
class TestSeveralChoices:
    def test_their_pieces_are_kept_apart(self, several):
        said = streamed((0, "a", None), (1, "b", None), (1, "d", "stop"), (0, "c", "stop"))
        assert verdict(call_for(COMPLETIONS, True, **several), said).text == "ac"

    def test_each_must_finish(self, several):
        said = streamed((0, "a", "stop"), (1, "b", None))
        assert signals(verdict(call_for(COMPLETIONS, True, **several), said)) == ["transport.incomplete"]

    @pytest.mark.parametrize(
        ("second", "signal"), [(("b", "length"), "output.truncated"), (("", "stop"), "output.empty")]
    )
    def test_a_later_one_can_fail(self, several, second, signal):
        said = Say(choices((0, "a", "stop"), (1, *second)))
        assert signals(verdict(call_for(COMPLETIONS, **several), said)) == [signal]


@each_way
def test_an_echoed_prompt_is_not_the_answer(stream):
    said = COMPLETIONS.says(stream, QUESTION + ANSWER)
    assert verdict(call_for(COMPLETIONS, stream, echo=True), said).text == ANSWER


def test_llama_cpps_own_reply_is_read():
    body = {"content": "Hard", "stop": True, "stop_type": "limit", "tokens_evaluated": 4, "tokens_predicted": 1}
    assert signals(verdict(call_for(COMPLETIONS), Say(body))) == ["output.truncated"]


@pytest.mark.parametrize(
    ("form", "more"),
    [
        (GENERATE, {"prompt": "", "keep_alive": 0}),
        (COMPLETIONS, {"max_tokens": 0, "echo": True}),
        (ANTHROPIC._replace(model="stability.sd3-large-v1:0", body={"prompt": "A cat."}), {}),
        (ANTHROPIC._replace(model=PROFILE, body={"prompt": "A cat."}), {}),
    ],
)
def test_a_request_with_no_answer_to_judge_is_not_read(form, more):
    path, body = form.request(False, **more)
    with pytest.raises(ValueError, match="no "):
        Endpoint("main", form.api, "", called_at=path).wire.read_request(body, path)


@pytest.mark.parametrize(
    ("model", "body"),
    [
        ("amazon.titan-embed-text-v2:0", None),
        ("cohere.embed-english-v3", None),
        ("cohere.rerank-v3-5:0", None),
        (PROFILE, {"inputText": "A cat."}),
    ],
)
def test_an_embedding_is_no_model_call(model, body):
    path, _ = ANTHROPIC._replace(model=model).request(False)
    assert not recorded_api("bedrock").is_model_call("POST", path, body)
    assert recorded_api("bedrock").is_safe_to_repeat("POST", path)


@pytest.mark.parametrize("api", API_NAMES)
@pytest.mark.parametrize("path", ["/api/generate", "/generate", "/v1/completions", "/model/m/invoke"])
def test_a_recording_keeps_its_endpoints_api_which_its_hash_covers(api, path):
    assert api_of(Endpoint("main", api, ""), "POST", path) == api


@pytest.mark.parametrize("form", [GENERATE, COMPLETIONS], ids=["generate", "completions"])
def test_the_malformed_request_has_a_prompt_of_the_wrong_type(form):
    assert json.loads(request_body(call_for(form), malformed=True))["prompt"] == {}


def test_another_server_gets_completions_at_the_usual_path():
    call = call_for(COMPLETIONS._replace(path="/openai/deployments/mine/completions?api-version=1"))
    moved = call.sent_to(Endpoint("other", "openai-chat", "http://127.0.0.1:2", "demo-2"))
    assert moved.recorded.path == "/completions"
    assert verdict(moved, COMPLETIONS.says(False, model="demo-2")).accepted


def test_what_a_message_cannot_hold_is_not_left_out_for_another_api():
    with pytest.raises(ConfigError, match="suffix"):
        call_for(FORMS["fim"]).sent_to(Endpoint("other", "anthropic", "http://127.0.0.1:2", "demo-2"))


PROGRAMS = {
    "generate": """
import ollama
reply = ollama.generate(model=model, prompt=question, stream=stream)
parts = list(reply) if stream else [reply]
text, reason = "".join(part.response for part in parts), parts[-1].done_reason
""",
    "completions": """
import openai
reply = openai.OpenAI(max_retries=0).completions.create(model=model, prompt=question, stream=stream)
parts = [part.choices[0] for part in (reply if stream else [reply])]
text, reason = "".join(part.text for part in parts), parts[-1].finish_reason
""",
    "claude": """
import anthropic
messages = anthropic.AnthropicBedrock(max_retries=0).messages
request = {"model": model, "max_tokens": 300, "messages": [{"role": "user", "content": question}]}
if stream:
    with messages.stream(**request) as events:
        reply = events.get_final_message()
else:
    reply = messages.create(**request)
text, reason = reply.content[0].text, reply.stop_reason
""",
    "llama": """
import boto3
client, request = boto3.client("bedrock-runtime"), {"modelId": model, "body": json.dumps({"prompt": question})}
if stream:
    events = client.invoke_model_with_response_stream(**request)["body"]
    parts = [json.loads(event["chunk"]["bytes"]) for event in events]
else:
    parts = [json.load(client.invoke_model(**request)["body"])]
text, reason = "".join(part["generation"] for part in parts), parts[-1]["stop_reason"]
""",
}
BOTH_WAYS = """
import json, sys
said, model, question = [], *sys.argv[2:]
for stream in (False, True):
    exec(sys.argv[1])
    said.append([text, reason])
json.dump(said, open("said.json", "w"))
"""


@pytest.fixture
def record(repo, server, monkeypatch):
    """Records an official SDK's call, whole and streamed. Returns the arguments that run the program again."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {"DEFAULT_REGION": "eu-west-3", "REGION": "eu-west-3", "EC2_METADATA_DISABLED": "true"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)

    def record(name, **endpoints):
        form = FORMS[name]
        main = repo.endpoint(api=form.api, model=None, error_format="json")
        repo.write("modelseam.contract.yml", {"version": 1, "endpoints": {"main": main, **endpoints}})
        answer_as(server, form)
        command = ["--", sys.executable, "-c", BOTH_WAYS, PROGRAMS[name], form.model, QUESTION]
        assert repo.run("record", *command).signals == []
        return command

    return record


def answer_as(server, form, **how):
    def answer(handler):
        body = server.requests[-1].body
        if not (body.get("prompt") or body.get("messages")):
            return error(400)
        return form.says(body.get("stream") or handler.path.endswith("-stream"), **how)

    server.will(answer)


@pytest.mark.parametrize("name", PROGRAMS)
def test_an_official_sdk_is_recorded_replayed_spoiled_and_probed(repo, server, record, name):
    command = record(name)
    recorded = repo.read("said.json")
    assert repo.run("check", *command).signals == []
    assert repo.read("said.json") == recorded

    repo.text("mock", "--fault", "truncated", *command)
    for text, reason in json.loads(repo.read("said.json")):
        assert "MODELSEAM_BAD_REPLY" in text
        assert reason in ("length", "max_tokens")

    assert repo.run("probe").signals == []
    assert repo.run("gate").status == 0
    answer_as(server, FORMS[name], cut=True)
    assert set(repo.run("probe").signals) == {"output.truncated"}


def test_a_kept_reply_is_judged_again(repo, server, record):
    record("generate")
    repo.policy(keep_raw="1d")
    answer_as(server, GENERATE, cut=True)
    repo.run("probe")
    assert repo.run("replay", "1").signals == ["output.truncated"]


def test_loading_a_model_does_not_fail_record(repo, server):
    repo.write("modelseam.contract.yml", {"version": 1, "endpoints": {"main": repo.endpoint(api="ollama")}})
    server.will(Say({"model": "demo-1", "response": "", "done": True, "done_reason": "load"}))
    assert repo.run("record", "--", sys.executable, "-c", "import ollama; ollama.generate('demo-1')").status == 0


def test_compare_sends_each_model_a_body_that_it_takes(repo, server, serve, record):
    other = serve()
    other.will(chat(ANSWER))
    record("claude", other=repo.endpoint(url=other.url))

    def answer(handler):
        if handler.path.endswith("/converse"):
            return Say(nova(ANSWER, False, None)[0])
        return ANTHROPIC.says(
            handler.path.endswith("-stream"), model="claude-opus-4-6" if "opus" in handler.path else None
        )

    server.will(answer)
    candidates = ["--model", "anthropic.claude-opus-4-6-v1", "--model", "amazon.nova-lite-v1:0", "--with", "other"]
    assert repo.run("compare", *candidates, "--samples", "1").status == 0
    paths = {request.path for request in server.requests}
    assert "/model/anthropic.claude-opus-4-6-v1/invoke" in paths
    assert {path for path in paths if "nova" in path} == {"/model/amazon.nova-lite-v1%3A0/converse"}
    assert other.requests[0].body["messages"] == [{"role": "user", "content": QUESTION}]
