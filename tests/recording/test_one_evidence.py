"""Declared prompts and recordings side by side: one edit gets one verdict, and each printed cure works."""

# ruff: noqa: F811

import json
import shlex

import pytest
from support import GOOD, VARS, chat
from test_recording_programs import APP, app, asking  # noqa: F401

CASE = f"Answer in JSON.\nQuestion: {VARS['question']}\n"


@pytest.fixture
def declared(repo):
    """The part of a contract that declares the usual prompt."""
    return json.loads(repo.contract(main={"params": {"temperature": 0}}).read("modelseam.contract.yml"))


def replies(ran):
    return [json.loads(line[8:])["choices"][0]["message"]["content"] for line in ran.err.splitlines()]


def cure(repo, ran):
    return repo.text(*shlex.split(ran.report["findings"][0]["fix"])[1:])


def test_a_case_is_answered_from_its_golden_and_other_values_are_recorded(app, repo, server, declared):
    server.will(chat(), chat(GOOD.replace("}", " }")))
    calls = asking(CASE, temperature=0), asking("Answer in JSON.\nQuestion: why?\n", temperature=0)
    assert app("record", *calls, **declared).status == 0
    assert list(repo.conversations()) == ["why"]
    assert replies(app("check", *calls, **declared)) == [GOOD, GOOD.replace("}", " }")]


WHY = asking("Answer in JSON.\nQuestion: why?\n", temperature=0)


def test_a_request_that_fits_a_template_is_held_to_that_prompts_schema(app, server, declared):
    server.will(chat(), chat("no JSON"), chat())
    assert app("record", WHY, **declared).signals == ["output.not_json"]
    assert app("record", WHY, **declared).status == 0
    declared["prompts"]["answer"]["schema"] = {"required": ["answer", "why"]}
    findings = app("mock", WHY, **declared).report["findings"]
    assert [finding["signal"] for finding in findings] == ["output.missing_field"]


def test_a_request_that_fits_a_template_goes_by_that_prompts_name(app, declared):
    app("record", WHY, **declared)
    assert "answered from answer" in app("check", WHY, **declared).report["notes"][0]


def test_a_program_that_still_sends_the_old_text_of_a_declared_prompt_fails(app, repo, declared):
    app("record", WHY, **declared)
    repo.write("prompts/answer.txt", "Be brief. " + repo.read("prompts/answer.txt"))
    repo.run("record")
    assert app("check", WHY, **declared).signals == ["golden.outdated"]


def test_declaring_a_prompt_does_not_override_its_recordings(app, server, declared):
    server.will(chat("one"), chat("two"), chat())
    calls = [asking(f"Answer in JSON.\nQuestion: {word}\n", temperature=0) for word in ("a", "b", "c")]
    app("record", *calls[:2])
    app("record", **declared)
    assert replies(app("check", *calls, **declared)) == ["one", "two", GOOD]


def test_an_edit_to_a_declared_prompts_text_points_at_its_file(app, declared):
    app("record", "A", **declared)
    ran = app("check", asking("Answer in YAML.\nQuestion: why?\n"), "A", **declared)
    assert [finding["file"] for finding in ran.report["findings"]] == ["prompts/answer.txt"]


@pytest.mark.parametrize("text", [CASE, "Answer in JSON.\nQuestion: why?\n", "A recorded question"])
@pytest.mark.parametrize("edit", [{"model": "demo-2"}, {"temperature": 1}])
def test_another_model_or_setting_fails_however_the_prompt_is_kept(app, repo, server, declared, text, edit):
    app("record", asking(text, temperature=0), **declared)
    ran = app("check", asking(text, temperature=0) | edit, **declared)
    assert (ran.status, ran.signals) == (1, ["mock.unmatched"])
    assert f"+ {next(iter(edit.values()))}" in ran.report["findings"][0]["diff"]
    server.will(chat(model=edit.get("model", "demo-1")))
    assert cure(repo, ran).status == 0
    assert app("check", asking(text, temperature=0) | edit, **declared).status == 0


@pytest.mark.parametrize("text", ["Write a poem about a dog.", "Something else entirely"])
def test_a_prompt_that_is_only_a_placeholder_swallows_no_other(app, repo, server, declared, text):
    repo.write("prompts/answer.txt", "{{ question }}")
    server.will(chat(), chat("a poem"))
    poem = asking("Write a poem about a cat.", temperature=0)
    app("record", poem, **declared)
    assert replies(app("check", poem, **declared)) == ["a poem"]
    assert app("check", asking(text, temperature=0), **declared).signals[0] == "mock.unmatched"


def test_replies_are_carried_over_an_edit_with_no_key_until_someone_records(app, repo, server, monkeypatch):
    server.will(chat("one"), chat("two"), chat("three"), chat("new"))
    app("record", *"AAB")
    files = sorted(repo.path.glob("recordings/*/*"))
    repo.write("app.py", APP.replace("You sort", "You rank"))
    with monkeypatch.context() as keyless:
        keyless.delenv("DEMO_KEY")
        assert app("pin --keep-replies", *"AAB").status == 0
    assert sorted(repo.path.glob("recordings/*/*")) == files
    assert app("check", *"AAB").signals == ["golden.carried"]
    repo.policy(signals={"golden.carried": "open"})
    assert replies(app("check", *"AAB")) == ["one", "two", "three"]
    assert app("gate").status == 1
    assert len(server.requests) == 3

    assert app("record", *"AAB").status == 0
    ran = app("check", *"AAB")
    assert (ran.signals, replies(ran)) == ([], ["new"] * 3)


def test_no_reply_is_carried_to_a_new_question_or_past_a_new_schema(app, repo):
    app("record", asking("Where is my parcel?"))
    assert app("pin --keep-replies", asking("Sing me a song")).signals == ["mock.unmatched"]
    schema = {"type": "json_schema", "json_schema": {"schema": {"required": ["city"]}}}
    assert app("pin --keep-replies", asking("Where is my parcel?", response_format=schema)).signals == [
        "output.missing_field"
    ]
    assert len(repo.conversations()) == 1


def test_no_whole_reply_is_carried_to_a_request_that_now_streams(app):
    app("record", asking("Where is my parcel?"))
    assert app("pin --keep-replies", asking("Where is my parcel?", stream=True)).signals == ["mock.unmatched"]


def test_record_with_no_command_works_on_recordings_and_says_what_needs_one(app, server):
    app("record", "A")
    ran = app("record")
    assert (ran.status, len(server.requests)) == (0, 1)
    assert "modelseam record --prune -- COMMAND" in ran.report["notes"][0]
