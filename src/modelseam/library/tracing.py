"""One OpenTelemetry span for each question, under the GenAI conventions. No content goes into it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from modelseam.contract.calls import Call
from modelseam.contract.endpoints import VARIABLE
from modelseam.contract.model import Endpoint
from modelseam.library.events import AttemptEvent, Event
from modelseam.library.outcomes import Outcome, Rejected, Result, Status
from modelseam.release import VERSION

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

# The conventions' names for providers. Any other host gets the name of the API that it speaks.
_PROVIDERS_BY_HOST = {
    ".openai.azure.com": "azure.ai.openai",
    ".services.ai.azure.com": "azure.ai.inference",
    "aiplatform.googleapis.com": "gcp.vertex_ai",
    "api.deepseek.com": "deepseek",
    "api.groq.com": "groq",
    "api.mistral.ai": "mistral_ai",
    "api.perplexity.ai": "perplexity",
    "api.x.ai": "x_ai",
    "//bedrock-": "aws.bedrock",
}
_PROVIDERS_BY_API = {
    "openai-chat": "openai",
    "openai-responses": "openai",
    "gemini": "gcp.gemini",
    "bedrock": "aws.bedrock",
}
_TOKEN_ATTRIBUTES = {
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cached_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_write.input_tokens",
    "reasoning_tokens": "gen_ai.usage.reasoning.output_tokens",
}


@contextmanager
def traced(call: Call, on_failure: Callable[[str, Exception], None]) -> Iterator["QuestionSpan | None"]:
    """Opens a span below the current one. It yields None if nothing would record the span."""
    # A program that has not imported OpenTelemetry has set up no tracer, and should not pay for the import.
    if "opentelemetry.trace" not in sys.modules:
        yield None
        return
    from opentelemetry import trace

    operation = "generate_content" if call.endpoint.api == "gemini" else "chat"
    attributes = {"gen_ai.operation.name": operation, **_request_attributes(call)}
    try:
        name = f"{operation} {call.request.model or ''}".strip()
        span = _tracer().start_span(name, kind=trace.SpanKind.CLIENT, attributes=attributes)
    except Exception as error:  # the application's sampler or span processor
        on_failure("the tracer", error)
        span = trace.INVALID_SPAN
    if not span.is_recording():
        yield None
        return
    try:
        # An exception's message may quote a var, so only its type is recorded.
        with trace.use_span(span, record_exception=False, set_status_on_exception=False):
            yield QuestionSpan(span)
    except Exception as error:
        _mark_failed(span, type(error).__name__)
        raise
    finally:
        try:
            span.end()
        except Exception as error:
            on_failure("the tracer", error)


@cache
def _tracer() -> "Tracer":
    from opentelemetry import trace

    return trace.get_tracer("modelseam", VERSION)


class QuestionSpan:
    """Each attempt is an event of the span, and the token counts are the sums over all attempts."""

    def __init__(self, span: "Span") -> None:
        self._span = span
        self._tokens: dict[str, int] = {}

    def observe(self, event: Event) -> None:
        if isinstance(event, AttemptEvent):
            self._add_attempt(event)
        elif not isinstance(event, Status):
            self._conclude(event)

    def _add_attempt(self, event: AttemptEvent) -> None:
        for field, attribute in _TOKEN_ATTRIBUTES.items():
            if (count := getattr(event.usage, field, None)) is not None:
                self._tokens[attribute] = self._tokens.get(attribute, 0) + count
        about_attempt = {
            "modelseam.attempt": event.attempt,
            "modelseam.endpoint": event.endpoint,
            "modelseam.signal": event.signal.value if event.signal else None,
            "modelseam.latency_ms": event.latency_ms,
            "modelseam.id": event.id,
            "http.response.status_code": event.http_status,
        }
        self._span.add_event("modelseam.attempt", _known(about_attempt))
        first_chunk = event.first_token_ms / 1000 if event.first_token_ms else None
        so_far = {
            "gen_ai.response.time_to_first_chunk": first_chunk,
            "modelseam.attempts": event.attempt,
            "modelseam.cancelled": event.cancelled or None,
        }
        self._span.set_attributes(_known(so_far) | self._tokens)

    def _conclude(self, outcome: Outcome[Any]) -> None:
        is_rejected = isinstance(outcome, Rejected)
        attributes = {
            "gen_ai.response.model": outcome.model_id if self._tokens or not is_rejected else None,
            "modelseam.endpoint": outcome.endpoint,
            "modelseam.signals": [finding.signal.value for finding in outcome.findings] or None,
            "modelseam.skipped": list(outcome.skipped) or None,
            "modelseam.stale": isinstance(outcome, Result) and outcome.stale,
            "modelseam.id": outcome.id,
        }
        self._span.set_attributes(_known(attributes))
        if isinstance(outcome, Rejected):
            _mark_failed(self._span, outcome.signal.value)


def _mark_failed(span: "Span", cause: str) -> None:
    from opentelemetry.trace import StatusCode

    span.set_attribute("error.type", cause)
    span.set_status(StatusCode.ERROR, cause)


def _request_attributes(call: Call) -> dict[str, Any]:
    request, endpoint = call.request, call.endpoint
    most_tokens, temperature = endpoint.wire.output_limit(request.params), request.params.get("temperature")
    wants_json = call.prompt.schema or call.prompt.own_schema or call.prompt.tool
    attributes = {
        "gen_ai.provider.name": _provider(endpoint),
        "gen_ai.request.model": request.model,
        "gen_ai.request.stream": request.stream,
        "gen_ai.request.max_tokens": most_tokens if isinstance(most_tokens, int) else None,
        "gen_ai.request.temperature": float(temperature) if isinstance(temperature, int | float) else None,
        "gen_ai.output.type": "json" if wants_json else "text",
        "gen_ai.prompt.name": call.prompt.name,
        "gen_ai.prompt.version": call.prompt.sha,
    }
    if not VARIABLE.search(endpoint.url):  # an address from the environment may be a secret
        url = urlsplit(endpoint.url)
        attributes |= {
            "server.address": url.hostname,
            "server.port": url.port or (443 if url.scheme == "https" else 80),
        }
    return _known(attributes)


def _provider(endpoint: Endpoint) -> str:
    for host, provider in _PROVIDERS_BY_HOST.items():
        if host in endpoint.url:
            return provider
    return _PROVIDERS_BY_API.get(endpoint.api, endpoint.api)


def _known(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value is not None}
