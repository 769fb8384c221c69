"""A rendered prompt, for a call that the caller makes with its own SDK."""

import json
from typing import Any

from modelseam.contract.calls import request_body
from modelseam.errors import ConfigError
from modelseam.library.outcomes import Question


class Request:
    """The pinned request, split as SDKs take it: `model`, `messages`, and the rest in `params`.

    `messages` and `params` are plain lists and dictionaries, so that any SDK takes them. What is sent must be what
    is pinned, so a request whose copies were edited refuses to be used again.
    """

    def __init__(self, question: Question) -> None:
        self._question = question
        call = question.call
        self._body = request_body(call._replace(request=call.request._replace(stream=False)))
        self._messages, self._params = self._split()

    def _split(self) -> tuple[list[Any], dict[str, Any]]:
        call, body = self._question.call, json.loads(self._body)
        wire = call.endpoint.wire
        messages = body.pop(wire.input_key, None) if wire.takes_schemas else None
        if messages is None:  # a custom endpoint has no SDK, and no fixed place for messages
            messages = [{"role": message.role, "content": message.text} for message in call.request.messages]
        else:
            messages = wire.sdk_messages(messages)
        return messages, {key: value for key, value in body.items() if key not in ("model", "stream")}

    def _refuse_edits(self) -> None:
        if (self._messages, self._params) != self._split():
            advice = "change the vars, or pass `params=` to `render`"
            raise ConfigError(f"this request was edited, so it is no longer the pinned one; {advice}")

    @property
    def question(self) -> Question:
        self._refuse_edits()
        return self._question

    @property
    def messages(self) -> list[Any]:
        """In the API's own spelling. Where the API takes the system text apart, that is in `params`."""
        self._refuse_edits()
        return self._messages

    @property
    def params(self) -> dict[str, Any]:
        """The rest of the pinned request: the contract's params, and any tools or schema."""
        self._refuse_edits()
        return self._params

    @property
    def prompt_sha(self) -> str:
        return self._question.call.prompt.sha

    @property
    def model(self) -> str:
        return self._question.call.endpoint.model_id()

    def __repr__(self) -> str:
        return f"Request(prompt={self._question.call.prompt.name!r}, prompt_sha={self.prompt_sha!r})"
