"""One voice for each API."""

from modelseam.apis.anthropic.mock import AnthropicVoice
from modelseam.apis.custom.mock import CustomVoice
from modelseam.apis.gemini.mock import GeminiVoice
from modelseam.apis.mock import Voice
from modelseam.apis.ollama.mock import OllamaVoice
from modelseam.apis.openai_chat.mock import ChatVoice
from modelseam.apis.openai_responses.mock import ResponsesVoice
from modelseam.contract.model import Endpoint

VOICES: dict[str, Voice] = {
    "openai-chat": ChatVoice(),
    "openai-responses": ResponsesVoice(),
    "anthropic": AnthropicVoice(),
    "gemini": GeminiVoice(),
    "ollama": OllamaVoice(),
}

# The variables from which SDKs take their base URL, with the path that each expects in it; and their keys.
URL_VARIABLES = {
    "OPENAI_BASE_URL": "/v1",
    "OPENAI_API_BASE": "/v1",
    "OPENROUTER_BASE_URL": "/v1",
    "AZURE_OPENAI_ENDPOINT": "",
    "GROQ_BASE_URL": "",
    "ANTHROPIC_BASE_URL": "",
    "GOOGLE_GEMINI_BASE_URL": "",
    "OLLAMA_HOST": "",
}
KEY_VARIABLES = (
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "AZURE_OPENAI_API_KEY",
    "GROQ_API_KEY",
    "ANTHROPIC_API_KEY",
    "GEMINI_API_KEY",
    "OLLAMA_API_KEY",
)
# Replaced only where they are set, since SDKs complain of having two keys.
OTHER_KEY_VARIABLES = ("GOOGLE_API_KEY", "ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_AD_TOKEN", "OPENAI_ADMIN_KEY")


def voice_of(endpoint: Endpoint) -> Voice:
    return VOICES.get(endpoint.api) or CustomVoice(endpoint.request or {}, endpoint.reply)
