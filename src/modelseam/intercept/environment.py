"""The environment of a program under test: it points at our server, and holds no real key."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from modelseam.calling.transport.targets import DUMMY_KEY, MOCK_URL, mock_url_for
from modelseam.contract.endpoints import VARIABLE
from modelseam.contract.model import Contract
from modelseam.intercept.addresses import Addresses
from modelseam.intercept.origins import Origin
from modelseam.intercept.other_hosts import OtherHosts
from modelseam.intercept.providers import PROVIDERS, Provider, provider_at
from modelseam.intercept.proxy import intercepting
from modelseam.server.server import Server

# Frameworks that would send their traces, or fetch something, while the program's calls are not real.
_QUIET = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGFUSE_TRACING_ENABLED": "false",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "DO_NOT_TRACK": "1",
    "ANONYMIZED_TELEMETRY": "False",
    "NEXT_TELEMETRY_DISABLED": "1",
    "NPM_CONFIG_UPDATE_NOTIFIER": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}
# The action hands its `command` to Bash, and gives it here as it was written.
COMMAND_AS_WRITTEN = "MODELSEAM_COMMAND"
_SERVED_CONTRACT = "MODELSEAM_SERVED_CONTRACT"
_SHORTEST_KEY = 16  # a local server's key may be a plain word, which other variables hold by chance
_BEDROCK_KEY = "AWS_BEARER_TOKEN_BEDROCK"
_AWS_DUMMIES = {
    "AWS_ACCESS_KEY_ID": DUMMY_KEY,
    "AWS_SECRET_ACCESS_KEY": DUMMY_KEY,
    "AWS_EC2_METADATA_DISABLED": "true",
}
# A declared prompt is served on every API, whichever its endpoint speaks, so these SDKs must all be able to start.
_KEYED_FOR_PROMPTS = ("openai", "openrouter", "azure", "groq", "anthropic", "gemini", "ollama")


@contextmanager
def program_environment(
    contract: Contract, server: Server, others: OtherHosts, environ: Mapping[str, str], url: str | None = None
) -> Iterator[dict[str, str]]:
    """Gives the whole environment for a program, and meanwhile has `server` intercept the contract's hosts.

    `url` is what the base-URL variables point at, if not the server.
    """
    with intercepting(server, Addresses(contract, environ), others, environ) as proxy_variables:
        # A test's calls do not belong in the history, unless the user names a store for them.
        whole = {"MODELSEAM_STORE": "off", **environ}
        whole |= mock_environment(contract, url or server.url, environ) | proxy_variables
        whole.pop(COMMAND_AS_WRITTEN, None)  # it is ours, and not that of a modelseam which the program runs
        whole[_SERVED_CONTRACT] = _mark_of(contract)
        if not any(
            endpoint.key_env == _BEDROCK_KEY and endpoint.api != "bedrock" for endpoint in contract.endpoints.values()
        ):
            whole.pop(_BEDROCK_KEY, None)  # boto3 refuses to send a bearer key over plain HTTP
        yield whole


def is_under_modelseam(contract: Contract, environ: Mapping[str, str]) -> bool:
    """Says whether this process is part of a command that modelseam runs for the same contract."""
    return MOCK_URL in environ and environ.get(_SERVED_CONTRACT) == _mark_of(contract)


def _mark_of(contract: Contract) -> str:
    urls = {name: endpoint.url for name, endpoint in contract.endpoints.items()}
    return f"{zlib.crc32(repr((contract.file, urls, list(contract.prompts))).encode()):08x}"


def mock_environment(contract: Contract, url: str, environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables to set on top of `environ`, for a program that reads its base URL from one."""
    addresses = Addresses(contract, environ)
    variables = dict.fromkeys(_contract_variables(contract, environ), DUMMY_KEY)
    for endpoint in contract.endpoints.values():
        if endpoint.key_env and (owner := provider_at(Origin.of(endpoint.url))):
            variables[endpoint.key_env] = owner.key_prefix + DUMMY_KEY
    for provider in PROVIDERS:
        keys = _key_variables(provider, contract, addresses, environ)
        keys += [name for name in provider.key_variables if name in variables]
        variables |= dict.fromkeys(keys, provider.key_prefix + DUMMY_KEY)
        variables |= _base_urls(provider, contract, addresses, environ, url)
    variables |= dict.fromkeys(_copies_of_keys(contract, environ) - variables.keys(), DUMMY_KEY)
    for endpoint in reversed(list(contract.endpoints.values())):  # of two that share a variable, the first has it
        if leading := VARIABLE.match(endpoint.url):
            variables[leading[1]] = mock_url_for(url, endpoint)
    # Only for Bedrock, since these are also the keys to the user's other AWS services.
    if any(endpoint.api == "bedrock" for endpoint in contract.endpoints.values()):
        variables |= _AWS_DUMMIES
        variables |= {name: DUMMY_KEY for name in ("AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN") if name in environ}
    return variables | _QUIET | {MOCK_URL: url}


def _contract_variables(contract: Contract, environ: Mapping[str, str]) -> Iterator[str]:
    """Any of these may hold a secret. One with a default is left alone unless it is set."""
    for endpoint in contract.endpoints.values():
        if endpoint.key_env:
            yield endpoint.key_env
        for text in (endpoint.url, *endpoint.headers.values()):
            yield from (found[1] for found in VARIABLE.finditer(text) if found[2] is None or found[1] in environ)


def _copies_of_keys(contract: Contract, environ: Mapping[str, str]) -> set[str]:
    """The variables that hold an endpoint's key under another name."""
    keys = {environ.get(endpoint.key_env or "", "") for endpoint in contract.endpoints.values()}
    return {name for name, value in environ.items() if value in keys and len(value) >= _SHORTEST_KEY}


def _key_variables(
    provider: Provider, contract: Contract, addresses: Addresses, environ: Mapping[str, str]
) -> list[str]:
    """Those that are set, and the one that the provider's SDKs need. Many programs choose a provider by its key."""
    names = [name for name in provider.key_variables if environ.get(name)]
    if contract.prompts and provider.name in _KEYED_FOR_PROMPTS:
        return [*names, provider.key_variables[0]]
    # An endpoint of another provider may stand in for this one, but a provider that has its own key does not.
    endpoint = addresses.endpoint_of(provider)
    other_keys = {name for other in PROVIDERS if other is not provider for name in other.key_variables}
    if endpoint and endpoint.key_env not in (*provider.key_variables, *other_keys):
        return [*names, *provider.key_variables[:1]]
    return names


def _base_urls(
    provider: Provider, contract: Contract, addresses: Addresses, environ: Mapping[str, str], url: str
) -> dict[str, str]:
    urls = {}
    for name, path in provider.url_variables.items():
        endpoint = addresses.endpoint_of(provider, name)
        if endpoint:
            # The `url` of an OpenAI-style endpoint holds its version already.
            urls[name] = mock_url_for(url, endpoint) + ("" if endpoint.api.startswith("openai") else path)
        elif provider.name != "azure" or contract.prompts or name in environ:
            # A call to a provider that the contract lacks is caught too. Azure's variables are an exception, since
            # programs take them as the sign to use Azure.
            urls[name] = url + path
    return urls
