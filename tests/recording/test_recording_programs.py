"""`record -- COMMAND`, `check -- COMMAND` and probes of recordings, as a user runs them."""

import http.client
import json
import os
import shlex
import signal
import subprocess
import sys
import threading
from urllib.parse import urlsplit

import pytest
from support import KEY, MODELSEAM, Say, chat, chat_body, delta, error, posix_only, sse, wait_until

from modelseam.contract.project import find_files, read_project
from modelseam.contract.selection import Selection
from modelseam.recording.program import RecordingSession

APP = """\
import http.client, json, os, sys, urllib.parse
SYSTEM = "You sort tickets for Acme. Be brief."
url = urllib.parse.urlsplit(os.environ["OPENAI_BASE_URL"])
for call in json.loads(os.environ["CALLS"]):
    if isinstance(call, str):
        call = {"messages": [{"role": "system", "content": SYSTEM}, {"role": "user", "content": call}]}
    connection = http.client.HTTPConnection(url.netloc)
    path = url.path + call.pop("path", "/chat/completions")
    headers = {"authorization": "Bearer " + os.environ["DEMO_KEY"], "x-title": "app"}
    connection.request("POST", path, json.dumps({"model": "demo-1", **call}), headers)
    reply = connection.getresponse()
    sys.stdout.buffer.write(b"GOT %d %b\\n" % (reply.status, reply.read()))
sys.exit(int(os.environ.get("STATUS", 0)))
"""
COMMAND = [sys.executable, "-S", "app.py"]
FILE = "recordings/sort-tickets-for-acme.yml"
TICKET = '{"queue": "billing", "urgent": false, "tags": [{"name": "late"}], "note": null}'


def asking(question="Hi", **fields):
    return {"messages": [{"role": "user", "content": question}], **fields}


@pytest.fixture
def app(repo, monkeypatch):
    """Runs one of our commands on a program that makes these calls."""
    repo.write("app.py", APP)
    repo.policy(retry_max_wait="0s")

    def run(command, *calls, **contract):
        repo.write(
            "modelseam.contract.yml", {"version": 1, "endpoints": {"main": repo.endpoint(model=None)}} | contract
        )
        monkeypatch.setenv("CALLS", json.dumps(calls))
        return repo.run(*command.split(), *(["--", *COMMAND] if calls else []))

    return run


def names(repo):
    return sorted(file.stem for file in repo.path.glob("recordings/*.yml"))


def test_only_what_has_no_recording_is_sent_on_and_with_the_real_key(app, repo, server):
    server.will(chat("first"), chat(f"second, {KEY}"), chat("third"))
    assert app("record", "A", "A").status == 0
    ran = app("record", "A", "A", "A")
    assert (ran.status, ran.report["spent"]["calls"], len(server.requests)) == (0, 1, 3)
    assert [server.requests[0].headers[name] for name in ("authorization", "x-title")] == [f"Bearer {KEY}", "app"]

    ran = app("check", *"AAAA")
    replies = [json.loads(line[8:])["choices"][0]["message"]["content"] for line in ran.err.splitlines()]
    assert (ran.status, ran.signals, replies) == (0, [], ["first", "second, [redacted]", "third", "third"])
    assert len(server.requests) == 3
    assert KEY.encode() not in repo.everything_written()


def test_a_key_that_the_program_has_found_for_itself_is_not_saved(app, repo):
    assert app("record", asking(f"My key is {KEY}", path=f"/chat/completions?key={KEY}")).status == 0
    assert KEY.encode() not in repo.everything_written()


def test_an_edit_fails_once_at_its_line_and_the_fix_keeps_the_files_name(app, repo):
    app("record", "A", "B", "C")
    repo.write("app.py", APP.replace("You sort", "You rank"))
    ran = app("check", "A", "B", "C")
    [finding] = ran.report["findings"]
    assert (ran.status, finding["signal"], finding["file"], finding["line"]) == (1, "mock.unmatched", "app.py", 2)
    assert "- You sort tickets for Acme. Be brief.\n+ You rank tickets" in finding["diff"]
    assert repo.text(*shlex.split(finding["fix"])[1:]).status == 0
    assert (names(repo), "You rank" in repo.read(FILE)) == (["sort-tickets-for-acme"], True)
    assert app("check", "A", "B", "C").signals == []


def test_a_new_request_is_mended_without_pruning(app):
    app("record", "A")
    [finding] = app("check", "A", "B").report["findings"]
    assert finding["fix"] == shlex.join(["modelseam", "record", "--", *COMMAND])


def test_a_changing_id_suggests_the_mask_that_mends_it(app):
    app("record", "See request #12.")
    [finding] = app("check", "See request #99.").report["findings"]
    assert r"mask: ['request #\d+']" in finding["message"]
    assert app("check", "See request #99.", recordings={"mask": [r"request #\d+"]}).signals == []


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"mask": ["("]}, "not a regular expression"),
        ({"mask": [".*"]}, "hides any text"),
        ({"overrides": {"sort-tickets-for-acne": {}}}, 'did you mean "sort-tickets-for-acme"'),
    ],
)
def test_a_mistake_in_the_settings_is_an_error_with_its_line(app, settings, words):
    app("record", "A")
    [(file, line, message)] = app("check", recordings=settings).errors
    assert (file, line > 5, words in message) == ("modelseam.contract.yml", True, True)


def test_unplayed_exchanges_warn_and_go_only_when_a_command_that_prunes_succeeds(app, repo, monkeypatch):
    app("record", "A", "B", asking("Other"))
    before = repo.everything_written()
    assert [(ran.status, ran.signals) for ran in (app("check"), app("record", "A", asking("Other")), app("gate"))] == [
        (0, ["recording.unplayed"]),
        (0, ["recording.unplayed"]),
        (0, []),
    ]
    monkeypatch.setenv("STATUS", "1")
    assert app("record --prune --force", "A").status == 1
    assert (len(names(repo)), "b" in repo.conversations(), b"user: B" in before) == (2, True, True)
    monkeypatch.setenv("STATUS", "0")
    assert app("record --prune --force other", "A").status == 0
    assert (len(names(repo)), "b" in repo.conversations()) == (1, True)
    assert app("record --prune --force", "A").status == 0
    assert "b" not in repo.conversations()


def test_a_command_that_sends_nothing_prunes_nothing(app, repo):
    app("record", "A")
    ran = repo.run("record", "--prune", "--", sys.executable, "-S", "-c", "")
    assert (ran.status, ran.signals, len(names(repo))) == (1, ["mock.unused"], 1)


def test_recording_everything_replaces_the_replies_that_it_gets_again(app, repo, server):
    server.will(chat("old"))
    app("record", "A", "B", "C")
    server.will(chat("new"), error(500))
    assert app("record --all", "A", "B").status == 3
    text = "".join(repo.conversations().values())
    assert (text.count("reply: new"), text.count("reply: old"), text.index("new") < text.index("old")) == (
        1,
        2,
        True,
    )


def test_a_hand_edit_fails_is_never_probed_and_is_recorded_again(app, repo, server):
    server.will(chat("yes"))
    app("record", "A")
    repo.edit_conversations('"yes"', "maybe")
    assert (app("check", "A").signals, app("probe").status, len(server.requests)) == (["golden.edited"], 2, 1)
    app("record", "A")
    assert app("check", "A").signals == []


SCHEMA = {"type": "object", "required": ["queue"], "properties": {"queue": {"type": "string"}}}
TOOL = {"type": "function", "function": {"name": "route", "parameters": SCHEMA}}


def calling(name, arguments):
    body = chat_body(None, finish="tool_calls")
    body["choices"][0]["message"]["tool_calls"] = [{"id": "c", "function": {"name": name, "arguments": arguments}}]
    return Say(body)


@pytest.mark.parametrize(
    ("fields", "reply", "name"),
    [
        ({"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}}, chat("{}"), "missing_field"),
        ({"response_format": {"type": "json_object"}}, chat("Sure!"), "not_json"),
        ({"tools": [TOOL]}, calling("route", '{"queue": 1}'), "wrong_type"),
        ({"tools": [TOOL]}, calling("delete", "{}"), "unknown_tool"),
        ({"tools": [TOOL], "tool_choice": "required"}, chat("No."), "no_tool_call"),
        ({}, chat("The answer is", finish="length"), "truncated"),
        ({}, error(400), "bad_request"),
    ],
)
def test_a_bad_reply_reaches_the_program_and_is_saved_only_if_allowed(app, repo, server, fields, reply, name):
    server.will(reply)
    ran = app("record", asking(**fields))
    assert (ran.status, ran.signals[0].partition(".")[2], names(repo)) == (1, name, [])
    assert ran.err.startswith(f"GOT {reply.status} {json.dumps(reply.body)}")
    assert app(f"record --allow {ran.signals[0]}", asking(**fields)).status == 0
    assert (app("check", asking(**fields)).err, app("probe").status) == (ran.err, 0)
    server.will(Say("<html><title>Sign in</title></html>"))
    assert app("probe").signals == ["body.html"]


def test_an_outage_that_the_program_rides_out_only_warns(app, server):
    server.will(error(500), chat())
    ran = app("record", "A", "A")
    assert (ran.status, ran.signals) == (0, ["error.server"])


def test_a_missing_key_is_an_error_only_once_it_is_needed(app, monkeypatch):
    app("record", "A")
    monkeypatch.delenv("DEMO_KEY")
    assert app("record", "A").status == 0
    assert "DEMO_KEY, which is not set" in app("record", "A", "B").errors[0][2]


def test_the_first_model_id_is_accepted_and_then_no_other(app, server):
    server.will(chat(model="alias-target"))
    assert [(ran.status, ran.signals) for ran in (app("record", "A"), app("record", "A", "B"), app("probe"))] == [
        (0, ["model.unexpected"]),
        (0, []),
        (0, []),
    ]
    server.will(chat(model="cheaper"))
    assert [app("record", "A", "B", "C").status, app("probe").signals[0]] == [1, "model.unexpected"]


@pytest.mark.parametrize(
    ("recorded", "tonight", "expected"),
    [
        (TICKET, '{"queue": "x", "urgent": true, "tags": [], "note": "a", "more": 1}', []),
        (TICKET, TICKET.replace("queue", "category"), ["output.missing_field"]),
        (TICKET, TICKET.replace("name", "label"), ["output.missing_field"]),
        (TICKET, TICKET.replace("false", '"no"'), ["output.wrong_type"]),
        (TICKET, f"```json\n{TICKET}\n```", ["output.wrapped"]),
        (TICKET, "Sorry.", ["output.not_json"]),
        (f"```json\n{TICKET}\n```", TICKET, []),
        (f"```json\n{TICKET}\n```", "```json\n{}\n```", ["output.missing_field"]),
        (f"[{TICKET}]", f"[{TICKET}, {TICKET}]", []),
        (f"[{TICKET}]", "[]", []),
        (f"[{TICKET}]", f"[{TICKET}]".replace("queue", "category"), ["output.missing_field"]),
        (f"[{TICKET}]", f'{{"items": [{TICKET}]}}', ["output.wrong_type"]),
        (f"[{TICKET}]", f"[{TICKET[:20]}", ["output.not_json"]),
        (f"Here:\n```json\n{TICKET}\n```", f"Well. {TICKET} Anything else?", []),
        (f"Here:\n```json\n{TICKET}\n```", "Here:\n```json\n{}\n```", ["output.missing_field"]),
        ('You might write {"debug": true} in the settings, and then start it again.', "Turn on debugging.", []),
        ('[{"a": 1, "x": 1}, {"a": 1, "y": 1}]', '[{"a": 1}, {"a": 1, "y": 1, "more": 1}]', []),
        ('[{"a": 1, "x": 1}, {"a": 1, "y": 1}]', '[{"a": 1, "z": 1}]', ["output.missing_field"]),
        ("[1] is the best source.", "See the first source.", []),
        ('{"score": 1}', '{"score": 0.5}', []),
        ("Plain words.", "Other words.", []),
    ],
)
def test_a_probe_is_held_to_the_recorded_keys_and_types(app, server, recorded, tonight, expected):
    server.will(chat(recorded), chat(tonight))
    app("record", "A")
    assert app("probe").signals == expected


def test_an_override_holds_recorded_new_and_probed_replies(app, repo, server):
    server.will(chat('{"queue": 1}'))
    app("record", "A")
    overrides = {"overrides": {"sort-tickets-for-acme": {"schema": SCHEMA}}}
    for ran in (
        app("check", recordings=overrides),
        app("probe", recordings=overrides),
        app("record", "A", recordings=overrides),
    ):
        assert (ran.status, "output.wrong_type" in ran.signals) == (1, True)
    server.will(chat('{"queue": "a"}'))
    assert [app(command, "A", recordings=overrides).signals for command in ("record", "check")] == [[], []]
    assert len(repo.conversations()) == 1


def test_a_probe_sends_the_same_few_and_no_ping(app, repo, server):
    turns = [{"role": "user", "content": word} for word in ("one", "two", "three")]
    app("record", *({"messages": turns[:count]} for count in (1, 1, 2, 3)), asking("four"))
    for per_recording, expected in [(2, ["one", "three"]), (2, ["one", "three"]), (9, ["one", "three", "two", "four"])]:
        repo.policy(probe={"per_recording": per_recording})
        server.requests.clear()
        assert app("probe").status == 0
        assert [each.body["messages"][-1]["content"] for each in server.requests] == expected


def test_the_error_contract_is_tried_with_a_request_that_has_no_input(app, repo, server):
    endpoints = {"main": repo.endpoint(model=None, error_format=None)}
    server.will(Say({"data": []}), chat())
    app("record", {"path": "/embeddings", "input": "a"}, "A")
    server.will(Say({"data": []}), chat(), error(400))
    assert app("probe", endpoints=endpoints).signals == []
    assert (server.requests[-1].path, "messages" in server.requests[-1].body) == ("/chat/completions", False)


def test_an_embedding_is_replayed_and_held_to_its_recorded_vector(app, server):
    embedding = {"path": "/embeddings", "input": "a"}
    server.will(Say({"data": [{"embedding": [0.5] * 2000}], "model": "demo-1"}))
    recorded = app("record", embedding)
    assert (recorded.signals, app("check", embedding).err, app("probe").signals) == ([], recorded.err, [])
    assert app("check", embedding | {"input": "b"}).signals == ["mock.unmatched"]
    for reply, name in [
        (error(401), "error.auth"),
        (Say("<html></html>"), "body.html"),
        (Say("{"), "body.not_json"),
        (Say({"data": [{"vector": [0.5] * 2000}]}), "body.missing_field"),
        (Say({"data": [{"embedding": [0.5] * 1000}]}), "body.wrong_type"),
        (Say({"data": [{"embedding": [0.5] * 2000}], "model": "other"}), "model.unexpected"),
    ]:
        server.will(reply)
        assert app("probe").signals == [name]


@pytest.mark.parametrize(
    "call",
    [
        {"path": "/fine_tuning/jobs"},
        {"path": "/tenants/other/chat/completions", **asking()},
        {"path": "/chat/completions?redirect=elsewhere", **asking()},
        asking(model="../../admin"),
        asking([{"type": "file", "file": {"file_id": "file-1"}}]),
    ],
)
def test_a_probe_sends_a_key_only_with_a_known_call_that_stands_alone(app, server, call):
    assert app("record", call, "A").status == 0
    server.requests.clear()
    assert app("probe").status == 0
    assert [each.body["messages"][-1]["content"] for each in server.requests] == ["A"]


def test_a_path_that_climbs_is_never_sent_on(app, server):
    ran = app("record", {"path": "/../admin"})
    assert (ran.status, server.requests) == (2, [])


def test_compare_sends_the_programs_own_request_to_each_model(app, server):
    app("record", asking(seed=7))
    server.will(lambda handler: chat(model=server.requests[-1].body["model"]))
    assert app("compare --model demo-2 --samples 1").status == 0
    assert sorted((each.body["model"], each.body["seed"]) for each in server.requests[1:]) == [
        ("demo-1", 7),
        ("demo-2", 7),
    ]


@pytest.fixture
def recording(app, repo):
    app("render")  # writes the contract
    project = read_project(find_files(None, None, os.environ))._replace(may_call_live=True)
    with RecordingSession(project, Selection(), []) as session:
        yield session


def post(session, body):
    connection = http.client.HTTPConnection(urlsplit(session.mock.url).netloc, timeout=30)
    connection.request("POST", "/endpoints/main/chat/completions", json.dumps({"model": "demo-1", **body}))
    return connection, connection.getresponse()


def test_a_stream_arrives_as_it_comes_and_is_saved_whole_though_abandoned(recording, repo, server):
    may_go_on = threading.Event()

    def stream(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n" + sse(delta("Once ")))
        may_go_on.wait(30)
        handler.wfile.write(sse(*[delta("more ")] * 3, delta(None, "stop"), "[DONE]"))

    server.will(stream)
    connection, reply = post(recording, asking(stream=True))
    assert b"Once" in reply.readline()
    reply.close()
    connection.close()
    may_go_on.set()
    recording.relay.close()
    assert "Once more more more" in repo.conversations()["hi"]


def test_a_fault_that_a_test_asks_for_is_shown_while_recording_too(recording, server):
    recording.mock.fail("server-error", "server-error", "ok")
    assert [post(recording, asking())[1].status for _ in range(3)] == [500, 500, 200]
    assert len(server.requests) == 1


@pytest.mark.parametrize(("fault", "shows"), [("truncated", b'"length"'), ("wrong-type", b"route")])
def test_a_fault_spoils_a_recorded_tool_call(recording, server, fault, shows):
    server.will(calling("route", '{"queue": "post"}'))
    recording.mock.fail(fault)
    body = post(recording, asking(tools=[TOOL]))[1].read()
    assert (shows in body, b'\\"post\\"}' in body, recording.mock.calls[-1].fault) == (True, False, fault)


@posix_only
def test_a_kill_loses_only_the_call_in_flight(app, repo, server, monkeypatch):
    app("render")
    server.will(chat(), chat(), Say(delay=5))
    monkeypatch.setenv("CALLS", json.dumps(["A", "B", "C"]))
    with subprocess.Popen([*MODELSEAM, "record", "--", *COMMAND], stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: len(server.requests) == 3)
        process.send_signal(signal.SIGKILL)
    assert app("check", "A", "B").signals == []


def test_a_schema_in_a_recording_is_never_fetched(app, serve):
    elsewhere, connections = serve(), []
    elsewhere.verify_request = lambda request, address: connections.append(address)
    schema = {"$ref": f"{elsewhere.url}/schema.json"}
    app("record", asking(response_format={"type": "json_schema", "json_schema": {"schema": schema}}))
    assert (app("probe").status, connections) == (0, [])


@posix_only
def test_a_recording_that_is_a_link_is_not_read(app, repo):
    repo.write("secrets.yml", "token: hunter2\n")
    (repo.path / "recordings").mkdir()
    (repo.path / "recordings/a.yml").symlink_to("../secrets.yml")
    [(file, _, message)] = app("check").errors
    assert (file, "is a link" in message) == ("recordings/a.yml", True)


@posix_only
def test_ctrl_c_stops_the_calls_whichever_thread_gets_it(app, repo, server):
    """The program ignores the request to end, and calls until it is killed."""
    app("render")
    program = "import signal\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\n" + APP
    repo.write("app.py", program.replace('json.loads(os.environ["CALLS"])', "map(str, range(2000))"))

    def interrupt_in_this_thread(handler):
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        return chat()

    server.will(chat(), interrupt_in_this_thread, Say(delay=0.02))
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        ran = repo.run("record", "--", *COMMAND)
    finally:
        signal.signal(signal.SIGINT, usual)
    assert ran.status == 130
    assert len(server.requests) < 50
