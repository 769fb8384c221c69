"""Recordings as files and values, with no server."""

import json
from types import SimpleNamespace

from support import KEY, chat_body

from modelseam.contract.project import find_files, read_project
from modelseam.contract.selection import Selection
from modelseam.evidence.calls import answer_in, call_to_judge, reply_of
from modelseam.evidence.collection import Evidence
from modelseam.evidence.explaining.differences import comparable, differences
from modelseam.evidence.matching.masking import Masks
from modelseam.evidence.matching.player import Player
from modelseam.evidence.model import Answer, Exchange
from modelseam.evidence.pruning.pruner import Run
from modelseam.evidence.pruning.tidying import tidy
from modelseam.evidence.replies import RawReply, raw_reply, stored_reply
from modelseam.evidence.requests import request_from
from modelseam.evidence.scrubbing import Scrubber
from modelseam.evidence.storage.packing import pack
from modelseam.evidence.storage.saving import Saver
from modelseam.judge.recorded import judge_reply
from modelseam.redaction import Redactor
from modelseam.secrets import Secrets

SYSTEM = "You sort tickets for Acme.\nBe brief.\nNever guess."
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
PATHS = {"openai-chat": "/chat/completions", "openai-responses": "/responses", "anthropic": "/v1/messages"}
PATHS |= {"gemini": "/v1beta/models/demo-1:streamGenerateContent?alt=sse", "ollama": "/api/chat"}


def masks(*patterns):
    """For a source that spells no date."""
    return Masks(patterns, lambda recorded, sent: False)


def asking(*questions, system=SYSTEM, **settings):
    messages = [each if isinstance(each, dict) else {"role": "user", "content": each} for each in questions]
    return {"model": "demo-1", "messages": [{"role": "system", "content": system}, *messages], **settings}


def request(body, media=None, api="openai-chat"):
    return request_from("main", api, "POST", PATHS[api], {}, pack(body, {} if media is None else media))


def differ(old, new, *patterns):
    return differences(comparable(request(old)), comparable(request(new)), masks(*patterns))


class Shelf:
    def __init__(self, path, *patterns):
        self.path = path
        endpoint = {"api": "openai-chat", "url": "http://127.0.0.1:1", "model": "demo-1"}
        contract = {"version": 1, "endpoints": {"main": endpoint}, "prompts": {"answer": {"user": "Hi"}}}
        if not (path / "modelseam.contract.yml").exists():
            (path / "modelseam.contract.yml").write_text(json.dumps(contract | {"recordings": {"mask": patterns}}))
        self.reopen()

    def read(self):
        return Evidence(read_project(find_files(str(self.path), None, {})), Selection())

    def reopen(self):
        self.evidence, self.saved = self.read(), []
        self.folder, self.saver = self.evidence.folder, Saver(self.evidence)

    def save(self, body, reply="Done.", api="openai-chat", content_type="application/json"):
        media = {}
        sent = request(body, media, api)
        raw = RawReply(
            200, content_type, {}, [reply if isinstance(reply, bytes) else json.dumps(chat_body(reply)).encode()]
        )
        exchange = Exchange(
            sent, Answer(), stored_reply(sent, raw, media, Redactor([KEY]), Scrubber(Secrets({KEY: "KEY"})))
        )
        call = call_to_judge(self.evidence.contract, sent, media.get, "any")
        exchange.answer = answer_in(judge_reply(call, reply_of(exchange, media.get)), exchange.reply)
        self.saver.save_exchange(exchange, media)
        self.saved.append(exchange)
        return exchange

    def finish(self, replayed=(), *, prune=False):
        """Ends a run, as `record --prune --force` does, or as `record` does."""
        unplayed = [exchange for exchange in self.evidence.exchanges if exchange not in replayed]
        run = Run(replayed, self.saved, unplayed, ())
        tidy(self.evidence, self.saver.recordings, run, set(unplayed if prune else ()), prune=prune)
        self.reopen()

    def exchanges(self):
        return self.read().exchanges

    def names(self):
        return [f"{exchange.recording.name}/{exchange.name}" for exchange in self.exchanges()]

    def replayed(self, exchange):
        return raw_reply(exchange.request, exchange.reply, self.evidence.media.read)

    def player(self):
        """A function from a request's body to the text of its answer."""
        evidence = self.read()
        player = Player(evidence, evidence.exchanges, ())

        def play(body, **options):
            played = player.play(SimpleNamespace(requests=[request(body)]), **options)
            return played and played.exchange.answer.text

        return play

    def files(self):
        found = sorted(self.path.glob("recordings/**/*.yml"))
        return {file.relative_to(self.path / "recordings").as_posix(): file.read_text("utf-8") for file in found}

    @property
    def text(self):
        return "".join(self.files().values())

    def edit(self, old, new):
        """Returns the file that held the text, and its line."""
        name, text = next((name, text) for name, text in self.files().items() if old in text)
        (self.path / "recordings" / name).write_text(text.replace(old, new), "utf-8")
        return f"recordings/{name}", text.count("\n", 0, text.index(old)) + 1
