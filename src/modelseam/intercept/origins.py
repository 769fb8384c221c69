"""A scheme, a host and a port, in one spelling."""

from typing import NamedTuple, Self
from urllib.parse import urlsplit

_DEFAULT_PORTS = {"http": 80, "https": 443}
_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1", "0.0.0.0")


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    @classmethod
    def of(cls, url: str) -> Self | None:
        """Returns None unless the text is an http or https URL."""
        try:
            parts = urlsplit(url)
            host = (parts.hostname or "").rstrip(".").encode("idna").decode()
            port = parts.port or _DEFAULT_PORTS.get(parts.scheme, 0)
        except ValueError:
            return None
        return cls(parts.scheme, host, port) if host and parts.scheme in _DEFAULT_PORTS else None

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority.removesuffix(f':{_DEFAULT_PORTS[self.scheme]}')}"

    def spellings(self) -> set["Origin"]:
        """The ways to write this origin. Code may well say `localhost` where the contract says `127.0.0.1`."""
        hosts = _LOOPBACK_NAMES if self.host in _LOOPBACK_NAMES else (self.host,)
        return {self._replace(host=host) for host in hosts}
