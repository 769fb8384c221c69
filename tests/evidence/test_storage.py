"""What is saved comes back, reads well, and survives the tools that a repository has."""

import base64
import json
import os
import subprocess
import sys

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from shelf import PNG, SYSTEM, Shelf, asking
from support import KEY, delta, posix_only, sse

from modelseam.errors import ConfigError
from modelseam.evidence.requests import recorded_api
from modelseam.evidence.storage.packing import pack, unpack
from modelseam.evidence.storage.references import References, patch_for, patched, resolved
from modelseam.files.yaml_reader import read_yaml
from modelseam.files.yaml_writer import write_yaml

AWKWARD = st.sampled_from(
    [*" \n\t\r:#-'\"\\{[,?&*!|>%@`~1.é\x85\xa0\u2028\ud83d😀\0", "no", "$media", "@absent", "@reply", "<<", "x" * 70]
)
TEXTS = st.lists(AWKWARD, max_size=6).map("".join) | st.text(max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXTS, inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=400)
@given(VALUES)
def test_any_json_comes_back_from_yaml_as_it_was(value):
    text = write_yaml([{"twice": pack([value, value], {})}], compact=True)
    assert json.dumps(unpack(read_yaml(text, "a.yml", [])[0]["twice"])) == json.dumps([value, value])
    assert not any(line != line.rstrip(" \t") for line in text.split("\n"))
    yaml.safe_load(text)


def test_what_is_shared_stands_once_and_a_later_turn_holds_only_its_new_messages(shelf):
    turns = []
    for number in range(5):
        turns.append(f"Question {number}?")
        shelf.save(asking(*turns, temperature=0))
    text = shelf.text
    assert [text.count(each) for each in ("Never guess.", "temperature", "Question 0?")] == [1, 1, 1]
    assert shelf.exchanges()[-1].request.body == asking(*turns, temperature=0)


def test_requests_of_one_kind_come_back_whatever_else_differs(shelf):
    marked = {"role": "user", "content": "One", "cache_control": {}}
    bodies = [
        asking("Zero", marked, system="Today is 2027-01-02.", seed=1, top_p=1),
        asking("Zero", "One", "Two", system="Today is 2027-01-02.", seed=True),
        asking("Zero", system="Today is 2027-01-03.", user="u"),
        asking(system="Today is 2027-01-02."),
    ]
    for body in bodies:
        shelf.save(body)
    assert {exchange.recording.name for exchange in shelf.exchanges()} == {"today"}
    saved = {json.dumps(exchange.request.body, sort_keys=True) for exchange in shelf.exchanges()}
    assert saved == {json.dumps(body, sort_keys=True) for body in bodies}
    assert all(each.is_sound for each in shelf.exchanges())


@pytest.mark.parametrize(
    ("system", "name"),
    [
        ("Answer.", "answer-demo-1"),
        ("Con", "con-prompt"),
        ("../../etc", "etc"),
        ("請回答", "demo-1"),
        ("Réponds", "reponds"),
    ],
)
def test_a_name_is_safe_on_any_system_and_is_no_declared_prompts(shelf, system, name):
    assert shelf.save(asking("Why?", system=system)).recording.name == name


@pytest.mark.parametrize(
    "spell", [base64.b64encode, base64.urlsafe_b64encode, lambda b: b"data:a/b;base64," + base64.b64encode(b)]
)
def test_media_lie_in_one_file_named_by_their_hash(shelf, spell):
    bodies = [asking({"role": "user", "content": word, "images": [spell(PNG).decode()]}) for word in ("a", "b")]
    for body in bodies:
        shelf.save(body)
    assert [file.read_bytes() for file in shelf.path.glob("recordings/media/*.png")] == [PNG]
    assert [unpack(each.request.body, shelf.evidence.media.read) for each in shelf.exchanges()] == bodies


def typed(*events):
    return "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events).encode()


STREAMS = {
    "openai-chat": lambda pieces: sse(
        *(delta(each, obfuscation=each) for each in pieces), delta(None, "stop"), "[DONE]"
    ),
    "openai-responses": lambda pieces: typed(
        *({"type": "response.output_text.delta", "delta": each, "sequence_number": n} for n, each in enumerate(pieces))
    ),
    "anthropic": lambda pieces: typed(*({"type": "content_block_delta", "delta": {"text": each}} for each in pieces)),
    "gemini": lambda pieces: sse(*({"candidates": [{"content": {"parts": [{"text": each}]}}]} for each in pieces)),
    "ollama": lambda pieces: "".join(json.dumps({"message": {"content": each}}) + "\n" for each in pieces).encode(),
}


@pytest.mark.parametrize("api", STREAMS)
def test_a_run_of_deltas_is_saved_as_one_and_replayed_as_several(shelf, api):
    content_type = "application/x-ndjson" if api == "ollama" else "text/event-stream"
    pieces = ["<think>", *["la "] * 40, "\ud83d", "\ude00 ", KEY[:9], KEY[9:]]
    shelf.save(asking("Sing"), STREAMS[api](pieces), api, content_type)
    whole = "la " * 40 + "😀 modelseam-redacted"
    assert whole in shelf.text
    replayed = shelf.replayed(shelf.exchanges()[0])
    recorded = recorded_api(api)
    texts = []
    for event in recorded.read_stream(replayed.content_type, b"".join(replayed.pieces)):
        for path in recorded.delta_texts(event):
            value = event.data
            for step in path:
                value = value[step]
            texts.append(value)
    assert (texts[0], "".join(texts[1:]), len(texts)) == ("<think>", whole, 9)


def test_deltas_that_add_more_than_text_are_not_joined(shelf):
    events = [{"choices": [{"delta": {"content": "a", "annotations": [{"url": "u"}]}}]}] * 2
    events += [{"choices": [{"delta": {"content": "a"}, "logprobs": {"content": [1]}}]}] * 2
    events += [{"choices": [{"delta": {"content": "a"}}], "usage": usage} for usage in ({"total_tokens": 1}, None)]
    shelf.save(asking("Sing"), sse(*events), content_type="text/event-stream")
    assert [json.loads(piece[6:]) for piece in shelf.replayed(shelf.exchanges()[0]).pieces] == events


def test_a_prompt_that_replies_repeat_stands_once(shelf):
    replies = [
        {"object": "response", "model": "demo-1", "id": n, "instructions": SYSTEM, "top_p": n, "output": []}
        for n in range(3)
    ]
    for reply in replies:
        body = {"model": "demo-1", "instructions": SYSTEM, "input": f"Question {reply['id']}"}
        shelf.save(body, json.dumps(reply).encode(), "openai-responses")
    assert shelf.text.count("Never guess.") == 1
    assert [json.loads(shelf.replayed(each).pieces[0]) for each in shelf.exchanges()] == replies


@settings(max_examples=300)
@given(VALUES, VALUES, TEXTS)
def test_any_reply_comes_back_from_its_patch_and_references(shared, reply, answer):
    shown, references = {"reply": answer, "calls": [{"a": answer}]}, References()
    references.offer_answer(shown)
    reply = {"reply": [reply, answer, answer[1:], json.dumps(shown["calls"][0], ensure_ascii=False)]}
    envelope = references.used_in({"reply": [shared, answer]})
    patch = json.loads(json.dumps(patch_for(envelope, references.used_in(reply))))
    assert json.dumps(resolved(patched(envelope, patch), shown), sort_keys=True) == json.dumps(reply, sort_keys=True)


def test_a_turn_does_not_repeat_the_reply_before_it(shelf):
    shelf.save(asking("Hi"), "Yes.")
    shelf.save(asking("Hi", {"role": "assistant", "content": "Yes."}, "Why?"), "Because.")
    assert shelf.names() == ["sort-tickets-for-acme/hi", "sort-tickets-for-acme/hi.2"]
    assert shelf.text.count("Yes.") == 1


def test_conversations_that_begin_alike_each_go_on_from_their_own_reply(shelf):
    for reply in ("Left.", "Right."):
        shelf.save(asking("Which way?"), reply)
    for reply in ("Right.", "Left."):
        shelf.save(asking("Which way?", {"role": "assistant", "content": reply}, "Sure?"), f"Yes, {reply}")
    assert [exchange.answer.text for exchange in shelf.exchanges()] == ["Left.", "Yes, Left.", "Right.", "Yes, Right."]


@pytest.mark.parametrize(
    ("old", "new"),
    [("Be brief", "Be kind"), ("Done.", "Gone."), ("/chat/completions", "/files"), ("[12,9,21]", "[1,1,2]")],
)
def test_a_hand_edit_breaks_the_sha256(shelf, old, new):
    shelf.save(asking("Hi"))
    shelf.edit(old, new)
    assert [exchange.is_edited for exchange in shelf.exchanges()] == [True]


@pytest.mark.parametrize(
    "resave", [lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: yaml.safe_dump(yaml.safe_load(text))]
)
def test_a_file_that_an_editor_or_a_formatter_has_saved_is_the_same_and_can_be_added_to(shelf, resave):
    shelf.save(asking("Hi"))
    for name, text in shelf.files().items():
        (shelf.path / "recordings" / name).write_bytes(resave(text).encode())
    shelf.reopen()
    shelf.save(asking("Bye"))
    assert [(exchange.name, exchange.is_sound) for exchange in shelf.exchanges()] == [("hi", True), ("bye", True)]


def test_a_long_reply_lies_in_a_file_that_no_formatter_takes_for_text(shelf):
    vector = json.dumps({"data": [{"embedding": [0.5] * 600_000}]}).encode()
    exchange = shelf.save(asking("Hi"), vector)
    [file] = shelf.path.glob("recordings/media/*.json.gz")
    assert b"\0" in file.read_bytes()[:100]
    assert shelf.replayed(exchange).pieces == [vector]


def test_git_lfs_rules_do_not_reach_the_media(shelf):
    shelf.save(asking({"role": "user", "images": [base64.b64encode(PNG).decode()]}))
    (shelf.path / ".gitattributes").write_text("*.png filter=lfs diff=lfs merge=lfs -text\n")
    subprocess.run(["git", "init", "-q"], cwd=shelf.path, check=True)
    [file] = shelf.path.glob("recordings/media/*.png")
    assert subprocess.check_output(["git", "check-attr", "filter", file], cwd=shelf.path).endswith(b"unset\n")
    file.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n")
    with pytest.raises(ConfigError, match="git lfs pull"):
        shelf.exchanges()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("  - sent:\n", "<<<<<<< a\n=======\n>>>>>>> b\n  - sent:\n", "merge-conflict"),
        ("version: 3", "version: 4", "upgrade modelseam"),
        ("api: openai-chat", "api: openai-chta", 'did you mean "openai-chat"'),
        ("path: /chat/completions", "path: /../admin", "a path below"),
        ("path: /chat/completions", "path: /a/%2e%2E/admin", "a path below"),
        ("path: /chat/completions", "path: //other.example/x", "a path below"),
        ("path: /chat/completions", "path: '@other.example/x'", "a path below"),
        ("path: /chat/completions", 'path: "/x HTTP/1.1\\r\\nhost: b"', "a path below"),
        ("path: /chat/completions", "headers: {host: other.example}\npath: /x", "not allowed"),
        ("  - sent:\n", "  - body: {$media: ../../secret.txt}\n    sent:\n", "named by their hash"),
        ("  - sent:\n", f"  - body: {{$media: {'a' * 32}.png}}\n    sent:\n", "is missing"),
        ("  - sent:\n", "  - body: {$json: '['}\n    sent:\n", "does not hold JSON"),
        ('{"raw":{', '{"raw":{{', "`meta` is damaged"),
        ('{"raw":', '{"keep":"all","raw":', "`meta` is damaged"),
    ],
)
def test_a_damaged_or_hostile_file_is_an_error_with_its_line(shelf, old, new, words):
    shelf.save(asking("Hi"))
    place = shelf.edit(old, new)
    with pytest.raises(ConfigError, match=words) as raised:
        shelf.exchanges()
    assert raised.value.mistakes[0][1:] == place


def test_references_that_stand_for_too_much_are_refused(shelf):
    shelf.save(asking("Hi"), "x" * 1_000_000)
    shelf.edit('{"raw":{', '{"raw":{"stream":' + json.dumps(["@reply"] * 100) + ",")
    with pytest.raises(ConfigError, match="too much"):
        shelf.exchanges()


def test_a_recording_that_was_renamed_without_its_folder_says_so(shelf):
    shelf.save(asking("Hi"))
    (shelf.path / "recordings/sort-tickets-for-acme.yml").rename(shelf.path / "recordings/triage.yml")
    with pytest.raises(ConfigError, match="give that folder the same name"):
        shelf.exchanges()
    (shelf.path / "recordings/sort-tickets-for-acme").rename(shelf.path / "recordings/triage")
    assert shelf.names() == ["triage/hi"]


@pytest.mark.parametrize("text", ["", "hello", "version: 1\n", "a: [unclosed\n", "[]"])
def test_a_file_that_is_wrecked_whole_is_an_error(shelf, text):
    shelf.folder.write("recordings/hi.yml", text)
    with pytest.raises(ConfigError, match=r"recordings/hi.yml:\d"):
        shelf.exchanges()


@pytest.mark.parametrize("text", ["interactions:\n- body: !!binary aGk=\nversion: 1\n", "- speaker: Ann\n"])
def test_another_tools_file_in_the_folder_is_left_alone(shelf, text):
    shelf.folder.write("recordings/hi.yml", text)
    shelf.reopen()
    assert shelf.save(asking("Hi", system="Hi")).recording.name == "hi-demo-1"
    shelf.finish()
    shelf.finish(prune=True)
    assert shelf.files() == {"hi.yml": text}


def test_a_kind_that_another_process_began_under_another_name_is_joined(shelf):
    other = Shelf(shelf.path)
    shelf.save({"model": "demo-1", "messages": [{"role": "user", "content": "One"}]})
    other.save({"model": "demo-1", "messages": [{"role": "user", "content": "Two"}]})
    assert shelf.names() == ["one/one", "one/two"]


@posix_only
def test_several_processes_save_into_one_recording(shelf):
    program = (
        "import pathlib, sys, shelf as t\n"
        "shelf = t.Shelf(pathlib.Path(sys.argv[1])); print(flush=True); input()\n"
        "for n in range(100): shelf.save(t.asking('Same name', f'Is it the same name again here {sys.argv[2]} {n}'))"
    )
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    workers = [subprocess.Popen([sys.executable, "-c", program, shelf.path, each], env=env, **pipes) for each in "abc"]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        worker.stdin.write(b"\n")
        worker.stdin.close()
    assert [worker.wait() for worker in workers] == [0, 0, 0]
    exchanges = shelf.exchanges()
    assert len({exchange.recording for exchange in exchanges}) == 1
    assert len({(exchange.name, exchange.request.digest()) for exchange in exchanges if exchange.is_sound}) == 300


def test_a_schema_keeps_the_order_of_its_fields(shelf):
    for question, fields in [("one", ["why", "label"]), ("two", ["label", "why"])]:
        shelf.save(asking(question, response_format={"properties": dict.fromkeys(fields, True)}))
    orders = [list(exchange.request.settings["response_format"]["properties"]) for exchange in shelf.exchanges()]
    assert orders == [["why", "label"], ["label", "why"]]


def test_two_workers_that_begin_with_the_very_same_exchange_keep_both(shelf):
    shelf.save(asking("An older test"))
    for worker in (Shelf(shelf.path), Shelf(shelf.path)):
        worker.save(asking("Hello"), "Hi.")
    assert len(shelf.exchanges()) == 3


def test_repeats_of_a_later_turn_are_played_in_the_order_of_their_calls(shelf):
    later_turn = asking("Hello", {"role": "assistant", "content": "Hi."}, "Tell me a joke")
    for body, reply in [(asking("Hello"), "Hi."), (asking("Hello"), "Hi."), (later_turn, "one"), (later_turn, "two")]:
        shelf.save(body, reply)
    play = shelf.player()
    assert [play(later_turn), play(later_turn)] == ["one", "two"]


def test_tests_that_share_only_their_examples_are_two_conversations(shelf):
    examples = ["It is late", {"role": "assistant", "content": "I will trace it."}]
    shelf.save(asking(*examples, "Fire"))
    shelf.save(asking(*examples, "Refund", {"role": "assistant", "content": "Which order?"}, "The kettle"))
    assert [exchange.number for exchange in shelf.exchanges()] == [1, 1]
