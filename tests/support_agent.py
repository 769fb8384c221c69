"""A support agent with two tools, a history and an image, as a contract and as scripted replies of each API."""

import base64
import json

from support import Say

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP4z8DwHwAFAAH/VscvDQAAAABJRU5ErkJggg=="
)
ORDER = {"type": "object", "required": ["order"], "properties": {"order": {"type": "integer"}}}
REFUND = {
    "type": "object",
    "required": ["order", "amount"],
    "properties": {"order": {"type": "integer"}, "amount": {"type": "number"}},
}
TOOLS = {
    "lookup": {"description": "Finds an order.", "schema": ORDER},
    "refund": {"description": "Pays an order back.", "schema": REFUND},
}
RESULTS = {"lookup": {"status": "lost"}, "refund": {"paid": True}}
HISTORY = [{"role": "user", "content": "Hello {{ not a template }}"}, {"role": "assistant", "content": "Hello!"}]
SYSTEM, QUESTION, ANSWER = "You help the customers of Acme.", "Where is order 7?", "It is lost, and paid back."
MESSAGES = """\
messages:
  - {role: system, content: "You help the customers of {{ shop }}."}
  - history: turns
  - role: user
    content:
      - text: "{{ question }}"
      - media: photo
"""
LOOKUP, PAY = ("lookup", {"order": 7}), ("refund", {"order": 7, "amount": 9.5})


def agent_contract(repo, api="openai-chat", *, case=None, prompt=None, **main):
    repo.write("prompts/support.yml", MESSAGES)
    repo.write("fixtures/parcel.png", PNG)
    late = {
        "vars": {"shop": "Acme", "question": QUESTION, "turns": HISTORY},
        "files": {"photo": "fixtures/parcel.png"},
        "expect_tool": "lookup",
        "tool_results": RESULTS,
    } | (case or {})
    late = {key: value for key, value in late.items() if value is not None}
    support = {"file": "prompts/support.yml", "tools": TOOLS, "cases": {"late": late}} | (prompt or {})
    endpoints = {"main": repo.endpoint(api=api, **main)}
    repo.write("modelseam.contract.yml", {"version": 1, "endpoints": endpoints, "prompts": {"support": support}})
    return repo


def says(api, text=None, *calls, thought=None, first_id=1):
    """A reply in the API's own spelling. `thought` is signed reasoning. Written apart from the product's mock."""
    numbered = [(f"call_{number}", name, arguments) for number, (name, arguments) in enumerate(calls, first_id)]
    return Say(_BODIES[api](text, numbered, thought))


def _as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _chat(text, calls, thought):
    message = {"role": "assistant", "content": text, "annotations": []}
    if calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": _as_text(arguments)}}
            for id, name, arguments in calls
        ]
    if thought:
        message["reasoning_details"] = [{"type": "reasoning.text", "text": "Hm.", "signature": thought}]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    return {"model": "demo-1", "choices": [choice], "usage": {"prompt_tokens": 12, "completion_tokens": 9}}


def _responses(text, calls, thought):
    output = [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": thought}] if thought else []
    if text:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        output.append(
            {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
        )
    for id, name, arguments in calls:
        call = {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name}
        output.append(call | {"arguments": _as_text(arguments)})
    usage = {"input_tokens": 12, "output_tokens": 9}
    return {"model": "demo-1", "status": "completed", "output": output, "usage": usage}


def _anthropic(text, calls, thought):
    content = [{"type": "thinking", "thinking": "Hm.", "signature": thought}] if thought else []
    content += [{"type": "text", "text": text}] if text else []
    content += [{"type": "tool_use", "id": id, "name": name, "input": arguments} for id, name, arguments in calls]
    head = {
        "type": "message",
        "role": "assistant",
        "model": "demo-1",
        "usage": {"input_tokens": 12, "output_tokens": 9},
    }
    return head | {"content": content, "stop_reason": "tool_use" if calls else "end_turn"}


def _gemini(text, calls, thought):
    parts = [{"text": text}] if text else []
    parts += [{"functionCall": {"name": name, "args": arguments}} for _, name, arguments in calls]
    if thought:
        parts[0]["thoughtSignature"] = thought
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 12, "candidatesTokenCount": 9}
    return {"candidates": [candidate], "modelVersion": "demo-1", "usageMetadata": usage}


def _ollama(text, calls, thought):
    message = {"role": "assistant", "content": text or ""} | ({"thinking": thought} if thought else {})
    if calls:
        message["tool_calls"] = [{"function": {"name": name, "arguments": arguments}} for _, name, arguments in calls]
    counts = {"prompt_eval_count": 12, "eval_count": 9}
    return {"model": "demo-1", "message": message, "done": True, "done_reason": "stop", **counts}


_BODIES = {
    "openai-chat": _chat,
    "openai-responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "ollama": _ollama,
}


def whole_loop(api, thought=None):
    """Two calls at once, then the answer."""
    return says(api, None, LOOKUP, PAY, thought=thought), says(api, ANSWER)
