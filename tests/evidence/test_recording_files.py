"""Recordings as files and values, with no server: what is saved comes back, matches what it should, and reads well."""

import base64
import json
import os
import subprocess
import sys

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from modelseam.evidence.storage.lock import recover
from support import KEY, chat_body, delta, posix_only, sse

from modelseam.errors import ConfigError
from modelseam.evidence.explaining.differences import Nearest, diff_text, differences
from modelseam.evidence.explaining.places import Sources
from modelseam.evidence.explaining.suggesting import Suggester, changed_in
from modelseam.evidence.matching.masking import Masks
from modelseam.evidence.matching.player import Player
from modelseam.evidence.pruning.pruner import Run, tidy
from modelseam.evidence.replies import RawReply, raw_reply, stored_reply
from modelseam.evidence.requests import recorded_api, request_from
from modelseam.evidence.scrubbing import Scrubber
from modelseam.evidence.storage.files import read_recordings
from modelseam.evidence.storage.media import MediaFolder
from modelseam.evidence.storage.packing import pack, unpack
from modelseam.evidence.storage.saving import Saver
from modelseam.files.folder import Folder
from modelseam.files.yaml_reader import read_yaml
from modelseam.files.yaml_writer import write_yaml
from modelseam.redaction import Redactor
from modelseam.secrets import Secrets
from modelseam.sources.files import SourceFiles

SYSTEM = "You sort tickets for Acme.\nBe brief.\nNever guess."
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
PATHS = {"openai-chat": "/chat/completions", "openai-responses": "/responses", "anthropic": "/v1/messages"}
PATHS |= {"gemini": "/v1beta/models/demo-1:streamGenerateContent?alt=sse", "ollama": "/api/chat"}


def masks(*patterns):
    """For a source that spells no date."""
    return Masks(patterns, lambda recorded, sent: False)


def asking(*questions, system=SYSTEM, **settings):
    messages = [each if isinstance(each, dict) else {"role": "user", "content": each} for each in questions]
    return {"model": "demo-1", "messages": [{"role": "system", "content": system}, *messages], **settings}


def request(body, media=None, api="openai-chat"):
    return request_from("main", api, "POST", PATHS[api], {}, pack(body, {} if media is None else media))


class Shelf:
    def __init__(self, path):
        self.path, self.folder = path, Folder(str(path), str(path))
        self.reopen()

    def reopen(self):
        self.saver = Saver(self.folder, read_recordings(self.folder), masks(), ["answer"])
        return {each.id for each in self.exchanges()}

    def save(self, body, reply="Done.", api="openai-chat", content_type="application/json"):
        media = {}
        sent = request(body, media, api)
        data = reply if isinstance(reply, bytes) else json.dumps(chat_body(reply)).encode()
        stored = stored_reply(
            sent, RawReply(200, content_type, {}, [data]), media, Redactor([KEY]), Scrubber(Secrets({KEY: "KEY"}))
        )
        return self.saver.save(sent, stored, media)

    def exchanges(self):
        return [exchange for recording in read_recordings(self.folder) for exchange in recording.exchanges]

    def replayed(self, exchange):
        return raw_reply(exchange.request, exchange.reply, exchange.recording.echo, MediaFolder(self.folder).read)

    def files(self):
        return {file.name: file.read_text("utf-8") for file in sorted(self.path.glob("recordings/*.yml"))}

    @property
    def file(self):
        [file] = self.path.glob("recordings/*.yml")
        return file


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path)


def said(exchange):
    return exchange and exchange.reply["reply"]["choices"][0]["message"]["content"]


AWKWARD = st.sampled_from([*" \n\t\r:#-'\"\\{[,?&*!|>%@`~1.é\x85\xa0\u2028\ud83d😀\0", "no", "$media", "<<", "x" * 70])
TEXTS = st.lists(AWKWARD, max_size=6).map("".join) | st.text(max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXTS, inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=400)
@given(VALUES)
def test_any_json_comes_back_from_yaml_as_it_was(value):
    text = write_yaml([{"twice": pack([value, value], {})}], compact=True, anchor_prefix="a")
    assert json.dumps(unpack(read_yaml(text, "a.yml", [])[0]["twice"], None)) == json.dumps([value, value])
    assert not any(line != line.rstrip(" \t") for line in text.split("\n"))
    yaml.safe_load(text)


def test_what_is_shared_stands_once_and_a_later_turn_holds_only_its_new_messages(shelf):
    turns = []
    for number in range(5):
        turns.append(f"Question {number}?")
        shelf.save(asking(*turns, temperature=0))
    text = shelf.files()["sort-tickets-for-acme.yml"]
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
    assert list(shelf.files()) == ["today.yml"]
    assert [json.dumps(each.request.body, sort_keys=True) for each in shelf.exchanges()] == [
        json.dumps(body, sort_keys=True) for body in bodies
    ]
    assert not any(each.edited for each in shelf.exchanges())


@pytest.mark.parametrize(
    ("system", "name"),
    [("Answer.", "answer-2"), ("Con", "con-prompt"), ("../../etc", "etc"), ("請回答", "why"), ("Réponds", "reponds")],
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
    assert [unpack(each.request.body, MediaFolder(shelf.folder).read) for each in shelf.exchanges()] == bodies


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
    assert whole in shelf.file.read_text("utf-8")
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
    replies = [{"object": "response", "id": n, "instructions": SYSTEM, "top_p": n, "output": []} for n in range(3)]
    for reply in replies:
        body = {"model": "demo-1", "instructions": SYSTEM, "input": f"Question {reply['id']}"}
        shelf.save(body, json.dumps(reply).encode(), "openai-responses")
    assert shelf.file.read_text().count("Never guess.") == 1
    assert [json.loads(shelf.replayed(each).pieces[0]) for each in shelf.exchanges()] == replies


def tool_turn(first, second, answered):
    calls = [{"id": first, "function": {"name": "a"}}, {"id": second, "function": {"name": "b"}}]
    return asking(
        {"role": "assistant", "tool_calls": calls}, {"role": "tool", "tool_call_id": answered, "content": "1"}
    )


@pytest.mark.parametrize(
    ("recorded", "sent", "matches"),
    [
        (asking("a", top_p=1), asking("a", top_p=1.0), True),
        (asking("a", top_p=1), asking("a", top_p=True), False),
        (asking("at 2027-01-02T10:00:00Z"), asking("at 2028-11-12 23:59:01.25+01:00"), True),
        (asking("at 10:00:01"), asking("at 11:12:13"), True),
        (asking("open at 09:00"), asking("open at 10:00"), False),
        (asking("id 123e4567-e89b-12d3-a456-426614174000"), asking("id 00000000-0000-4000-8000-00000000000A"), True),
        (asking("on 2027-01-02"), asking("on "), False),
        (asking("a", model="gpt-4o-2024-08-06"), asking("a", model="gpt-4o-2024-11-20"), False),
        (asking("see request #12"), asking("see request #345"), True),
        (asking("a"), asking("a "), False),
        (tool_turn("x", "y", "x"), tool_turn("p", "q", "p"), True),
        (tool_turn("x", "y", "x"), tool_turn("p", "q", "q"), False),
    ],
)
def test_what_counts_in_a_match(shelf, recorded, sent, matches):
    shelf.save(recorded)
    own = masks(r"request #\d+")
    assert bool(Player(shelf.exchanges(), own).play(request(sent))) is matches
    assert bool(differences(request(recorded), request(sent), own)) is not matches


def test_an_exact_match_wins_and_repeats_come_in_order(shelf):
    for day, reply in [("01", "a"), ("02", "b"), ("02", "c")]:
        shelf.save(asking(f"2027-01-{day}"), reply)
    player = Player(shelf.exchanges(), masks())
    assert [said(player.play(request(asking(f"2027-01-{day}")))) for day in ("02", "02", "02", "09", "09")] == [
        *"bccac"
    ]
    assert player.play(request(asking("2027-01-02")), repeat_last=False) is None


def test_the_nearest_exchange_gives_a_diff_of_only_what_counts(shelf):
    shelf.save(asking("Where is it?", system="Translate to French."))
    for question in ("Is it on fire?", "Where is it?"):
        shelf.save(asking(question, system=f"Today is 2027-01-02.\n{SYSTEM}"))
    sent = request(asking("Where is it?", system=f"Today is 2027-03-04.\n{SYSTEM.replace('brief', 'kind')}"))
    exchange, found = Nearest(shelf.exchanges(), masks()).to(sent)
    assert exchange.id == "today-sort-tickets-for-acme/where-it"
    assert [line for line in diff_text(found).split("\n") if line[0] in "+-"] == ["- Be brief.", "+ Be kind."]


def test_a_date_on_the_edited_line_does_not_hide_the_edit(shelf):
    (shelf.path / "app.py").write_text('\nP = f"It is {today}. Please be kind to all."')
    old, new = "It is 2027-01-02. Please be brief to all.", "It is 2028-03-04. Please be kind to all."
    found = differences(request(asking(old)), request(asking(new)), masks())
    assert (found[0].old, changed_in(found[0])) == (new.replace("kind", "brief"), None)
    assert Sources(SourceFiles(shelf.folder)).place_of(found) == ("app.py", 2)


@pytest.mark.parametrize(
    ("old", "new", "helps"),
    [
        ("See request #12 now", "See request #977 now", True),
        ("trace 9f86d081884c now", "trace 2c26b46b68ff now", True),
        ("It is 9:05 AM.", "It is 11:47 PM.", True),
        ("Today is Monday, January 4, 2027.", "Today is Tuesday, February 9, 2027.", True),
        ("at 1798761600.25", "at 1798761777.5", True),
        ("in /tmp/tmpa1b2c3d4/x", "in /tmp/tmpzz_y8x7w/x", True),
        ("user_8Zk2LmQ9xW4pT7vB1n", "user_Qq1Ww2Ee3Rr4Tt5Yy6", True),
        ("Use 3 sentences.", "Use 5 sentences.", False),
        ("Be brief.", "Be kind.", False),
    ],
)
def test_a_mask_is_suggested_for_an_id_or_a_time_and_it_works(shelf, old, new, helps):
    old, new = request(asking(old)), request(asking(new))
    mask = Suggester([], SourceFiles(shelf.folder)).mask_for(differences(old, new, masks()), new)
    assert bool(mask) is helps
    assert bool(mask and not differences(old, new, masks(mask))) is helps


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ('x = 1\nP = """You sort tickets for Acme.\nBe kind.\nNever guess."""', 3),
        ('kind = 1\nP = (\n  f"You sort tickets for {shop}.\\n"\n  "Be "\n  "kind.\\nNever guess."\n)', 5),
        ("// be kind\nconst p = 'You sort tickets for Acme.\\nBe brief.\\nNever guess.'", 2),
        ("kind = brief = 1", None),
    ],
)
def test_a_change_is_found_in_the_source_however_that_spells_it(shelf, source, line):
    shelf.save(asking("Hi"))
    (shelf.path / "app.py").write_text(source)
    found = differences(request(asking("Hi")), request(asking("Hi", system=SYSTEM.replace("brief", "kind"))), masks())
    assert Sources(SourceFiles(shelf.folder)).place_of(found) == (line and ("app.py", line))


@pytest.mark.parametrize("steps", [[True], [False, True]], ids=["pruned at once", "pruned later"])
def test_an_edit_keeps_the_files_name_and_changes_little_else(shelf, steps):
    questions = ["Printer on fire", "Lost password", "Slow laptop"]
    for question in questions:
        shelf.save(asking(question))
    [(name, old)] = shelf.files().items()
    before = shelf.reopen()
    played = {shelf.save(asking(each, system=SYSTEM.replace("sort", "rank"))).id for each in reversed(questions)}
    for prune in steps:
        assert len(shelf.exchanges()) == 6
        tidy(shelf.folder, masks(), Run(before, played, prunable=before if prune else ()), None)
        before = shelf.reopen()
    assert list(shelf.files()) == [name]
    changed = [new for was, new in zip(old.split("\n"), shelf.files()[name].split("\n"), strict=True) if was != new]
    assert [line.strip() for line in changed if "sha256" not in line] == ["You rank tickets for Acme."]


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses"])
def test_a_changed_setting_changes_the_head_and_not_every_exchange(shelf, api):
    def record(temperature):
        reply = json.dumps({"object": "response", "temperature": temperature}).encode()
        reply = reply if api == "openai-responses" else "Done."
        bodies = [{"model": "demo-1", "input": f"Question {n}", "temperature": temperature} for n in range(3)]
        return {shelf.save(body, reply, api).id for body in bodies}

    record(0.25)
    old, before = shelf.file.read_text(), shelf.reopen()
    tidy(shelf.folder, masks(), Run(before, record(0.75), prunable=before), None)
    lines = [[line for line in text.split("\n") if "sha256" not in line] for text in (old, shelf.file.read_text())]
    assert lines[1] == [line.replace("0.25", "0.75") for line in lines[0]]
    assert not any(each.edited for each in shelf.exchanges())


def test_pruning_keeps_a_turn_whose_beginning_goes_and_the_media_that_it_needs(shelf):
    pictures = [{"role": "user", "images": [base64.b64encode(PNG + each).decode()]} for each in (b"a", b"b")]
    shelf.save(asking(pictures[0]))
    shelf.save(asking(pictures[1]))
    kept = shelf.save(asking(pictures[0], "And?"))
    before = shelf.reopen()
    tidy(shelf.folder, masks(), Run(before, {kept.id}, prunable=before), None)
    assert [(each.digest, each.edited) for each in shelf.exchanges()] == [(kept.digest, False)]
    assert [file.read_bytes() for file in shelf.path.glob("recordings/media/*.png")] == [PNG + b"a"]


@pytest.mark.parametrize(("old", "new"), [("Be brief", "Be kind"), ("Done.", "Gone."), ("/chat/completions", "/files")])
def test_a_hand_edit_breaks_the_sha256(shelf, old, new):
    shelf.save(asking("Hi"))
    shelf.file.write_text(shelf.file.read_text().replace(old, new))
    assert [each.edited for each in shelf.exchanges()] == [True]


@pytest.mark.parametrize(
    "resave", [lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: yaml.safe_dump(yaml.safe_load(text))]
)
def test_a_file_that_an_editor_or_a_formatter_has_saved_is_the_same_and_can_be_added_to(shelf, resave):
    shelf.save(asking("Hi"))
    shelf.file.write_bytes(resave(shelf.file.read_text()).encode())
    shelf.reopen()
    shelf.save(asking("Bye"))
    assert [(each.name, each.edited) for each in shelf.exchanges()] == [("hi", False), ("bye", False)]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("- name: hi\n", "<<<<<<< a\n- name: hi\n=======\n- name: ho\n>>>>>>> b\n", "merge-conflict"),
        ("- name: hi\n", "- after: nobody\n  name: hi\n", "no exchange above"),
        ("api: openai-chat", "api: openai-chta", 'did you mean "openai-chat"'),
        ("version: 1", "version: 2", "upgrade modelseam"),
        ("path: /chat/completions", "path: /../admin", "a path below"),
        ("path: /chat/completions", "path: /a/%2e%2E/admin", "a path below"),
        ("path: /chat/completions", "path: //other.example/x", "a path below"),
        ("path: /chat/completions", "path: '@other.example/x'", "a path below"),
        ("path: /chat/completions", 'path: "/x HTTP/1.1\\r\\nhost: b"', "a path below"),
        ("path: /chat/completions", "headers: {host: other.example}\npath: /x", "not allowed"),
        ("- name: hi\n", "- reply_file: {$media: ../../secret.txt}\n  name: hi\n", "named by their hash"),
        ("- name: hi\n", f"- reply_file: {{$media: {'a' * 32}.png}}\n  name: hi\n", "is missing"),
        ("- name: hi\n", "- reply_text: x\n  each_event: {a: {$json: '['}}\n  name: hi\n", "does not hold JSON"),
    ],
)
def test_a_damaged_or_hostile_file_is_an_error_with_its_line(shelf, old, new, words):
    shelf.save(asking("Hi"))
    text = shelf.file.read_text()
    shelf.file.write_text(text.replace(old, new))
    with pytest.raises(ConfigError, match=words) as raised:
        shelf.exchanges()
    assert raised.value.mistakes[0][1:] == (f"recordings/{shelf.file.name}", text.count("\n", 0, text.index(old)) + 1)


@pytest.mark.parametrize("text", ["", "hello", "version: 1\n", "a: [unclosed\n", "[]"])
def test_a_file_that_is_wrecked_whole_is_an_error(shelf, text):
    shelf.folder.write("recordings/hi.yml", text)
    with pytest.raises(ConfigError, match=r"recordings/hi.yml:\d"):
        shelf.exchanges()


@pytest.mark.parametrize("text", ["interactions:\n- body: !!binary aGk=\nversion: 1\n", "- speaker: Ann\n"])
def test_another_tools_file_in_the_folder_is_left_alone(shelf, text):
    shelf.folder.write("recordings/hi.yml", text)
    shelf.reopen()
    assert shelf.save(asking("Hi", system="Hi")).id == "hi-2/hi"
    tidy(shelf.folder, masks(), Run({"hi-2/hi"}, (), prunable={"hi-2/hi"}), None)
    assert list(shelf.files()) == ["hi.yml"]


def test_an_append_that_a_kill_cut_short_is_undone(shelf):
    shelf.save(asking("Hi"))
    whole = shelf.file.read_bytes()
    shelf.file.write_bytes(whole + b"- name: by")
    shelf.folder.write("recordings/.lock", f"{shelf.file.stem} {len(whole)} {len(whole) + 300}\n")
    recover(shelf.folder)
    assert (shelf.file.read_bytes(), os.listdir(shelf.file.parent)) == (whole, [shelf.file.name])


def test_a_kind_that_another_process_began_under_another_name_is_joined(shelf):
    other = Shelf(shelf.path)
    shelf.save({"model": "demo-1", "messages": [{"role": "user", "content": "One"}]})
    other.save({"model": "demo-1", "messages": [{"role": "user", "content": "Two"}]})
    assert [each.id for each in shelf.exchanges()] == ["one/one", "one/two"]


@posix_only
def test_several_processes_save_into_one_recording(shelf):
    program = (
        "import pathlib, sys, test_recording_files as t\n"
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
    assert (len(shelf.files()), len({each.digest for each in exchanges if not each.edited})) == (1, 300)
