"""One dialect for each API: it writes the request and reads the reply."""

from modelseam.apis.anthropic.wire import Anthropic
from modelseam.apis.custom.wire import Custom
from modelseam.apis.gemini.wire import Gemini
from modelseam.apis.ollama.wire import Ollama
from modelseam.apis.openai_chat.wire import OpenAIChat
from modelseam.apis.openai_responses.wire import OpenAIResponses
from modelseam.apis.wire import Dialect

DIALECTS: dict[str, Dialect] = {
    "openai-chat": OpenAIChat(),
    "openai-responses": OpenAIResponses(),
    "anthropic": Anthropic(),
    "gemini": Gemini(),
    "ollama": Ollama(),
    "custom": Custom(),
}
