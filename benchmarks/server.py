"""A loopback provider for every API: `python server.py PORT`. It prints its port once it listens.

A path under /wait/MS/ is answered MS milliseconds after the request. It shares no code with modelseam's mock, so
that a change to the mock cannot move the figures of the other rows.
"""

import json
import re
import sys
import time
from collections.abc import Iterator
from functools import lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from samples import TAG, reply_pieces

Json = dict[str, Any]
MODEL = "bench-1"
PATHS = {
    "/chat/completions": "openai-chat",
    "/responses": "openai-responses",
    "/v1/messages": "anthropic",
    "/models/": "gemini",
    "/api/chat": "ollama",
    "/custom": "custom",
}
USAGE = {"input_tokens": 40, "output_tokens": 20}
CHAT_USAGE = {"prompt_tokens": 40, "completion_tokens": 20, "total_tokens": 60}
CHAT = {"id": "chatcmpl-1", "created": 1700000000, "model": MODEL}


def whole(api: str, text: str, tool: str | None = None) -> Json:
    match api:
        case "openai-chat":
            message: Json = {"role": "assistant", "content": None if tool else text}
            if tool:
                message["tool_calls"] = [
                    {"id": "c1", "type": "function", "function": {"name": tool, "arguments": text}}
                ]
            choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if tool else "stop"}
            return CHAT | {"object": "chat.completion", "choices": [choice], "usage": CHAT_USAGE}
        case "openai-responses":
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
            return {"model": MODEL, "status": "completed", "output": [item], "usage": USAGE}
        case "anthropic":
            content = [{"type": "text", "text": text}]
            return {"type": "message", "model": MODEL, "content": content, "stop_reason": "end_turn", "usage": USAGE}
        case "gemini":
            candidate = {"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP"}
            usage = {"promptTokenCount": 40, "candidatesTokenCount": 20, "totalTokenCount": 60}
            return {"modelVersion": MODEL, "candidates": [candidate], "usageMetadata": usage}
        case "ollama":
            ending = {"done": True, "done_reason": "stop", "prompt_eval_count": 40, "eval_count": 20}
            return {"model": MODEL, "message": {"role": "assistant", "content": text}} | ending
        case _:
            return {"result": text, "usage": {"total_tokens": 60}}


def events(api: str, pieces: list[str]) -> Iterator[Json]:
    match api:
        case "openai-chat":
            head = CHAT | {"object": "chat.completion.chunk"}
            for piece in pieces:
                yield head | {"choices": [{"index": 0, "delta": {"content": piece}, "finish_reason": None}]}
            yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
            yield head | {"choices": [], "usage": CHAT_USAGE}
        case "openai-responses":
            yield {"type": "response.created", "response": {"model": MODEL}}
            for piece in pieces:
                yield {"type": "response.output_text.delta", "output_index": 0, "content_index": 0, "delta": piece}
            yield {"type": "response.completed", "response": whole(api, "".join(pieces))}
        case "anthropic":
            yield {"type": "message_start", "message": whole(api, "") | {"content": [], "stop_reason": None}}
            yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
            for piece in pieces:
                yield {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": piece}}
            yield {"type": "content_block_stop", "index": 0}
            yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": USAGE}
            yield {"type": "message_stop"}
        case "gemini":
            for piece in pieces:
                yield {"modelVersion": MODEL, "candidates": [{"content": {"parts": [{"text": piece}]}}]}
            yield whole(api, "")
        case _:
            for piece in pieces:
                yield {"model": MODEL, "message": {"role": "assistant", "content": piece}, "done": False}
            yield whole(api, "")


def framed(api: str, event: Json) -> str:
    data = json.dumps(event, ensure_ascii=False, separators=(",", ":"))
    if api == "ollama":
        return f"{data}\n"
    return f"event: {event['type']}\ndata: {data}\n\n" if "type" in event else f"data: {data}\n\n"


def sized(status: str, body: Json) -> bytes:
    data = json.dumps(body, ensure_ascii=False).encode()
    return f"HTTP/1.1 {status}\r\nContent-Type: application/json\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data


@lru_cache(maxsize=16)  # so that a long stream is never held up by its making
def response(api: str, kind: str, number: int, stream: bool, tool: str | None) -> bytes:
    pieces = reply_pieces(kind, number)
    if not stream:
        return sized("200 OK", whole(api, "".join(pieces), tool))
    frames = [framed(api, event).encode() for event in events(api, pieces)]
    if api == "openai-chat":
        frames.append(b"data: [DONE]\n\n")
    media = b"application/x-ndjson" if api == "ollama" else b"text/event-stream"
    # One HTTP chunk for each event, as providers send them. The empty one ends the body.
    chunks = b"".join(b"%x\r\n%b\r\n" % (len(frame), frame) for frame in [*frames, b""])
    return b"HTTP/1.1 200 OK\r\nContent-Type: %b\r\nTransfer-Encoding: chunked\r\n\r\n%b" % (media, chunks)


def step_of_loop(body: Json, steps: int) -> bytes:
    """For chat completions: calls `lookup` until it has had this many results, and then answers."""
    results = sum(message["role"] == "tool" for message in body["messages"])
    if results >= steps:
        return response("openai-chat", "shared", steps, False, None)
    reply = whole("openai-chat", json.dumps({"order": results}), "lookup")
    reply["choices"][0]["message"]["tool_calls"][0]["id"] = f"call_{results}"
    return sized("200 OK", reply)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        """A probe looks for the model's retirement date, and this provider has no list of models."""
        self.wfile.write(sized("404 Not Found", {"error": {"type": "invalid_request_error", "message": "no list"}}))

    def do_POST(self) -> None:
        wait = re.match(r"/wait/(\d+)/", self.path)
        due = time.monotonic() + (int(wait[1]) / 1000 if wait else 0)
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        api = next((api for path, api in PATHS.items() if path in self.path), None)
        if api and (tag := TAG.search(text)):
            body = json.loads(text)
            stream = bool(body.get("stream")) or ":stream" in self.path
            tool = body["tools"][0]["function"]["name"] if "tools" in body else None
            if tag[1] == "steps":
                reply = step_of_loop(body, int(tag[2]))
            else:
                reply = response(api, tag[1], int(tag[2]), stream, tool)
        else:
            reply = sized("400 Bad Request", {"error": {"type": "invalid_request_error", "message": "no input"}})
        if wait:
            time.sleep(max(0, due - time.monotonic()))
        self.wfile.write(reply)


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


if __name__ == "__main__":
    server = Server(("127.0.0.1", int(sys.argv[1])), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
