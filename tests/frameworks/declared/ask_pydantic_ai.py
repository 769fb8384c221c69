from pydantic import BaseModel
from pydantic_ai import Agent, NativeOutput


class Place(BaseModel):
    city: str


for model in ("openai-chat:demo-1", "openai-responses:demo-1", "anthropic:demo-1"):
    assert "sunny" in Agent(model).run_sync("What is the weather in Paris?").output
    assert Agent(model, output_type=Place).run_sync("In which city is the Louvre?").output.city == "Paris"
native = Agent("openai-chat:demo-1", output_type=NativeOutput(Place))
assert native.run_sync("In which city is the Louvre?").output.city == "Paris"
