"""From a prompt and its vars to messages."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from modelseam.apis.chat_messages import API, ROLES, fields_sent_back, read_message
from modelseam.contract.model import HistorySlot, MediaSlot, MessageTemplate, Prompt
from modelseam.errors import ConfigError, closest
from modelseam.jsondata import compact
from modelseam.messages import SYSTEM_ROLES, Media, Message, Opaque, Part, Text, ToolCall, ToolResult

# Other spellings put content under these keys, and no API would get it from us.
_UNSENT_CONTENT = ("function_call", "audio", "images", "parts")


def slot_vars(prompt: Prompt) -> set[str]:
    """The vars that hold a history or media."""
    names = set()
    for template in prompt.templates:
        if isinstance(template, HistorySlot):
            names.add(template.var)
        else:
            names.update(part.var for part in template.parts if isinstance(part, MediaSlot))
    return names


def var_names(prompt: Prompt) -> set[str]:
    """Every var that the prompt can use."""
    return slot_vars(prompt).union(*[template.names for template in prompt.text_templates])


def var_mistakes(prompt: Prompt, values: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each missing or unused var, and what to say about it."""
    slots, templates = slot_vars(prompt), prompt.text_templates
    names = slots.union(*[template.names for template in templates])
    missing = slots.union(*[template.required for template in templates]) - values.keys()
    for name in values:
        if name in names:
            continue
        if meant := closest(str(name), missing):
            missing.remove(meant)
            yield name, f'prompt "{prompt.name}" does not use the var "{name}"; did you mean "{meant}"?'
        else:
            yield name, f'prompt "{prompt.name}" does not use the var "{name}"; remove it, or check `template`'
    for name in sorted(missing):
        yield name, f'prompt "{prompt.name}" needs the var "{name}"; add it to the vars'


def render_messages(prompt: Prompt, values: Mapping[str, Any]) -> tuple[Message, ...]:
    if mistakes := [message for _, message in var_mistakes(prompt, values)]:
        raise ConfigError(*mistakes)
    messages: list[Message] = []
    for template in prompt.templates:
        if isinstance(template, HistorySlot):
            messages += read_history(values[template.var], f'the var "{template.var}"')
        elif parts := tuple(_render_parts(template, values)):
            messages.append(Message(template.role, parts))
    if not messages:
        raise ConfigError(f'prompt "{prompt.name}" has no message to send with these vars')
    return tuple(messages)


def new_turns(prompt: Prompt, messages: Sequence[Message]) -> tuple[Message, ...]:
    """Those of the rendered messages that a history should gain: what follows the slot, else the last question."""
    slots = [index for index, template in enumerate(prompt.templates) if isinstance(template, HistorySlot)]
    if slots:
        start = len(messages) - len(prompt.templates[slots[-1] + 1 :])
    else:
        start = max((index for index, message in enumerate(messages) if message.role == "user"), default=0)
    return tuple(message for message in messages[max(0, start) :] if message.role not in SYSTEM_ROLES)


def _render_parts(template: MessageTemplate, values: Mapping[str, Any]) -> Iterator[Part]:
    for part in template.parts:
        if isinstance(part, MediaSlot):
            yield from _media(values[part.var], part.var)
        elif isinstance(part, ToolCall | ToolResult):
            yield part
        else:
            yield Text(part.render(values))


def _media(value: Any, var: str) -> list[Media]:
    items = [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
    for item in items:
        # A path in a string is not read, since the string may be a stranger's.
        if not isinstance(item, Media):
            advice = "pass modelseam.Media(path), or in a case name the file under `files`"
            raise ConfigError(f'the var "{var}" must hold an image or a PDF, not a {type(item).__name__}; {advice}')
    return items


def read_history(turns: Any, what: str) -> list[Message]:
    """Reads messages in the spelling of OpenAI's chat API. They are data, and never rendered."""
    if not isinstance(turns, list | tuple | None):
        raise ConfigError(f"{what} must be a list of messages, not a {type(turns).__name__}")
    messages = []
    tool_names: dict[str, str] = {}
    unanswered: set[str] = set()
    for number, turn in enumerate(turns or (), 1):
        try:
            message = _read_turn(turn, tool_names)
            _follow_tool_calls(message, unanswered)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            problem = f"it has no {error}" if isinstance(error, KeyError) else str(error)
            raise ConfigError(f"message {number} of {what} is not valid: {problem}") from None
        tool_names.update((call.id, call.name) for call in message.tool_calls)
        messages.append(message)
    if unanswered:
        raise ConfigError(f'{what} ends with the tool call "{min(unanswered)}", which has no result')
    return _with_results_in_order(messages)


def _read_turn(turn: Any, tool_names: Mapping[str, str]) -> Message:
    if hasattr(turn, "model_dump"):  # a message as OpenAI's SDK returns it
        turn = turn.model_dump(mode="json", exclude_none=True)
    if not isinstance(turn, Mapping):
        raise TypeError(f"it is a {type(turn).__name__}, and must be a mapping with `role` and `content`")
    if turn["role"] not in ROLES:
        raise ValueError(f"its role must be one of {', '.join(ROLES)}")
    if unsent := [key for key in _UNSENT_CONTENT if turn.get(key)]:
        raise ValueError(f"its `{unsent[0]}` would not be sent; use `content` or `tool_calls`")
    if turn.get("content") is None and not turn.get("tool_calls") and not turn.get("refusal"):
        raise KeyError("content")
    message = read_message(turn, tool_names)
    if message.is_plain_text and message.name is None:
        return message
    message = message._replace(parts=tuple(_parts_for_the_model(message)))
    if message.role in SYSTEM_ROLES and not all(isinstance(part, Text) for part in message.parts):
        raise ValueError("a system message can hold only text")
    if message.role != "assistant" and message.tool_calls:
        raise ValueError("only an assistant's message can have `tool_calls`")
    _demand_json(message)
    return message


def _parts_for_the_model(message: Message) -> Iterator[Part]:
    """A refusal is text to any API. A program's own fields, such as an id or a time, are for none."""
    for part in message.parts:
        if not isinstance(part, Opaque):
            yield part
        elif isinstance(refusal := part.data.get("refusal"), str):
            yield Text(refusal)
        elif part.api != API or "type" in part.data:
            yield part
        elif message.role == "assistant" and (reasoning := fields_sent_back(part.data)):
            yield part._replace(data=reasoning)


def _demand_json(message: Message) -> None:
    """Raises now what writing the request would raise."""
    compact(message.name)
    for part in message.parts:
        if isinstance(part, Opaque):
            compact(part.data)
        elif isinstance(part, ToolResult):
            compact(part)
        else:
            compact([part.extra, part.arguments if isinstance(part, ToolCall) else None])


def _with_results_in_order(messages: list[Message]) -> list[Message]:
    """Results are put in the order of their calls, since Ollama and Gemini pair them by position."""
    ordered = list(messages)
    for index, message in enumerate(messages):
        if message.role == "assistant" and len(calls := message.tool_calls) > 1:
            places = slice(index + 1, index + 1 + len(calls))
            by_id = {
                part.call_id: each for each in messages[places] for part in each.parts if isinstance(part, ToolResult)
            }
            ordered[places] = [by_id[call.id] for call in calls]
    return ordered


def _follow_tool_calls(message: Message, unanswered: set[str]) -> None:
    """Every provider refuses a call with no result, and a result of no call."""
    result = message.parts[0] if message.parts else None
    if isinstance(result, ToolResult):
        if result.call_id not in unanswered:
            raise ValueError("its `tool_call_id` is not that of a call which is waiting for its result")
        unanswered.remove(result.call_id)
        return
    if unanswered:
        raise ValueError(f'the tool call "{min(unanswered)}" before it has no result')
    for call in message.tool_calls:
        if not call.id or call.id in unanswered or not isinstance(call.arguments, dict):
            raise ValueError("each tool call needs an `id` of its own, and `arguments` that are a JSON object")
        unanswered.add(call.id)
