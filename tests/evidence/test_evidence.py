"""A golden passes only while it proves something."""

import logging
import subprocess

import pytest
from support import APIS, GOOD, SCHEMA, VALUE, VARS, chat, error, signals
from support_agent import ANSWER, LOOKUP, PAY, PNG, TOOLS, agent_contract, says, whole_loop

import modelseam

GOLDEN = "prompts/answer.golden.yml"
OTHER = '{"answer": "no", "confidence": 1}'


def edit(repo, name, old, new):
    assert old in repo.read(name)
    repo.write(name, repo.read(name).replace(old, new))


@pytest.mark.parametrize(
    ("reply", "signal"),
    [
        (chat(model="other"), "model.unexpected"),
        (chat(OTHER), "output.unexpected"),
        (chat(tokens=None), "usage.lost"),
    ],
)
def test_a_swap_a_broken_expect_or_a_notice_overwrites_nothing(repo, server, reply, signal):
    repo.contract(answer={"cases": {"sum": {"vars": VARS, "expect": {"answer": VALUE["answer"]}}}}).run("record")
    good = repo.read(GOLDEN)
    server.will(reply)
    for command in (["record", "--all"], ["probe"], ["gate"]):
        ran = repo.run(*command)
        assert (ran.status, signal in ran.signals) == (1, True)
    repo.write("prompts/answer.txt", "Please. {{ question }}")
    assert (repo.run("record").status, repo.read(GOLDEN)) == (1, good)


def test_an_alias_warns_once_and_is_then_the_expected_model(repo, server, caplog):
    repo.contract(main={"model": "gpt-5.6"})
    server.will(chat(model="gpt-5.6-sol"))
    first = repo.run("record")
    assert (first.status, first.signals) == (0, ["model.unexpected"])
    assert [repo.run(*command).signals for command in (["check"], ["probe"], ["record", "--all"])] == [[], [], []]
    assert modelseam.load().ask("answer", VARS).findings == ()

    server.will(chat(model="gpt-5.6-luna"))
    assert repo.run("record", "--all").status == 1
    with caplog.at_level(logging.WARNING, "modelseam"):
        assert signals(modelseam.load().ask("answer", VARS)) == ["model.unexpected"]
    assert "gpt-5.6-luna" in caplog.text
    assert isinstance(modelseam.load().ask("answer", VARS), modelseam.Result)
    repo.policy(signals={"model.unexpected": "closed"})
    assert isinstance(modelseam.load().ask("answer", VARS), modelseam.Rejected)

    repo.policy().contract(main={"model": "gpt-5.6-fast"})
    assert (repo.run("record").status, repo.run("check").signals) == (0, [])


BRANCHY = "Answer in JSON.{% if vip %} Be warm.{% else %} Be brief.{% endif %}{# a note #} {{ question }}\n"


def test_an_edit_that_no_case_reaches_is_not_pinned_again(repo, server):
    cases = {"plain": {"vars": VARS | {"vip": False}}}
    repo.write("prompts/answer.txt", BRANCHY)
    repo.contract(answer={"cases": cases}).run("record")
    edit(repo, "prompts/answer.txt", "a note", "another note")
    assert (repo.run("record").status, repo.run("check").status, len(server.requests)) == (0, 0, 1)

    edit(repo, "prompts/answer.txt", "warm", "rude")
    for command in (["record"], ["record", "--all"], ["pin", "answer", "--keep-replies"], ["check"]):
        ran = repo.run(*command)
        assert (ran.status, "prompt.uncovered" in ran.signals) == (1, True)
    repo.contract(answer={"cases": cases | {"vip": {"vars": VARS | {"vip": True}}}})
    assert (repo.run("record").status, repo.run("check").signals) == (0, [])
    assert "rude" in server.requests[-1].body["messages"][0]["content"]


@pytest.mark.parametrize(
    ("old", "new"),
    [("café", "tea"), ("model_id: demo-1", "model_id: demo-1-2027-01-01"), ("[12,9,21]", "[1,1,2]")],
)
def test_a_hand_edit_fails_until_it_is_recorded_again(repo, server, old, new):
    repo.contract().run("record")
    edit(repo, GOLDEN, old, new)
    assert (repo.run("check").signals, repo.run("pin", "answer", "--keep-replies").status) == (["golden.edited"], 1)
    assert (repo.run("record").status, repo.run("check").signals, len(server.requests)) == (0, [], 2)


@pytest.mark.parametrize("source", ["carried", "written"])
def test_a_reply_cannot_be_made_a_recorded_one_by_hand(repo, source):
    repo.contract().run("record")
    repo.write("prompts/answer.txt", "Please. {{ question }}")
    repo.run("pin", "answer", "--keep-replies") if source == "carried" else repo.pin(written=True)
    edit(repo, GOLDEN, f"source: {source}", "source: recorded")
    ran = repo.run("check")
    assert (ran.status, "golden.edited" in ran.signals) == (1, True)


def test_a_written_reply_is_shown_as_one_and_plain_record_replaces_it(repo):
    ran = repo.contract().pin(written=True).run("check")
    assert (ran.status, ran.signals) == (0, ["golden.written"])
    repo.run("record")
    assert repo.run("check").signals == []


def test_json_with_no_schema_is_weak(repo):
    repo.contract().run("record")
    assert repo.contract(answer={"schema": None}).run("check").signals == ["contract.weak"]


def test_unlisted_prompts_are_found_with_an_endpoint_and_outside_the_prompts_folder(repo):
    for name in ("app/llm/pinned.j2", "app/llm/new.j2", "app/llm/code.py", "prompts/extra.txt", "notes.txt"):
        repo.write(name, "Hi")
    repo.contract(prompts={"b": {"file": "app/llm/pinned.j2"}}).pin().pin("Hello", "b")
    for options in ([], ["--endpoint", "main"]):
        found = {(each["signal"], each["file"]) for each in repo.run("check", *options).report["findings"]}
        assert found == {("prompt.unlisted", "prompts/extra.txt"), ("prompt.unlisted", "app/llm/new.j2")}


def test_files_that_git_ignores_are_no_prompts(repo):
    subprocess.run(["git", "init", "--quiet"], check=True)
    repo.write(".gitignore", "*.orig\nThumbs.db\n")
    for name in ("prompts/answer.txt.orig", "prompts/Thumbs.db"):
        repo.write(name, "x")
    assert repo.contract().pin().run("check").signals == []


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"])
@pytest.mark.parametrize("api", APIS)
def test_a_tool_loop_is_recorded_checked_and_probed(repo, server, api, stream):
    server.will(says(api, "One moment.", LOOKUP), says(api, None, PAY, first_id=2), says(api, ANSWER))
    assert agent_contract(repo, api, case={"expect": ANSWER}).run("record").report["spent"]["calls"] == 3
    ran = agent_contract(repo, api, case={"expect": ANSWER}, stream=stream).run("check")
    assert (ran.signals, ran.report["results"][0]["value"], ran.report["results"][0]["attempt"]) == ([], ANSWER, 3)
    server.will(*whole_loop(api))
    assert agent_contract(repo, api).run("probe").signals == []


@pytest.mark.parametrize(
    "change",
    [
        {"case": {"tool_results": {"lookup": "sent", "refund": "no"}}},
        {"prompt": {"tools": TOOLS | {"lookup": TOOLS["lookup"] | {"description": "Finds a parcel."}}}},
        {"prompt": {"tools": TOOLS | {"escalate": None}}},
        {"case": {"files": {"photo": "other.png"}}},
    ],
)
def test_tools_their_results_and_media_are_pinned(repo, server, change):
    server.will(*whole_loop("openai-chat"))
    agent_contract(repo).run("record")
    repo.write("other.png", PNG + b"\0")
    assert agent_contract(repo, **change).run("check").signals == ["golden.outdated"]


@pytest.mark.parametrize(
    ("case", "replies", "signal"),
    [
        ({}, [says("openai-chat", ANSWER)], "output.unexpected"),
        ({"tool_results": {"lookup": 1}}, whole_loop("openai-chat"), "output.unexpected"),
        ({"tool_results": None, "expect": {"order": 8}}, [says("openai-chat", None, LOOKUP)], "output.unexpected"),
        ({}, [says("openai-chat", None, LOOKUP)], "output.too_many_steps"),
        ({}, [says("openai-chat", None, LOOKUP), error(400)], "error.bad_request"),
    ],
)
def test_a_loop_that_goes_wrong_is_not_recorded(repo, server, case, replies, signal):
    server.will(*replies)
    ran = agent_contract(repo, case=case).run("record")
    assert (ran.status, ran.signals[0], (repo.path / "prompts/support.golden.yml").exists()) == (1, signal, False)


def test_a_budget_that_ends_in_mid_loop_is_no_pass(repo, server):
    server.will(*whole_loop("openai-chat"))
    ran = agent_contract(repo).policy(probe={"budget": {"calls": 1}}).run("probe")
    assert (ran.status != 0, "value" in ran.out) == (True, False)


def test_a_prompt_written_in_the_contract_with_a_var_from_a_file(repo, server):
    def contract(user):
        case = {"files": {"text": "fixtures/mail.txt"}}
        fields = {"system": "prompts/answer.txt", "user": user, "cases": {"mail": case}}
        return repo.contract(answer=fields)

    repo.write("prompts/answer.txt", "Answer in JSON.\n")
    repo.write("fixtures/mail.txt", "\ufeffDear sir,\r\n")
    assert contract("Mail: {{ text }}").run("record").status == 0
    assert server.requests[0].body["messages"][1] == {"role": "user", "content": "Mail: Dear sir,\n"}
    (changed,) = contract("Letter: {{ text }}").run("check").report["findings"]
    line = repo.read(changed["file"]).splitlines()[changed["line"] - 1]
    assert (changed["signal"], "Letter" in line) == ("pin.changed", True)
    repo.write("fixtures/mail.txt", "Dear madam,\n")
    assert contract("Mail: {{ text }}").run("check").signals == ["golden.outdated"]


def test_a_repair_does_not_hide_an_overspent_reply(repo, server):
    repo.contract(limits={"total_tokens": 100})
    server.will(chat("{", tokens=(12, 900)), chat())
    outcome = modelseam.load().ask("answer", VARS)
    assert (type(outcome), "usage.over_limit" in signals(outcome)) == (modelseam.Rejected, True)
    repo.policy(signals={"usage.over_limit": "open"})
    server.will(chat("{", tokens=(12, 900)), chat())
    assert signals(modelseam.load().ask("answer", VARS)) == ["usage.over_limit", "output.repaired"]


def test_a_golden_is_valid_under_its_schema(repo):
    assert repo.contract(answer={"schema": SCHEMA}).pin(GOOD).run("check").status == 0
    edit(repo, GOLDEN, "version: 3", "version: 4")
    assert "upgrade modelseam" in repo.run("check").errors[0][2]


def test_a_hand_edit_does_not_let_the_next_recording_take_another_model(repo, server):
    repo.contract().run("record")
    repo.write("prompts/answer.golden.yml", repo.read("prompts/answer.golden.yml").replace("0.9", "0.8"))
    server.will(chat(model="other-2"))
    ran = repo.run("record")
    assert (ran.status, ran.signals) == (1, ["model.unexpected"])
