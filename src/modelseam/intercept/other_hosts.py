"""The hosts that a program tries besides its endpoints: which it may reach, and what is said of the rest."""

import re
import socket
from collections.abc import Iterable, Iterator
from functools import cached_property

from modelseam.contract.model import Contract
from modelseam.errors import some_of
from modelseam.findings import Finding
from modelseam.intercept.origins import Origin
from modelseam.intercept.providers import provider_at
from modelseam.redaction import Redactor
from modelseam.signals import Signal

# These patterns are also read by the program's own Python and Node, so they keep to what both understand.
_LOOPBACK = r"(.*\.)?localhost|(::ffff:)?127\.\d+\.\d+\.\d+|0\.0\.0\.0|::1?"
_MOST_HOSTS = 100
_LONGEST_HOST = 255


class OtherHosts:
    """It may be called from several threads."""

    def __init__(self, contract: Contract, *, refuses: bool) -> None:
        """While a program is being recorded, nothing is refused."""
        self.refuses = refuses
        self.tried: set[str] = set()  # but for this machine's own names
        self.unreachable: dict[str, str] = {}  # and why
        self._contract = contract

    @cached_property
    def _own_names(self) -> str:
        return f"{_LOOPBACK}|{_pattern_for(socket.gethostname())}"

    @cached_property
    def _listed(self) -> str:
        return "|".join([self._own_names, *map(_pattern_for, self._contract.pass_through)])

    @property
    def admitted(self) -> str:
        """A regular expression for the whole of each host that may be reached, in lower case."""
        return self._listed if self.refuses else ".*"

    def admit(self, host: str) -> bool:
        """Notes that the program tried this host, and says whether it may go there."""
        if re.fullmatch(self._own_names, host):
            return True
        if len(self.tried) < _MOST_HOSTS or not self.unlisted:
            self.tried.add(Redactor().line(host, _LONGEST_HOST))
        return bool(re.fullmatch(self.admitted, host))

    @property
    def unlisted(self) -> list[str]:
        return sorted(host for host in list(self.tried) if not re.fullmatch(self._listed, host))

    @property
    def to_allow(self) -> list[str]:
        """Those that may belong under `pass_through`. A known provider belongs under `endpoints`."""
        return [host for host in self.unlisted if not _is_a_provider(host)]

    def findings(self) -> Iterator[Finding]:
        if not self.refuses:
            return
        others = self.to_allow
        providers = [host for host in self.unlisted if host not in others]
        if providers:
            message = f"the program tried {some_of(providers)}, which is no endpoint of the contract, and was refused; "
            yield self._finding(message + "add it under `endpoints`, then record", "endpoints")
        if others:
            message = f"the program tried {some_of(others)}, and was refused. If no model answers there, "
            yield self._finding(message + f"allow it in the contract: {self._line_for(others)}", "pass_through")

    def _finding(self, message: str, key: str) -> Finding:
        file, line = self._contract.locate((key,))
        return Finding(Signal.MOCK_ESCAPED, message, file=file, line=line)

    def _line_for(self, hosts: Iterable[str]) -> str:
        return f"pass_through: [{', '.join(map(as_yaml, [*self._contract.pass_through, *hosts]))}]"

    def warnings(self) -> Iterator[str]:
        for host in sorted(self.tried.intersection(self.unreachable)):
            yield f"the command could not reach {host}: {self.unreachable[host]}"
        for host in sorted(self.tried):
            if _is_a_provider(host) and re.fullmatch(self.admitted, host):
                yield f"the command called {host}, which is no endpoint of the contract, so nothing checks that call"

    def advice_for_check(self) -> str | None:
        """What to do about the hosts that a recorded program reached, and that `check` will refuse."""
        hosts = self.to_allow
        if not hosts:
            return None
        return f"`check` will refuse {some_of(hosts)}. If no model answers there, allow it: {self._line_for(hosts)}"


def _is_a_provider(host: str) -> bool:
    return provider_at(Origin("https", host, 443)) is not None


def as_yaml(host: str) -> str:
    is_plain = re.fullmatch(r"[a-z][\w-]*(\.[\w-]+)+", host)
    return host if is_plain else f'"{host}"'


def _pattern_for(host: str) -> str:
    return re.escape(host.lower().rstrip(".")).replace(r"\*", ".*")
