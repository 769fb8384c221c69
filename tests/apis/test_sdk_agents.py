"""An agent with two tools, a history and an image, written on each official SDK as its own docs do it."""

import base64
import json

import anthropic
import ollama
import openai
import pytest
from google import genai
from google.genai import types
from support import APIS, KEY, mock_session
from support_agent import ANSWER, HISTORY, PNG, QUESTION, RESULTS, SYSTEM, TOOLS, agent_contract, whole_loop

PICTURE = base64.b64encode(PNG).decode()
DATA_URL = f"data:image/png;base64,{PICTURE}"
FUNCTIONS = [{"name": name, "description": t["description"], "parameters": t["schema"]} for name, t in TOOLS.items()]
SIGNATURE = "c2lnbmVk"


def run_tool(name):
    return json.dumps(RESULTS[name])


def on_chat(url, stream, history):
    completions = openai.OpenAI(base_url=url, api_key=KEY, max_retries=0).chat.completions
    content = [{"type": "text", "text": QUESTION}, {"type": "image_url", "image_url": {"url": DATA_URL}}]
    messages = [{"role": "system", "content": SYSTEM}, *history, {"role": "user", "content": content}]
    options = {"model": "demo-1", "tools": [{"type": "function", "function": each} for each in FUNCTIONS]}
    while True:
        if stream:
            with completions.stream(messages=messages, **options) as events:
                said = events.get_final_completion().choices[0].message
        else:
            said = completions.create(messages=messages, **options).choices[0].message
        if not said.tool_calls:
            return said.content
        messages.append(said)
        messages += [
            {"role": "tool", "tool_call_id": c.id, "content": run_tool(c.function.name)} for c in said.tool_calls
        ]


def on_responses(url, stream, history):
    responses = openai.OpenAI(base_url=url, api_key=KEY, max_retries=0).responses
    image = {"type": "input_image", "image_url": DATA_URL, "detail": "auto"}
    items = [*history, {"role": "user", "content": [{"type": "input_text", "text": QUESTION}, image]}]
    tools = [{"type": "function", **each, "strict": False} for each in FUNCTIONS]
    options = {"model": "demo-1", "instructions": SYSTEM, "tools": tools, "store": False}
    while True:
        if stream:
            with responses.stream(input=items, **options) as events:
                reply = events.get_final_response()
        else:
            reply = responses.create(input=items, **options)
        calls = [item for item in reply.output if item.type == "function_call"]
        if not calls:
            return reply.output_text
        items += reply.output
        items += [{"type": "function_call_output", "call_id": c.call_id, "output": run_tool(c.name)} for c in calls]


def on_anthropic(url, stream, history):
    client = anthropic.Anthropic(base_url=url, api_key=KEY, max_retries=0).messages
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PICTURE}}
    messages = [*history, {"role": "user", "content": [{"type": "text", "text": QUESTION}, image]}]
    tools = [{"name": f["name"], "description": f["description"], "input_schema": f["parameters"]} for f in FUNCTIONS]
    options = {"model": "demo-1", "max_tokens": 4096, "system": SYSTEM, "tools": tools}
    while True:
        if stream:
            with client.stream(messages=messages, **options) as events:
                reply = events.get_final_message()
        else:
            reply = client.create(messages=messages, **options)
        if reply.stop_reason != "tool_use":
            return reply.content[0].text
        calls = [block for block in reply.content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": c.id, "content": run_tool(c.name)} for c in calls]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


def on_gemini(url, stream, history):
    client = genai.Client(api_key=KEY, http_options={"base_url": url, "retry_options": {"attempts": 1}})
    roles = {"user": "user", "assistant": "model"}
    contents = [types.Content(role=roles[turn["role"]], parts=[types.Part(text=turn["content"])]) for turn in history]
    picture = types.Part.from_bytes(data=PNG, mime_type="image/png")
    contents.append(types.Content(role="user", parts=[types.Part(text=QUESTION), picture]))
    declared = [
        {"name": f["name"], "description": f["description"], "parameters_json_schema": f["parameters"]}
        for f in FUNCTIONS
    ]
    options = {
        "model": "demo-1",
        "config": {"system_instruction": SYSTEM, "tools": [{"function_declarations": declared}]},
    }
    while True:
        if stream:
            chunks = list(client.models.generate_content_stream(contents=contents, **options))
        else:
            chunks = [client.models.generate_content(contents=contents, **options)]
        parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
        calls = [part.function_call for part in parts if part.function_call]
        if not calls:
            return "".join(part.text for part in parts)
        results = [types.Part.from_function_response(name=c.name, response=RESULTS[c.name]) for c in calls]
        contents += [types.Content(role="model", parts=parts), types.Content(role="user", parts=results)]


def on_ollama(url, stream, history):
    client = ollama.Client(url)
    messages = [{"role": "system", "content": SYSTEM}, *history, {"role": "user", "content": QUESTION, "images": [PNG]}]
    tools = [{"type": "function", "function": each} for each in FUNCTIONS]
    while True:
        reply = client.chat("demo-1", messages, tools=tools, stream=stream)
        said = [chunk.message for chunk in (reply if stream else [reply])]
        calling = next((each for each in said if each.tool_calls), None)
        if calling is None:
            return "".join(each.content for each in said)
        names = [call.function.name for call in calling.tool_calls]
        messages += [calling, *({"role": "tool", "tool_name": name, "content": run_tool(name)} for name in names)]


AGENTS = dict(zip(APIS, (on_chat, on_responses, on_anthropic, on_gemini, on_ollama), strict=True))


@pytest.mark.parametrize("history", [HISTORY, [], HISTORY * 3], ids=["its case's history", "none", "another"])
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"])
@pytest.mark.parametrize("api", APIS)
def test_the_agent_runs_to_its_answer_under_the_mock(repo, server, api, stream, history):
    server.will(*whole_loop(api))
    assert agent_contract(repo, api).run("record").status == 0
    session = mock_session()
    with session.open() as mock:
        assert AGENTS[api](mock.url, stream, history) == ANSWER
    assert [call.played.exchange.number for call in mock.calls] == [1, 2]
    assert session.findings(mock, must_be_used=True) == ()


def comparable(value):
    """Without empty values, which SDKs leave out, and with Google's two spellings of bytes and keys made one."""
    if isinstance(value, dict):
        kept = {key: item for key, item in value.items() if item not in (None, "", {}, [])}
        return {key.replace("mime_type", "mimeType"): comparable(item) for key, item in kept.items()}
    if isinstance(value, list):
        return [comparable(item) for item in value]
    return PICTURE if value == base64.urlsafe_b64encode(PNG).decode() else value


@pytest.mark.parametrize("api", APIS)
def test_our_requests_match_the_sdks_and_signed_reasoning_goes_back(repo, server, api):
    server.will(*whole_loop(api, SIGNATURE), *whole_loop(api, SIGNATURE))
    assert agent_contract(repo, api).run("probe").status == 0
    assert AGENTS[api](server.url, False, HISTORY) == ANSWER
    ours, theirs = server.requests[:2], server.requests[2:]
    assert [(each.path, comparable(each.body)) for each in ours] == [
        (each.path, comparable(each.body)) for each in theirs
    ]
    assert SIGNATURE in json.dumps(ours[1].body)
