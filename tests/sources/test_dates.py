"""A date, time or id counts where the source spells it, and a suggested mask hides only what changes."""

import datetime
import re
import shutil
import subprocess

import pytest
from source_app import SourceApp
from support import chat

TODAY = str(datetime.date.today())
ID, OTHER_ID = "123e4567-e89b-12d3-a456-426614174000", "9f8e7d6c-e89b-12d3-a456-426614174999"


@pytest.fixture
def app(repo):
    return SourceApp(repo)


@pytest.mark.parametrize(
    ("code", "old", "new"),
    [
        ('ask("Refund until 2020-01-31.", "Hi")', "2020-01-31", "2031-12-31"),
        ('ask("Refund until 2020-01-31.", "Hi")', "2020-01-31", TODAY),
        ('ask("We close at 17:00:00.", "Hi")', "17:00", "23:30"),
        (f'ask("Help.", "Where is order {ID}?")', ID, OTHER_ID),
        ('END = "2020-01-31"\nask(f"Refund until {END}.", "Hi")', "2020-01-31", "2031-12-31"),
        ('ask(f"Refund until {datetime.datetime(2020, 1, 31)}.", "Hi")', "2020, 1, 31", "2031, 2, 1"),
        ('ask(f"Until {datetime.date(year=2020, month=1, day=31)}.", "Hi")', "year=2020", "year=2031"),
        ('ask("Help.", "Hi", metadata={"days": ["2020-01-31", "2020-02-01"]})', "2020-02-01", "2020-02-09"),
        ('ask(f"It is {datetime.datetime.now()}. Refund until 2020-01-31.", "Hi")', "2020-01-31", "2031-12-31"),
    ],
)
def test_an_edit_to_what_the_source_spells_fails_and_is_mended(app, code, old, new):
    app.write(code).run("record")
    assert app.run("check").signals == []
    [finding] = app.edit(old, new).run("check").report["findings"]
    assert (finding["signal"], bool(finding["diff"])) == ("mock.unmatched", True)
    assert app.run("record --prune").report["spent"]["calls"] == 1
    assert app.run("check").status == 0


@pytest.mark.parametrize("file", ["cases.csv", ".prompts/end.json", "src/build/end.py"])
def test_a_date_counts_wherever_git_tracks_it(app, repo, file):
    repo.write(file, "2020-01-31")
    shutil.rmtree(repo.path / ".git")
    for command in ("init", "add ."):
        subprocess.run(["git", *command.split()], check=True, capture_output=True)
    app.write(f'ask("Refund until " + open("{file}").read(), "Hi")').run("record")
    repo.write(file, "2031-12-31")
    assert app.run("check").signals == ["mock.unmatched"]


def test_a_new_test_that_differs_only_by_a_date_gets_its_own_reply(app, server):
    server.will(chat("open"), chat("closed"))
    app.write('print(ask("Help.", "Open on 2020-01-31?"))').run("record")
    app.write('print(ask("Help.", "Open on 2020-02-01?"))\nprint(ask("Help.", "Open on 2020-01-31?"))').run("record")
    assert app.run("check").err.split() == ["closed", "open"]


def test_recording_one_date_anew_does_not_replace_another(app):
    app.write('for day in ("2020-01-31", "2020-02-01")[int(sys.argv[1]):]: ask("Help.", day)').run("record", "0")
    app.run("record --all", "1")
    assert app.run("check", "0").signals == []


@pytest.mark.parametrize(
    ("file", "text", "sent"),
    [
        ("version.py", f'RELEASED = "{TODAY}"', TODAY),
        ("CHANGELOG.md", "## 1.2.0 (2021-03-04)", "2021-03-04"),
        (
            "days.json",
            str([f"2021-{month:02}-{day:02}" for month in range(1, 13) for day in range(1, 29)]),
            "2021-03-04",
        ),
        ("notes.py", "# recorded on 2020-01-31", "2021-03-04"),
    ],
)
def test_a_date_from_the_clock_is_free_though_the_repository_holds_it_by_chance(app, repo, file, text, sent):
    repo.write(file, text)
    app.write('ask(f"Today is {sys.argv[1]}. Help.", "Hi")').run("record", "2020-01-31")
    assert app.run("check", sent).signals == []


def test_an_id_that_the_program_writes_to_a_file_as_it_runs_is_free(app):
    writing = (
        'import time\ntime.sleep(0.05)\nwith open("run.json", "w") as file: file.write(run := str(uuid.uuid4()))\n'
    )
    app.write(writing + 'ask("Help.", f"Run {run}")').run("record")
    assert app.run("check").signals == []


def test_a_mask_covers_a_date_that_the_source_spells(app, repo):
    app.write('ask("Build of 2020-01-31.", "Hi")').run("record")
    contract = repo.read("modelseam.contract.yml").replace(
        '"version"', '"recordings": {"mask": ["of [0-9-]+"]}, "version"'
    )
    repo.write("modelseam.contract.yml", contract)
    assert app.edit("2020-01-31", "2020-02-01").run("check").signals == []


def suggested(ran):
    found = re.search(r"mask: \['(.*)'\]", ran.report["findings"][0]["message"])
    return found and found[1]


@pytest.mark.parametrize(
    ("code", "mask"),
    [
        ('ask("At most 50 dollars.", f"Read http://127.0.0.1:{sys.argv[1]}/a")', r"http://127\.0\.0\.1:\d+"),
        ('ask("Never use port 22.", f"Connect to port {sys.argv[1]}")', r"to port \d+"),
        ('ask("Help.", "Close port 22")\nask("Help.", f"Connect to port {sys.argv[1]}")', r"to port \d+"),
        ('ask("At most 50 dollars.", sys.argv[1])', r"^\d+"),
        ('ask("50 dollars at most.", sys.argv[1])', None),
    ],
)
def test_a_suggested_mask_matches_no_text_that_stayed_the_same(app, code, mask):
    app.write(code).run("record", "41873")
    assert suggested(app.run("check", "50212")) == mask


def test_no_mask_is_suggested_for_a_number_that_was_edited(app):
    app.write('LIMIT = 10000\nask(f"Refund at most {LIMIT} dollars.", "Hi")').run("record")
    assert suggested(app.edit("10000", "99999").run("check")) is None
