"""Each error code and finish reason of the official SDKs has a decided signal, and so do other providers' errors."""

import json
from typing import get_args

import pytest
from anthropic.types import StopReason
from anthropic.types.beta import BetaStopReason
from anthropic.types.shared import ErrorType
from botocore.loaders import Loader
from google.genai.types import FinishReason
from openai.types.chat.chat_completion import Choice
from openai.types.responses.response import IncompleteDetails
from openai.types.responses.response_error import ResponseError

from modelseam.apis.finish_reasons import FINISH_SIGNALS
from modelseam.findings import Reply
from modelseam.judge.envelope import parse_envelope
from modelseam.judge.error_codes import cause_named_by, status_named_by
from modelseam.judge.errors import error_fault, status_fault
from modelseam.judge.garbled import garbled
from modelseam.model_names import same_model

BEDROCK = Loader().load_service_model("bedrock-runtime", "service-2")


def choices(model, field):
    annotation = model.model_fields[field].annotation
    return [name for each in get_args(annotation) for name in ([each] if isinstance(each, str) else get_args(each))]


@pytest.mark.parametrize(
    "reasons",
    [
        choices(Choice, "finish_reason"),
        choices(IncompleteDetails, "reason"),
        get_args(StopReason) + get_args(BetaStopReason),
        [reason.value for reason in FinishReason],
        BEDROCK["shapes"]["StopReason"]["enum"],
    ],
)
def test_every_finish_reason_of_an_official_sdk_is_decided(reasons):
    assert len(reasons) >= 5
    assert [reason for reason in reasons if reason.lower() not in FINISH_SIGNALS] == []


@pytest.mark.parametrize(
    "codes",
    [
        choices(ResponseError, "code"),
        get_args(ErrorType),
        [error["shape"] for error in BEDROCK["operations"]["Converse"]["errors"]],
        [name for name in BEDROCK["shapes"]["ConverseStreamOutput"]["members"] if name.endswith("Exception")],
    ],
)
def test_every_error_code_of_an_official_sdk_is_decided(codes):
    assert len(codes) >= 5
    undecided = {code for code in codes if not cause_named_by({code.lower()}) and not status_named_by({code.lower()})}
    assert undecided <= {"server_error", "api_error"}  # their wording decides, or else they are `error.server`


def signal_of(status, error, headers=None):
    reply = Reply(status=status, headers=headers or {}, body=json.dumps({"error": error}).encode())
    return (error_fault(error, reply) if status == 200 else status_fault(reply)).finding.signal


@pytest.mark.parametrize(
    ("status", "error", "signal"),
    [
        (200, {"code": "server_error", "message": "Sorry."}, "error.server"),
        (200, {"type": "api_error", "message": "Rate limit reached."}, "error.rate_limit_no_retry_after"),
        (200, {"code": "misalignment_policy_violation"}, "output.refused"),
        (400, {"type": "invalid_request_error", "code": "bio_policy"}, "output.refused"),
        (400, {"code": "InputTextSensitiveContentDetected"}, "output.refused"),
        (200, {"code": "image_too_large"}, "error.bad_request"),
        (429, {"code": "1113"}, "error.quota"),
        (429, {"code": "1302"}, "error.rate_limit_no_retry_after"),
        (429, {"code": "1121"}, "error.auth"),
        (400, {"code": "1211"}, "error.model_not_found"),
        (400, {"code": "1301"}, "output.refused"),
        (429, {"code": 3040}, "error.server"),
        (403, {"message": "账户余额不足"}, "error.quota"),
        (200, {"status_code": 1004, "status_msg": "login fail"}, "error.auth"),
        (200, {"status_code": 1027, "status_msg": "output new_sensitive"}, "output.refused"),
        (500, {"type": "api_error", "message": "insufficient balance (1008)"}, "error.quota"),
        (429, {"code": "insufficient_quota", "message": "x/error-code#token-limit"}, "error.rate_limit_no_retry_after"),
        (400, {"message": "Function id 'a': DEGRADED function cannot be invoked"}, "error.server"),
        (400, {"message": "The model is currently loading."}, "error.server"),
        (404, {"message": "Function 'a': Not found for account 'b'"}, "error.model_not_found"),
        (400, {"message": "The requested model 'a' is not supported by any provider."}, "error.model_not_found"),
        (400, {"message": "For this model, temperature is not supported."}, "error.bad_request"),
        (400, {"message": "Invalid schema for function 'a': $ref not found."}, "error.bad_request"),
        (409, {"type": "conflict_error"}, "error.server"),
    ],
)
def test_an_error_is_named_by_its_cause(status, error, signal):
    assert signal_of(status, error) == signal


def test_the_servers_word_on_retrying_settles_whose_fault_it_is():
    assert signal_of(400, {"message": "Oops."}, {"x-should-retry": "true"}) == "error.server"
    assert signal_of(409, {"message": "Oops."}, {"x-should-retry": "false"}) == "error.bad_request"
    assert signal_of(401, {"message": "Oops."}, {"x-should-retry": "true"}) == "error.auth"


def test_the_lenient_parser_keeps_the_limit_on_depth():
    assert parse_envelope(b"[[-Infinity]]") == [[float("-inf")]]
    with pytest.raises(ValueError, match="expected value"):
        parse_envelope(b"[NaN," + b"[" * 300 + b"]" * 301)


@pytest.mark.parametrize(
    "text",
    [
        "<|channel|>analysis<|message|>A sum.<|end|><|start|>assistant<|channel|>final<|message|>Four.",
        "analysisThey want a sum.assistantfinalFour.",
        "<|start_header_id|>assistant<|end_header_id|>\n\nFour.",
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function",
        '[TOOL_CALLS] [{"name": "add"}]',
        "<|channel>thought\nA sum.<channel|>Four.",
        "Four.<|im_end|>\n<|im_start|>user\nAnd five?",
        "It is four.\n<end_of_turn>",
        "<|im_start|> assistant\n",
        "</s>",
        "<pad><pad><pad>",
        "<unused32>" * 5,
        "@" * 31,
        "the " * 100,
        "The answer is" + "!" * 200,
        "A long and sound start. " * 50 + "的，" * 500,
        "0, " * 2000,
    ],
)
def test_what_is_no_answer_is_garbled(text):
    assert garbled(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "assistant",
        "ChatML wraps each turn in <|im_start|> and <|im_end|>.",
        "<|im_end|> marks the end of a turn.",
        "The token that ends a turn is <|im_end|>",
        "ChatML 使用<|im_end|>结束一轮对话。",
        "Write `Hi<|im_end|>` to end it.",
        "```\n<|im_start|>user\nHi<|im_end|>\n```",
        "It looks like this:\n<|im_start|>user\nHi<|im_end|>",
        '{"template": "Hi<|im_end|>"}',
        "<s>old price</s>",
        "parser = a<|>b",
        "Title\n" + "=" * 120,
        "| a | b |\n|---|---|\n" + "| 0 | 0 |\n" * 100,
        "yes\n" * 50,
        "1" + "0" * 1000,
        "x" * 2000,
        json.dumps([0] * 5000),
        "We won the cup after forty years" + "!" * 35,
    ],
)
def test_an_answer_about_tokens_or_with_ordinary_repeats_is_not(text):
    assert garbled(text) is None


@pytest.mark.parametrize(
    ("requested", "reported", "same"),
    [
        ("llama3.3-70b", "llama-3.3-70b", True),
        ("qwen-3-32b", "Qwen/Qwen3-32B", True),
        ("doubao-seed-1.6", "doubao-seed-1-6-250615", True),
        ("qwen3-235b-2507", "qwen3-235b-2507-20250721", True),
        ("gpt-4o-2024-08-06", "gpt-4o-20240806", True),
        ("llama3.1-70b", "llama-3.3-70b", False),
        ("llama3.3-70b", "llama-3.3-8b", False),
        ("o3", "o1", False),
    ],
)
def test_another_spelling_is_the_same_model(requested, reported, same):
    assert same_model(requested, reported) is same
