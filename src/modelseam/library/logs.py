"""Tells the logger `modelseam` what an operator should know, with no content and without flooding it."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from modelseam.library.events import AttemptEvent, Event
from modelseam.library.outcomes import Outcome, Rejected, Result, Status
from modelseam.signals import Action, Signal

_QUIET_SECONDS = 60.0
_MOST_MODELS_TOLD_APART = 5  # a router may answer as a new model each time

_log = logging.getLogger("modelseam")


class Warnings:
    """Logs each kind of news at once, and then at most once a minute with a count of what was held back.

    A finding's message may quote a reply, so lines are made of names, ids and the signal's own meaning.
    """

    def __init__(self) -> None:
        self._quiet_until: dict[object, float] = {}
        self._held_back: dict[object, int] = {}
        self._models: set[str] = set()
        self._lock = threading.Lock()

    def observe(self, prompt: str, event: Event) -> None:
        if isinstance(event, Status | AttemptEvent) or not event.findings:
            return
        for endpoint in event.skipped:
            line = f'the breaker is open, so "{endpoint}" is left alone until one call finds that it has recovered'
            self._warn(("breaker", endpoint), line, {"endpoint": endpoint})
        for signal, news in _news_in(event):
            model = self._told_apart(event.model_id) if signal is Signal.MODEL_UNEXPECTED else None
            fields = {
                "signal": signal.value,
                "prompt": prompt,
                "prompt_sha": event.prompt_sha,
                "endpoint": event.endpoint,
                "model_id": event.model_id,
                "id": event.id,
            }
            row = "" if event.id is None else f", id {event.id}"
            line = f'{signal}: prompt "{prompt}" {news} (prompt_sha {event.prompt_sha}{row})'
            self._warn((type(event), signal, prompt, event.endpoint, model), line, fields)

    def guarded(self, on_attempt: Callable[[AttemptEvent], object], event: Event) -> None:
        """Calls the user's callback. Its failure is logged, and costs no answer."""
        if isinstance(event, AttemptEvent):
            try:
                on_attempt(event)
            except Exception as error:
                self.failed("on_attempt", error)

    def failed(self, observer: str, error: Exception) -> None:
        self._warn((observer, type(error)), f"{observer} raised {type(error).__name__}", {}, error)

    def _told_apart(self, model: str) -> str | None:
        if len(self._models) < _MOST_MODELS_TOLD_APART:
            self._models.add(model)
        return model if model in self._models else None

    def _warn(self, kind: object, line: str, fields: object, error: Exception | None = None) -> None:
        with self._lock:
            now = time.monotonic()
            if now < self._quiet_until.get(kind, now):
                self._held_back[kind] = self._held_back.get(kind, 0) + 1
                return
            self._quiet_until[kind] = now + _QUIET_SECONDS
            held_back = self._held_back.pop(kind, 0)
        if held_back:
            line += f"; {held_back:,} more like it since the last such line"
        _log.warning("modelseam: %s", line, exc_info=error, extra={"modelseam": fields})


def _news_in(outcome: Outcome[Any]) -> Iterator[tuple[Signal, str]]:
    if isinstance(outcome, Rejected):
        yield outcome.signal, f'was rejected on "{outcome.endpoint}", as {outcome.model_id!r}. {outcome.signal.meaning}'
    for finding in outcome.findings:
        if isinstance(outcome, Rejected) and finding.signal is outcome.signal:
            continue
        if finding.action is Action.STALE and isinstance(outcome, Result):
            yield finding.signal, f"got a stale answer, made {time.time() - outcome.created_at:,.0f} s ago"
        elif finding.signal is Signal.MODEL_UNEXPECTED:
            yield finding.signal, f'was answered on "{outcome.endpoint}" by another model, {outcome.model_id!r}'
        elif finding.signal is Signal.FALLBACK:
            yield finding.signal, f'was answered by the fallback "{outcome.endpoint}"'
        elif finding.signal is Signal.MOCK_ANSWERED:
            yield finding.signal, "got a canned answer from the mock, since MODELSEAM_MOCK_URL is set"
