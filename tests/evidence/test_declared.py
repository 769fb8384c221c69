"""A program's tool is the pinned one however a framework spells it, and is not once the model would see a change."""

import pytest
import requests
from shelf import masks
from support import SCHEMA, mock_session
from support_agent import QUESTION, SYSTEM, TOOLS, agent_contract, whole_loop

from modelseam.evidence.explaining.declared import add_arguments
from modelseam.evidence.explaining.differences import diff_text, differences

UNIT = {"type": "string", "enum": ["c", "f"]}
PLACE = {"type": "object", "properties": {"city": {"type": "string"}}}


def argument_difference(sent, declared):
    old, new = {}, {}
    add_arguments(declared, sent, old, new)
    return diff_text(differences(old, new, masks())) or None


def tool(required=("unit",), **changed):
    days = {"type": "array", "items": {"type": "integer"}, "description": "Days from today."}
    return {
        "type": "object",
        "required": list(required),
        "properties": {"unit": UNIT, "place": PLACE, "days": days} | changed,
    }


@pytest.mark.parametrize(
    "sent",
    [
        tool(unit={"$ref": "#/$defs/Unit"}) | {"$defs": {"Unit": UNIT | {"title": "Unit"}}, "description": "A class."},
        tool(required=("unit", "place", "days"), place={"anyOf": [PLACE, {"type": "null"}]}),
        tool(unit={"type": "STRING", "enum": ["f", "c"]}),
        tool(place={"type": "object"}, days={"type": "array"}),
        tool(days={"type": "array", "description": "Days from today.\n\n{maxItems: 3}"}),
    ],
)
def test_another_spelling_is_no_difference(sent):
    assert argument_difference(sent, tool()) is None


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        (tool(unit={"type": "string", "enum": ["c", "k"]}), "arguments.unit.values"),
        (tool(unit={"type": "integer", "enum": [1]}), "- string\n+ integer"),
        (tool(place={"type": "object", "properties": {"town": {"type": "string"}}}), "arguments.place.arguments.town"),
        (tool(days={"type": "array", "items": {"type": "string"}}), "arguments.days.items.type"),
        (tool(days={"type": "array", "description": "Days ago."}), "+ Days ago."),
        (tool(required=()), "arguments.unit.required"),
        (None, "arguments.unit @@"),
    ],
)
def test_a_change_is_named(sent, words):
    assert words in argument_difference(sent, tool())


def test_a_schema_that_refers_to_itself_ends():
    schema = {"anyOf": [{"$ref": "#"}], "properties": {f"p{number}": {"$ref": "#"} for number in range(50)}}
    assert argument_difference(schema, schema) is None


def found(messages, **fields):
    session = mock_session()
    with session.open() as mock:
        requests.post(f"{mock.url}/v1/chat/completions", json={"model": "demo-1", "messages": messages, **fields})
    return [finding.signal for finding in session.findings(mock, must_be_used=True)]


@pytest.mark.parametrize("answer", [{"tool": "emit"}, {"native_schema": True}])
def test_leaving_out_the_pinned_schema_is_told(repo, answer):
    repo.contract(answer=answer).pin()
    messages = [{"role": "user", "content": "Answer in JSON.\nQuestion: is 2+2 4?\n"}]
    assert found(messages) == ["mock.params"]
    assert found(messages, response_format={"type": "json_schema", "json_schema": {"schema": SCHEMA}}) == []


def test_forcing_one_of_the_tools_is_told(repo, server):
    server.will(*whole_loop("openai-chat"))
    agent_contract(repo).run("record")
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": QUESTION}]
    tools = [
        {
            "type": "function",
            "function": {"name": name, "description": each["description"], "parameters": each["schema"]},
        }
        for name, each in TOOLS.items()
    ]
    assert found(messages, tools=tools, tool_choice={"type": "function", "function": {"name": "refund"}}) == [
        "mock.params"
    ]
