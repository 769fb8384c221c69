"""`record --prune` deletes what the source has lost, and nothing that a test may still send."""

import shlex
import shutil
import subprocess

import pytest
from source_app import SourceApp
from support import chat

# The first argument chooses the tests, as `pytest -k` would.
SUITE = """
SYSTEM = "You sort tickets for Acme. Be brief."
FIELDS = {"queue": {"type": "string"}}
TOOL = {"type": "function", "function": {"name": "route", "parameters": {"properties": FIELDS}}}
def sort(ticket, system=SYSTEM):
    return ask(system, f"The customer wrote: {ticket}", temperature=0.25, tools=[TOOL], model="demo-1")
tests = {
    "a": lambda: sort("my printer is on fire"),
    "b": lambda: sort("where has my parcel gone"),
    "c": lambda: sort(os.environ["FROM_A_DATABASE"]),
}
for name in sys.argv[1]:
    tests[name]()
"""


@pytest.fixture
def app(repo, server, monkeypatch):
    monkeypatch.setenv("FROM_A_DATABASE", "my printer is out of ink")
    server.will(
        lambda handler: chat(f"Reply number {len(server.requests)} to you.", model=server.requests[-1].body["model"])
    )
    app = SourceApp(repo).write(SUITE)
    assert app.run("record", "abc").status == 0
    return app


@pytest.fixture
def committed(app, repo):
    shutil.rmtree(repo.path / ".git")
    for command in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m recorded"):
        subprocess.run(["git", *command.split()], check=True, capture_output=True)
    return app


EDITS = {
    "a word": ("Be brief", "Be kind"),
    "the first word": ("You sort", "Please sort"),
    "a sentence added": ("Be brief.", "Be brief. Never guess."),
    "a sentence put first": ("You sort", "Think first. You sort"),
    "a sentence cut": (" Be brief.", ""),
    "punctuation": ("Be brief.", "Be brief!"),
    "a template": ("customer wrote", "client wrote"),
    "a setting": ("0.25", "0.75"),
    "the model": ("demo-1", "demo-2"),
    "a tool's new field": ('{"queue":', '{"why": {}, "queue":'),
    "a tool's field": ('{"queue":', '{"team":'),
}


@pytest.mark.parametrize("state", ["app", "committed"])
@pytest.mark.parametrize("edit", EDITS)
def test_the_printed_command_replaces_all_that_an_edit_has_changed(request, repo, state, edit):
    app = request.getfixturevalue(state)
    [finding] = app.edit(*EDITS[edit]).run("check", "abc").report["findings"]
    assert repo.text(*shlex.split(finding["fix"])[1:]).status == 0
    assert app.run("check", "abc").signals == []
    assert [file.stem for file in repo.path.glob("recordings/*.yml")] == ["sort-tickets-for-acme"]


def test_a_tests_input_is_replaced(committed):
    committed.edit("where has my parcel gone", "nothing came today")
    assert committed.run("record --prune", "abc").signals == []


def test_a_model_is_replaced_though_another_file_still_names_it(committed, repo):
    repo.write("prices.py", 'PRICES = {"demo-1": 1, "demo-2": 2}')
    assert committed.edit('model="demo-1")', 'model="demo-2")').run("record --prune", "abc").signals == []


def test_a_setting_is_replaced_though_another_prompt_has_its_own(committed, repo):
    repo.write("other.py", "ask(temperature=0.5)")
    assert committed.edit("0.25", "0.75").run("record --prune", "abc").signals == []


def test_an_edit_that_was_recorded_earlier_is_pruned_later(app):
    app.edit("Be brief", "Be kind").run("record", "abc")
    assert app.run("record --prune", "abc").signals == []
    assert "Be brief" not in app.saved


def test_an_edited_template_that_was_recorded_earlier_is_pruned_later_and_keeps_its_files(committed, repo):
    files = sorted(repo.path.glob("recordings/*/*"))
    committed.edit("customer wrote", "client wrote").run("record", "abc")
    assert committed.run("record --prune", "abc").signals == []
    assert sorted(repo.path.glob("recordings/*/*")) == files


def test_the_printed_command_mends_a_request_that_was_edited_by_hand(committed, repo):
    [file] = [file for file in repo.path.glob("recordings/*/*") if "parcel" in file.read_text()]
    file.write_text(file.read_text().replace("my parcel", "my package"))
    [finding] = committed.run("check", "abc").report["findings"]
    assert repo.text(*shlex.split(finding["fix"])[1:]).status == 0
    assert committed.run("check", "abc").signals == []


def test_no_reply_is_carried_to_a_new_test_that_is_like_an_old_one(committed):
    committed.edit("tests = {", 'tests = {"n": lambda: sort("my printer is not on fire"),')
    committed.edit('f"The customer wrote: {ticket}"', "ticket").run("record --prune --force", "abc")
    assert committed.run("pin --keep-replies", "n").signals == ["mock.unmatched"]
    assert committed.run("check", "abc").signals == []


NEW_TESTS = {
    "another question": 'sort("my printer is on strike")',
    "another prompt": 'sort("my printer is on fire", "You sort tickets for Acme. Be rude.")',
    "a longer prompt": 'sort("my printer is on fire", SYSTEM + " Never guess.")',
    "another setting": 'ask(SYSTEM, "The customer wrote: my printer is on fire", temperature=0.75, tools=[TOOL])',
    "no tools": 'ask(SYSTEM, "The customer wrote: my printer is on fire", temperature=0.25)',
    "another model": 'ask(SYSTEM, "The customer wrote: my printer is on fire", model="demo-2")',
}


@pytest.mark.parametrize("state", ["app", "committed"])
@pytest.mark.parametrize("test", NEW_TESTS)
def test_pruning_with_only_a_new_test_keeps_what_the_others_send(request, state, test):
    app = request.getfixturevalue(state).edit("tests = {", f'tests = {{"n": lambda: {NEW_TESTS[test]},')
    ran = app.run("record --prune", "n")
    assert (ran.status, ran.signals) == (0, ["recording.unplayed"])
    assert app.run("check", "abcn").signals == []


# The old tests send a text that the source does not spell, and a new one sends a request much like theirs.
LOOKALIKES = {
    "a model from a variable": ('ask("Help.", text, model=new and "big-2" or os.environ["MODEL"])', "MODEL", "small-1"),
    "a part that is left out": ('ask("Help them." + ("" if new else os.environ["NAME"]), text)', "NAME", " It is Ann."),
    "another schema": (
        'ask("Help.", text, tools=[{"function": {"name": "f", "parameters": '
        '{"properties": {new or os.environ["F"]: {}}}}}])',
        "F",
        "surname",
    ),
}


@pytest.mark.parametrize("is_committed", [False, True])
@pytest.mark.parametrize("kind", LOOKALIKES)
def test_what_the_source_never_spelt_is_not_taken_for_lost(request, app, monkeypatch, kind, is_committed):
    call, variable, value = LOOKALIKES[kind]
    monkeypatch.setenv(variable, value)
    app.write(f'new = "".join(sys.argv[1:])\nfor text in ["one"] if new else ["one", "two"]:\n    {call}\n').run(
        "record"
    )
    if is_committed:
        request.getfixturevalue("committed")
    assert app.run("record --prune", "city").status == 0
    assert app.run("check").status == 0


BRANCHES = [
    'ask("You help the team." + (" Keep it short." if new else ""), "Hello there")',
    'ask("You help the team.", "What is the value of 6 %s 3?" % ("-" if new else "+"))',
    'ask("You help the team.", "Hello there", max_tokens=50 if new else 500)',
]


@pytest.mark.parametrize("call", BRANCHES)
def test_another_branch_of_unchanged_code_is_no_edit(request, app, call):
    app.write(f"new = sys.argv[1:]\n{call}\n").run("record")
    request.getfixturevalue("committed")
    assert app.run("record --prune", "new").status == 0
    assert app.run("check").status == 0


def test_a_prompt_that_is_now_put_together_from_parts_stays(committed):
    committed.edit('sort("where has my parcel gone")', 'sort("where has my %s gone" % "parcel")')
    committed.run("record --prune", "a")
    assert committed.run("check", "abc").signals == []


def test_a_test_that_did_not_run_is_listed_and_goes_only_by_force(committed):
    [finding] = committed.run("record --prune", "a").report["findings"]
    assert "did not send 2 of its 3 requests" in finding["message"]
    assert committed.run("check", "abc").signals == []
    assert committed.run("record --prune --force", "a").signals == []
    assert committed.saved.count("place: ") == 1


def test_a_test_that_was_deleted_goes_and_a_skipped_one_stays(committed):
    committed.edit('    "b": lambda: sort("where has my parcel gone"),\n', "").run("record --prune", "a")
    assert "parcel" not in committed.saved
    assert committed.run("check", "ac").signals == []


def test_the_calls_that_quote_a_replaced_reply_go_with_it(app):
    app.edit(
        '"a": lambda: sort("my printer is on fire")',
        '"a": lambda: ask("You translate.", sort("my printer is on fire"))',
    )
    app.run("record", "abc")
    app.edit("Be brief", "Be kind").run("record --prune", "abc")
    assert app.run("check", "abc").signals == []


LABELLING = """
tickets = {"a": "I was charged twice last week", "b": "Please send my invoice again"}
for name in sys.argv[1]:
    ask("You write greetings.", f"Greet a customer of the {ask('You label tickets.', tickets[name])} desk")
"""


@pytest.mark.parametrize(("tests", "old_label_stays"), [("a", True), ("ab", False)])
def test_a_call_that_quotes_a_label_goes_only_once_no_reply_gives_that(repo, server, tests, old_label_stays):
    app = SourceApp(repo).write(LABELLING)
    server.will(chat("billing"), chat("Hello."), chat("billing"), chat("Hello."), chat("shipping"))
    app.run("record", "ab")
    app.run("record --all", tests)
    assert ("billing desk" in app.saved) == old_label_stays
    assert app.run("check", "ab").status == 0


def test_a_file_of_the_users_own_stays_among_the_media(app, repo):
    sound = repo.write("recordings/media/9e107d9d372bb6826bd81d3542a419d6.wav", "mine")
    app.run("record --prune --force", "a")
    assert sound.exists()


def test_force_needs_prune(app):
    assert "--force is for --prune" in app.run("record --force", "a").errors[0][2]
