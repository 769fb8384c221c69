import litellm
from pydantic import BaseModel


class Place(BaseModel):
    city: str


def ask(model, text, **options):
    return litellm.completion(model=model, messages=[{"role": "user", "content": text}], **options).choices[0].message


for provider in ("openai", "anthropic", "gemini", "groq", "openrouter", "ollama_chat"):
    assert "sunny" in ask(f"{provider}/demo-1", "What is the weather in Paris?").content
for provider in ("openai", "anthropic"):
    reply = ask(f"{provider}/demo-1", "In which city is the Louvre?", response_format=Place)
    assert Place.model_validate_json(reply.content).city == "Paris"
