"""Loopback stand-ins for a model's API, GitHub's Issues API and a chat's webhook."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

KEY = "sk-lab-4f9a2c7e1b"
TOKEN = "lab-token-83d1c05a"
REPOSITORY = "acme/app"
ANSWER = "a-reply-that-must-stay-private"
BOT = "github-actions[bot]"


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    authorization: str
    body: object  # None unless it is JSON


class StandIn:
    """Serves `answer(request)`, which gives a status, a JSON value and any headers, on a listening socket."""

    def __init__(self, listener):
        self.requests = []
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._server = ThreadingHTTPServer(listener.getsockname(), _Handler, bind_and_activate=False)
        self._server.socket.close()
        self._server.socket, self._server.stand_in = listener, self
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        try:
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        except ValueError:
            body = None
        url = urlsplit(self.path)
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers["Authorization"], body)
        self.server.stand_in.requests.append(request)
        status, value, *headers = self.server.stand_in.answer(request)
        content = json.dumps(value).encode()
        self.send_response(status)
        for header in [("Content-Type", "application/json"), ("Content-Length", str(len(content))), *headers]:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = respond  # noqa: N815

    def log_message(self, *_):
        pass


class Model(StandIn):
    """Speaks OpenAI's chat API, and carelessly quotes the key in its errors."""

    def __init__(self, listener):
        super().__init__(listener)
        self.prompt_tokens = 12
        self.models_down = set()
        self.blips = 0  # so many of the next requests fail
        self.answers_as = None
        self.seconds = 0  # how long an answer takes

    def answer(self, request):
        if request.authorization != f"Bearer {KEY}":
            return 401, {"error": {"message": "Incorrect API key.", "code": "invalid_api_key"}}
        if request.method == "GET":
            return 404, {"error": {"message": "This server has no records of its models."}}
        if not isinstance(request.body, dict) or not isinstance(request.body.get("messages"), list):
            return 400, {"error": {"message": "Malformed request.", "type": "invalid_request_error"}}
        if self.blips or request.body["model"] in self.models_down:
            self.blips = max(0, self.blips - 1)
            return 503, {"error": {"message": f"No capacity for {KEY}: {ANSWER}", "type": "server_error"}}
        time.sleep(self.seconds)
        message = {"role": "assistant", "content": json.dumps({"answer": ANSWER})}
        usage = {"prompt_tokens": self.prompt_tokens, "completion_tokens": 9, "total_tokens": self.prompt_tokens + 9}
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        model = self.answers_as or request.body["model"]
        return 200, {"object": "chat.completion", "model": model, "choices": choices, "usage": usage}


class Chat(StandIn):
    @property
    def messages(self):
        return [request.body["text"] for request in self.requests]

    def answer(self, request):
        return 200, "ok"


class GitHub(StandIn):
    def __init__(self, listener):
        super().__init__(listener)
        self.issues = []
        self.failing_with = None

    @property
    def writes(self):
        return [request for request in self.requests if request.method != "GET"]

    def add_issue(self, author, *, labels=(), **fields):
        number = len(self.issues) + 1
        issue = {"number": number, "state": "open", "html_url": f"https://github.example/issues/{number}", **fields}
        issue["created_at"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time()))
        issue |= {"user": {"login": author}, "labels": [{"name": name} for name in labels], "said": []}
        self.issues.append(issue)
        return issue

    def answer(self, request):
        if self.failing_with:
            return self.failing_with, {"message": "Resource not accessible by integration"}
        if (request.authorization or "").partition(" ")[2] != TOKEN:
            return 401, {"message": "Bad credentials"}
        route = re.fullmatch(rf"/repos/{REPOSITORY}/issues(?:/(\d+)(/comments)?)?", request.path)
        match request.method, route and route.groups():
            case "GET", (None, None):
                return self._listed(request)
            case "POST", (None, None) if len(request.body["body"]) > 65_536:
                return 422, {"message": "Validation Failed"}
            case "POST", (None, None):
                return 201, self.add_issue(BOT, **request.body)
            case "PATCH", (str(number), None):
                self.issues[int(number) - 1] |= request.body
                return 200, self.issues[int(number) - 1]
            case "POST", (str(number), "/comments"):
                self.issues[int(number) - 1]["said"].append(request.body["body"])
                return 201, request.body
        return 404, {"message": "Not Found"}

    def _listed(self, request):
        query = request.query
        found = [
            issue
            for issue in reversed(self.issues)
            if query.get("state", "open") in ("all", issue["state"])
            and query.get("creator") in (None, issue["user"]["login"])
            and ("labels" not in query or {"name": query["labels"]} in issue["labels"])
        ]
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        link = ("Link", f'<{self.url}{request.path}?{urlencode(query | {"page": page + 1})}>; rel="next"')
        return 200, found[(page - 1) * size : page * size], *[link] * (len(found) > page * size)
