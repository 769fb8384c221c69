"""The endpoints that `init` starts from: the one in the options, or those whose keys are set."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from modelseam.adoption.scaffold import InitOptions, endpoint_from
from modelseam.calling.transport.routes import is_loopback
from modelseam.contract.endpoints import url_mistake
from modelseam.errors import ConfigError
from modelseam.intercept.origins import Origin
from modelseam.intercept.providers import PROVIDERS, Provider, provider_at

Fields = dict[str, Any]  # of one endpoint, as the contract spells them

_KEY_HEADERS = {"AZURE_OPENAI_API_KEY": "api-key", "AZURE_API_KEY": "api-key", "ANTHROPIC_AUTH_TOKEN": "authorization"}
_NOT_FOR_MODELS = ("OPENAI_ADMIN_KEY",)
_MAY_HOLD_A_SECRET = re.compile(r"[@?]|://[^/]*/.*\b(?=[\w-]*\d)[\w-]{16}")
_OLLAMA_PORT = 11434


def starting_endpoints(options: InitOptions, environ: Mapping[str, str]) -> dict[str, Fields]:
    """Returns the endpoints by name. Those that the command does not call are dropped later."""
    if options.url:
        return {"main": _from_options(options, options.url, environ)}
    if options.api or options.model:
        raise ConfigError(f"{'--api' if options.api else '--model'} needs --url too")
    if options.key_env:
        provider = _provider_of_key(options.key_env)
        if provider is None or not (url := _url_of(provider, environ)):
            raise ConfigError("--key-env needs --url too, since that variable is not one provider's own")
        return {provider.name: _fields(provider, url, options.key_env)}
    endpoints = {}
    for provider in PROVIDERS:
        key_env, url = _key_that_is_set(provider, environ), _url_of(provider, environ)
        if url and (key_env or _is_a_local_server(provider, environ)):
            endpoints[provider.name] = _fields(provider, url, key_env)
    if not endpoints:
        raise ConfigError(_no_key_message())
    return endpoints


def only_endpoint(options: InitOptions, environ: Mapping[str, str]) -> Fields | None:
    """The endpoint that `--key-env` or the environment points to, or None unless there is just one."""
    try:
        [fields] = starting_endpoints(InitOptions(key_env=options.key_env), environ).values()
    except (ConfigError, ValueError):
        return None
    return fields


def _from_options(options: InitOptions, url: str, environ: Mapping[str, str]) -> Fields:
    """What the options leave out is taken from the provider that the URL or the key's name belongs to."""
    owner = provider_at(Origin.of(url))
    key_env = options.key_env
    if owner and not key_env:
        key_env = _key_that_is_set(owner, environ)
        if key_env is None and owner.name != "ollama" and owner.key_variables:
            key_env = owner.key_variables[0]
    provider = owner or _provider_of_key(key_env)
    is_openai_style = re.search(r"/(v1|openai)/?$", url) and not (provider and provider.api == "anthropic")
    api = options.api or (provider.api if provider and not is_openai_style else "openai-chat")
    return endpoint_from(options._replace(api=api, key_env=key_env)) | _key_header(key_env)


def _provider_of_key(name: str | None) -> Provider | None:
    return next((provider for provider in PROVIDERS if name in provider.key_variables), None)


def _key_variables(provider: Provider) -> list[str]:
    return [name for name in provider.key_variables if name not in _NOT_FOR_MODELS]


def _key_that_is_set(provider: Provider, environ: Mapping[str, str]) -> str | None:
    return next((name for name in _key_variables(provider) if environ.get(name)), None)


def _url_variable(provider: Provider, environ: Mapping[str, str]) -> str | None:
    return next((name for name in provider.url_variables if environ.get(name)), None)


def _is_a_local_server(provider: Provider, environ: Mapping[str, str]) -> bool:
    """Such a server needs no key, so pointing a variable at it is sign enough."""
    variable = _url_variable(provider, environ)
    origin = Origin.of(environ[variable]) if variable else None
    return bool(variable) and (provider.name == "ollama" or (origin is not None and is_loopback(origin.host)))


def _url_of(provider: Provider, environ: Mapping[str, str]) -> str | None:
    """Where the provider's SDKs would go in this environment, spelt as an endpoint's `url`."""
    variable = _url_variable(provider, environ)
    if variable is None and provider.name == "bedrock":
        region = environ.get("AWS_REGION") or environ.get("AWS_DEFAULT_REGION") or "us-east-1"
        return f"https://bedrock-runtime.{region}.amazonaws.com"
    if variable is None:
        return provider.url
    url, path_in_variable = environ[variable].strip().rstrip("/"), provider.url_variables[variable]
    if "://" not in url and provider.name == "ollama":
        url = f"http://{url}" if re.search(r":\d+$", url) else f"http://{url}:{_OLLAMA_PORT}"
    if _MAY_HOLD_A_SECRET.search(url):
        return f"${{{variable}}}"
    if provider.api != "openai-chat":
        url = url.removesuffix(path_in_variable).removesuffix("/v1")  # modelseam adds the version
    elif not path_in_variable:
        url += urlsplit(provider.url or "").path
    if problem := url_mistake(url, provider.api):
        raise ConfigError(f"{variable} {problem}")
    return url


def _fields(provider: Provider, url: str, key_env: str | None) -> Fields:
    fields = {"api": provider.api, "url": url}
    if key_env:
        fields["key_env"] = key_env
    return fields | _key_header(key_env)


def _key_header(key_env: str | None) -> Fields:
    return {"key_header": _KEY_HEADERS[key_env]} if key_env in _KEY_HEADERS else {}


def _no_key_message() -> str:
    names = [name for provider in PROVIDERS for name in _key_variables(provider)]
    return (
        f"no key is set, so there is no endpoint to record from. Export one of {', '.join(names)} (Azure's need "
        "AZURE_OPENAI_ENDPOINT too; a .env file is not read). Or name the endpoint with --url and --key-env; "
        f"for a local Ollama, `--url http://127.0.0.1:{_OLLAMA_PORT}` is enough"
    )
