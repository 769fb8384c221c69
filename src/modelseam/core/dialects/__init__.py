"""One dialect for each API: it writes the request and reads the reply."""

from modelseam.core.dialects.anthropic import Anthropic
from modelseam.core.dialects.base import Dialect
from modelseam.core.dialects.custom import Custom
from modelseam.core.dialects.gemini import Gemini
from modelseam.core.dialects.ollama import Ollama
from modelseam.core.dialects.openai_chat import OpenAIChat
from modelseam.core.dialects.openai_responses import OpenAIResponses

DIALECTS: dict[str, Dialect] = {
    "openai-chat": OpenAIChat(),
    "openai-responses": OpenAIResponses(),
    "anthropic": Anthropic(),
    "gemini": Gemini(),
    "ollama": Ollama(),
    "custom": Custom(),
}
