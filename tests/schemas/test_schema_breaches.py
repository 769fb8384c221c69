"""Every invalid value gets a finding that names the field, and no reply or schema makes that costly."""

import json
import subprocess
import sys
from typing import Literal

import pytest
from google.genai import _transformers
from pydantic import BaseModel, Field

from modelseam.schemas.validator import JsonSchema, sent_schema
from modelseam.schemas.weakness import accepted_damage


def found(schema, value, files=None):
    compiled = JsonSchema(schema, "file:///repo/schema.json", (files or {}).__getitem__)
    return [(finding.signal.value, finding.message) for finding in compiled.breaches(value)]


def nested(depth, value, wrap):
    for _ in range(depth):
        value = wrap(value)
    return value


class Leaf(BaseModel):
    op: Literal["eq"]
    value: int


class And(BaseModel):
    args: list["And | Or | Leaf"]  # before the tag, so that the tag cannot save the work
    op: Literal["and"]


class Or(BaseModel):
    args: list["And | Or | Leaf"]
    op: Literal["or"]


def test_a_wrong_type_deep_in_a_recursive_union_is_named():
    value = nested(30, {"op": "eq", "value": "ten"}, lambda inner: {"args": [inner], "op": "or"})
    message = "$" + ".args[0]" * 30 + '.value: the value is not of type "integer", it is "ten"'
    assert found(Or.model_json_schema(), value) == [("output.wrong_type", message)]


def test_a_value_too_deep_to_explain_is_still_refused():
    value = nested(99, {"op": "eq", "value": "ten"}, lambda inner: {"args": [inner], "op": "or"})
    assert found(Or.model_json_schema(), value)


def test_a_long_list_of_wrong_items_is_not_read_to_the_end():
    [(signal, message)] = found({"items": {"required": ["a"]}}, [{"c": 1}] * 500_000)
    assert signal == "output.missing_field"
    assert message.startswith('$[0].a is missing, among the keys ["c"]')
    assert message.endswith("and at least 95 more")


def test_the_one_wrong_item_of_a_long_list_is_named():
    [(_, message)] = found({"items": {"properties": {"a": {"type": "integer"}}}}, [{"a": 1}] * 5000 + [{"a": "x"}])
    assert message.startswith("$[5000].a:")


@pytest.mark.parametrize("keyword", ["allOf", "anyOf", "oneOf"])
def test_references_that_multiply_cost_a_fixed_amount(keyword):
    definitions = {f"d{level}": {keyword: [{"$ref": f"#/$defs/d{level + 1}"}] * 2} for level in range(60)}
    assert found({"$ref": "#/$defs/d0", "$defs": definitions | {"d60": {"type": "string"}}}, 1)


def test_nested_unevaluated_keywords_are_refused_unless_they_go_through_references():
    with pytest.raises(ValueError, match="nested more than 6 deep"):
        found(nested(30, {}, lambda inner: {"allOf": [inner], "unevaluatedProperties": False}), {})
    definitions = {
        f"d{level}": {"allOf": [{"$ref": f"#/$defs/d{level + 1}"}], "unevaluatedProperties": False}
        for level in range(40)
    }
    schema = {"$ref": "#/$defs/d0", "$defs": definitions | {"d40": {"properties": {"a": True}}}}
    assert not found(schema, {"a": 1})
    assert found(schema, {"b": 1})


@pytest.mark.parametrize(
    ("rule", "good", "bad", "words"),
    [
        ({"multipleOf": 0.01}, 19.99, 0.005, "is not a multiple of 0.01"),
        ({"pattern": "^a$"}, "a", "a\n", 'does not match "^a$"'),
        ({"pattern": r"^\p{L}+$"}, "é", "1", "does not match"),
        ({"pattern": "^(a+)+$"}, "a", "a" * 60 + "!", "does not match"),
        ({"format": "date-time"}, "2027-01-02T00:00:00Z", "soon", 'is not a "date-time"'),
        ({"uniqueItems": True}, [1, True], [{"a": n % 20_000} for n in range(20_001)], "not unique"),
        ({"not": {"pattern": r"^\d$"}}, "٣", "3", "must not fit"),
        ({"patternProperties": {"^(a+)+$": {}}, "additionalProperties": False}, {"a": 1}, {"a" * 60 + "!": 1}, "key"),
        ({"patternProperties": {"^(a+)+$": {}}, "unevaluatedProperties": False}, {"a": 1}, {"a" * 60 + "!": 1}, "fit"),
        ({"$ref": "https://json-schema.org/draft/2020-12/schema"}, {}, {"type": 1}, "does not fit"),
    ],
)
def test_where_the_two_libraries_disagree_only_the_wrong_field_is_named(rule, good, bad, words):
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", "additionalProperties": {"$ref": "#/$defs/a"}}
    [(_, message)] = found(schema | {"$defs": {"a": rule}}, {"good": good, "bad": bad})
    assert message.startswith("$.bad:")
    assert words in message
    assert "$.good" not in message


@pytest.mark.parametrize(
    ("branches", "value", "start"),
    [
        ([{"type": "string"}, {"type": "null"}], 1, '$: the value is not of type "string" or "null"'),
        ([{"type": "integer", "minimum": 3}, {"type": "null"}], 1, "$: the value is less than the minimum of 3"),
        (
            [{"properties": {"k": {"const": tag}}} for tag in "ab"],
            {"k": "c"},
            '$.k: the value is not one of ["a", "b"]',
        ),
        ([{"required": [k], "properties": {k: {"type": "null"}}} for k in "ab"], {"b": 1}, "$.b: the value is not of"),
        ([{"required": ["a"]}, {"required": ["b"]}], {}, "$: the value fits none"),
    ],
)
def test_a_union_is_explained_by_the_branch_that_was_meant(branches, value, start):
    for keyword in ("anyOf", "oneOf"):
        [(_, message)] = found({keyword: branches}, value)
        assert message.startswith(start)


def test_a_rule_in_another_file_or_under_an_odd_name_is_explained():
    files = {"file:///repo/age.json": {"$defs": {"a/b %é~": {"minimum": 0}}, "$ref": "#/$defs/a~1b%20%25%C3%A9~0"}}
    [(_, message)] = found({"properties": {"age": {"$ref": "age.json"}}}, {"age": -1}, files)
    assert message == "$.age: the value is less than the minimum of 0, it is -1"


def test_an_older_draft_is_explained_by_its_own_rules():
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "string"}, False]}
    assert found(schema, [1, 2]) == [
        ("output.wrong_type", '$[0]: the value is not of type "string", it is 1'),
        ("output.invalid", "$[1]: the value is not allowed here, it is 2"),
    ]


def test_a_valid_value_does_not_import_jsonschema():
    program = (
        "import sys; from modelseam.schemas import validator, weakness\n"
        "schema = validator.sent_schema({'minimum': 0, 'maxLength': 1})\n"
        "assert not schema.breaches(1) and not weakness.accepted_damage(schema, 1) and 'jsonschema' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


class Ticket(BaseModel):
    kind: Literal["bug", "idea"] | None
    tags: list[str] = Field(min_length=1)
    size: int | str


@pytest.mark.parametrize("by_alias", [True, False])
def test_a_schema_in_geminis_spelling_is_understood(by_alias):
    sent = json.loads(_transformers.t_schema(None, Ticket).model_dump_json(exclude_none=True, by_alias=by_alias))
    assert sent["type"] == "OBJECT"
    schema, good = sent_schema(sent), {"kind": None, "tags": ["a"], "size": 1}
    assert schema is sent_schema(sent)
    assert schema.accepts(good)
    for damage in ({"kind": "other"}, {"tags": []}, {"tags": None}, {"size": []}):
        assert not schema.accepts(good | damage)


def test_geminis_counts_and_numbers_written_as_text_are_read():
    schema = sent_schema({"type": "ARRAY", "maxItems": "1", "items": {"type": "INTEGER", "enum": ["101"]}})
    assert [schema.accepts(value) for value in ([101], [101, 101], [102])] == [True, False, False]


@pytest.mark.parametrize("sent", [None, "{}", {"type": "text"}, {"$ref": "other.json"}, {"$ref": "#/nowhere"}])
def test_a_sent_schema_that_cannot_be_compiled_is_none(sent):
    assert sent_schema(sent) is None


@pytest.mark.parametrize(("depth", "is_inlined"), [(3, True), (40, False)])
def test_other_files_are_written_in_unless_their_references_multiply(depth, is_inlined):
    files = {f"file:///d{n}": {"properties": {name: {"$ref": f"d{n + 1}"} for name in "ab"}} for n in range(depth)}
    schema = JsonSchema({"$ref": "d0"}, "file:///root", (files | {f"file:///d{depth}": {"type": "string"}}).get)
    assert ("$ref" not in json.dumps(schema.document)) is is_inlined
    assert len(json.dumps(schema.document)) < 10_000


def test_a_file_that_refers_to_itself_is_still_written_in():
    files = {"file:///s/tree": {"items": {"$ref": "#"}, "not": {"$ref": "leaf"}}, "file:///s/leaf": {"const": 1}}
    schema = JsonSchema({"properties": {"a": {"$ref": "s/tree"}}}, "file:///root", files.get)
    assert schema.document["properties"]["a"]["not"]["const"] == 1


def test_the_search_for_weaknesses_does_not_multiply_references():
    definitions = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"} for _ in range(3000)]} for n in range(3)}
    schema = sent_schema({"allOf": definitions["d0"]["allOf"], "$defs": definitions | {"d3": {}}})
    assert "changed to a string" in accepted_damage(schema, 1)[0].message


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": r"(?=.*\d)."}, "a" * 2_000_000),
        ({"not": {"pattern": r"(?=.*\d)."}}, "a" * 2_000_000),
        ({"items": {"anyOf": [{"pattern": r"^(?=a)(a+)+\1$"}, {"type": "string"}]}}, ["a" * 17 + "!"] * 100_000),
    ],
    ids=["long", "negated", "many"],
)
def test_a_pattern_that_backtracks_is_given_up_on_and_the_value_refused(schema, value, monkeypatch):
    monkeypatch.setattr("modelseam.schemas.patterns.PATTERN_SECONDS", 0.1)
    monkeypatch.setattr("modelseam.schemas.patterns._MOST_CHARS_READ", 2**24)
    [(signal, message)] = found(schema, value)
    assert (signal, message[:24]) == ("output.invalid", "a pattern takes too long")


def test_a_pattern_that_backtracks_is_otherwise_held_as_any_other():
    schema = {
        "properties": {"a": {"pattern": "^((?!TODO).)*$"}, "b": {"pattern": r"(?=.*\d)."}, "c": {"pattern": "^c"}}
    }
    assert found(schema, {"a": "x" * 100_000, "b": "1" * 100_000, "c": "c"}) == []
    [(_, message)] = found(schema, {"a": "a TODO", "b": 1, "c": "d"})
    assert [part[:4] for part in message.split("; ")] == ["$.a:", "$.c:"]


def test_our_own_files_are_explained_only_so_far(repo):
    errors = repo.contract(ignore=[7] * 5000).run("check").errors
    assert len(errors) == 500
    assert errors[0][2] == "ignore[0] must be text, but is a number; put it in quotes"


def test_a_schema_that_is_too_costly_to_check_is_a_mistake_in_its_file(repo):
    repo.write("deep.json", nested(30, {}, lambda inner: {"allOf": [inner], "unevaluatedProperties": False}))
    [(file, _, message)] = repo.contract(answer={"schema": "deep.json"}).run("check").errors
    assert (file, "nested more than 6 deep" in message) == ("deep.json", True)
