"""record, pin, render, check and init."""

import hashlib
import json
import signal
import socket
import subprocess

import pytest
from support import APIS, GOOD, MODELSEAM, PROMPT, ROOT, SCHEMA, VALUE, VARS, Say, chat, error, posix_only, wait_until

from modelseam.diffs import compare

GOLDEN = "prompts/answer.golden.yml"
CASES = {name: {"vars": {"question": name}} for name in "abc"}


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()


def test_the_whole_cycle(repo, server, monkeypatch):
    assert repo.contract().run("check").signals == ["pin.missing"]
    assert repo.run("record").report["spent"] == {"calls": 1, "tokens": 21, "cost": None}
    assert repo.run("check").report["results"][0]["value"] == VALUE

    repo.write("prompts/answer.txt", PROMPT.replace("}}\n", "}} \n"))
    failed = repo.run("check")
    (finding,) = failed.report["findings"]
    assert (failed.status, finding["signal"], finding["file"], finding["line"]) == (
        1,
        "pin.changed",
        "prompts/answer.txt",
        2,
    )
    assert "+ Question:·{{·question·}}·↵" in finding["diff"]
    assert finding["fix"] == "modelseam record answer"

    assert repo.run("record").status == 0
    monkeypatch.delenv("DEMO_KEY")
    assert (repo.run("check").status, len(server.requests)) == (0, 2)


def test_the_hashes_have_their_documented_form(repo):
    repo.write("prompts/system.txt", "Be brief.\n")
    repo.contract(main={"params": {"temperature": 0}}, answer={"system": "prompts/system.txt"})
    shown = json.loads(repo.run("render", "answer").out)
    assert shown["prompt_sha"] == sha(sha("Be brief.\n") + "\n" + sha(PROMPT))
    assert shown["request_sha256"]["main"] == sha(
        '{"api":"openai-chat","messages":[{"content":"Be brief.\\n","role":"system"},'
        '{"content":"Answer in JSON.\\nQuestion: is 2+2 4?\\n","role":"user"}],'
        '"model":"demo-1","params":{"temperature":0},"request":null,"schema":null,"tool":null}'
    )


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        ({"main": {"model": "demo-2"}}, ["golden.outdated"]),
        ({"main": {"api": "anthropic"}}, ["golden.outdated"]),
        ({"main": {"params": {"seed": 1}}}, ["golden.outdated"]),
        ({"answer": {"params": {"main": {"seed": 1}}}}, ["golden.outdated"]),
        ({"answer": {"native_schema": True}}, ["golden.outdated"]),
        ({"answer": {"tool": "report"}}, ["golden.outdated"]),
        ({"answer": {"cases": {"sum": {"vars": {"question": "?"}}}}}, ["golden.outdated"]),
        ({"answer": {"cases": {"renamed": {"vars": VARS}}}}, ["pin.missing", "golden.orphan"]),
        ({"answer": {"schema": SCHEMA | {"required": ["more"]}}}, ["output.missing_field"]),
        ({"answer": {"cases": {"sum": {"vars": VARS, "expect": {"answer": "no"}}}}}, ["output.unexpected"]),
        ({"limits": {"total_tokens": 20}}, ["usage.over_limit"]),
        ({"main": {"url": "https://example.com", "stream": True, "headers": {"a": "b"}}}, []),
        ({"limits": {"timeout": "0.001ms", "latency": "0.001ms"}}, []),
    ],
    ids=str,
)
def test_what_needs_new_evidence(repo, change, wanted):
    repo.contract().run("record")
    assert repo.contract(**change).run("check").signals == wanted


def test_editing_the_pin_by_hand_does_not_clear_it(repo):
    repo.contract().run("record")
    repo.write("prompts/answer.txt", "Hi. " + PROMPT)
    repo.write(GOLDEN, repo.read(GOLDEN).replace(sha(PROMPT), sha("Hi. " + PROMPT)))
    assert repo.run("check").signals == ["golden.outdated"]


def test_a_golden_does_not_change_when_nothing_changed(repo, server):
    repo.contract().run("record")
    dated = repo.read(GOLDEN).replace("recorded_at: '20", "recorded_at: '19")
    repo.write(GOLDEN, dated)
    assert repo.run("record").report["spent"]["calls"] == 0
    assert repo.run("record", "--all").report["spent"]["calls"] == 1
    assert repo.read(GOLDEN) == dated


def test_record_replaces_a_golden_that_a_stricter_contract_rejects(repo, server):
    repo.contract().run("record")
    server.will(chat('{"answer": "a", "confidence": 0.1, "more": 1}'))
    repo.contract(answer={"schema": SCHEMA | {"required": ["answer", "confidence"], "minProperties": 3}}).run("record")
    assert repo.run("check").status == 0


@pytest.mark.parametrize(("reply", "status"), [(chat("{"), 1), (chat(finish="length"), 1), (error(503), 3)])
def test_a_reply_that_breaks_the_contract_is_never_written(repo, server, reply, status):
    server.will(reply)
    assert repo.contract().policy(signals={"*": "open"}).run("record").status == status
    repo.write("reply.txt", "{}")
    assert repo.run("pin", "answer", "--reply", "reply.txt").status == 1
    assert not (repo.path / GOLDEN).exists()


def test_a_carried_reply_fails_unless_the_policy_opens_it(repo):
    repo.contract().run("record")
    repo.write("prompts/answer.txt", "Hi. " + PROMPT)
    assert repo.run("pin", "answer", "--keep-replies").status == 0
    assert (repo.run("check").status, repo.run("check").signals) == (1, ["golden.carried"])
    assert repo.policy(signals={"golden.carried": "open"}).run("check").report["verdict"] == "warn"
    repo.run("record")
    assert repo.run("check").report["verdict"] == "pass"


def test_a_written_reply_is_for_one_case(repo):
    repo.contract(answer={"cases": CASES}, limits={"total_tokens": 50}).write("reply.txt", GOOD)
    assert "pass --case" in repo.run("pin", "answer", "--reply", "reply.txt").errors[0][2]
    assert repo.pin(GOOD, "answer", "--case", "b").run("check").signals == ["pin.missing", "pin.missing"]


@posix_only
@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_an_interrupted_record_keeps_what_was_paid_for(repo, server, how):
    repo.contract(answer={"cases": CASES})
    server.will(chat(), chat(), Say(delay=60), chat())
    with subprocess.Popen([*MODELSEAM, "record"], stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: len(server.requests) == 3)
        process.send_signal(getattr(signal, how))
    assert process.returncode == (-9 if how == "SIGKILL" else 130)
    assert repo.run("check").signals == ["pin.missing"]
    assert repo.run("record").report["spent"]["calls"] == 1


def test_a_failed_write_leaves_the_old_golden_whole(repo, server, monkeypatch):
    repo.contract().run("record")
    before = repo.read(GOLDEN)
    server.will(chat('{"answer": "new", "confidence": 1}'))

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    assert "No space left" in repo.run("record", "--all").errors[0][2]
    assert repo.read(GOLDEN) == before
    assert len(list((repo.path / "prompts").iterdir())) == 2


def test_stray_files(repo):
    repo.contract(ignore=["prompts/drafts/**"]).pin()
    for name in ("new.txt", "deep/er.txt", "old.golden.yml", "README.md", ".keep", "drafts/a/b.txt"):
        repo.write(f"prompts/{name}", "x")
    found = {each["file"]: each["signal"] for each in repo.run("check").report["findings"]}
    assert found == {
        "prompts/deep/er.txt": "prompt.unlisted",
        "prompts/new.txt": "prompt.unlisted",
        "prompts/old.golden.yml": "golden.orphan",
    }


def test_a_run_that_would_check_nothing_does_not_pass(repo):
    repo.contract(endpoints={"spare": repo.endpoint()}).pin()
    assert repo.run("check", "--endpoint", "spare").status == 2
    assert 'did you mean "answer"?' in repo.run("check", "anser").errors[0][2]
    repo.write("modelseam.contract.yml", {"version": 1, "endpoints": {"main": repo.endpoint()}})
    assert repo.run("check").status == 2


def test_check_touches_only_loopback_and_needs_no_environment(repo, server, monkeypatch):
    repo.contract(main={"url": "https://${HOST}/v1"}).pin()
    monkeypatch.setenv("MODELSEAM_MOCK_URL", server.url)
    monkeypatch.setenv("http_proxy", server.url)
    connected, connect = [], socket.socket.connect
    monkeypatch.setattr(
        socket.socket, "connect", lambda sock, address: connected.append(address[0]) or connect(sock, address)
    )
    assert repo.run("check").status == 0
    assert (set(connected), server.requests) == ({"127.0.0.1"}, [])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_check_covers_every_api_with_message_files(repo, api, stream):
    turns = [("system", "Be brief."), ("user", "Hi"), ("assistant", "{}"), ("user", "{{ question }}")]
    repo.write("prompts/chat.yml", {"messages": [{"role": role, "content": text} for role, text in turns]})
    chat_prompt = {
        "file": "prompts/chat.yml",
        "system": "prompts/answer.txt",
        "tool": "t",
        "cases": {"c": {"vars": VARS}},
    }
    repo.contract(main={"api": api, "stream": stream}, prompts={"chat": chat_prompt}).pin().pin('{"x": 1}', "chat")
    ran = repo.run("check")
    assert ([result["value"] for result in ran.report["results"]], ran.signals) == (
        [VALUE, {"x": 1}],
        ["contract.weak"],
    )


def test_a_custom_endpoint_in_its_own_shape(repo, server):
    shape = {
        "request": {"in": [{"text": "Q: {{ prompt }}"}]},
        "reply": {"text": "out.0.text", "total_tokens": "n", "model": "by"},
    }
    server.will(Say({"out": [{"text": GOOD}], "n": 5, "by": "house-1"}))
    repo.contract(main={"api": "custom", "model": None, "url": f"{server.url}/run", **shape}).run("record")
    assert (server.requests[0].path, server.requests[0].body) == (
        "/run",
        {"in": [{"text": "Q: Answer in JSON.\nQuestion: is 2+2 4?\n"}]},
    )
    result = repo.run("check").report["results"][0]
    assert (result["value"], result["model_id"], result["usage"]["total_tokens"]) == (VALUE, "house-1", 5)


def test_prompts_that_render_alike_get_their_own_goldens(repo):
    twin = {"file": "prompts/answer.txt", "cases": {"sum": {"vars": VARS}}}
    repo.contract(prompts={"twin": twin}).pin().pin("plain words", "twin")
    assert [result["value"] for result in repo.run("check").report["results"]] == [VALUE, "plain words"]


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"type": "object", "properties": SCHEMA["properties"]}, 'add the line `required: ["answer", "confidence"]`'),
        ({"required": ["answer"], "properties": SCHEMA["properties"]}, "add the line `type: object`"),
        ({"type": "object", "required": ["answer"]}, "under schema.properties.answer add the line `type: string`"),
        ({"type": "object", "requried": ["answer"]}, 'did you mean "required"?'),
        (
            {"$ref": "#/$defs/a", "$defs": {"a": {"type": "object", "properties": SCHEMA["properties"]}}},
            "under schema.$defs.a",
        ),
        (SCHEMA | {"required": ["answer"], "x-note": 1, "nullable": True}, None),
        ({"type": "object", "additionalProperties": {"type": ["string", "number"]}}, None),
        ({"allOf": [SCHEMA]}, None),
    ],
    ids=range(8),
)
def test_a_weak_schema_is_told_which_line_to_add(repo, schema, words):
    ran = repo.contract(answer={"schema": schema}).pin().run("check")
    assert (ran.status, ran.signals) == (0, ["contract.weak"] if words else [])
    assert not words or words in ran.report["findings"][0]["message"]


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("a\n", "a", "- a↵\n+ a"),
        ("  a\n", "\ta\n", "- ··a↵\n+ →a↵"),
        ("a b\n", "a\u00a0b\n", "+ a<U+00A0>b↵"),
        ("ab\n", "a\u200bb\n", "+ a<U+200B>b"),
        ("é\n", "e\u0301\n", "+ e<U+0301>"),
        ("a\nb\n", "a\n\nb\n", "+ ↵"),
        ("x" * 9000 + " old end\n", "x" * 9000 + " new end\n", "x new end"),
    ],
    ids=range(7),
)
def test_every_change_can_be_seen(old, new, shown):
    diff = compare(old, new).diff
    assert shown in diff
    assert len(diff) < 500


def test_goldens_of_format_1_still_open(repo):
    """Never edit tests/stored/: it is what users have in their repositories."""
    for name in ("modelseam.contract.yml", "prompts/answer.txt", GOLDEN):
        repo.write(name, (ROOT / "tests/stored/format-1" / name).read_bytes())
    ran = repo.run("check")
    assert (ran.report["verdict"], ran.report["results"][0]["value"]) == ("pass", VALUE)


def test_this_project_pins_its_own_prompts(repo, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert repo.run("check").report["verdict"] == "pass"


def test_init_passes_at_once_and_never_overwrites(repo):
    repo.write("modelseam.policy.yml", "version: 1 # mine\n")
    assert repo.text("init").status == 0
    assert repo.run("check").signals == ["golden.written"]
    before = repo.everything_written()
    again = repo.text("init")
    assert (again.status, "wrote" in again.out, repo.everything_written()) == (0, False, before)
    assert repo.read("modelseam.policy.yml") == "version: 1 # mine\n"


def test_a_written_golden_says_nothing_about_which_model_answers(repo):
    repo.contract(main={"model": "my-deployment", "expect_model": "gpt-4o-*"}).pin(written=True)
    assert repo.run("check").signals == ["golden.written"]


def test_a_renamed_case_keeps_its_reply_until_it_has_a_new_one(repo, server):
    repo.contract().run("record")
    before = repo.read(GOLDEN)
    repo.contract(answer={"cases": {"renamed": {"vars": VARS}}})
    server.will(*[error(500)] * 5, chat())
    assert [repo.run("pin", "answer", "--keep-replies").status, repo.run("record").status] == [1, 3]
    assert repo.read(GOLDEN) == before
    assert "answer / sum @ main" in repo.run("record").report["notes"][1]
    assert repo.run("check").report["verdict"] == "pass"


def test_record_mends_a_golden_that_has_no_usage_for_a_new_limit(repo, server):
    server.will(chat(tokens=None), chat())
    repo.contract().run("record")
    assert repo.contract(limits={"total_tokens": 99}).run("check").signals == ["usage.unchecked"]
    assert [repo.run(command).report["verdict"] for command in ("record", "check")] == ["pass", "pass"]


def test_an_ordinary_setting_from_the_environment_is_not_cut_out_of_a_golden(repo, server, monkeypatch):
    monkeypatch.setenv("CACHE", "true")
    monkeypatch.setenv("DEPLOYMENT", "gpt-4o-mini")
    server.will(chat(json.dumps(VALUE | {"sure": True}), model="gpt-4o-mini-2024-07-18"))
    repo.contract(main={"model": "gpt-4o-mini", "headers": {"x-cache": "${CACHE}", "x-to": "${DEPLOYMENT}"}})
    assert [repo.run(command).report["verdict"] for command in ("record", "check")] == ["pass", "pass"]


@pytest.mark.parametrize(
    ("ignore", "file", "listed"),
    [
        ("prompts/*.md", "a.md", True),
        ("prompts/*.md", "deep/a.md", False),
        ("prompts/**/*.md", "a.md", True),
        ("*.md", "deep/a.md", True),
        ("prompts/deep/", "deep/a.md", True),
        ("none", "readme_writer.txt", False),
    ],
)
def test_ignore_globs(repo, ignore, file, listed):
    repo.contract(ignore=[ignore]).pin().write(f"prompts/{file}", "x")
    assert repo.run("check").signals == ["prompt.unlisted"] * (not listed)


def test_init_writes_nothing_when_an_option_is_the_key_itself(repo):
    ran = repo.text("init", "--key-env", "sk-proj-abc123")
    assert (ran.status, repo.everything_written(), "abc123" in ran.out + ran.err) == (2, b"", False)


def test_init_stubs_vars_that_the_logic_can_use(repo):
    repo.write(
        "prompts/a.txt", "{% for k, v in d.items() %}{% endfor %}{% if n > 3 %}{% endif %}{{ a.b.c }}{{ range }}"
    )
    repo.text("init", "--policy", "ci/strict.yml")
    repo.write("modelseam.contract.yml", repo.read("modelseam.contract.yml").replace("TODO", "7"))
    assert "77" in repo.text("render", "a").out
    assert 'policy: "ci/strict.yml"' in repo.read(".github/workflows/modelseam.yml")
