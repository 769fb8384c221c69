"""A scratch repository and a scripted endpoint. The endpoint shares no code with the product's mock."""

import gzip
import json
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import jsonschema_rs
import pytest

from modelseam.cli.main import main
from modelseam.contract.built_in import built_in_prompt
from modelseam.contract.calls import address
from modelseam.contract.model import Endpoint, Limits
from modelseam.contract.project import find_files, read_project
from modelseam.contract.selection import Selection
from modelseam.evidence.model import declared_request
from modelseam.evidence.storage import files
from modelseam.findings import Reply, Usage
from modelseam.judge.reply import judge
from modelseam.messages import text_message
from modelseam.mock.session import open_session
from modelseam.schemas.validator import JsonSchema

ROOT = Path(__file__).resolve().parent.parent
MODELSEAM = [sys.executable, "-m", "modelseam"]
KEY = "sk-test/0123456789+abcdef"
APIS = ["openai-chat", "openai-responses", "anthropic", "gemini", "ollama"]
SCHEMA = {
    "type": "object",
    "required": ["answer", "confidence"],
    "properties": {"answer": {"type": "string"}, "confidence": {"type": "number", "minimum": 0, "maximum": 1}},
}
VALUE = {"answer": "café ✓", "confidence": 0.9}
GOOD = json.dumps(VALUE, ensure_ascii=False)
PROMPT = "Answer in JSON.\nQuestion: {{ question }}\n"
VARS = {"question": "is 2+2 4?"}
REPORT_SCHEMA = jsonschema_rs.validator_for(json.loads((ROOT / "schemas/report.schema.json").read_text()))

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals, links or file modes")


def chat_body(text=GOOD, *, model="demo-1", finish="stop", tokens=(12, 9), **extra):
    usage = tokens and {"prompt_tokens": tokens[0], "completion_tokens": tokens[1], "total_tokens": sum(tokens)}
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}
    return {"model": model, "choices": [choice], "usage": usage, **extra}


def sse(*events):
    return "".join(f"data: {each if isinstance(each, str) else json.dumps(each)}\n\n" for each in events).encode()


def delta(content=None, finish=None, **extra):
    return {"model": "demo-1", "choices": [{"delta": {"content": content}, "finish_reason": finish}], **extra}


def as_bytes(body):
    return body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()


def judged(body, *, api="openai-chat", status=200, headers=None, stream=False, schema=SCHEMA, params=None, **prompt):
    """The judge alone, with no server."""
    endpoint = Endpoint("main", api, "", "demo-1", stream=stream, params=params or {}, reply={"text": "result"})
    compiled = schema and JsonSchema(schema, "file:///", {}.get)
    prompt["limits"] = Limits(**prompt.get("limits", {}))
    call = address(built_in_prompt("ping")._replace(schema=compiled, **prompt), endpoint, (text_message("user", "hi"),))
    kind = "application/json" if not stream else "application/x-ndjson" if api == "ollama" else "text/event-stream"
    reply = Reply(status, {"content-type": kind, **(headers or {})}, as_bytes(body), received_at=1.8e9)
    return judge(call.request, reply, call.expectations)


def signals(holder):
    findings = holder["findings"] if isinstance(holder, dict) else holder.findings
    return [each["signal"] if isinstance(each, dict) else each.signal for each in findings]


@dataclass
class Say:
    body: object = field(default_factory=chat_body)
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0.0


def chat(text=GOOD, **fields):
    return Say(chat_body(text, **fields))


def error(status, message="no", headers=None, **fields):
    return Say({"error": {"message": message, **fields}}, status, headers or {})


@dataclass
class Received:
    path: str
    headers: dict
    body: object
    at: float


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        server = self.server
        with server.lock:
            server.requests.append(
                Received(self.path, {k.lower(): v for k, v in self.headers.items()}, body, time.time())
            )
            reply = server.script.pop(0) if len(server.script) > 1 else server.script[0]
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        if callable(reply) and not isinstance(reply := reply(self), Say):  # it wrote its own bytes
            self.close_connection = True
            return
        time.sleep(reply.delay)
        with server.lock:
            server.in_flight -= 1
        data = as_bytes(reply.body)
        self.send_response(reply.status)
        for name, value in {"content-type": "application/json", "content-length": len(data), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *args):
        pass


class Scripted(ThreadingHTTPServer):
    """Gives the scripted replies in turn, and repeats the last."""

    request_queue_size = 256

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.lock, self.requests, self.script = threading.Lock(), [], [chat()]
        self.in_flight = self.most_in_flight = 0
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def will(self, *replies):
        self.script = list(replies)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError | json.JSONDecodeError):  # a client that was killed in mid-request
            raise

    def stop(self):
        self.shutdown()
        self.server_close()


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def report(self):
        report = json.loads(self.out)
        REPORT_SCHEMA.validate(report)
        return report

    @property
    def signals(self):
        return [name for holder in (self.report, *self.report["results"]) for name in signals(holder)]

    @property
    def errors(self):
        return [(each["file"], each["line"], each["message"]) for each in self.report["errors"]]


class Repo:
    def __init__(self, path, url, capture):
        self.path, self.url, self._capture = path, url, capture

    def write(self, name, content):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            content = json.dumps(content, indent=1, ensure_ascii=False)
        file.write_bytes(as_bytes(content))
        return file

    def read(self, name):
        return (self.path / name).read_text("utf-8")

    def endpoint(self, **fields):
        usual = {
            "api": "openai-chat",
            "url": self.url,
            "model": "demo-1",
            "key_env": "DEMO_KEY",
            "error_format": "skip",
        }
        return {key: value for key, value in (usual | fields).items() if value is not None}

    def contract(self, *, main=None, answer=None, endpoints=None, prompts=None, **top):
        """One endpoint and one prompt, as most tests need, with any fields changed."""
        if not (self.path / "prompts/answer.txt").exists():
            self.write("prompts/answer.txt", PROMPT)
        prompt = {"schema": SCHEMA, "cases": {"sum": {"vars": VARS}}} | (answer or {})
        contract = {
            "version": 1,
            "endpoints": {"main": self.endpoint(**main or {}), **(endpoints or {})},
            "prompts": {
                "answer": {key: value for key, value in prompt.items() if value is not None},
                **(prompts or {}),
            },
        }
        self.write("modelseam.contract.yml", contract | top)
        return self

    def policy(self, **fields):
        self.write("modelseam.policy.yml", {"version": 1, **fields})
        return self

    def pin(self, reply=GOOD, name="answer", *options, written=False):
        """Gives a case this reply. Unless `written`, it then counts as recorded, with two tokens."""
        file = self.write(".reply", reply)
        ran = self.run("pin", name, "--reply", str(file), *options)
        assert ran.status == 0, ran.out
        if not written:
            project = read_project(find_files(None, None, {}))
            golden = files.read_goldens(project.files.folder, project.contract, [project.contract.prompts[name]])[name]
            for exchange in (exchange for exchange in golden.exchanges if exchange.source == "written"):
                endpoint = project.contract.endpoints[exchange.request.endpoint]
                exchange.source, exchange.request = "recorded", declared_request(endpoint.name, endpoint.model)
                exchange.answer = exchange.answer._replace(model_id=endpoint.model_id(), usage=Usage(1, 1, 2))
            files.write(project.files.folder, golden)
        return self

    def text(self, *args):
        self._capture.readouterr()
        with pytest.raises(SystemExit) as ended:
            main(list(args))
        return Ran(ended.value.code, *self._capture.readouterr())

    def run(self, command, *args):
        return self.text(command, "--format", "json", *args)

    def everything_written(self):
        files = [file for file in self.path.rglob("*") if file.is_file()]
        return b"".join(
            gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes() for file in files
        )

    def conversations(self, recording="*"):
        """The text of each conversation's file, by its name, in their order."""
        texts = {
            file.name.partition(".")[0]: file.read_text("utf-8")
            for file in self.path.glob(f"recordings/{recording}/*.yml")
        }
        return dict(sorted(texts.items(), key=lambda item: int(item[1].split()[1])))

    def edit_conversations(self, old, new):
        files = [file for file in self.path.glob("recordings/*/*.yml") if old in file.read_text("utf-8")]
        assert files
        for file in files:
            file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")


def mock_session():
    """Of the repository in the working directory."""
    return open_session(read_project(find_files(None, None, {})), Selection())


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
