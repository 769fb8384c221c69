"""Keeps the contract's keys out of what is saved or shown of a program's own requests."""

import os
from collections.abc import Iterable

from modelseam.contract.model import Contract
from modelseam.redaction import Redactor

# A local server's key is often a plain word, such as `test`, and masking that would spoil a prompt.
_SHORTEST_SECRET = 8


def keys_redactor(contract: Contract, more: Iterable[str] = ()) -> Redactor:
    keys = [os.environ.get(endpoint.key_env or "", "") for endpoint in contract.endpoints.values()]
    return Redactor(secret for secret in (*keys, *more) if len(secret) >= _SHORTEST_SECRET)
