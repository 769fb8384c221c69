"""boto3 reads our mock, our requests and signatures match its own, and a boto3 program runs under both."""

import asyncio
import base64
import json
import os
import sys
from contextlib import suppress
from datetime import UTC, datetime

import boto3
import pytest
from botocore.config import Config
from botocore.eventstream import EventStreamBuffer
from botocore.exceptions import ClientError, EventStreamError
from hypothesis import given, settings
from hypothesis import strategies as st
from support import GOOD, KEY, SCHEMA, VALUE, VARS, Say, judged, mock_session, signals

import modelseam
from modelseam.apis.anthropic.schema import supported_schema
from modelseam.apis.bedrock.frames import MEDIA_TYPE, BrokenFrame, read_frames, write_event, write_frame
from modelseam.calling.client import Client
from modelseam.calling.transport.targets import live_target
from modelseam.contract.project import find_files, read_project
from modelseam.faults.table import FAULTS

MODEL = "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.demo.model-v1:0"
SYSTEM, USER = "Be brief.\n", "Answer in JSON.\nQuestion: is 2+2 4?\n"
PNG, PDF = b"\x89PNG\r\n\x1a\n\xfb\xff an image", b"%PDF-1.7 a document"
TOKEN = "a-dummy/session+token"
USAGE = {"inputTokens": 12, "outputTokens": 9, "totalTokens": 21}
LOOKUP = {"type": "object", "required": ["order"], "properties": {"order": {"type": "integer"}}}
MODES = {
    "text": ({}, {}),
    "tool": (
        {"tool": "report"},
        {
            "toolConfig": {
                "tools": [{"toolSpec": {"name": "report", "inputSchema": {"json": SCHEMA}}}],
                "toolChoice": {"tool": {"name": "report"}},
            }
        },
    ),
    "native": (
        {"native_schema": True},
        {
            "outputConfig": {
                "textFormat": {
                    "type": "json_schema",
                    "structure": {
                        "jsonSchema": {
                            "name": "answer",
                            "schema": json.dumps(supported_schema(SCHEMA), separators=(",", ":")),
                        }
                    },
                }
            }
        },
    ),
}
each_way = pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"])


@pytest.fixture(autouse=True)
def dummy_credentials(repo, monkeypatch):
    """With these, botocore reads no file and asks no server."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    variables = {
        "AWS_ACCESS_KEY_ID": "AKIADUMMYDUMMYDUMMY0",
        "AWS_SECRET_ACCESS_KEY": "a-dummy-secret",
        "AWS_SESSION_TOKEN": TOKEN,
        "AWS_DEFAULT_REGION": "eu-west-3",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "BOTO_CONFIG": os.devnull,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def bedrock(url):
    return boto3.client("bedrock-runtime", endpoint_url=url, config=Config(retries={"total_max_attempts": 1}))


def converse(url, stream, messages=None, **options):
    """The reply's blocks, its stop reason and its total of tokens."""
    messages = messages or [{"role": "user", "content": [{"text": USER}]}]
    if not stream:
        reply = bedrock(url).converse(modelId=MODEL, messages=messages, **options)
        return reply["output"]["message"]["content"], reply["stopReason"], reply["usage"]["totalTokens"]
    *events, stop, metadata = bedrock(url).converse_stream(modelId=MODEL, messages=messages, **options)["stream"]
    deltas = [event["contentBlockDelta"]["delta"] for event in events if "contentBlockDelta" in event]
    if "contentBlockStart" in events[1]:
        arguments = json.loads("".join(delta["toolUse"]["input"] for delta in deltas))
        block = {"toolUse": events[1]["contentBlockStart"]["start"]["toolUse"] | {"input": arguments}}
    else:
        block = {"text": "".join(delta["text"] for delta in deltas)}
    return [block], stop["messageStop"]["stopReason"], metadata["metadata"]["usage"]["totalTokens"]


def says(*blocks, stream=False):
    stop = {"stopReason": "tool_use" if "toolUse" in blocks[-1] else "end_turn"}
    if not stream:
        return Say({"output": {"message": {"role": "assistant", "content": blocks}}, **stop, "usage": USAGE})
    events = [("messageStart", {"role": "assistant"})]
    for index, block in enumerate(blocks):
        place, deltas = {"contentBlockIndex": index}, [block]
        if call := block.get("toolUse"):
            start = {"toolUse": {"toolUseId": call["toolUseId"], "name": call["name"]}}
            events.append(("contentBlockStart", {**place, "start": start}))
            deltas = [{"toolUse": {"input": piece}} for piece in json.dumps(call["input"])]
        elif thought := block.get("reasoningContent"):
            deltas = [{"reasoningContent": {key: value}} for key, value in thought["reasoningText"].items()]
        events += [("contentBlockDelta", {**place, "delta": delta}) for delta in deltas] + [("contentBlockStop", place)]
    events += [("messageStop", stop), ("metadata", {"usage": USAGE})]
    return Say(b"".join(write_event(*event) for event in events), headers={"content-type": MEDIA_TYPE})


def contract(repo, stream=False, answer=None, **endpoint):
    return repo.contract(main={"api": "bedrock", "model": MODEL, "stream": stream, **endpoint}, answer=answer)


@each_way
@pytest.mark.parametrize("mode", MODES)
def test_boto3_reads_the_mock_and_sends_what_we_send(repo, server, stream, mode):
    fields, options = MODES[mode]
    options = {"system": [{"text": SYSTEM}], "inferenceConfig": {"maxTokens": 300}, **options}
    repo.write("prompts/system.txt", SYSTEM)
    params = {"inferenceConfig": {"maxTokens": 300}}
    contract(repo, stream, {"system": "prompts/system.txt", **fields}, params=params).pin(GOOD)
    with mock_session().open() as mock:
        [block], stop, tokens = converse(mock.url, stream, **options)
    assert (block["toolUse"]["input"] if mode == "tool" else json.loads(block["text"])) == VALUE
    assert (stop, tokens, mock.findings) == ("tool_use" if mode == "tool" else "end_turn", 2, [])

    server.will(Say({"message": "No."}, 400))
    repo.run("probe")
    with suppress(ClientError):
        converse(server.url, stream, **options)
    ours, theirs = server.requests
    assert (ours.path, ours.body, ours.headers["authorization"]) == (theirs.path, theirs.body, f"Bearer {KEY}")


def test_boto3_takes_what_render_gives_and_accept_takes_what_it_returns(repo):
    repo.write("photo.png", PNG)
    repo.write("prompts/photo.yml", {"messages": [{"role": "user", "content": [{"text": "Hi."}, {"media": "photo"}]}]})
    case = {"files": {"photo": "photo.png"}}
    contract(repo, answer={"file": "prompts/photo.yml", "cases": {"parcel": case}}).pin(GOOD)
    seam = modelseam.load()
    request = seam.render("answer", {"photo": modelseam.Media(PNG)})
    assert request.messages[0]["content"][1]["image"]["source"] == {"bytes": PNG}
    options = {"modelId": request.model, "messages": request.messages, **request.params}
    with mock_session().open() as mock:
        client = bedrock(mock.url)
        for reply in (client.converse(**options), list(client.converse_stream(**options)["stream"])):
            result = seam.accept(request, reply)
            assert (result.value, result.findings) == (VALUE, ())
        for fault, signal in {"quota": "error.quota", "auth": "error.auth", "error-in-200": "error.server"}.items():
            mock.fail(fault)
            with pytest.raises(ClientError) as raised:
                list(client.converse_stream(**options)["stream"])
            assert seam.accept(request, raised.value).signal == signal


@each_way
def test_a_tool_loop_with_media_and_reasoning_matches_boto3s(repo, server, stream):
    repo.write("photo.png", PNG)
    repo.write("terms.pdf", PDF)
    content = [{"text": "Where is it?"}, {"media": "photo"}, {"media": "terms"}]
    repo.write("prompts/answer.yml", {"messages": [{"role": "user", "content": content}]})
    case = {"files": {"photo": "photo.png", "terms": "terms.pdf"}, "tool_results": {"lookup": "sent"}}
    tools = {"lookup": {"description": "Finds an order.", "schema": LOOKUP}}
    contract(repo, stream, {"file": "prompts/answer.yml", "tools": tools, "cases": {"late": case}})
    (repo.path / "prompts/answer.txt").unlink()
    thought = {"reasoningContent": {"reasoningText": {"text": "Look it up.", "signature": "c2ln"}}}
    call = {"toolUse": {"toolUseId": "tooluse_1", "name": "lookup", "input": {"order": 7}}}
    server.will(says(thought, call, stream=stream), says({"text": GOOD}, stream=stream))
    assert repo.run("record").status == 0

    document = {"format": "pdf", "name": "Document 1", "source": {"bytes": PDF}}
    image = {"format": "png", "source": {"bytes": PNG}}
    question = {"role": "user", "content": [{"text": "Where is it?"}, {"image": image}, {"document": document}]}
    result = {"role": "user", "content": [{"toolResult": {"toolUseId": "tooluse_1", "content": [{"text": "sent"}]}}]}
    messages = [question, {"role": "assistant", "content": [thought, call]}, result]
    spec = {"name": "lookup", "description": "Finds an order.", "inputSchema": {"json": LOOKUP}}
    options = {"toolConfig": {"tools": [{"toolSpec": spec}]}}
    converse(server.url, stream, messages, **options)
    assert server.requests[1].body == server.requests[2].body

    with mock_session().open() as mock:
        [block], stop, _ = converse(mock.url, stream, [question], **options)
        assert (block["toolUse"]["input"], stop) == ({"order": 7}, "tool_use")
        assert converse(mock.url, stream, messages, **options)[0] == [{"text": GOOD}]
    assert repo.run("check").report["verdict"] == "pass"


@each_way
def test_boto3_raises_the_mocks_faults_as_bedrocks_own(repo, stream):
    contract(repo, stream).pin(GOOD)
    names = {
        "rate-limit": "ThrottlingException",
        "quota": "ThrottlingException",
        "auth": "AccessDeniedException",
        "model-not-found": "ResourceNotFoundException",
        "bad-request": "ValidationException",
        "server-error": "InternalServerException",
    }
    with mock_session().open() as mock:
        for fault, name in names.items():
            mock.fail(fault)
            with pytest.raises(ClientError) as raised:
                converse(mock.url, stream)
            assert type(raised.value).__name__ == name
        mock.fail("truncated")
        assert converse(mock.url, stream)[1] == "max_tokens"
        mock.fail("error-in-200")
        with pytest.raises(EventStreamError, match="internalServerException"):
            converse(mock.url, stream=True)


@each_way
def test_the_judge_names_each_of_the_mocks_faults(repo, stream):
    contract(repo, stream).pin(GOOD)
    session, shown = mock_session(), {}
    project = read_project(find_files(None, None, {}))
    with session.open() as mock:
        client = Client(project, mock_url=lambda: mock.url)
        [(call, _)] = session.pinned
        for name in FAULTS.keys() - {"unreachable", "timeout", "too-large", "no-usage"}:
            mock.fail(name)
            target = client.target(call.endpoint)
            attempt = client.judge(call, client.post(call, target), target)
            if mock.calls[-1].fault:
                shown[name] = signals(attempt.judged)[:1]
        client.close()
    assert len(shown) > 25
    assert shown == {name: [FAULTS[name].signal] for name in shown}


@pytest.mark.parametrize("token", [TOKEN, None])
def test_our_signature_is_boto3s(repo, server, monkeypatch, token):
    monkeypatch.setenv("AWS_SESSION_TOKEN", token or "")
    monkeypatch.setattr("botocore.auth.get_current_datetime", lambda: datetime(2027, 1, 2, tzinfo=UTC))
    server.will(says({"text": GOOD}))
    assert contract(repo, key_env=None).run("probe").status == 0

    # The same JSON, in the bytes that we send.
    body = json.dumps(server.requests[0].body, separators=(",", ":")).encode()
    client = boto3.Session().client("bedrock-runtime", endpoint_url=server.url)
    client.meta.events.register("before-sign.*.*", lambda request, **_: setattr(request, "data", body))
    client.converse(modelId=MODEL, **server.requests[0].body)
    ours, theirs = (request.headers for request in server.requests)
    assert "/20270102/eu-west-3/bedrock/aws4_request" in ours["authorization"]
    for name in ("authorization", "x-amz-date", "x-amz-security-token"):
        assert ours.get(name) == theirs.get(name)


def test_the_region_in_the_url_is_the_one_signed_for(repo):
    contract(repo, key_env=None, url="https://bedrock-runtime.us-gov-west-1.amazonaws.com")
    read = read_project(find_files(None, None, {})).contract
    target = live_target(read, read.endpoints["main"]).with_signer().signed("POST", b"{}")
    assert "/us-gov-west-1/bedrock/" in target.headers["authorization"]


def test_the_region_may_come_from_the_variable_that_other_sdks_read(repo, server, monkeypatch):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    monkeypatch.setenv("AWS_REGION", "ap-south-1")
    server.will(says({"text": GOOD}))
    contract(repo, key_env=None).run("probe")
    assert "/ap-south-1/bedrock/" in server.requests[0].headers["authorization"]


def test_the_library_signs_too_and_an_echoed_token_is_redacted(repo, server):
    server.will(Say({"message": f"Wrong signature for x-amz-security-token:{TOKEN}"}, 403))
    ran = contract(repo, key_env=None).run("probe")
    assert (ran.signals, TOKEN in ran.out, TOKEN.encode() in repo.everything_written()) == (
        ["error.auth"],
        False,
        False,
    )
    seam = modelseam.load()
    for outcome in (seam.ask("answer", VARS), asyncio.run(seam.aask("answer", VARS))):
        assert "x-amz-security-token:[redacted]" in outcome.findings[0].message
    assert [request.headers["x-amz-security-token"] for request in server.requests] == [TOKEN] * 3


@pytest.mark.parametrize(
    ("unset", "words"),
    [
        ("AWS_ACCESS_KEY_ID", "no AWS credentials"),
        ("AWS_SECRET_ACCESS_KEY", "could not be read"),
        ("AWS_DEFAULT_REGION", "region"),
    ],
)
def test_what_signing_lacks_is_named_before_any_call(repo, server, monkeypatch, unset, words):
    monkeypatch.delenv(unset)
    [(file, line, message)] = contract(repo, key_env=None).run("probe").errors
    assert (file, bool(line), words in message, server.requests) == ("modelseam.contract.yml", True, True, [])


def test_check_needs_no_botocore(repo, monkeypatch):
    contract(repo, key_env=None).pin(GOOD)
    monkeypatch.setitem(sys.modules, "botocore.session", None)
    assert repo.run("check").status == 0
    assert "install modelseam[aws]" in repo.run("probe").errors[0][2]


PROGRAM = """
import sys, boto3
client = boto3.client("bedrock-runtime")
request = {"modelId": sys.argv[1], "messages": [{"role": "user", "content": [{"text": sys.argv[2]}]}]}
whole = client.converse(**request)["output"]["message"]["content"][0]["text"]
events = client.converse_stream(**request)["stream"]
assert whole == "".join(each["contentBlockDelta"]["delta"]["text"] for each in events if "contentBlockDelta" in each)
open("said.txt", "w", encoding="utf-8").write(whole)
"""


def test_an_unchanged_boto3_program_runs_under_the_mock(repo, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    contract(repo, key_env="AWS_BEARER_TOKEN_BEDROCK").pin(GOOD)
    assert repo.run("check", "--", sys.executable, "-c", PROGRAM, MODEL, USER).status == 0
    assert repo.read("said.txt") == GOOD


@pytest.mark.parametrize("key_env", ["DEMO_KEY", None], ids=["key", "signed"])
def test_an_unchanged_boto3_program_is_recorded_replayed_and_probed(repo, server, key_env):
    endpoint = repo.endpoint(api="bedrock", model=None, key_env=key_env)
    repo.write("modelseam.contract.yml", {"version": 1, "endpoints": {"main": endpoint}})
    command = ["--", sys.executable, "-c", PROGRAM, MODEL]
    server.will(lambda handler: says({"text": "Four."}, stream=handler.path.endswith("-stream")))
    assert repo.run("record", *command, "2+2?").status == 0
    (repo.path / "said.txt").unlink()
    assert repo.run("check", *command, "2+2?").status == 0
    assert (repo.read("said.txt"), len(server.requests)) == ("Four.", 2)
    assert "mock.unmatched" in repo.run("check", *command, "2+3?").signals
    assert (repo.run("probe").status, len(server.requests)) == (0, 4)
    start = f"Bearer {KEY}" if key_env else "AWS4-HMAC-SHA256 Credential=AKIADUMMYDUMMYDUMMY0/"
    assert all(request.headers["authorization"].startswith(start) for request in server.requests)
    assert TOKEN.encode() not in repo.everything_written()


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.dictionaries(st.text(min_size=1, max_size=20), st.text(max_size=50), max_size=3), st.binary(), st.data())
def test_botocore_reads_our_frames_and_we_notice_any_damage(headers, payload, data):
    frame, buffer = write_frame(headers, payload), EventStreamBuffer()
    buffer.add_data(frame)
    for read in (next(buffer), next(read_frames(frame))):
        assert (read.headers, read.payload) == (headers, payload)
    at = data.draw(st.integers(1, len(frame) - 1))
    for damaged in (frame[:at], frame[:at] + bytes([frame[at] ^ 1]) + frame[at + 1 :]):
        with pytest.raises(BrokenFrame):
            list(read_frames(damaged))


def test_reasoning_in_pieces_of_base64_is_joined_as_bytes():
    pieces = [{"reasoningContent": {"redactedContent": base64.b64encode(piece).decode()}} for piece in (b"a", b"bc")]
    events = [write_event("contentBlockDelta", {"delta": delta}) for delta in [*pieces, {"text": GOOD}]]
    body = b"".join(events) + write_event("messageStop", {"stopReason": "end_turn"})
    thought, _ = judged(body, api="bedrock", stream=True).message.parts
    assert thought.data == {"reasoningContent": {"redactedContent": base64.b64encode(b"abc").decode()}}
