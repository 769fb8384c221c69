"""One reply in, one named root cause out."""

import json

import pytest
from support import GOOD, VALUE, chat_body, judged, signals

from modelseam.model_names import same_model

HTML = "<!DOCTYPE html><html><head><title>Just a moment</title></head></html>"


@pytest.mark.parametrize(
    ("text", "signal"),
    [
        ("", "output.empty"),
        (" \n", "output.empty"),
        (None, "output.empty"),
        ("Yes.", "output.not_json"),
        ("See [1] for more.", "output.not_json"),
        ('{"answer": {"inner": 1}, "confidence": ', "output.not_json"),
        ('Here: {"answer": {"inner": 1}, "confidence": ', "output.not_json"),
        (GOOD + GOOD, "output.not_json"),
        (GOOD + "}", "output.not_json"),
        ('{"answer": "a", "confidence": NaN}', "output.not_json"),
        ('{"answer": "a", "confidence": 1e999}', "output.not_json"),
        ('{"answer": "a", "answer": "b", "confidence": 1}', "output.not_json"),
        ('{"answer": "\\ud800", "confidence": 1}', "output.not_json"),
        ("[" * 5000 + "]" * 5000, "output.not_json"),
        ("```json\n{not json}\n```", "output.not_json"),
        (f"<think>unfinished {GOOD}", "output.not_json"),
        (f"```json\n{GOOD}\n```", "output.wrapped"),
        (f"Sure!\n```\n{GOOD}\n```\nBye", "output.wrapped"),
        (f"{GOOD} Hope that helps.", "output.wrapped"),
        (f"<think>{{</think>{GOOD}", "output.wrapped"),
        ('{"answer": "a"}', "output.missing_field"),
        ('{"answer": 1, "confidence": 1}', "output.wrong_type"),
        ("null", "output.wrong_type"),
        ('{"answer": "a", "confidence": 2}', "output.invalid"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_output(text, signal):
    result = judged(chat_body(text))
    assert (signals(result), result.valid, result.value) == ([signal], False, None)


def test_schema_faults_come_in_order_with_their_paths():
    schema = {"required": ["a"], "properties": {"b": {"maximum": 1}, "c": {"items": {"type": "string"}}}}
    result = judged(chat_body('{"b": 2, "c": [1]}'), schema=schema)
    assert signals(result) == ["output.missing_field", "output.wrong_type", "output.invalid"]
    assert [each.message.split()[0] for each in result.findings] == ["$.a", "$.c[0]:", "$.b:"]


@pytest.mark.parametrize(("text", "signal"), [("7", "output.wrong_type"), ("{}", "output.missing_field")])
def test_an_optional_field_is_explained_by_its_real_branch(text, signal):
    schema = {"anyOf": [{"type": "object", "required": ["a"]}, {"type": "null"}]}
    assert signals(judged(chat_body(text), schema=schema)) == [signal]


@pytest.mark.parametrize(
    "form",
    ["```json\n{}\n```", "```\r\n{}\r\n```\n", "~~~JSON\n{}\n~~~", "```{}```", "<think>x</think>\n```json\n{}\n```"],
)
def test_unwrap_takes_one_fence_and_a_think_block(form):
    assert judged(chat_body(form.format(GOOD)), unwrap=True).value == VALUE


@pytest.mark.parametrize("form", ["Sure: ```json\n{0}\n```", "```json\n{0}\n```\n```json\n{0}\n```"])
def test_unwrap_takes_no_more_than_that(form):
    assert not judged(chat_body(form.format(GOOD)), unwrap=True).valid


def test_text_is_the_value_as_sent():
    assert judged(chat_body(" hi\n"), schema=None).value == " hi\n"


@pytest.mark.parametrize(
    ("status", "body", "signal"),
    [
        (200, "", "body.empty"),
        (200, HTML, "body.html"),
        (200, "OK", "body.not_json"),
        (200, b'{"choices": "\xff"}', "body.not_json"),
        (200, 'data: {"choices": []}\n\n', "body.not_json"),
        (200, {"choices": []}, "body.missing_field"),
        (200, {"choices": [{"text": "completions, not chat"}]}, "body.missing_field"),
        (200, {"choices": [{"message": {"text": "renamed"}}]}, "body.missing_field"),
        (200, {"choices": [{"message": {"content": 7}}]}, "body.wrong_type"),
        (200, '{"choices": [{"message": {"content": "a", "content": "b"}}]}', "body.not_json"),
        (200, {"choices": [{"finish_reason": "content_filter"}]}, "output.refused"),
        (200, {"error": "the backend fell over"}, "error.server"),
        (200, {"error": {"code": "401", "message": "no"}}, "error.auth"),
        (200, {"error": {"message": "Rate limit reached"}}, "error.rate_limit_no_retry_after"),
        (200, {"code": 402, "msg": "pay up", "success": False}, "error.quota"),
        (200, {"object": "error", "message": "too long", "code": 400}, "error.bad_request"),
        (200, "[" + "[]," * 2**21 + "[]]", "transport.too_large"),
        (302, "", "transport.redirect"),
        (400, {"error": {"code": "content_filter"}}, "output.refused"),
        (400, {"error": "Incorrect API key provided: xa***"}, "error.auth"),
        (400, {"error": {"message": "demo-1 is not a valid model ID", "code": 400}}, "error.model_not_found"),
        (400, {"error": {"message": "This model does not support tools"}}, "error.bad_request"),
        (400, [{"error": {"details": [{"reason": "API_KEY_INVALID"}]}}], "error.auth"),
        (401, HTML, "error.auth"),
        (403, HTML, "body.html"),
        (403, {"error": {"message": "flagged", "metadata": {"flagged_input": "x"}}}, "output.refused"),
        (403, {"error": {"message": "Key limit exceeded"}}, "error.quota"),
        (404, "404 page not found", "error.bad_request"),
        (404, {"error": 'model "x" not found, try pulling it first'}, "error.model_not_found"),
        (404, {"error": {"code": "DeploymentNotFound"}}, "error.model_not_found"),
        (408, "", "error.server"),
        (413, {"error": {"code": "rate_limit_exceeded"}}, "error.bad_request"),
        (429, HTML, "error.rate_limit_no_retry_after"),
        (429, {"error": {"message": "Rate limit exceeded: free-models-per-day"}}, "error.quota"),
        (
            429,
            {"error": {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}},
            "error.quota",
        ),
        (
            429,
            {"error": {"message": "You exceeded your current quota; check billing"}},
            "error.rate_limit_no_retry_after",
        ),
        (500, {"error": {"type": "invalid_request_error"}}, "error.server"),
        (500, {"error": "error parsing tool call: raw='{'"}, "output.no_tool_call"),
        (502, HTML, "error.server"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_errors_and_bodies_are_named_by_cause(status, body, signal):
    assert signals(judged(body, status=status)) == [signal]


@pytest.mark.parametrize(
    "body",
    [
        b"\xef\xbb\xbf" + json.dumps(chat_body()).encode(),
        chat_body(error=None),
        chat_body(error={"code": 0, "message": ""}),
        chat_body(finish=None),
        chat_body(logprob=float("-inf")),
        json.dumps(chat_body()).replace("{", '{"id": "a", "id": "b", ', 1),
        chat_body(tokens=(12.0, 9.0)),
    ],
    ids=range(7),
)
def test_odd_but_good_bodies(body):
    result = judged(body)
    assert (result.value, signals(result)) == (VALUE, [])


@pytest.mark.parametrize(
    ("headers", "error", "wait"),
    [
        ({"retry-after": "2.5"}, {}, 2.5),
        ({"retry-after": "9", "retry-after-ms": "150"}, {}, 0.15),
        ({"retry-after": "Fri, 01 Jan 2100 00:00:30 GMT", "date": "Fri, 01 Jan 2100 00:00:00 GMT"}, {}, 30),
        ({"retry-after": "Thu, 01 Jan 2015 00:00:00 GMT"}, {}, 0),
        (
            {
                "x-ratelimit-reset-tokens": "1m2s",
                "x-ratelimit-reset-requests": "9h",
                "x-ratelimit-remaining-requests": "5",
            },
            {},
            62,
        ),
        ({"x-ratelimit-reset": "1800000007000"}, {}, 7),
        ({}, {"details": [{"retryDelay": "1.5s"}]}, 1.5),
        ({}, {"message": "Please try again in 820ms."}, 0.82),
        ({}, {"message": "Please retry after 6 seconds."}, 6),
        *(({"retry-after": text}, {}, None) for text in ("-1", "nan", "inf", "soon", "")),
    ],
)
def test_every_form_of_wait(headers, error, wait):
    result = judged({"error": {"code": 429, **error}}, status=429, headers=headers)
    assert result.retry_after == pytest.approx(wait)
    assert signals(result) == ["error.rate_limit_no_retry_after" if wait is None else "error.rate_limit"]


@pytest.mark.parametrize(
    ("usage", "limit", "wanted"),
    [
        ({"prompt_tokens": 5, "completion_tokens": 5}, 10, []),
        ({"prompt_tokens": 5, "completion_tokens": 5, "total_tokens": 11}, 10, ["usage.over_limit"]),
        ({"completion_tokens": 5}, 10, ["usage.unchecked"]),
        ({"total_tokens": 0}, 10, ["usage.unchecked"]),
        ({"total_tokens": 0}, None, ["usage.missing"]),
        *(({"total_tokens": bad}, None, ["usage.invalid"]) for bad in ("21", 1.5, -1, True, 10**30)),
    ],
)
def test_usage(usage, limit, wanted):
    assert signals(judged(chat_body() | {"usage": usage}, limits={"total_tokens": limit})) == wanted


def test_cached_input_counts():
    usage = {"input_tokens": 1, "cache_read_input_tokens": 45, "output_tokens": 4}
    body = {"content": [{"type": "text", "text": GOOD}], "stop_reason": "end_turn", "usage": usage}
    assert judged(body, api="anthropic").usage[:3] == (46, 4, 50)


@pytest.mark.parametrize(("tokens", "wanted"), [(15, []), (16, ["output.truncated"])])
def test_a_completed_response_that_used_every_token_was_cut(tokens, wanted):
    output = [{"type": "message", "content": [{"type": "output_text", "text": "The sea is"}]}]
    body = {"status": "completed", "output": output, "usage": {"input_tokens": 1, "output_tokens": tokens}}
    assert signals(judged(body, api="openai-responses", schema=None, params={"max_output_tokens": 16})) == wanted


@pytest.mark.parametrize(
    "arguments", ['{"answer": "a", "answer": "b", "confidence": 1}', '{"answer": "a", "confidence": NaN}']
)
def test_tool_arguments_sent_as_an_object_are_held_to_strict_json(arguments):
    body = f'{{"content": [{{"type": "tool_use", "name": "t", "input": {arguments}}}], "stop_reason": "tool_use"}}'
    assert signals(judged(body, api="anthropic", tool="t")) == ["output.not_json"]


@pytest.mark.parametrize(
    ("requested", "reported", "same"),
    [
        ("gpt-4o", "gpt-4o-2024-08-06", True),
        ("gpt-4", "gpt-4-0613", True),
        ("claude-haiku-4-5", "claude-haiku-4-5-20251001", True),
        ("anthropic/claude-sonnet-4.5", "anthropic/claude-4.5-sonnet-20250929", True),
        ("meta-llama/llama-3.3-70b-instruct:free", "meta-llama/Llama-3.3-70B-Instruct", True),
        ("models/gemini-2.0-flash", "gemini-2.0-flash-001", True),
        ("smollm2", "smollm2:latest", True),
        ("claude-sonnet-4-0", "claude-sonnet-4-20250514", True),
        ("openai/gpt-oss-120b:groq", "openai/gpt-oss-120b", True),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5-20251001", True),
        ("deepseek-r1-0528", "deepseek-r1", False),
        ("gpt-4o", "gpt-4o-mini", False),
        ("gpt-4o", "gpt-4o-mini-2024-07-18", False),
        ("gpt-4o-2024-08-06", "gpt-4o-2024-11-20", False),
        ("llama3:70b", "llama3:8b", False),
        ("claude-4-5", "claude-5-4", False),
        ("gpt-4", "gpt-4.1", False),
    ],
)
def test_a_snapshot_is_not_another_model(requested, reported, same):
    assert same_model(requested, reported) is same


@pytest.mark.parametrize(
    ("status", "body", "signal"),
    [
        (200, chat_body(finish="function_call_filter: MALFORMED_FUNCTION_CALL"), "output.no_tool_call"),
        (200, {"choices": [chat_body()["choices"][0] | {"native_finish_reason": "network_error"}]}, "error.server"),
        (200, chat_body(success=False), "error.server"),
        (200, {"error": "Unexpected endpoint or method."}, "error.bad_request"),
        (400, {"errors": [{"message": "No such model x"}]}, "error.model_not_found"),
        (400, {"error": {"message": "Output blocked by content filtering policy"}}, "output.refused"),
        (400, {"error": {"message": "max_tokens or model output limit was reached"}}, "output.truncated"),
        (403, {"error": "Your team doesn't have any credits yet"}, "error.quota"),
        (404, {"error": {"message": "No endpoints found for a/b."}}, "error.model_not_found"),
        (404, {"error": {"message": "No endpoints found that support tool use."}}, "error.bad_request"),
        (429, {"error": "Too Many Requests", "message": "Daily quota exceeded"}, "error.quota"),
        (429, {"error": "slow down", "retry_after": 3}, "error.rate_limit"),
        (429, {"error": {"message": "Please try again in 2 minutes"}}, "error.rate_limit"),
        (429, {"error": {"metadata": {"raw": '{"error": {"code": "insufficient_quota"}}'}}}, "error.quota"),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_what_gateways_make_of_errors(status, body, signal):
    assert signals(judged(body, status=status)) == [signal]


@pytest.mark.parametrize(
    ("finish", "schema", "cut"), [(None, None, True), ("stop", None, False), (None, {"type": "object"}, False)]
)
def test_at_the_token_limit_only_an_unproven_answer_was_cut(finish, schema, cut):
    assert (
        signals(judged(chat_body(finish=finish), schema=schema, params={"max_tokens": 9})) == ["output.truncated"] * cut
    )
