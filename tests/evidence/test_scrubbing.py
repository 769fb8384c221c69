"""No secret is saved, shown or compared. Every one here is made up, and is put together so that no scanner minds."""

import base64
import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from source_app import SourceApp
from support import KEY, Say, chat, chat_body, delta, sse

from modelseam.evidence.matching import masking
from modelseam.evidence.scrubbing import Scrubber
from modelseam.secrets import MARKER, Secrets

RANDOM = "Zq7Lm2Xw9Kd4Rb8Tn3Vy6Hc1Gf5Js0Pa4Ue2"
TOKEN = f"ghp_{RANDOM}"


@pytest.mark.parametrize(
    "template",
    [
        *(
            f"Use {prefix}{{}} here."
            for prefix in ("sk-", "sk-ant-api03-", "sk_live_", "ghp_", "github_pat_", "hf_", "AIza")
        ),
        "Authorization: Bearer {}",
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0In0.{}",
        "-----BEGIN RSA PRIVATE KEY-----\n{0}\n{0}\n-----END RSA PRIVATE KEY-----",
        "postgresql://app:{}@db/app",
        "redis://:p@ss{}@db",
        "https://{}@errors.test/1",
        "https://files.test/a.png?X-Amz-Algorithm=AWS4&X-Amz-Signature={}&x=1",
        "https://files.test/a.png?sv=2024&amp;sig={}",
        "Server=db; Password={}; Timeout=3",
        "https://files.test/a?x=1\\u0026X-Amz-Signature={}",
        "postgres:\\/\\/app:a/b{}@db",
        "next=token%3Dghp_{}",
        "\x1b[31mghp_{}",
        '{{"text": "line\\nghp_{}"}}',
    ],
)
def test_a_secret_is_known_by_its_shape(template):
    clean = Secrets().removed_from(template.format(RANDOM))
    assert RANDOM[-12:] not in clean
    assert Secrets().removed_from(template.format(RANDOM[::-1])) == clean
    assert Secrets().spans(clean) == []


@pytest.mark.parametrize(
    "text",
    [
        "See sk-telecom-annual-report-2027 and task-management-system-version-20270101.",
        "The Bearer authentication-scheme-is-described below.",
        "Connect to postgresql://user:password@host/db or mysql://root:${PASSWORD}@db.",
        "https://shop.test:8080/?key=colour&page=2&api_key=YOUR_API_KEY, or write to ann@shop.test",
        "See http://localhost:8080/users/ann@shop.test and http://localhost:${PORT}/users/ann@shop.test",
        "Call hf_hub_download, or set npm_config_registry. Commit 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b.",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert Secrets().removed_from(text) == text


def test_two_signings_of_one_url_come_out_alike():
    url = "https://files.test/a?X-Amz-Credential=K%2F{0}&X-Amz-Date={0}T101010Z&X-Amz-Signature={1}"
    assert (
        len({Secrets().removed_from(url.format(*each)) for each in (("20270101", "aa11"), ("20270202", "bb22"))}) == 1
    )


@pytest.mark.parametrize(
    "body",
    [
        {"tools": [{"type": "mcp", "authorization": "open sesame", "headers": {"X-Team": "open sesame"}}]},
        {"mcp_servers": [{"authorization_token": "open sesame"}]},
        {"data_sources": [{"parameters": {"authentication": {"key": "open sesame"}}}]},
        {"api_key": "open sesame"},
    ],
)
def test_a_credential_field_is_emptied_whatever_it_holds(body):
    assert Scrubber(Secrets()).body(body) == json.loads(json.dumps(body).replace("open sesame", MARKER))


@pytest.mark.parametrize(
    "body",
    [
        {"tools": [{"input_schema": {"properties": {"password": {"description": "Theirs."}}}, "authorization": None}]},
        {"messages": [{"content": [{"type": "tool_use", "input": {"password": "reset it"}}]}], "stop_token": "END"},
        {
            "messages": [
                {
                    "content": [
                        {"type": "thinking", "signature": f"a+{TOKEN}"},
                        {"type": "redacted_thinking", "data": TOKEN},
                    ]
                }
            ]
        },
        {"input": [{"encrypted_content": f"gAAA-sk-{RANDOM}"}, {"image_url": f"data:image/png;base64,/AIza{RANDOM}"}]},
    ],
)
def test_prompts_media_and_a_models_own_signatures_are_not_touched(body):
    assert Scrubber(Secrets()).body(body) is body


@given(st.lists(st.integers(0, len(TOKEN) + 10), max_size=6))
def test_a_secret_is_found_wherever_a_stream_cuts_it(cuts):
    text, edges = f"Use {TOKEN} now.", [0, *sorted(cuts), None]
    stream = [{"data": delta(text[start:end])} for start, end in pairwise(edges)]
    clean = Scrubber(Secrets()).reply({"stream": stream})["stream"]
    assert "".join(item["data"]["choices"][0]["delta"]["content"] for item in clean) == f"Use {MARKER} now."


def test_a_secret_is_found_where_choices_take_turns():
    pieces = [(index, piece) for piece in (TOKEN[:9], TOKEN[9:]) for index in (0, 1)]
    stream = [{"data": {"choices": [{"index": index, "delta": {"content": piece}}]}} for index, piece in pieces]
    clean = Scrubber(Secrets({TOKEN: "a variable"})).reply({"stream": stream})["stream"]
    texts = [item["data"]["choices"][0]["delta"]["content"] for item in clean]
    assert ["".join(texts[0::2]), "".join(texts[1::2])] == [MARKER, MARKER]


@pytest.fixture
def app(repo):
    return SourceApp(repo)


def test_the_endpoint_gets_the_secret_and_the_recording_matches_any_other(app, repo, server):
    app.write('ask("Help.", f"Use {sys.argv[1]}", tools=[{"type": "mcp", "authorization": sys.argv[2]}])')
    app.run("record", TOKEN, "open sesame")
    assert server.requests[0].body["messages"][1]["content"] == f"Use {TOKEN}"
    assert server.requests[0].body["tools"][0]["authorization"] == "open sesame"
    assert RANDOM[:12].lower() not in app.saved.lower()
    assert "sesame" not in app.saved
    assert app.run("check", f"ghp_{RANDOM[::-1]}", "").signals == []


@pytest.mark.parametrize("line", ["SHOP_TOKEN={}", "export SHOP_TOKEN = '{}'\r", '\ufeffSHOP_TOKEN="{}" # ours', None])
def test_the_long_value_of_a_secret_like_variable_is_removed(app, repo, monkeypatch, line):
    def use(value):
        if line:
            repo.write(".env", line.format(value) + "\n")
        else:
            monkeypatch.setenv("SHOP_TOKEN", value)
        return value

    app.write('ask("Help.", f"Use {sys.argv[1]}")').run("record", use(RANDOM))
    assert RANDOM not in app.saved
    assert app.run("check", use("another-value-0123")).signals == []
    assert "stands for a secret" in app.run("check", use("short")).report["findings"][0]["message"]


@pytest.mark.parametrize("name", ["API_KEY_SHOP", "SECRET_SHOP", "DB_PASSWORD_RO", "NGROK_AUTHTOKEN", "SMTP_PASS"])
def test_which_names_are_secret_like(app, monkeypatch, name):
    monkeypatch.setenv(name, f"/K7MD/{RANDOM}")
    app.write('ask("Help.", "Use " + os.environ[sys.argv[1]])').run("record", name)
    assert f"Use {MARKER}" in app.saved


@pytest.mark.parametrize(
    ("name", "value"),
    [("DB_PASSWORD", "postgres"), ("CACHE_KEY", "support-tickets-v2"), ("KEY_NAME", "support-tickets-v2")],
)
def test_a_plain_value_changes_nothing(app, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    app.write('ask("You know postgres and support-tickets-v2.", "Hi")').run("record")
    monkeypatch.delenv(name)
    assert app.run("check").signals == []


def test_an_endpoints_key_that_is_all_letters_is_removed(app, monkeypatch):
    monkeypatch.setenv("DEMO_KEY", "QwErTyUiOpAs")
    app.write('ask("Help.", "Use QwErTyUiOpAs")').run("record")
    assert f"Use {MARKER}" in app.saved


def test_a_placeholder_for_a_password_matches_one_that_was_removed(app):
    app.write('ask(f"The database is postgresql://app:{sys.argv[1]}@db/app", "Hi")').run("record", "hunter2")
    assert app.run("check", "password").signals == []


@pytest.mark.parametrize("declared", [False, True])
def test_no_diff_shows_a_secret(app, repo, declared):
    if declared:
        repo.write("prompts/system.txt", "Help.")
        repo.write("prompts/answer.txt", "Use {{ question }}")
        repo.contract(answer={"system": "prompts/system.txt", "schema": None}).pin("Fine.")
    app.write('ask("Help.", f"Use {sys.argv[1]}")').run("record", TOKEN)
    ran = app.edit("Use", "Try").run("check", TOKEN)
    assert f"+ Try {MARKER}" in ran.report["findings"][0]["diff"]
    assert RANDOM not in ran.out


def logged(text):
    body = chat_body(text)
    body["choices"][0]["logprobs"] = {"content": [{"token": letter, "bytes": [ord(letter)]} for letter in text]}
    return Say(body)


REPLIES = {
    "an answer": chat(f"Use {TOKEN}"),
    "its tokens": logged(f"Use {TOKEN}"),
    "a stream": Say(
        sse(delta(TOKEN[:9]), delta(TOKEN[9:], "stop"), "[DONE]"), headers={"content-type": "text/event-stream"}
    ),
    "a long reply": Say({"data": [0.5] * 2000, "note": TOKEN}),
    "a header": Say(headers={"x-ms-served-model": f"demo-1 {KEY} {TOKEN}", "x-amzn-errortype": KEY}),
}


@pytest.mark.parametrize("kind", REPLIES)
def test_no_secret_in_a_reply_is_saved(app, repo, server, kind):
    server.will(REPLIES[kind])
    path = "/search" if kind == "a long reply" else "/chat/completions"
    body = {"model": "demo-1", "messages": [{"role": "user", "content": "Hi"}], "stream": kind == "a stream"}
    app.write(f'urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "{path}", {json.dumps(body).encode()!r}).read()')
    assert app.run("record --allow model.unexpected").status == 0
    written = repo.everything_written()
    assert MARKER.encode() in written
    assert [text for text in (RANDOM[-20:], KEY, "token: Z") if text.encode() in written] == []
    assert app.run("check").signals == []


def test_a_golden_holds_no_secret_that_the_model_said(repo, server):
    server.will(chat(f"Use {TOKEN}"))
    assert repo.contract(answer={"schema": None}).run("record").status == 0
    assert RANDOM.encode() not in repo.everything_written()


def test_a_probe_leaves_out_what_lacks_a_secret_and_says_so(app, repo, server, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", RANDOM)
    app.write('ask("Help.", "Use " + os.environ["SHOP_TOKEN"])\nask("Help.", "Hi")').run("record")
    server.requests.clear()
    ran = repo.run("probe")
    assert [request.body["messages"][1]["content"] for request in server.requests] == ["Hi"]
    assert f"not sent, since a secret was taken out of them: help/use-{MARKER}" in ran.report["notes"]


@pytest.fixture
def saved_with_secrets(app, repo, server, monkeypatch):
    """As a release that did not look for secrets wrote them: in names, turns, settings, replies and a file."""
    server.will(chat(f"Noted {TOKEN}"), chat("Bye."), Say({"data": [0.5] * 2000, "note": TOKEN}))
    image = base64.b64encode(b"\x89PNG" + bytes(100)).decode()
    app.write(
        f'system, token = "db://a:" + sys.argv[1][4:] + "@h", sys.argv[1]\n'
        f'ask(system, token, ask(system, token, api_key=token, image="{image}"), "Thanks")\n'
        f'url = os.environ["OPENAI_BASE_URL"] + "/search?x-api-key=" + token\n'
        f"urllib.request.urlopen(url, json.dumps([token]).encode())"
    )
    with monkeypatch.context() as patch:
        patch.setattr(Secrets, "spans", lambda self, text: [])
        patch.setattr(masking, "URL_PASSWORD", "(?!)")
        patch.setattr(Scrubber, "body", lambda self, body: body)
        assert app.run("record", TOKEN).status == 0
    assert RANDOM in app.saved
    return app


def test_check_replays_older_recordings_and_warns_of_their_secrets(saved_with_secrets):
    ran = saved_with_secrets.run("check", f"ghp_{RANDOM[::-1]}")
    assert (ran.status, ran.signals) == (0, [])
    assert "Rotate them, and remove them with `modelseam record`" in ran.report["notes"][-1]


@pytest.mark.parametrize("with_a_command", [False, True])
def test_record_cleans_them_with_no_call(saved_with_secrets, repo, server, with_a_command):
    server.requests.clear()
    ran = saved_with_secrets.run("record", TOKEN) if with_a_command else repo.run("record")
    assert (ran.status, server.requests) == (0, [])
    assert any("a GitHub token" in note and "rotate them" in note for note in ran.report["notes"])
    names = " ".join(file.name for file in repo.path.rglob("*")).encode()
    assert RANDOM[:12].lower().encode() not in (repo.everything_written() + names).lower()
    checked = saved_with_secrets.run("check", TOKEN)
    assert checked.signals == []
    assert "Rotate" not in checked.out
