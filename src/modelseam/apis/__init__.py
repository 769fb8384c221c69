"""One folder for each API, found by its name: `openai-chat` is `openai_chat/`.

A folder has `wire.py` (requests and replies), `mock.py` (the mock's replies) and `recorded.py` (recordings), and
`signing.py` if its requests can be signed.
Each is imported when it is first needed, so that a project pays only for the APIs that it uses.
"""

import importlib
import pkgutil
from functools import cache
from typing import Any

from modelseam.apis.mock import MockApi
from modelseam.apis.wire import Wire

API_NAMES = tuple(module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__) if module.ispkg)


def load_part(api: str, part: str) -> Any:
    """What one module of an API's folder offers: `wire.py` has `WIRE`, and so on."""
    return getattr(importlib.import_module(f"{__name__}.{api.replace('-', '_')}.{part}"), part.upper())


@cache
def wire_for(api: str) -> Wire:
    wire: Wire = load_part(api, "wire")
    return wire


@cache
def mock_for(api: str) -> MockApi:
    mock: MockApi = load_part(api, "mock")
    return mock


def api_at(path: str) -> str | None:
    """The API that a request's path belongs to, without its query."""
    return next((api for api in API_NAMES if wire_for(api).serves(path)), None)
