"""Which schemas OpenAI's strict mode takes."""

from typing import Any

from modelseam.schemas.subschemas import describes_object, subschemas


def allows_strict(schema: Any) -> bool:
    """Whether every object requires all of its properties and allows no others, as strict modes demand."""
    return all(
        each.get("additionalProperties") is False and set(each.get("required", ())) == set(each.get("properties", ()))
        for _, each in subschemas(schema)
        if describes_object(each)
    )
