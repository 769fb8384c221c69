"""`into=`: an answer as the caller's own Pydantic model or dataclass."""

from functools import lru_cache
from typing import Any

from modelseam.contract.calls import Call
from modelseam.errors import ConfigError
from modelseam.findings import Fault
from modelseam.jsondata import compact, show_path
from modelseam.schemas.validator import sent_schema
from modelseam.signals import Signal

_MOST_ERRORS_SHOWN = 5


class _Converter:
    def __init__(self, kind: Any) -> None:
        try:
            import pydantic  # only `into` needs it
        except ImportError:
            raise ConfigError("`into` needs Pydantic; install modelseam with its `pydantic` extra") from None
        self._invalid = pydantic.ValidationError
        self._name = getattr(kind, "__name__", "the type")
        try:
            self._adapter: Any = pydantic.TypeAdapter(kind)
            self.schema = sent_schema(_with_formats_as_hints(self._adapter.json_schema()))
        except (pydantic.PydanticUserError, NameError) as error:
            raise ConfigError(f"`into` must be a Pydantic model or a dataclass of JSON types: {error}") from None

    def __call__(self, value: Any) -> Any:
        try:
            return self._adapter.validate_json(compact(value))
        except self._invalid as invalid:
            errors = invalid.errors(include_url=False, include_context=False, include_input=False)
        except Exception as error:
            raise ConfigError(f"a validator of {self._name} raised {type(error).__name__}") from error
        shown = [f"{show_path(error['loc'])}: {error['msg']}" for error in errors[:_MOST_ERRORS_SHOWN]]
        raise Fault(_signal_for(errors[0]["type"]), "; ".join(shown))


def _with_formats_as_hints(schema: Any) -> Any:
    """The type decides what a date or a URL is: Pydantic takes a time with no zone, and JSON Schema does not."""
    if isinstance(schema, list):
        return list(map(_with_formats_as_hints, schema))
    if not isinstance(schema, dict):
        return schema
    changed = {key: _with_formats_as_hints(value) for key, value in schema.items()}
    if changed.get("type") == "string" and "format" in changed:
        changed["x-format"] = changed.pop("format")  # a repair still shows it to the model
    return changed


_converter_for = lru_cache(maxsize=256)(_Converter)


def with_type(call: Call, kind: Any) -> Call:
    """The call, with the type's validators as part of its schema. What is sent does not change."""
    if not isinstance(kind, type) and not hasattr(kind, "__origin__"):
        raise ConfigError(f"`into` must be a Pydantic model or a dataclass, not a {type(kind).__name__}")
    converter = _converter_for(kind)
    prompt = call.prompt
    if prompt.schema is None:
        prompt = prompt._replace(own_schema=converter.schema or sent_schema({}))
    return call._replace(prompt=prompt, convert=converter)


def _signal_for(error_type: str) -> Signal:
    if error_type == "missing":
        return Signal.MISSING_FIELD
    return Signal.WRONG_TYPE if error_type.endswith("_type") else Signal.INVALID
