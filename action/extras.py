"""Chooses the locks in action/locks/ that a run needs. It can be imported once requirements.txt is installed."""

import os
from collections.abc import Iterator
from typing import Any

from inputs import Invocation

from modelseam.contract.project import find_files
from modelseam.errors import ConfigError
from modelseam.files.document import Document


def needed_extras(invocation: Invocation) -> Iterator[str]:
    if invocation.has_command:
        yield "command"  # the throwaway certificates, for URLs that are written in the program's code

    contract = _contract_data(invocation.contract)
    endpoints = list(_mappings_in(contract.get("endpoints")))
    is_live = invocation.mode != "check"
    lacks_a_price = invocation.mode == "compare" or any("price" not in endpoint for endpoint in endpoints)
    if lacks_a_price and (is_live or _limits_cost(contract)):
        yield "prices"
    if is_live and any(endpoint.get("api") == "bedrock" and "key_env" not in endpoint for endpoint in endpoints):
        yield "aws"


def _contract_data(contract: str | None) -> dict[str, Any]:
    """The contract as plain data. One that cannot be read needs nothing, since the run stops to report it."""
    try:
        files = find_files(contract, None, os.environ)
        data = Document(files.contract, files.folder.read(files.contract)).data
    except (ConfigError, OSError):
        return {}
    return data if isinstance(data, dict) else {}


def _limits_cost(contract: dict[str, Any]) -> bool:
    recordings = contract.get("recordings")
    overrides = recordings.get("overrides") if isinstance(recordings, dict) else None
    holders = [contract, *_mappings_in(contract.get("prompts")), *_mappings_in(overrides)]
    return any(isinstance(holder.get("limits"), dict) and "cost" in holder["limits"] for holder in holders)


def _mappings_in(section: Any) -> Iterator[dict[str, Any]]:
    """The entries of a section such as `endpoints`, which has not been validated yet."""
    if isinstance(section, dict):
        yield from (entry for entry in section.values() if isinstance(entry, dict))
