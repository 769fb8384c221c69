"""Recordings after the first day: history, comparisons, and recording again."""

# ruff: noqa: F811

import json
import shlex

import pytest
from support import KEY, Say, chat, delta, error, sse
from test_recording_programs import APP, COMMAND, FILE, SCHEMA, app, asking, calling, names  # noqa: F401


def replies(ran):
    return [json.loads(line[8:])["choices"][0]["message"]["content"] for line in ran.err.splitlines()]


def told(system, question="Hi"):
    return {"messages": [{"role": "system", "content": system}, {"role": "user", "content": question}]}


def test_a_rejected_probe_of_a_recording_can_be_judged_again(app, repo, server):
    server.will(chat('{"queue": "a"}'), chat('{"team": "a"}'))
    app("record", "A")
    assert app("probe").signals == ["output.missing_field"]
    rejected = json.loads(app("history").out)["rejected"][0]
    assert app(f"replay {rejected['id']}").signals == ["output.missing_field"]
    app("record --all", "A")
    assert app(f"replay {rejected['id']}").signals == []
    app("record --prune --force", "Nothing like it, in any way at all, whatever words one counts")
    assert "no longer has the exchange" in app(f"replay {rejected['id']}").errors[0][2]


@pytest.mark.parametrize("contracts_model", [None, "another"])
def test_history_holds_a_recording_to_the_model_that_the_program_asks_for(app, repo, server, contracts_model):
    endpoints = {"main": repo.endpoint(model=contracts_model)}
    server.will(chat(), chat(), chat(model="cheap"))
    app("record", "A", endpoints=endpoints)
    assert [app("probe", endpoints=endpoints).status for _ in range(2)] == [0, 1]
    marked = [line.split()[0] for line in repo.text("history").out.splitlines() if line.endswith(" unexpected")]
    assert marked == ["cheap"]


def test_a_key_that_is_a_date_is_data_and_not_a_field(app, server):
    server.will(chat('{"days": {"2027-01-02": 1}}'), chat('{"days": {"2027-01-03": 1}}'), chat('{"weeks": {}}'))
    app("record", "A")
    assert [app("probe").signals for _ in range(2)] == [[], ["output.missing_field"]]


@pytest.mark.parametrize(
    ("live", "signals"),
    [
        ('{"queue": "a"}', []),
        ('{"queue": "a", "due": "soon", "extra": {"id": 2}}', []),
        ('{"queue": "a", "deadline": 3, "extra": {"id": 2}}', ["output.missing_field"]),
        ('{"queue": "a", "extra": {"number": 2}}', ["output.missing_field"]),
    ],
)
def test_what_a_requests_own_schema_allows_is_no_alarm_but_a_rename_is(app, server, live, signals):
    fields = {"queue": {"type": "string"}, "due": {"type": ["integer", "string"]}, "extra": {"type": "object"}}
    schema = {"type": "object", "required": ["queue"], "properties": fields}
    server.will(chat('{"queue": "a", "due": 3, "extra": {"id": 1}}'), chat(live))
    app("record", asking(response_format={"type": "json_schema", "json_schema": {"name": "ticket", "schema": schema}}))
    assert app("probe").signals == signals


@pytest.mark.parametrize("command", ["probe", "gate", "compare --model demo-1 --samples 1"])
def test_a_recording_of_which_nothing_can_be_sent_is_named(app, command):
    app("record", "A", asking("Unsafe", path="/chat/completions?tenant=1"))
    assert [note for note in app(command).report["notes"] if note.startswith("not sent") and note.endswith(": unsafe")]


def test_a_probe_warns_of_a_recording_that_a_hand_edit_keeps_it_from_sending(app, repo, server):
    server.will(chat("first"), chat())
    app("record", "A", asking("Other"))
    repo.edit_conversations("first", "edited")
    assert app("probe").report["notes"][0].startswith("warning: not sent, since they were edited or outdated: sort-")


def test_recording_anew_keeps_the_repeats_that_it_did_not_get_again(app, server):
    server.will(chat("one"), chat("two"), chat("three"), chat("new"), error(400))
    app("record", *"AAA")
    assert app("record --all", *"AA").status == 1
    assert replies(app("check", *"AAA")) == ["new", "two", "three"]


def test_a_key_in_a_prompt_is_in_no_name_and_no_diff(app, server):
    app("record", told("My key is secret"))
    server.will(chat(finish="length"))
    for command in ("check", "record"):
        ran = app(command, told(f"My key is {KEY}"))
        assert (ran.status, "0123456789" in ran.out) == (1, False)


def test_a_request_that_is_like_no_recorded_one_is_mended_without_pruning(app):
    app("record", "A")
    ran = app("check", told("Write short poems about cats, and never rhyme.", "One on whiskers"))
    assert ran.report["findings"][0]["fix"].startswith("modelseam record -- ")


@pytest.mark.parametrize(("tonight", "changed"), [('{\n"a": 1,\n"b": 2}', False), ('{"a": 1, "b": 3}', True)])
def test_compare_goes_field_by_field_where_the_recorded_reply_was_json(app, repo, server, tonight, changed):
    def answer(handler):
        model = server.requests[-1].body["model"]
        return chat(tonight if model == "demo-2" else '{"a": 1, "b": 2}', model=model)

    server.will(answer)
    app("record", "A")
    out = repo.text("compare", "--model", "demo-2").out
    assert ("Values that changed" in out, "(the answer)" in out) == (changed, False)


@pytest.mark.parametrize(
    ("api", "recorded_path", "path"),
    [
        ("openai-responses", "/chat/completions", "/other/responses"),
        ("openai-chat", "/openai/deployments/demo-1/chat/completions?api-version=1", "/other/chat/completions"),
    ],
)
def test_a_candidate_endpoint_is_asked_on_its_own_api_and_path(app, repo, server, api, recorded_path, path):
    endpoints = {"main": repo.endpoint(), "other": repo.endpoint(api=api, url=f"{server.url}/other", model="demo-2")}
    app("record", asking(path=recorded_path), endpoints=endpoints)
    app("compare --with other --samples 1", endpoints=endpoints)
    assert (server.requests[-1].path, server.requests[-1].body["model"]) == (path, "demo-2")


def test_the_advice_allows_every_signal_of_a_reply_and_keeps_the_options(app, repo, server):
    schema = SCHEMA | {"required": ["queue", "why"]}
    request = asking(response_format={"type": "json_schema", "json_schema": {"name": "ticket", "schema": schema}})
    app("record", "A")
    server.will(chat('{"queue": 1}'))
    [fix] = {each["fix"] for each in app("record --prune", request).report["results"][0]["findings"]}
    assert fix.startswith("modelseam record --prune --allow ")
    assert (repo.text(*shlex.split(fix)[1:]).status, "ticket" in names(repo)) == (0, True)


def test_pruning_one_recording_lets_another_edited_one_keep_its_name_later(app, repo):
    app("record", told("Sort the tickets of our shop."), told("Write a poem for a cat.", "Yo"))
    edited = told("Rank the tickets of our shop."), told("Write a song for a cat.", "Yo")
    for _ in range(2):
        assert app("record --prune --force sort-tickets-our-shop", *edited).status == 0
    assert len(names(repo)) == 3
    app("record --prune --force", *edited)
    assert names(repo) == ["sort-tickets-our-shop", "write-poem-for-cat"]


@pytest.mark.parametrize("command", ["record", "record --prune --force"])
def test_an_edited_prompt_is_held_to_its_override_as_it_is_recorded(app, server, command):
    settings = {"overrides": {"sort-tickets": {"schema": SCHEMA}}}
    server.will(chat('{"queue": "a"}'), chat('{"team": "a"}'))
    app("record", told("You sort tickets."), recordings=settings)
    ran = app(command, told("You rank tickets."), recordings=settings)
    assert (ran.status, "output.missing_field" in ran.signals) == (1, True)


def test_a_new_request_that_is_nearest_to_a_declared_prompt_has_its_mend_too(app, repo, server):
    server.will(chat("Hello"))
    contract = {"endpoints": {"main": repo.endpoint()}, "prompts": {"greet": {"user": "Greet me."}}}
    app("record", "A", **contract)
    [finding] = app("check", "A", asking("Greet us."), **contract).report["findings"]
    assert repo.text(*shlex.split(finding["fix"])[1:]).status == 0
    assert app("check", "A", asking("Greet us."), **contract).status == 0


def test_a_tools_parameter_that_is_named_model_is_matched_like_any_other(app):
    def request(minimum):
        parameters = {"type": "object", "properties": {"model": {"minimum": minimum}}}
        return asking(tools=[{"type": "function", "function": {"name": "find", "parameters": parameters}}])

    app("record", request(1))
    assert [app("check", request(minimum)).status for minimum in (1.0, 2)] == [0, 1]


def test_a_stream_that_was_not_asked_to_count_tokens_raises_nothing(app, server):
    server.will(Say(sse(delta("Hello"), delta(finish="stop"), "[DONE]"), headers={"content-type": "text/event-stream"}))
    assert (app("record", asking(stream=True)).signals, app("probe").signals) == ([], [])


def test_an_allowed_error_is_allowed_only_where_it_was_recorded(app, server):
    server.will(chat(), error(400))
    assert app("record --allow error.bad_request", "A", "B").status == 0
    results = app("probe").report["results"]
    assert [(each["case"], each["status"]) for each in results] == [("a", "rejected"), ("b", "accepted")]


def test_geminis_spelling_of_a_schema_is_translated_for_a_candidate(app, repo, server):
    endpoints = {"main": repo.endpoint(api="gemini"), "other": repo.endpoint(url=f"{server.url}/other")}
    schema = {"type": "OBJECT", "properties": {"queue": {"type": "STRING"}}}
    request = {
        "path": "/v1beta/models/demo-1:generateContent",
        "contents": [{"role": "user", "parts": [{"text": "Hi"}]}],
        "tools": [{"functionDeclarations": [{"name": "route", "parameters": schema}]}],
        "generationConfig": {"responseMimeType": "application/json", "responseSchema": schema},
    }
    server.will(Say({"candidates": [{"content": {"parts": [{"text": "{}"}]}, "finishReason": "STOP"}]}))
    repo.write("app.py", APP.replace("OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"))
    assert app("record", request, endpoints=endpoints).status == 0
    app("compare --with other --samples 1", endpoints=endpoints)
    sent = json.dumps(server.requests[-1].body)
    assert (sent.count('"queue": {"type": "string"}'), "OBJECT" in sent) == (2, False)


def with_schema(schema):
    return asking(response_format={"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}})


def object_with(**properties):
    return {"type": "object", "properties": properties}


COUNTS = {"type": "object", "additionalProperties": {"type": "integer"}}
FREE = {"type": "object", "additionalProperties": True}


@pytest.mark.parametrize(
    ("schema", "recorded", "live", "holds"),
    [
        (object_with(n=COUNTS), {"n": {"printer": 1}}, {"n": {"laptop": 2}}, True),
        (object_with(n={"anyOf": [COUNTS, {"type": "null"}]}), {"n": {"printer": 1}}, {"n": {"laptop": 2}}, True),
        (object_with(n={"$ref": "#/$defs/n"}) | {"$defs": {"n": COUNTS}}, {"n": {"a": 1}}, {"n": {"b": 2}}, True),
        (object_with(n=COUNTS | {"additionalProperties": FREE}), {"n": {"a": {"x": 1}}}, {"n": {"b": {"x": 2}}}, True),
        (object_with(n=COUNTS | {"additionalProperties": FREE}), {"n": {"a": {"x": 1}}}, {"n": {"b": {"y": 2}}}, False),
        # The schema names both keys, but at another place.
        (object_with(id={}, name={}, extra=FREE), {"extra": {"id": 1}}, {"extra": {"name": 1}}, False),
        (object_with(rows={"type": "array", "items": FREE}), {"rows": [{"a": 1}]}, {"rows": [{"b": 1}]}, False),
    ],
)
def test_a_recorded_value_is_read_together_with_its_schema(app, server, schema, recorded, live, holds):
    server.will(chat(json.dumps(recorded)), chat(json.dumps(live)))
    app("record", with_schema(schema))
    assert app("probe").signals == ([] if holds else ["output.missing_field"])


def test_keys_that_differ_from_reply_to_reply_are_data(app, server):
    server.will(*(chat(json.dumps({"counts": {word: 1}})) for word in ("printer", "laptop", "mouse")))
    app("record", "A", "B")
    assert app("probe").signals == []


def test_the_arguments_of_a_forced_tool_are_held_to_the_recorded_ones(app, server):
    tool = {"type": "function", "function": {"name": "route", "parameters": object_with(details=FREE)}}
    server.will(calling("route", '{"details": {"queue": "a"}}'))
    app("record", asking(tools=[tool], tool_choice="required"))
    assert app("probe").signals == []
    server.will(calling("route", '{"details": {"team": "a"}}'))
    assert app("probe").signals == ["output.missing_field"]


def responses_stream(streamed, final, key="output"):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": final}]}
    response = {"model": "demo-1", "usage": {"input_tokens": 1, "output_tokens": 1}} | ({key: [item]} if key else {})
    events = [
        {"type": "response.output_text.delta", "output_index": 0, "delta": streamed},
        {"type": "response.completed", "response": response},
    ]
    return Say(sse(*events), headers={"content-type": "text/event-stream"})


@pytest.mark.parametrize(
    ("live", "signals"),
    [
        (responses_stream('{"a": 2}', '{"a":2}'), []),
        (responses_stream('{"b": 1}', '{"b": 1}'), ["output.missing_field"]),
        (responses_stream('{"b": 1}', '{"a": 1}'), ["body.missing_field"]),
        (responses_stream('{"a": 1}', '{"a": 1}', key="outputs"), ["body.missing_field"]),
        (responses_stream('{"a": 1}', '{"a": 1}', key=None), ["body.missing_field"]),
    ],
)
def test_both_the_deltas_and_the_last_event_of_a_responses_stream_are_held(app, server, live, signals):
    server.will(responses_stream('{"a": 1}', '{"a": 1}'), live)
    assert app("record", {"path": "/responses", "input": "Hi", "stream": True}).signals == []
    assert app("probe").signals == signals


@pytest.mark.parametrize("call", [{"path": "/images/generations", "prompt": "A cat"}, {"messages": [["odd"]]}])
@pytest.mark.parametrize("command", ["record", "check"])
def test_a_call_that_cannot_be_judged_is_not_shown_as_passed(app, repo, server, call, command):
    ran = app("record", call, "A")
    ran = app("check", call, "A") if command == "check" else ran
    assert [result["status"] for result in ran.report["results"]] in (
        ["unjudged", "accepted"],
        ["accepted", "unjudged"],
    )
    assert any("cannot read these calls" in note for note in ran.report["notes"])
    assert [result["case"] for result in app("probe").report["results"]] == ["a"]


def test_a_header_that_shapes_the_reply_counts_in_a_match(app, repo):
    repo.write("app.py", APP.replace('"x-title": "app"', '"openai-beta": "one"'))
    app("record", "A")
    assert app("check", "A").signals == []
    repo.write("app.py", APP.replace('"x-title": "app"', '"openai-beta": "two"'))
    assert app("check", "A").signals == ["mock.unmatched"]


@pytest.mark.parametrize("counted", [True, False])
def test_init_limits_tokens_only_where_they_are_counted(repo, server, monkeypatch, counted):
    usage = {"usage": {"prompt_tokens": 1, "completion_tokens": 1}} if counted else {}
    stream = sse(delta("Hello"), delta(finish="stop", **usage), "[DONE]")
    server.will(Say(stream, headers={"content-type": "text/event-stream"}))
    repo.write("app.py", APP)
    monkeypatch.setenv("CALLS", json.dumps([asking(stream=True)]))
    assert repo.text("init", "--url", server.url, "--key-env", "DEMO_KEY", "--", *COMMAND).status == 0
    assert repo.run("check", "--", *COMMAND).signals == []
    assert ("\n  total_tokens:" in repo.read("modelseam.contract.yml")) == counted


@pytest.mark.parametrize(("system", "signals"), [("Answer in JSON.", ["output.missing_field"]), ("Teach JSON.", [])])
def test_a_small_fence_in_a_long_answer_is_held_only_if_json_was_asked_for(app, server, system, signals):
    answer = "After much thought, here it is:\n```json\n{%s: 1}\n```\nTell me if you need anything more."
    server.will(chat(answer % '"a"'), chat(answer % '"b"'))
    app("record", told(system))
    assert app("probe").signals == signals
