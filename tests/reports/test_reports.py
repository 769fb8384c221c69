"""Every format, with hostile text and echoed keys in it."""

import base64
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

import cmarkgfm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import KEY, PROMPT, VALUE, Say, chat, delta, error, posix_only, sse

from modelseam.errors import Mistake
from modelseam.findings import Finding
from modelseam.history.rows import RunTotals
from modelseam.reports.comparison import ModelSamples, compare_models
from modelseam.reports.formats import RENDERERS
from modelseam.reports.report import ChangedValue, Report, Sample, Stats
from modelseam.signals import Signal

PIECES = [
    *(
        "\n",
        "\r",
        " ",
        "`",
        "```",
        "`" * 99,
        "|",
        "\\",
        "]]>",
        "\x00",
        "\x1b[31m",
        "\x9b",
        "\u2028",
        "\x85",
        "\u202e",
        "\uffff",
    ),
    *('"', "'", "(", ")", "{", "HTTP 500: ", "$", "word", "EVIL.example", "#1EVIL", ":EVIL:x", "_EVIL_", "&EVIL;"),
    *("::error::EVIL", "##[error]EVIL", "<img src=EVIL>", "![EVIL](//x)", "https://EVIL.example", "@EVIL", "**EVIL**"),
]
HOSTILE = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join)
EVERYTHING = "".join(PIECES) + "\n" + "\n".join(PIECES)
FORMATS = list(RENDERERS)
OUTPUTS = ["verdict", "signals", "headline", "changed", "report"]


def commands_in(log):
    """What a runner would act on."""
    return [line for line in re.split("[\r\n]", log) if line.lstrip().startswith("::") or "##[" in line]


class Prose(HTMLParser):
    """Everything of a rendered page but the text inside code."""

    def __init__(self, markdown):
        super().__init__()
        self.found, self._in_code = [], False
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, options=cmarkgfm.Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, attrs):
        self._in_code = self._in_code or tag == "code"
        self.found.append(str(attrs))

    def handle_endtag(self, tag):
        self._in_code = self._in_code and tag != "code"

    def handle_data(self, data):
        self.found.append("" if self._in_code else data)


@given(text=HOSTILE)
def test_text_stays_text(text):
    finding = Finding(Signal.NOT_JSON, text, file=text, line=1, diff=text, fix=text)
    report = Report(
        "probe",
        [
            Sample(text, text, text, "rejected", "0" * 64, text, (finding,)),
            Sample("p", "c", "e", "accepted", "0" * 64, text, (), text),
        ],
        [finding],
        [Mistake(text, text, 1)],
        contract=text,
        notes=[text],
        changes=[text],
        stats=[Stats(text, text, 1, 1, 0, 1, None, None, None, (text,))],
        trend=[RunTotals(day * 86400, "r", text, 1, 1, 5.0, "") for day in (1, 2)],
    )
    shown = {name: render(report) for name, render in RENDERERS.items()}
    for output in shown.values():
        assert commands_in(output) == []
        assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u202e]", output)
    assert json.loads(shown["json"])["results"][1]["value"] == text
    assert ElementTree.fromstring(shown["junit"].encode()).get("failures") == "2"
    assert "EVIL" not in "".join(Prose(shown["markdown"]).found)
    compared = compare_models([ModelSamples(text, False, report.results[:1])])
    compared = compared._replace(changed_values=[ChangedValue(text, text, text, text, text, (text,))])
    assert "EVIL" not in "".join(Prose(RENDERERS["markdown"](report._replace(comparison=compared))).found)
    assert "EVIL" not in "".join(re.findall("```mermaid.*?```", shown["markdown"], re.S))


@pytest.mark.parametrize("output_format", FORMATS)
def test_a_hostile_reply_makes_no_command_and_no_output(repo, server, actions, output_format):
    server.will(error(500, EVERYTHING), chat(EVERYTHING, model=EVERYTHING + "\ud800"))
    ran = repo.contract().policy(probe={"samples": 2}).text("probe", "--format", output_format)
    assert [line.split(" ")[0] for line in commands_in(ran.out + ran.err)] == ["::error"] * 3
    assert "##[" not in ran.err
    assert re.findall(r"^(\w+)<<", (actions / "output").read_text(), re.M) == OUTPUTS
    assert "EVIL" not in "".join(Prose((actions / "summary").read_text("utf-8")).found)
    assert commands_in(repo.text("history").out) == []


@posix_only
def test_a_hostile_file_name_or_prompt_makes_no_command(repo, actions):
    repo.contract().pin().write("prompts/a\n::error::EVIL ##[error]x,line=9.txt", "x")
    repo.write("prompts/answer.txt", "::error::EVIL\n\x1b[2J" + PROMPT)
    ran = repo.text("check")
    assert (commands_in(ran.out), len(commands_in(ran.err))) == ([], 2)
    assert commands_in(repo.text("render", "answer").out) == []


def echoes():
    valid = json.dumps(VALUE | {"answer": f"key {KEY}"})
    spellings = [KEY, quote(KEY, safe=""), base64.b64encode(KEY.encode()).decode()]
    split = sse(*(delta(char) for char in valid))
    events = {"content-type": "text/event-stream"}
    return {
        "error": error(400, " ".join(spellings)),
        "escaped": Say(json.dumps({"debug": KEY}).replace("/", "\\/")),
        "at the cut": Say("x" * 450 + KEY * 3),
        "page": Say(f"<html><title>{KEY}</title></html>"),
        "redirect": Say("", 302, {"location": f"/login?key={KEY}"}),
        "value": chat(valid, model=KEY, system_fingerprint=KEY),
        "object key": chat(json.dumps({KEY: 1})),
        "stream": Say(split + sse("[DONE]"), headers=events),
        "cut stream": Say(split, headers=events),
        "failed stream": Say(sse(delta(KEY[:12]), delta(KEY[12:]), delta(finish="length")), headers=events),
    }


@pytest.mark.parametrize("where", echoes())
def test_an_echoed_key_is_written_nowhere(repo, server, actions, monkeypatch, where):
    monkeypatch.setenv("MODELSEAM_INCLUDE_CONTENT", "true")
    server.will(echoes()[where])
    repo.contract(main={"stream": "stream" in where}, answer={"stale_max_age": "1h"})
    runs = [repo.text("record"), *(repo.text("probe", "--format", name) for name in FORMATS), repo.text("replay", "1")]
    written = repo.everything_written() + b"".join(file.read_bytes() for file in actions.rglob("*") if file.is_file())
    everything = written.decode(errors="replace") + "".join(ran.out + ran.err for ran in runs)
    joined = "".join(re.findall(r'"content": "(.*?)"}', everything))
    for fragment in (KEY[:12], KEY[-12:], quote(KEY, safe=""), base64.b64encode(KEY.encode()).decode()[:20]):
        assert fragment not in everything + joined


def test_a_url_from_the_environment_is_redacted(repo, server, monkeypatch):
    monkeypatch.setenv("URL", f"{server.url}/hooks/0123456789abcdefTOKEN")
    server.will(lambda handler: error(404, f"Cannot POST {handler.path}"))
    assert "Cannot POST /hooks/[redacted]/chat" in repo.contract(main={"url": "${URL}"}).run("probe").out


def test_what_forks_can_read_holds_no_content(repo, server, actions):
    server.will(chat('{"answer": "PRIVATE", "confidence": 1}'), chat("PRIVATE"))
    repo.contract(answer={"stale_max_age": "1h"}).policy(probe={"samples": 2}).text("probe")
    saved = Path(re.search(r"report<<.*\n(.*)", (actions / "output").read_text())[1]).read_bytes()
    assert b"output.not_json" in saved
    assert b"PRIVATE" not in saved + repo.everything_written()


@pytest.mark.parametrize(
    ("event", "ref", "allowed", "runs"),
    [
        *((event, "", "", True) for event in ("schedule", "release", "workflow_dispatch")),
        ("push", "refs/tags/v1", "", True),
        ("push", "refs/heads/main", "", False),
        ("push", "refs/heads/main", "push", True),
        ("pull_request_target", "refs/tags/v1", "push, repository_dispatch", False),
        ("pull_request", "", "pull_request", False),
        ("", "", "", False),
    ],
)
@pytest.mark.parametrize("command", ["record", "probe", "gate"])
def test_live_commands_are_refused_on_commit_events(
    repo, server, actions, monkeypatch, command, event, ref, allowed, runs
):
    repo.contract().pin()
    for name, value in {"GITHUB_EVENT_NAME": event, "GITHUB_REF": ref, "MODELSEAM_ALLOW_EVENTS": allowed}.items():
        monkeypatch.setenv(name, value)
    ran = repo.run(command, *["--all"] * (command == "record"))
    assert ran.status == (0 if runs else 2)
    assert bool(server.requests) == runs


def test_a_thousand_failures_fit_in_the_summary(repo, server, actions):
    server.will(lambda handler: chat("界" * 600) if len(server.requests) % 2 else error(500, "界" * 600))
    repo.write("prompts/p.txt", "hi")
    prompts = {f"prompt-{n}": {"file": "prompts/p.txt", "schema": {"type": "object"}} for n in range(999)}
    ran = (
        repo.contract(prompts=prompts)
        .policy(probe={"budget": {"calls": 1000}}, runbook="https://example.com/a-b")
        .text("probe")
    )
    summary = (actions / "summary").read_text("utf-8")
    assert len(summary.encode()) < 100_000
    assert (summary.count("### ❌"), summary.count("**500 prompts**")) == (2, 2)
    assert "https://example.com/a-b" in summary
    titles = [line.split("title=")[1].split(",")[0] for line in commands_in(ran.err)]
    assert titles == ["error.server", "output.not_json"]


def test_the_summary_shrinks_to_the_room_that_is_left(repo, actions):
    repo.contract().pin().write("prompts/answer.txt", "new line\n" * 200 + PROMPT)
    (actions / "summary").write_bytes(b"x" * (2**20 - 4600))
    repo.text("check")
    assert (actions / "summary").stat().st_size <= 2**20
    assert b"pin.changed" in (actions / "summary").read_bytes()


def test_junit_counts(repo, server):
    server.will(chat(), chat("{"), error(401))
    suite = ElementTree.fromstring(
        repo.contract().policy(probe={"samples": 4}).text("probe", "--format", "junit").out.encode()
    )[0]
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["4", "2", "1"]
    assert [failure.get("type") for failure in suite.iter("failure")] == ["output.not_json", "error.auth"]
