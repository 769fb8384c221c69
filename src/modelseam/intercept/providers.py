"""The providers that SDKs know by name, and the environment variables that those SDKs read."""

from collections.abc import Mapping
from typing import NamedTuple

from modelseam.intercept.origins import Origin


class Provider(NamedTuple):
    name: str
    api: str
    url: str | None  # where its SDKs go by default; None if each account or region has its own
    key_variables: tuple[str, ...]  # the usual one first
    # The variables that hold its base URL, each with the path that its readers expect after the host.
    url_variables: Mapping[str, str] = {}
    # The APIs of other servers that people point these variables at, the likeliest first.
    also_for: tuple[str, ...] = ()
    host_suffixes: tuple[str, ...] = ()  # for a provider with no single `url`
    key_prefix: str = ""  # how its keys start, which some programs check


PROVIDERS = (
    Provider(
        "openai",
        "openai-chat",
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY"),
        {"OPENAI_BASE_URL": "/v1", "OPENAI_API_BASE": "/v1"},
        also_for=("openai-chat", "openai-responses", "ollama"),
        key_prefix="sk-",
    ),
    Provider(
        "anthropic",
        "anthropic",
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        {"ANTHROPIC_BASE_URL": "", "ANTHROPIC_API_URL": "", "ANTHROPIC_API_BASE": ""},
        also_for=("anthropic",),
        key_prefix="sk-ant-",
    ),
    Provider(
        "gemini",
        "gemini",
        "https://generativelanguage.googleapis.com",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
        {"GOOGLE_GEMINI_BASE_URL": "", "GEMINI_API_BASE": "/v1beta"},
        also_for=("gemini",),
    ),
    Provider(
        "openrouter",
        "openai-chat",
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_API_KEY",),
        {"OPENROUTER_BASE_URL": "/v1", "OPENROUTER_API_BASE": "/v1"},
        key_prefix="sk-or-",
    ),
    Provider(
        "groq",
        "openai-chat",
        "https://api.groq.com/openai/v1",
        ("GROQ_API_KEY",),
        {"GROQ_BASE_URL": "", "GROQ_API_BASE": "/v1"},
        key_prefix="gsk_",
    ),
    Provider(
        "azure",
        "openai-chat",
        None,
        ("AZURE_OPENAI_API_KEY", "AZURE_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
        {"AZURE_OPENAI_ENDPOINT": "", "AZURE_API_BASE": ""},
        host_suffixes=(".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"),
    ),
    Provider(
        "ollama",
        "ollama",
        "http://127.0.0.1:11434",
        ("OLLAMA_API_KEY",),
        {"OLLAMA_HOST": "", "OLLAMA_API_BASE": "", "OLLAMA_BASE_URL": "/v1"},
        also_for=("ollama",),
    ),
    Provider(
        "bedrock",
        "bedrock",
        None,
        ("AWS_BEARER_TOKEN_BEDROCK",),
        {
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "",
            "AWS_BEDROCK_RUNTIME_ENDPOINT": "",
            "AWS_BEDROCK_BASE_URL": "/openai/v1",
            "ANTHROPIC_BEDROCK_BASE_URL": "",
        },
        also_for=("bedrock",),
    ),
    Provider(
        "vertex",
        "gemini",
        None,
        (),
        {"GOOGLE_VERTEX_BASE_URL": "", "ANTHROPIC_VERTEX_BASE_URL": "/v1"},
        host_suffixes=("aiplatform.googleapis.com",),
    ),
    Provider("mistral", "openai-chat", "https://api.mistral.ai/v1", ("MISTRAL_API_KEY",), {"MISTRAL_API_BASE": "/v1"}),
    Provider(
        "cohere",
        "openai-chat",
        "https://api.cohere.com",
        ("CO_API_KEY", "COHERE_API_KEY"),
        {"CO_API_URL": "", "CO_BASE_URL": "", "COHERE_API_BASE": ""},
    ),
    Provider("deepseek", "openai-chat", "https://api.deepseek.com", ("DEEPSEEK_API_KEY",), key_prefix="sk-"),
    Provider("xai", "openai-chat", "https://api.x.ai/v1", ("XAI_API_KEY",)),
    Provider("together", "openai-chat", "https://api.together.xyz/v1", ("TOGETHER_API_KEY",)),
    Provider("fireworks", "openai-chat", "https://api.fireworks.ai/inference/v1", ("FIREWORKS_API_KEY",)),
    Provider("cerebras", "openai-chat", "https://api.cerebras.ai/v1", ("CEREBRAS_API_KEY",)),
    Provider("perplexity", "openai-chat", "https://api.perplexity.ai", ("PERPLEXITY_API_KEY",)),
)


def provider_at(origin: Origin | None) -> Provider | None:
    """Returns the provider whose servers are at this origin."""
    if origin is None:
        return None
    for provider in PROVIDERS:
        if Origin.of(provider.url or "") in origin.spellings() or origin.host.endswith(provider.host_suffixes):
            return provider
    return None
