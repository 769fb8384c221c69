"""Providers are sent only the schema keywords that they allow, as their own SDKs have it."""

import datetime
import enum
from typing import Annotated, Any, Literal

import pytest
from anthropic import transform_schema
from openai.lib._pydantic import to_strict_json_schema
from pydantic import AnyUrl, BaseModel, ConfigDict, Field, create_model

from modelseam.apis.anthropic.schema import supported_schema
from modelseam.apis.openai_chat.schema import allows_strict
from modelseam.schemas.subschemas import subschemas


class Closed(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Cat(Closed):
    kind: Literal["cat"]


class Dog(Closed):
    kind: Literal["dog"]
    friends: list["Dog"]


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


def holding(annotation):
    return create_model("Answer", __base__=Closed, field=(annotation, ...))


STRICT = [
    *(str, bool, Size, Cat, Dog, Cat | Dog, str | None, list[Cat], datetime.date, Literal["a", "b"]),
    Annotated[float, Field(ge=0, le=1, description="How sure.")],
    Annotated[str, Field(pattern="^a+$", max_length=5)],
    Annotated[list[int], Field(min_length=1)],
    Annotated[list[int], Field(min_length=2)],
]
# OpenAI's SDK has to rewrite these two, and we send a schema as it is written.
REWRITTEN = [Annotated[Cat, Field(description="A pet.")], Annotated[Cat | Dog, Field(discriminator="kind")]]
UNSUPPORTED = [set[str], AnyUrl, bytes, tuple[int, str]]


@pytest.mark.parametrize("annotation", STRICT + REWRITTEN, ids=str)
def test_strict_is_asked_for_where_openais_sdk_would_change_nothing(annotation):
    schema, sdks = holding(annotation).model_json_schema(), to_strict_json_schema(holding(annotation))
    assert allows_strict(schema) is (schema == sdks)
    assert allows_strict(schema) is (annotation in STRICT)


@pytest.mark.parametrize("annotation", [*UNSUPPORTED, dict[str, int], Any, list], ids=str)
def test_strict_is_not_asked_for_with_what_openai_refuses(annotation):
    assert not allows_strict(holding(annotation).model_json_schema())


def test_strict_is_not_asked_for_past_openais_limits():
    assert not allows_strict({"type": "array", "items": {"type": "string"}})
    assert not allows_strict(holding(Literal[tuple(range(1001))]).model_json_schema())
    assert not allows_strict(holding(Annotated[str, Field(json_schema_extra={"new": 1})]).model_json_schema())


def rules_of(schema):
    """Each subschema's keywords, but for what the SDK only spells differently."""
    return {
        path: {
            keyword: None if keyword in ("properties", "$defs", "items", "anyOf", "description") else rule
            for keyword, rule in subschema.items()
            if rule != {} and not (keyword == "type" and {"enum", "const"} & set(subschema))
        }
        for path, subschema in subschemas(schema)
    }


@pytest.mark.parametrize("annotation", STRICT + REWRITTEN + UNSUPPORTED, ids=str)
def test_anthropic_gets_the_keywords_that_its_sdk_sends(annotation):
    model = holding(annotation)
    assert rules_of(supported_schema(model.model_json_schema())) == rules_of(transform_schema(model))


def test_a_rule_that_anthropic_does_not_take_is_described_to_the_model():
    schema = {"type": "string", "description": "A name.", "not": {"const": "x"}}
    assert supported_schema(schema) == {"type": "string", "description": 'A name. {"not":{"const":"x"}}'}


def test_anthropic_gets_no_rule_beside_a_union():
    branches = [{"type": "string"}, {"type": "null"}]
    assert supported_schema({"type": ["string", "null"], "oneOf": branches}).keys() == {"anyOf", "description"}
    either = {"type": "object", "properties": {"a": branches[0]}, "anyOf": [{"required": ["a"]}]}
    assert supported_schema(either).keys() == {"type", "properties", "additionalProperties", "description"}
