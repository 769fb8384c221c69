"""Mistakes in the user's files, and files as people really save them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import GOOD, KEY, PROMPT, SCHEMA, posix_only

from modelseam.contract.policy import resolve_actions
from modelseam.errors import ConfigError
from modelseam.files.yaml_reader import read_yaml
from modelseam.files.yaml_writer import write_yaml
from modelseam.signals import Action

CONTRACT = """\
version: 1
endpoints:
  main:
    api: openai-chat
    url: https://example.com/v1
    key_env: DEMO_KEY
    model: demo-1
prompts:
  answer:
    schema: {type: object, required: [answer], properties: {answer: {type: string}}}
    cases:
      sum:
        vars: {question: "日本語 é?"}
"""
NAME = "modelseam.contract.yml"


@pytest.fixture
def written(repo):
    repo.write(NAME, CONTRACT)
    repo.write("prompts/answer.txt", PROMPT)
    return repo.pin()


def test_every_mistake_is_reported_in_one_run(written):
    broken = CONTRACT.replace("key_env", "key_evn").replace("question:", "qestion:")
    written.write(NAME, broken + "    endpoint: mian\n    limits: {timeout: 5}\n  other: {}\n  other: {}\n")
    written.write("modelseam.policy.yml", "version: 1\nsignals:\n  usage.misssing: open\n  body.html: open\n")
    ran = written.run("check")
    assert (ran.status, ran.report["verdict"]) == (2, "error")
    wanted = [
        (NAME, 6, 'did you mean "key_env"?'),
        (NAME, 13, 'did you mean "question"?'),
        (NAME, 14, 'did you mean "main"?'),
        (NAME, 15, "must be a duration"),
        (NAME, 17, 'duplicate key "other"'),
        (NAME, 17, "prompts/other.txt does not exist"),
        ("modelseam.policy.yml", 3, 'did you mean "usage.missing"?'),
        ("modelseam.policy.yml", 4, "always fails"),
    ]
    assert len(ran.errors) == len(wanted)
    for (file, line, message), (wanted_file, wanted_line, words) in zip(ran.errors, wanted, strict=True):
        assert (file, line) == (wanted_file, wanted_line)
        assert words in message


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("    api:", "\tapi:", 4, "tab"),
        ("version: 1", "version:\xa01", 1, "no-break space"),
        ("version: 1", "```yaml\nversion: 1", 1, "Markdown fence"),
        ("    model: demo-1\n", "<<<<<<< HEAD\n    model: a\n=======\n    model: b\n>>>>>>> x\n", 7, "merge-conflict"),
        ("DEMO_KEY", KEY, 6, "never the key itself"),
        ("DEMO_KEY", "gsk_" + "aB3" * 10, 6, "looks like the key itself"),
        ("key_env: DEMO_KEY", f"api_key: {KEY}", 6, "never write a key"),
        ("key_env: DEMO_KEY", f"headers: {{Authorization: Bearer {KEY}}}", 6, "never write a key"),
        ("/v1", f"/v1?key={KEY}", 5, "never write a key"),
        ("/v1", "/v1/chat/completions", 5, "doubled"),
        ("/v1", "/v1/v1", 5, "doubled"),
        ("openai-chat", "anthropic", 5, "doubled"),
        ("https://", "", 5, "whole URL"),
        ("openai-chat", "openai", 4, 'did you mean "openai-chat"?'),
        ("demo-1", "3.10", 7, "put it in quotes"),
        ("    model: demo-1\n", "", 3, 'no "model"'),
        ("key_env: DEMO_KEY", "params: {stream: true}", 6, "cannot be set in params"),
        ("key_env: DEMO_KEY", "fallback: main", 6, "its own fallback"),
        ("version: 1", "version: 2", 1, "upgrade modelseam"),
        ("version: 1\n", "", 1, 'no "version"'),
        ("type: string", "type: str", 10, 'did you mean "string"?'),
        ("{type: string}", "{$ref: 'https://example.com/s.json'}", 10, "never reaches the network"),
        ('"日本語 é?"', "{{ x }}", 13, "put it in quotes"),
        ('"日本語 é?"', "!!python/object/apply:os.getcwd []", 13, "tags are not supported"),
        ('"日本語 é?"', "&a [*a]", 13, "no finished anchor"),
        ('"日本語 é?"', "[" * 50_000, 13, "nesting is past the limit"),
        (CONTRACT, "", 1, "is empty"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mistake_is_named_with_its_line(written, old, new, line, words):
    written.write(NAME, CONTRACT.replace(old, new))
    ran = written.run("check")
    assert [(file, number) for file, number, _ in ran.errors] == [(NAME, line)]
    assert words in ran.errors[0][2]
    assert KEY not in ran.out + ran.err


@pytest.mark.parametrize("file", [NAME, "prompts/answer.txt", "prompts/answer.golden.yml"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_a_wrong_encoding_is_named(written, file, encoding):
    written.write(file, (written.read(file) + "# é\n").encode(encoding, errors="replace"))
    ((name, line, message),) = written.run("check").errors
    assert (name, bool(line), "UTF-8" in message) == (file, True, True)


def test_an_alias_bomb_is_refused(written):
    levels = "".join(f"x-{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, 12))
    written.write(NAME, f"x-0: &l0 [lol]\n{levels}{CONTRACT}")
    assert "aliases expand past the limit" in written.run("check").errors[0][2]


def test_a_file_past_the_limit_is_refused(written):
    written.write("prompts/answer.txt", b"x" * (16 * 2**20 + 1))
    assert "past the limit of 16 MiB" in written.run("check").errors[0][2]


def without_timings(ran):
    return ran.status, [result | {"latency_ms": 0} for result in ran.report["results"]], ran.report["findings"]


@pytest.mark.parametrize(
    "form", ["crlf", "bom", "no-final-newline", "yaml", "json", "anchors", "schema-file", "subfolder", "monorepo"]
)
def test_other_ways_to_save_give_the_same_result(written, monkeypatch, form):
    clean, options = without_timings(written.run("check")), []
    files = [written.path / name for name in (NAME, "prompts/answer.txt", "prompts/answer.golden.yml")]
    data = read_yaml(CONTRACT, NAME, [])
    match form:
        case "crlf" | "bom":
            for file in files:
                text = file.read_bytes()
                file.write_bytes(text.replace(b"\n", b"\r\n") if form == "crlf" else b"\xef\xbb\xbf" + text)
        case "no-final-newline":
            for file in files[::2]:
                file.write_bytes(file.read_bytes().rstrip())
        case "yaml":
            for file in files[::2]:
                file.rename(file.with_suffix(".yaml"))
        case "json":
            files[0].unlink()
            written.write("modelseam.contract.json", json.dumps(data | {"x-note": "👍"}, indent="\t"))
        case "anchors":
            shared = "x-base: &base {api: openai-chat, model: other}\n"
            written.write(NAME, shared + CONTRACT.replace("api: openai-chat", "<<: *base"))
        case "schema-file":
            written.write("prompts/sché ma/a.json", {"$ref": "b.yml#/$defs/it"})
            written.write("prompts/sché ma/b.yml", {"$defs": {"it": SCHEMA}})
            data["prompts"]["answer"]["schema"] = "prompts\\sché ma\\a.json"
            written.write(NAME, data)
        case "subfolder":
            monkeypatch.chdir(written.path / "prompts")
        case "monorepo":
            (written.path / "apps/bot").mkdir(parents=True)
            for name in (NAME, "prompts"):
                (written.path / name).rename(written.path / "apps/bot" / name)
            options = ["--contract", "apps/bot"]
    assert without_timings(written.run("check", *options)) == clean
    assert clean[0] == 0


@pytest.mark.parametrize(
    ("key", "words"), [(KEY + "\n", "newline"), (f" {KEY}", "white space"), (f"“{KEY}”", "curly"), ("", "is not set")]
)
def test_a_badly_pasted_key_stops_a_live_command(repo, server, monkeypatch, key, words):
    monkeypatch.setenv("DEMO_KEY", key)
    ran = repo.contract().run("probe")
    assert (ran.status, server.requests) == (2, [])
    assert words in ran.errors[0][2]
    assert KEY not in ran.out + ran.err


def test_variables_fill_the_url_and_headers_of_live_calls_only(repo, server, monkeypatch):
    repo.contract(
        main={"url": "${BASE}/v1?api-version=1", "headers": {"X-Team": "${TEAM:-core}"}, "key_header": "api-key"}
    )
    assert repo.pin().run("check").status == 0
    assert "BASE is not set" in repo.run("probe").errors[0][2]
    monkeypatch.setenv("BASE", server.url)
    assert repo.run("probe").status == 0
    sent = server.requests[0]
    assert sent.path == "/v1/chat/completions?api-version=1"
    assert (sent.headers["x-team"], sent.headers["api-key"], sent.headers.get("authorization")) == ("core", KEY, None)


@pytest.mark.parametrize(
    "fields",
    [
        {"file": "../secret.txt"},
        {"system": "{outside}"},
        {"schema": "../secret.txt"},
        {"schema": {"$ref": "../secret.txt"}},
        {"schema": {"$ref": "{outside_uri}"}},
        {"file": ".git/config"},
        {"file": ".env"},
        pytest.param({"file": "link.txt"}, marks=posix_only),
        pytest.param({"file": "linked/secret.txt"}, marks=posix_only),
    ],
    ids=str,
)
def test_a_contract_cannot_read_outside_the_repository(repo, fields):
    outside = repo.write("../secret.txt", '{"const": "TOP SECRET"}').resolve()
    for name in (".git/config", ".env"):
        repo.write(name, "TOP SECRET")
    repo.contract().pin(GOOD)
    if "link" in str(fields):
        (repo.path / "link.txt").symlink_to(outside)
        (repo.path / "linked").symlink_to(outside.parent)
    text = json.dumps(fields).replace("{outside}", outside.as_posix()).replace("{outside_uri}", outside.as_uri())
    ran = repo.contract(answer=json.loads(text)).run("check")
    assert ran.status == 2
    assert "outside the repository" in ran.out or "never reads" in ran.out
    assert "TOP SECRET" not in ran.out + ran.err


@posix_only
def test_a_golden_cannot_be_written_outside_the_repository(repo):
    victim = repo.write("../victim.txt", "mine")
    repo.contract()
    (repo.path / "prompts/answer.golden.yml").symlink_to(victim)
    assert (repo.run("record").status, victim.read_text()) == (2, "mine")
    assert "characters that a file name can hold" in repo.contract(prompts={"../../x": {}}).run("check").errors[0][2]


def test_yaml_has_json_types():
    text = "[no, on, 2024-08-06, 1e3, 010, 1:30, -2, .5, ~, 'true', True, 1e999]"
    assert read_yaml(text, "f", []) == [
        "no",
        "on",
        "2024-08-06",
        1000.0,
        "010",
        "1:30",
        -2,
        0.5,
        None,
        "true",
        True,
        "1e999",
    ]


TEXTS = (
    st.text()
    | st.text(" \t\n\r#:-'\"1e.~<\x85\u2028\ufeff")
    | st.sampled_from(["1e3", "null", "<<", "a\n\n", "x\n...\n"])
)


@given(st.dictionaries(TEXTS.filter(lambda key: len(key) < 100), TEXTS | st.integers() | st.none(), min_size=1))
def test_what_is_written_reads_back_exactly(value):
    assert read_yaml(write_yaml({"a": value}) + "b: 1\n", "f", []) == {"a": value, "b": 1}


@given(st.text("ab:-[]{},&*!|>'\"#\n\t <?%"))
def test_no_text_crashes_the_yaml_reader(text):
    try:
        json.dumps(read_yaml(text, "f", []))
    except ConfigError as error:
        assert error.mistakes[0].line  # noqa: PT017


def test_the_most_specific_rule_wins_and_globs_pass_over_what_they_cannot_change():
    rules = {"error.quota": Action.CLOSED, "*": Action.OPEN, "transport.*": Action.STALE, "usage.*": Action.CLOSED}
    actions = resolve_actions(rules)
    names = ["error.quota", "error.server", "error.auth", "transport.timeout", "transport.slow", "usage.missing"]
    assert [actions[name] for name in names] == ["closed", "open", "closed", "stale", "open", "closed"]


def test_only_an_outage_can_be_stale(written):
    written.write("modelseam.policy.yml", "version: 1\nsignals: {usage.missing: stale}\n")
    assert "cannot be stale" in written.run("check").errors[0][2]


def test_all_cases_together_have_a_limit(repo):
    repo.write("prompts/answer.txt", "x" * 2**22 + "{{ question }}")
    ran = repo.contract(answer={"cases": {f"c{n}": {"vars": {"question": n}} for n in range(5000)}}).run("check")
    assert "all cases together render past the limit" in ran.errors[0][2]


def test_a_policy_named_on_the_command_line_may_be_anywhere(written):
    policy = written.write("../shared policy.yml", {"version": 1, "runbook": "https://example.com/r"})
    assert written.run("check", "--policy", str(policy)).report["runbook"] == "https://example.com/r"


@pytest.mark.parametrize("name", ["7", "007", "", "a/b", "a~1b", "a\n"])
def test_any_name_finds_its_mistake(repo, name):
    ran = repo.contract(answer={"cases": {name: {"varz": {}}}}).run("check")
    assert any('did you mean "vars"' in message for _, _, message in ran.errors)
