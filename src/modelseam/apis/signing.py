"""What an API provides if its requests can be signed in place of carrying a key."""

from collections.abc import Mapping
from typing import Protocol


class Signer(Protocol):
    """Signs with one set of credentials, and does no I/O."""

    secrets: tuple[str, ...]  # what a server might echo
    account: str  # tells one caller's credentials from another's

    def headers(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> dict[str, str]:
        """The headers to add to a request."""


class Credentials(Protocol):
    """An API's `signing.py` has `SIGNING`, which makes these from an endpoint's URL or raises ConfigError."""

    def signer(self) -> Signer:
        """Renews credentials that are about to expire, so it may block. Raises ConfigError if it cannot."""
