"""A program whose prompts stand in its source, for the tests of what modelseam learns from that."""

import sys

CLIENT = """\
import datetime, json, os, sys, urllib.request, uuid
def ask(*texts, **settings):
    roles = ["system", "user", "assistant", "user"]
    messages = [{"role": role, "content": text} for role, text in zip(roles, texts)]
    body = json.dumps({"model": "demo-1", "messages": messages, **settings}).encode()
    with urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]
"""


class SourceApp:
    def __init__(self, repo):
        self._repo = repo
        repo.write("modelseam.contract.yml", {"version": 1, "endpoints": {"main": repo.endpoint(model=None)}})

    def write(self, code):
        self._repo.write("app.py", CLIENT + code)
        return self

    def edit(self, old, new):
        code = self._repo.read("app.py")
        assert old in code
        self._repo.write("app.py", code.replace(old, new))
        return self

    def run(self, command, *arguments):
        return self._repo.run(*command.split(), "--", sys.executable, "-S", "app.py", *arguments)

    @property
    def saved(self):
        return "".join(file.read_text("utf-8") for file in sorted(self._repo.path.glob("recordings/**/*.yml")))
