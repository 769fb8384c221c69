"""Streams are judged whole. No split changes the verdict, and no bytes make the judge raise."""

import json
import time

import pytest
import sseclient
from hypothesis import given, settings
from hypothesis import strategies as st
from support import APIS, GOOD, VALUE, delta, judged, signals, sse

import modelseam
from modelseam.apis import mock_for
from modelseam.judge.events import Events
from modelseam.messages import ModelRequest, ModelResponse, Text, ToolCall

USAGE = {"usage": {"total_tokens": 21}}
WHOLE = sse(delta(GOOD[:9]), delta(GOOD[9:]), delta(finish="stop", **USAGE), "[DONE]")


def good_response(tool):
    part = ToolCall("call_1", tool, VALUE) if tool else Text(GOOD)
    return ModelResponse((part,), "stop", modelseam.Usage(12, 9, 21), "demo-1")


def stream_of(api, tool=None):
    request = ModelRequest("demo-1", (), params={"stream_options": {"include_usage": True}}, stream=True)
    return b"".join(mock_for(api).events(good_response(tool), request))


@pytest.mark.parametrize(
    "body",
    [
        WHOLE.replace(b"\n", b"\r\n"),
        WHOLE.replace(b"\n", b"\r"),
        WHOLE.replace(b"\n\n", b"\n"),
        WHOLE.replace(b"data: ", b"data:"),
        WHOLE.rstrip(),
        b"\xef\xbb\xbf" + WHOLE,
        b"retry: 5\nid: 1\n\nevent: ping\ndata: 12:00\n\ndata:\n\n" + WHOLE,
    ],
    ids=["crlf", "cr", "no-blank-lines", "no-space", "no-last-newline", "bom", "keep-alives"],
)
def test_framings_that_real_servers_use(body):
    result = judged(body, stream=True)
    assert (result.value, signals(result)) == (VALUE, [])


def test_an_emoji_split_between_deltas_is_rejoined():
    assert judged(sse(delta("\ud83d"), delta("\udc4d", "stop")), stream=True, schema=None).value == "👍"


@pytest.mark.parametrize(
    ("body", "signal"),
    [
        (sse(delta(GOOD)), "transport.incomplete"),
        (sse(delta(GOOD, "stop")) + b'data: {"usage": {"tot', "transport.incomplete"),
        (sse(delta(GOOD), '{"lost": ', delta(finish="stop")), "body.not_json"),
        (sse(delta(GOOD, "stop"), {"error": {"code": 429}}, "[DONE]"), "error.rate_limit_no_retry_after"),
        (sse(delta(GOOD)) + b"event: error\ndata: upstream died\n\ndata: [DONE]\n\n", "error.server"),
        (sse(delta(GOOD, "length"), delta(finish="stop")), "output.truncated"),
        (sse(delta(GOOD, "error"), delta(finish="stop")), "error.server"),
        (sse("[DONE]"), "output.empty"),
        (b"<html><body>Restarting</body></html>", "body.html"),
    ],
    ids=range(9),
)
def test_a_cut_or_failed_stream_is_never_a_value(body, signal):
    result = judged(body, stream=True)
    assert (signals(result), result.valid) == ([signal], False)


@pytest.mark.parametrize("tool", [None, "report"])
@pytest.mark.parametrize("api", APIS)
def test_no_prefix_of_a_stream_gives_another_value(api, tool):
    body = stream_of(api, tool)
    assert judged(body, api=api, stream=True, tool=tool).value == VALUE
    endings = {"openai-chat": b'"finish_reason": "', "ollama": b'"done": true', "anthropic": b'"stop_reason": "'}
    ending = body.rindex(endings.get(api, b"data: "))
    for length in range(0, ending, 7):
        assert not judged(body[:length], api=api, stream=True, tool=tool).valid, body[:length]


@pytest.mark.parametrize("api", APIS)
@settings(max_examples=20)
@given(data=st.data())
def test_no_split_into_reads_changes_the_verdict(repo, server, api, data):
    whole = stream_of(api).replace(b"\n", data.draw(st.sampled_from([b"\n", b"\r\n"])))
    body = whole[: data.draw(st.sampled_from([len(whole), len(whole) // 2]))]
    edges = sorted(data.draw(st.sets(st.integers(1, len(body) - 1), max_size=12)))

    def drip(handler):
        kind = mock_for(api).stream_type
        handler.wfile.write(
            f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\n".encode()
            + b"transfer-encoding: chunked\r\nconnection: close\r\n\r\n"
        )
        for start, end in zip([0, *edges], [*edges, len(body)], strict=True):
            handler.wfile.write(b"%x\r\n%s\r\n" % (end - start, body[start:end]))
        handler.wfile.write(b"0\r\n\r\n")

    server.will(drip)
    result = repo.contract(main={"api": api, "stream": True}).run("probe").report["results"][0]
    in_one_piece = judged(body, api=api, stream=True)
    assert (result.get("value"), signals(result)) == (in_one_piece.value, signals(in_one_piece))


VOCABULARY = """choices delta message content error type index tool_calls function name arguments finish_reason usage
model text candidates parts functionCall args output item response status done details code message_start message_delta
content_block content_block_delta content_block_start response.completed response.output_text.delta total_tokens"""
WORDS = VOCABULARY.split()
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=4),
    max_leaves=12,
)


@given(
    api=st.sampled_from([*APIS, "custom"]),
    status=st.sampled_from([200, 200, 400, 429, 503]),
    body=st.binary(max_size=60)
    | ANY_JSON.map(json.dumps)
    | st.lists(ANY_JSON, max_size=3).map(lambda each: sse(*each)),
    stream=st.booleans(),
)
@settings(max_examples=600)
def test_no_bytes_make_the_judge_raise(api, status, body, stream):
    result = judged(body, api=api, status=status, stream=stream and api != "custom")
    assert result.findings
    assert not result.valid


@given(api=st.sampled_from(APIS), tool=st.sampled_from([None, "report"]), data=st.data())
@settings(max_examples=400)
def test_no_damage_to_one_field_makes_the_judge_raise(api, tool, data):
    events = list(Events(stream_of(api, tool)))
    stream = data.draw(st.booleans())
    parent = document = events if stream else [mock_for(api).whole(good_response(tool))]
    while True:
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        if not (parent[key] and isinstance(parent[key], dict | list)) or data.draw(st.integers(0, 4)) == 0:
            break
        parent = parent[key]
    parent[key] = data.draw(ANY_JSON)
    body = sse(*map(json.dumps, document)) if stream else json.dumps(document[0])
    result = judged(body, api=api, stream=stream, tool=tool)
    assert result.valid or result.findings


@given(
    values=st.lists(st.dictionaries(st.just("text"), st.text()), min_size=1, max_size=4),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    indent=st.sampled_from([None, 1]),
)
def test_the_parser_agrees_with_sseclient(values, newline, indent):
    events = [json.dumps(value, ensure_ascii=False, indent=indent).split("\n") for value in values]
    body = "".join(
        f": note{newline}" + "".join(f"data: {line}{newline}" for line in lines) + newline for lines in events
    )
    theirs = [json.loads(event.data) for event in sseclient.SSEClient(iter([body.encode()])).events()]
    assert list(Events(body.encode())) == theirs == values


def test_the_first_token_is_not_the_first_byte(repo, server):
    def late_start(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n: hello\n\n" + sse(delta("")))
        time.sleep(0.3)
        handler.wfile.write(WHOLE)

    server.will(late_start)
    repo.contract(main={"stream": True}, limits={"first_token": "200ms"})
    result = repo.run("probe").report["results"][0]
    assert signals(result) == ["transport.slow"]
    assert 300 <= result["first_token_ms"] <= result["latency_ms"]


def test_an_error_event_is_named_though_the_server_then_hangs_up(repo, server):
    event = sse({"error": {"code": "insufficient_quota"}})
    head = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"
    server.will(lambda handler: handler.wfile.write(head + b"%x\r\n%s\r\n" % (len(event), event)))
    repo.contract(main={"stream": True})
    assert modelseam.load().ask("answer", {"question": "?"}).signal == "error.quota"


@pytest.mark.parametrize(
    "event", [{"x_groq": {"error": "over_capacity"}}, {"code": 500, "message": "x"}, {"detail": "x"}]
)
def test_an_error_of_any_shape_ends_a_stream(event):
    assert signals(judged(sse(delta("The sea"), event, "[DONE]"), stream=True, schema=None)) == ["error.server"]


def test_an_index_names_a_choice_only_when_several_were_asked_for():
    body = sse(*({"choices": [{"index": n, "delta": {"content": word}}]} for n, word in enumerate("ab")), "[DONE]")
    assert [judged(body, stream=True, schema=None, params=params).value for params in ({}, {"n": 2})] == ["ab", "a"]


def test_a_closing_message_is_not_said_twice():
    closing = {"choices": [{"delta": {}, "message": {"content": GOOD}, "finish_reason": "stop"}]}
    assert [judged(sse(*events), stream=True).value for events in ([delta(GOOD), closing], [closing])] == [VALUE] * 2


@pytest.mark.parametrize(
    "fragments",
    [
        [("t", "{}"), (None, GOOD)],
        [("t", {}), (None, GOOD[:5]), (None, GOOD[5:])],
        [("t", GOOD[:5]), (None, GOOD[5:]), ("t", GOOD)],
        [("t", GOOD[:5]), ("t", GOOD[5:])],
        [("t", GOOD), ("t", GOOD)],
    ],
    ids=["placeholder", "object first", "sent again", "name each time", "twice, with no index"],
)
def test_the_ways_that_servers_stream_a_tool_call(fragments):
    calls = [{"id": str(n), "function": {"name": name, "arguments": text}} for n, (name, text) in enumerate(fragments)]
    body = sse(*({"choices": [{"delta": {"tool_calls": [call]}}]} for call in calls), "[DONE]")
    assert judged(body, stream=True, tool="t").value == VALUE
