"""A loopback server that plays a model well enough for agents: it calls the first tool once, then answers.

It speaks OpenAI's chat and Responses APIs and Anthropic's, and shares no code with the product.
"""

import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-stand-in-0123456789"


def example_of(schema):
    if "enum" in schema:
        return schema["enum"][0]
    if "properties" in schema:
        return {name: example_of(part) for name, part in schema["properties"].items()}
    return {"integer": 7, "number": 0.5, "boolean": True, "array": [], "object": {}}.get(schema.get("type"), "Paris")


def decide(body):
    """Returns (tool, arguments) or (None, text)."""
    tools = [tool.get("function", tool) for tool in body.get("tools") or []]
    has_result = re.search(
        '"(tool|function_call_output|tool_result)"', json.dumps(body.get("messages", body.get("input")))
    )
    if tools and not has_result:
        return tools[0]["name"], json.dumps(example_of(tools[0].get("parameters") or tools[0].get("input_schema", {})))
    wanted = body.get("response_format") or (body.get("text") or body.get("output_config") or {}).get("format") or {}
    if schema := wanted.get("json_schema", wanted).get("schema"):
        return None, json.dumps(example_of(schema))
    return None, '{"city": "Paris"}' if wanted.get("type") == "json_object" else "It is sunny in Paris."


def chat(body, tool, text):
    call = {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": {"name": tool, "arguments": text}}
    message = {"role": "assistant", "content": None if tool else text} | ({"tool_calls": [call]} if tool else {})
    finish = {"index": 0, "finish_reason": "tool_calls" if tool else "stop"}
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": 1_800_000_000, "model": body["model"]}
    usage = {"usage": {"prompt_tokens": 20, "completion_tokens": 6, "total_tokens": 26}}
    if not body.get("stream"):
        return head | {"object": "chat.completion", "choices": [finish | {"message": message}]} | usage
    call["index"] = 0
    deltas = [message] if tool else [{"role": "assistant"}, *({"content": word} for word in re.findall(r"\S+ ?", text))]
    head["object"] = "chat.completion.chunk"
    chunks = [head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    return [*chunks, head | {"choices": [finish | {"delta": {}}]} | usage]


def responses(body, tool, text):
    if tool:
        item = {"type": "function_call", "call_id": f"call_{uuid.uuid4().hex}", "name": tool, "arguments": text}
    else:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        item = {"type": "message", "role": "assistant", "content": content}
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    return {
        "id": f"resp_{uuid.uuid4().hex}",
        "object": "response",
        "created_at": 1_800_000_000,
        "status": "completed",
        "model": body["model"],
        "output": [item | {"id": f"item_{uuid.uuid4().hex}", "status": "completed"}],
        "usage": {"input_tokens": 20, "output_tokens": 6, "total_tokens": 26} | details,
    }


def messages(body, tool, text):
    block = {"type": "text", "text": text}
    if tool:
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": tool, "input": json.loads(text)}
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [block],
        "stop_reason": "tool_use" if tool else "end_turn",
        "usage": {"input_tokens": 20, "output_tokens": 6},
    }


def embeddings(body, tool, text):
    data = [{"object": "embedding", "index": 0, "embedding": [0.25, -0.5]}]
    return {"object": "list", "model": body["model"], "data": data, "usage": {"prompt_tokens": 2, "total_tokens": 2}}


PATHS = {
    "/v1/chat/completions": chat,
    "/v1/responses": responses,
    "/v1/messages": messages,
    "/v1/embeddings": embeddings,
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.answer(
            200, {"object": "list", "data": [{"id": "demo-1", "object": "model", "created": 0, "owned_by": "us"}]}
        )

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(body)
        play = PATHS.get(self.path.partition("?")[0].removeprefix("/openai"))
        if KEY not in str(self.headers):
            self.answer(401, {"error": {"message": "Incorrect API key provided", "code": "invalid_api_key"}})
        elif play is None:
            self.answer(404, {"error": {"message": f"no such path: {self.path}"}})
        else:
            self.answer(200, play(body, *decide(body)))

    def answer(self, status, reply):
        is_stream = isinstance(reply, list)
        text = "".join(f"data: {json.dumps(each)}\n\n" for each in reply) + "data: [DONE]\n\n" if is_stream else None
        data = (text or json.dumps(reply)).encode()
        self.send_response(status)
        self.send_header("content-type", "text/event-stream" if is_stream else "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *args):
        pass


class StandInModel(ThreadingHTTPServer):
    def __init__(self, port=0, tls=None):
        super().__init__(("127.0.0.1", port), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.requests = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
