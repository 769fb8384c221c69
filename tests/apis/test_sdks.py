"""The official SDKs read the mock's replies, and our requests match theirs."""

import contextlib
import json

import anthropic
import ollama
import openai
import pytest
from google import genai
from support import APIS, GOOD, KEY, SCHEMA, VALUE, VARS, error, mock_session

import modelseam

SYSTEM, USER = "Be brief.\n", "Answer in JSON.\nQuestion: is 2+2 4?\n"
TURNS = [{"role": "user", "content": USER}]
CHAT = [{"role": "system", "content": SYSTEM}, *TURNS]
FUNCTION = {"name": "report", "parameters": SCHEMA}
KEY_HEADERS = ("authorization", "x-goog-api-key", "x-api-key")


def with_chat(url, stream, mode):
    wanted = {"type": "json_schema", "json_schema": {"name": "answer", "schema": SCHEMA, "strict": False}}
    forced = {"type": "function", "function": {"name": "report"}}
    extra = {
        "tool": {"tools": [{"type": "function", "function": FUNCTION}], "tool_choice": forced},
        "native": {"response_format": wanted},
    }
    options = {"model": "demo-1", "messages": CHAT, **extra.get(mode, {})}
    completions = openai.OpenAI(base_url=url, api_key=KEY, max_retries=0).chat.completions
    if stream:
        with completions.stream(**options, stream_options={"include_usage": True}) as events:
            reply = events.get_final_completion()
    else:
        reply = completions.create(**options)
    message = reply.choices[0].message
    return (
        reply,
        message.tool_calls[0].function.arguments if mode == "tool" else message.content,
        reply.usage.total_tokens,
    )


def with_responses(url, stream, mode):
    tool = {
        "tools": [{"type": "function", **FUNCTION, "strict": False}],
        "tool_choice": {"type": "function", "name": "report"},
    }
    native = {"text": {"format": {"type": "json_schema", "name": "answer", "schema": SCHEMA, "strict": False}}}
    options = {
        "model": "demo-1",
        "instructions": SYSTEM,
        "input": TURNS,
        "store": False,
        **{"tool": tool, "native": native}.get(mode, {}),
    }
    responses = openai.OpenAI(base_url=url, api_key=KEY, max_retries=0).responses
    if stream:
        with responses.stream(**options) as events:
            reply = events.get_final_response()
    else:
        reply = responses.create(**options)
    return reply, reply.output[0].arguments if mode == "tool" else reply.output_text, reply.usage.total_tokens


def with_anthropic(url, stream, mode):
    tool = {"tools": [{"name": "report", "input_schema": SCHEMA}], "tool_choice": {"type": "tool", "name": "report"}}
    native = {"output_config": {"format": {"type": "json_schema", "schema": anthropic.transform_schema(SCHEMA)}}}
    options = {
        "model": "demo-1",
        "max_tokens": 4096,
        "system": SYSTEM,
        "messages": TURNS,
        **{"tool": tool, "native": native}.get(mode, {}),
    }
    messages = anthropic.Anthropic(base_url=url, api_key=KEY, max_retries=0).messages
    if stream:
        with messages.stream(**options) as events:
            reply = events.get_final_message()
    else:
        reply = messages.create(**options)
    block = reply.content[0]
    return (
        reply,
        json.dumps(block.input) if mode == "tool" else block.text,
        reply.usage.input_tokens + reply.usage.output_tokens,
    )


def with_gemini(url, stream, mode):
    tool = {
        "tools": [{"function_declarations": [{"name": "report", "parameters_json_schema": SCHEMA}]}],
        "tool_config": {"function_calling_config": {"mode": "ANY", "allowed_function_names": ["report"]}},
    }
    native = {"response_mime_type": "application/json", "response_json_schema": SCHEMA}
    options = {
        "model": "demo-1",
        "contents": USER,
        "config": {"system_instruction": SYSTEM, **{"tool": tool, "native": native}.get(mode, {})},
    }
    client = genai.Client(api_key=KEY, http_options={"base_url": url, "retry_options": {"attempts": 1}})
    chunks = (
        list(client.models.generate_content_stream(**options))
        if stream
        else [client.models.generate_content(**options)]
    )
    text = (
        json.dumps(chunks[0].function_calls[0].args)
        if mode == "tool"
        else "".join(chunk.text or "" for chunk in chunks)
    )
    return chunks if stream else chunks[0], text, chunks[-1].usage_metadata.total_token_count


def with_ollama(url, stream, mode):
    extra = {"tool": {"tools": [{"type": "function", "function": FUNCTION}]}, "native": {"format": SCHEMA}}.get(
        mode, {}
    )
    reply = ollama.Client(url, headers={"authorization": f"Bearer {KEY}"}).chat("demo-1", CHAT, stream=stream, **extra)
    chunks = list(reply) if stream else [reply]
    text = (
        json.dumps(chunks[0].message.tool_calls[0].function.arguments)
        if mode == "tool"
        else "".join(c.message.content for c in chunks)
    )
    return chunks if stream else reply, text, chunks[-1].prompt_eval_count + chunks[-1].eval_count


SDKS = dict(zip(APIS, (with_chat, with_responses, with_anthropic, with_gemini, with_ollama), strict=True))
pytestmark = [
    pytest.mark.parametrize("mode", ["text", "tool", "native"]),
    pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"]),
    pytest.mark.parametrize("api", APIS),
]


@pytest.fixture
def project(repo, api, stream, mode):
    repo.write("prompts/system.txt", SYSTEM)
    fields = {"tool": {"tool": "report"}, "native": {"native_schema": True}}.get(mode, {})
    return repo.contract(main={"api": api, "stream": stream}, answer={"system": "prompts/system.txt", **fields})


def test_the_sdk_reads_the_mock_and_accept_reads_the_sdk(project, api, stream, mode):
    project.pin(GOOD)
    with mock_session().open() as mock:
        reply, text, tokens = SDKS[api](mock.url, stream, mode)
    assert (json.loads(text), tokens) == (VALUE, 2)
    seam = modelseam.load()
    result = seam.accept(seam.render("answer", VARS), reply)
    assert (result.value, result.findings) == (VALUE, ())


def meaningful(value):
    """Without what SDKs add or drop unasked: empty defaults, and bounds, which some reword or leave out."""
    if isinstance(value, dict):
        unasked = ("description", "minimum", "maximum")
        return {key: meaningful(item) for key, item in value.items() if item not in ({}, []) and key not in unasked}
    return [meaningful(item) for item in value] if isinstance(value, list) else value


def test_our_request_matches_the_sdks(project, server, api, stream, mode):
    server.will(error(400))
    project.run("probe")
    with contextlib.suppress(openai.APIError, anthropic.APIError, genai.errors.APIError, ollama.ResponseError):
        SDKS[api](server.url, stream, mode)
    ours, theirs = server.requests
    assert (ours.path, meaningful(ours.body)) == (theirs.path, meaningful(theirs.body))
    sent_keys = {name: ours.headers[name] for name in KEY_HEADERS if name in ours.headers}
    # Anthropic's SDK has moved to a bearer token, which its older API version and AWS do not take.
    sdk_keys = {name: theirs.headers[name] for name in KEY_HEADERS if name in theirs.headers}
    assert sent_keys == ({"x-api-key": KEY} if api == "anthropic" else sdk_keys)
