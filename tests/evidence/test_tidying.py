"""Names and places, as recordings are made and replaced."""

import base64

import pytest
from shelf import PNG, SYSTEM, asking


def without_bookkeeping(text):
    return [line for line in text.split("\n") if "sha256" not in line]


@pytest.mark.parametrize("at_once", [True, False])
def test_an_edit_keeps_every_files_name_and_changes_little_else(shelf, at_once):
    questions = ["Refund order A101", "Refund order A103", "Slow laptop"]
    for question in questions:
        shelf.save(asking(question))
    shelf.finish()
    files, text = list(shelf.files()), shelf.text
    for question in reversed(questions):
        shelf.save(asking(question, system=SYSTEM.replace("sort", "rank")))
    shelf.finish(prune=at_once)
    if not at_once:
        assert len(shelf.exchanges()) == 6
        shelf.finish([exchange for exchange in shelf.evidence.exchanges if exchange.recording.replaces], prune=True)
    assert list(shelf.files()) == files
    assert without_bookkeeping(shelf.text) == without_bookkeeping(text.replace("You sort", "You rank"))


def test_a_new_conversation_does_not_take_the_name_of_a_similar_one_that_goes(shelf):
    shelf.save(asking("Refund order A101"))
    shelf.finish()
    shelf.save(asking("Refund order A103"))
    shelf.finish(prune=True)
    assert shelf.names() == ["sort-tickets-for-acme/refund-order-a103"]


def test_a_conversation_keeps_its_file_when_its_context_changes(shelf):
    files = []
    for page in ("Parcels take three days.", "Parcels take two days."):
        for question in ("When will it come?", "Can I pay by card?"):
            shelf.save(asking(f"Context:\n{page}\nQuestion: {question}"))
        shelf.finish(prune=True)
        files.append(list(shelf.files()))
    assert files[0] == files[1]
    assert shelf.names() == ["sort-tickets-for-acme/when-will-come", "sort-tickets-for-acme/can-pay-by-card"]


def test_names_tell_apart_prompts_that_begin_alike(shelf):
    schema = {"type": "json_schema", "json_schema": {"name": "Triage", "schema": {}}}
    shelf.save(asking("Hi", system=f"{SYSTEM}\n\nAnswer from the pages."))
    shelf.save(asking("Hi", system=f"{SYSTEM} Write a poem."))
    shelf.save(asking("Hi", response_format=schema), "{}")
    shelf.finish()
    assert shelf.names() == ["answer-from-pages/hi", "triage/hi", "write-poem/hi"]


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses"])
def test_a_changed_setting_changes_the_head_and_not_every_exchange(shelf, api):
    texts = []
    for temperature in (0.25, 0.75):
        for number in range(3):
            shelf.save({"model": "demo-1", "input": f"Question {number}", "temperature": temperature}, api=api)
        shelf.finish(prune=True)
        texts.append(shelf.text)
    assert without_bookkeeping(texts[1]) == without_bookkeeping(texts[0].replace("0.25", "0.75"))
    assert all(exchange.is_sound for exchange in shelf.exchanges())


def test_a_turn_that_is_recorded_anew_takes_the_old_ones_place(shelf):
    answer = {"role": "assistant", "content": "Done."}
    shelf.save(asking("Hi"))
    shelf.save(asking("Hi", answer, "And?"))
    shelf.finish()
    files = list(shelf.files())
    shelf.save(asking("Hi", answer, "What else?"))
    shelf.finish(shelf.evidence.exchanges[:1], prune=True)
    assert list(shelf.files()) == files
    assert [exchange.request.thread.message["content"] for exchange in shelf.exchanges()] == ["Hi", "What else?"]


def test_pruning_keeps_a_turn_whose_beginning_goes_and_the_media_that_it_needs(shelf):
    pictures = [{"role": "user", "images": [base64.b64encode(PNG + each).decode()]} for each in (b"a", b"b")]
    shelf.save(asking(pictures[0]))
    shelf.save(asking(pictures[1]))
    digest = shelf.save(asking(pictures[0], "And?")).request.digest()
    shelf.finish()
    shelf.finish([exchange for exchange in shelf.evidence.exchanges if exchange.request.digest() == digest], prune=True)
    assert [(exchange.request.digest(), exchange.is_sound) for exchange in shelf.exchanges()] == [(digest, True)]
    assert [file.read_bytes() for file in shelf.path.glob("recordings/media/*.png")] == [PNG + b"a"]
