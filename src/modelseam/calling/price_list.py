"""Looks up a call's cost in genai-prices, the extra `prices`. Its list comes with it, and nothing is fetched."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from modelseam.apis.fields import as_dollars
from modelseam.findings import Usage
from modelseam.jsondata import dig

# Besides an unlisted model, these come from odd values in a reply's usage.
_CANNOT_PRICE = (LookupError, ValueError, TypeError, AttributeError, ArithmeticError)
_VERTEX_TIERS = {"ON_DEMAND_FLEX": "flex", "ON_DEMAND_PRIORITY": "priority"}


def listed_cost(url: str, models: Sequence[str], usage: Usage, body: Any, flavors: Sequence[str]) -> float | None:
    """The cost of a reply from the provider at `url`, for the first of `models` that is listed there.

    `flavors` are the list's names for the API that `body` is of.
    """
    prices = _genai_prices() if url.startswith("https://") else None  # every listed provider is
    if prices is None:
        return None
    # The list's own reading of a reply knows more than our counts: audio, web searches, and how long a cache lasts.
    readings = _own_readings(prices, url, body, flavors)
    # But it misses reasoning that a reply counts only in its total, as on Gemini's OpenAI API.
    readings = [each for each in readings if (each.output_tokens or 0) >= (usage.output_tokens or 0)]
    readings.append(_from_counts(prices, usage))
    for model in models:
        for reading in readings:
            with suppress(*_CANNOT_PRICE):
                found = prices.calc_price(reading, model, provider_api_url=url, price_context=_price_context(body))
                # A model may be listed with no prices at all, which the list adds up to zero.
                return None if found.model_price.input_mtok is None else as_dollars(float(found.total_price))
    return None


def has_price_list() -> bool:
    return _genai_prices() is not None


@cache
def _genai_prices() -> Any:
    try:
        import genai_prices  # an extra, which takes 0.1 s to load
    except ImportError:
        return None
    return genai_prices


def _own_readings(prices: Any, url: str, body: Any, flavors: Sequence[str]) -> list[Any]:
    for flavor in flavors:
        with suppress(*_CANNOT_PRICE):
            return [prices.extract_usage(body, provider_api_url=url, api_flavor=flavor).usage]
    return []


def _from_counts(prices: Any, usage: Usage) -> Any:
    return prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=usage.cached_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        output_tokens=usage.output_tokens,
        output_reasoning_tokens=usage.reasoning_tokens,
    )


def _price_context(body: Any) -> dict[str, str]:
    """The service tier and the speed that the reply says it was served at, each of which has its own prices."""
    context = {
        "service_tier": dig(body, "service_tier")
        or dig(body, "usage", "service_tier")
        or dig(body, "usageMetadata", "serviceTier")
        or dig(body, "serviceTier", "type")
        or _VERTEX_TIERS.get(str(dig(body, "usageMetadata", "trafficType"))),
        "speed": dig(body, "usage", "speed"),
    }
    return {key: value for key, value in context.items() if isinstance(value, str)}
